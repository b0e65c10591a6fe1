"""Explanations of predictions."""

from glasswork.explain.attribute import contributions, interactions
from glasswork.explain.attributions import Contributions, Interactions
from glasswork.explain.conditions import Condition, Rule
from glasswork.explain.curves import Dependence, accumulated_effects, contribution_curves, dependence
from glasswork.explain.local_rules import LocalRule, Rules, rules
from glasswork.explain.strategy_map import Strategies, cluster_explanations, strategies
from glasswork.explain.subgroups import Description, describe
from glasswork.explain.surrogates import Surrogate, surrogate
from glasswork.models.importance import Importance, permutation_importance

__all__ = [
    "Condition",
    "Contributions",
    "Dependence",
    "Description",
    "Importance",
    "Interactions",
    "LocalRule",
    "Rule",
    "Rules",
    "Strategies",
    "Surrogate",
    "accumulated_effects",
    "cluster_explanations",
    "contribution_curves",
    "contributions",
    "dependence",
    "describe",
    "interactions",
    "permutation_importance",
    "rules",
    "strategies",
    "surrogate",
]
