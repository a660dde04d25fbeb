"""`nd.contrib`'s names for files, other libraries and control flow."""
