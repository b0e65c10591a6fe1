"""Searching for an estimator's best parameters, and comparing the models that come out."""

from glasswork.core.space import Boolean, Choice, Fixed, Float, Int
from glasswork.tune.comparison import Comparison, compare
from glasswork.tune.methods import TPE, Bayes, Hyperband
from glasswork.tune.result import Search
from glasswork.tune.run import AllFailed, search
from glasswork.tune.splits import Validation
from glasswork.tune.trial import Trial

__all__ = [
    "TPE",
    "AllFailed",
    "Bayes",
    "Boolean",
    "Choice",
    "Comparison",
    "Fixed",
    "Float",
    "Hyperband",
    "Int",
    "Search",
    "Trial",
    "Validation",
    "compare",
    "search",
]
