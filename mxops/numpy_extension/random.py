"""The samplers that NumPy lacks."""
