"""Storage, bare arrays, primitives, the tape and the operator registry."""
