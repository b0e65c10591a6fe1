"""Example and benchmark data."""

from glasswork.datasets.synthetic import listings

__all__ = ["listings"]
