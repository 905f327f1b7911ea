"""Outline files, and the area of a slide that they select."""
