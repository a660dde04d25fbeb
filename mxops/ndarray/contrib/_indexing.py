"""`nd.contrib`'s names for indexing, sorting and searching."""
