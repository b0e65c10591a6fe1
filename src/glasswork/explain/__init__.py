"""Explanations of predictions."""

from glasswork.explain.conditions import Condition, Rule
from glasswork.explain.local_rules import LocalRule, Rules, rules
from glasswork.explain.strategy_map import Strategies, cluster_explanations, strategies
from glasswork.explain.subgroups import Description, describe
from glasswork.explain.surrogates import Surrogate, surrogate
from glasswork.models.importance import Importance, permutation_importance

__all__ = [
    "Condition",
    "Description",
    "Importance",
    "LocalRule",
    "Rule",
    "Rules",
    "Strategies",
    "Surrogate",
    "cluster_explanations",
    "describe",
    "permutation_importance",
    "rules",
    "strategies",
    "surrogate",
]
