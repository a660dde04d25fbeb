"""Dtypes, devices, errors, attribute parsing and window geometry."""
