"""Applying a study's models to slides that are not its own."""
