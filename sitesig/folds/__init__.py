"""Standard and preserved-site splits."""
