"""Linear algebra on stacks of matrices, with the names of BLAS and LAPACK."""
