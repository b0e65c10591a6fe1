"""Linear and spline models."""
