"""The rule that turns a classifier's probabilities into decisions, and how the goal sets it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasswork import decide
from glasswork.core.errors import GlassworkError
from glasswork.core.goals import Cost, CutoffGoal, FBeta, Floor, Goal
from glasswork.core.metrics import get_metric
from glasswork.core.types import Array
from glasswork.decide.cutoffs import cutoff_goal
from glasswork.decide.floors import rows_needed
from glasswork.study.evidence import Evidence

# With this many rows of the rarer class, the labels place a cut-off better than calibration does.
_ENOUGH_TO_SWEEP = 2000
_WANTED_FOR_A_FLOOR = 300
_MOST_FOR_A_FLOOR = 0.5
# The same row can score a rounding error lower in another batch.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Rule:
    """With two classes, flag `positive` from `threshold` up. With more, take the least expected cost."""

    positive: int | None = None
    threshold: float | None = None
    costs: Array | None = None

    def decide(self, probability: Array) -> Array:
        """Each row's class position."""
        if self.positive is not None:
            return np.where(probability[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)
        return probability.argmax(axis=1) if self.costs is None else (probability @ self.costs).argmin(axis=1)


def floor_share(floor: Floor, is_positive: Array, groups: Array | None, confidence: float) -> float:
    """The share of rows to set aside for a floor: enough to keep its safety margin small, and at most half."""
    if floor.rate == "precision":
        return float(np.clip(2 * _WANTED_FOR_A_FLOOR / is_positive.sum(), 0.2, 0.4))
    counted = is_positive if floor.rate == "recall" else ~is_positive
    count = int(counted.sum()) if groups is None else len(np.unique(groups[counted]))
    needed = rows_needed(floor.level, confidence)
    if count * _MOST_FOR_A_FLOOR < needed + 1:
        kind = ("positive" if floor.rate == "recall" else "negative") + (
            " rows" if groups is None else " groups"
        )
        best = math.floor(100 * (1 - confidence) ** (1 / max(1, count * _MOST_FOR_A_FLOOR - 1))) / 100
        raise GlassworkError(
            f"These rows cannot support {floor.name} with {confidence * 100:g}% confidence. It needs {needed} {kind} "
            f"to be set on and as many to learn from, {2 * needed + 2} in all, and there are {count}. The best that they "
            f"support is about {floor.rate}>={best:g}. Lower the floor or the confidence, or label more rows."
        )
    wanted = max(_WANTED_FOR_A_FLOOR, 10 * needed) / count
    return float(min(_MOST_FOR_A_FLOOR, max(np.clip(wanted, 0.2, 0.35), 1.25 * needed / count)))


def rule_for(
    goal: Goal,
    kept: Evidence,
    floor_rows: Evidence | None,
    positive: int | None,
    costs: Array | None,
    confidence: float,
) -> Rule:
    if positive is None:
        return Rule(costs=_class_costs(goal, kept) if costs is None else costs)
    labels, scores = kept.truth == positive, kept.prediction[:, positive]
    if floor_rows is not None:
        cut = decide.threshold(
            floor_rows.truth == positive,
            floor_rows.prediction[:, positive],
            goal=goal,
            confidence=confidence,
            positive=True,
            groups=floor_rows.groups,
            pilot=(labels, scores) if 0 < labels.sum() < len(labels) else None,
        )
        return Rule(positive, cut.value * (1 - _ROUNDING))
    if not (isinstance(goal, CutoffGoal) or goal.name == "balanced_accuracy"):
        return Rule(positive, 0.5)
    steady = min(labels.sum(), (~labels).sum()) < _ENOUGH_TO_SWEEP
    cut = decide.threshold(
        labels, scores, goal=cutoff_goal(goal, labels.mean()), positive=True, calibrated=steady
    )
    return Rule(positive, min(cut.value, 2.0) * (1 - _ROUNDING))


def as_cost(costs: Array, positive: int) -> Cost:
    """A two-class matrix of costs, actual × decided, as a goal."""
    other = 1 - positive
    return Cost(
        costs[positive, other], costs[other, positive], costs[positive, positive], costs[other, other]
    )


def _class_costs(goal: Any, kept: Evidence) -> Array | None:
    """For a goal that averages over classes, make mistakes on rare ones dearer."""
    if not isinstance(goal, FBeta) and goal.name not in ("balanced_accuracy", "recall"):
        return None
    count = kept.prediction.shape[1]
    shares = (np.bincount(kept.truth, minlength=count) + 0.5) / len(kept.truth)
    powers = (0, 0.25, 0.5, 0.75, 1) if isinstance(goal, FBeta) else (1,)
    options = [shares[:, None] ** -power * (1 - np.eye(count)) for power in powers]
    metric = get_metric(goal.name)
    return max(
        options,
        key=lambda costs: metric(
            kept.truth, Rule(costs=costs).decide(kept.prediction), classes=np.arange(count)
        ),
    )
