"""`npx`'s names for resampling and pooling regions of images."""
