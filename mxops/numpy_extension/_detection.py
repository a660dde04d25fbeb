"""`npx`'s names for boxes, losses and recurrent layers."""
