"""The steps of the detection experiments."""
