"""Resampling (N, C, H, W) data, and pooling regions of it."""
