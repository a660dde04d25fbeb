"""`nd.contrib`'s names for elementwise functions."""
