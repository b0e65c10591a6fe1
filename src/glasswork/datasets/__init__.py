"""Example and benchmark data."""
