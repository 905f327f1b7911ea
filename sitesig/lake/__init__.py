"""Fingerprinted files, their lineage, and the catalog over them."""
