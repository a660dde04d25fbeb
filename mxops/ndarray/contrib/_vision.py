"""`nd.contrib`'s names for resampling and pooling regions of images."""
