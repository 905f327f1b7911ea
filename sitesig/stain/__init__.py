"""Stain normalisers and augmentations."""
