"""Linear algebra on stacks of matrices, and the products that reduce to `matrix.MatMul`."""
