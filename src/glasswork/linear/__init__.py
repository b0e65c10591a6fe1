"""Linear and spline models."""

from glasswork.linear.additive import Additive, combine

__all__ = ["Additive", "combine"]
