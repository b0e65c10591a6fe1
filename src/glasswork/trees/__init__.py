"""The flat forest: any sum of decision trees as plain arrays, with readers for the libraries that fit them."""

from glasswork.trees.build import Tree, combine
from glasswork.trees.ensemble import Ensemble, NotAForest
from glasswork.trees.forest import Forest
from glasswork.trees.readers import read, read_ensemble

__all__ = ["Ensemble", "Forest", "NotAForest", "Tree", "combine", "read", "read_ensemble"]
