"""`nd.contrib`'s names for optimizer updates."""
