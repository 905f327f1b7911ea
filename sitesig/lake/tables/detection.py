"""Tables of the detection experiments."""
