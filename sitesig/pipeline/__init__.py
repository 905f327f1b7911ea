"""The steps of a study: each reads the lake, calls the science, and publishes a manifest."""
