"""The operators of `nd` under a second path. The package fills this in."""
