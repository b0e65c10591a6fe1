"""Searches over a model's settings."""
