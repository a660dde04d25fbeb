"""`nd.contrib`'s names for random numbers."""
