"""Heterogeneity, site prediction and verdicts."""
