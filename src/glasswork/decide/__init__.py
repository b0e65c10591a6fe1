"""From scores to decisions: cut-offs for a goal, floors that hold, and costs among many classes."""

from glasswork.core.goals import Cost, FBeta, Floor
from glasswork.decide.costs import Decisions, under_costs
from glasswork.decide.curves import Curves, curves
from glasswork.decide.cutoffs import BetaComparison, Threshold, at, compare_betas, threshold

__all__ = [
    "BetaComparison",
    "Cost",
    "Curves",
    "Decisions",
    "FBeta",
    "Floor",
    "Threshold",
    "at",
    "compare_betas",
    "curves",
    "threshold",
    "under_costs",
]
