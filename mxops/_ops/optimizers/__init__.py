"""Optimizer updates. Each gives the new weight, and writes the new states over the old."""
