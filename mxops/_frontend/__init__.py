"""What the `nd` and `np` front ends share."""
