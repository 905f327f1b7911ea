"""Encoders, heads and fine-tuning."""
