"""Linear and spline models."""

from glasswork.linear.additive import Additive

__all__ = ["Additive"]
