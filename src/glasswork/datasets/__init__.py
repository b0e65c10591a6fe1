"""Example and benchmark data."""

from glasswork.datasets.reactor import catalogue, load
from glasswork.datasets.synthetic import listings

__all__ = ["catalogue", "listings", "load"]
