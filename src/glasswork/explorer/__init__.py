"""The explorer: a local web app that shows why a model predicts what it does."""

from glasswork.explorer.server import Explorer, explore

__all__ = ["Explorer", "explore"]
