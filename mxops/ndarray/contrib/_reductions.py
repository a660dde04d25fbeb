"""`nd.contrib`'s names for reductions, statistics and normalisations."""
