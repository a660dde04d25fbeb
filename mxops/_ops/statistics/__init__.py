"""Statistics, running totals and calculus on samples: what builds on the reductions."""
