"""8-bit arithmetic: MXNet's operators, the fused layers of quantised networks, and packs."""
