"""`nd`'s names for optimizer updates."""
