"""Preparing and augmenting pictures, which are (H, W, C) or (N, H, W, C)."""
