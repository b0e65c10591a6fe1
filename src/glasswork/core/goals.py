"""What a user wants of a model: a metric, a cost, a floor, or good prevalences."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import (
    F_BETA,
    METRICS,
    Metric,
    class_scores,
    f_beta,
    find_metric,
    positive_position,
)
from glasswork.core.protocols import Fold, Objective
from glasswork.core.sweep import Counts, sweep
from glasswork.core.types import Array

FLOOR_RATES = ("recall", "precision", "specificity")


@dataclass(frozen=True)
class CutoffGoal(ABC):
    """A goal that a cut-off serves. As a search objective, it scores a fold at its best cut-off."""

    positive: Any = field(default=None, kw_only=True, repr=False)

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def greater_is_better(self) -> bool:
        return True

    @abstractmethod
    def values(self, counts: Counts) -> Array:
        """How good each cut-off is, in the goal's own units."""

    def best(self, counts: Counts) -> int:
        values = self.values(counts)
        return int(np.argmax(values if self.greater_is_better else -values))

    def score(self, fold: Fold) -> float:
        codes, classes = encode_labels(fold.y, fold.classes)
        positive = positive_position(classes, self.positive)
        if positive is None:
            raise GlassworkError(f"The goal {self.name} needs two classes, and there are {len(classes)}.")
        counts = sweep(codes == positive, class_scores(fold)[:, positive], fold.sample_weight)
        return float(self.values(counts)[self.best(counts)])


@dataclass(frozen=True)
class Cost(CutoffGoal):
    """The mean cost a row, from the cost of a miss, a false alarm, a catch and a right pass."""

    fn: float = 1.0
    fp: float = 1.0
    tp: float = 0.0
    tn: float = 0.0

    def __post_init__(self) -> None:
        if not (
            np.isfinite([self.fn, self.fp, self.tp, self.tn]).all()
            and self.fn > self.tp
            and self.fp > self.tn
        ):
            raise GlassworkError(
                f"{self.name}: each mistake must cost more than the right decision, as in cost(fn=5, fp=1)."
            )

    @property
    def name(self) -> str:
        rest = "".join(f", {key}={value:g}" for key, value in (("tp", self.tp), ("tn", self.tn)) if value)
        return f"cost(fn={self.fn:g}, fp={self.fp:g}{rest})"

    @property
    def greater_is_better(self) -> bool:
        return False

    def values(self, counts: Counts) -> Array:
        flag_none = self.fn * counts.positives + self.tn * counts.negatives
        change = (self.tp - self.fn) * counts.true_positives + (self.fp - self.tn) * counts.false_positives
        return (flag_none + change) / (counts.positives + counts.negatives)


@dataclass(frozen=True)
class FBeta(CutoffGoal):
    """The harmonic mean of precision and recall, with recall counting `beta` times as much."""

    beta: float = 1.0

    @property
    def name(self) -> str:
        return f"f{self.beta:g}"

    def values(self, counts: Counts) -> Array:
        hits = counts.true_positives
        return f_beta(self.beta, hits, counts.positives, hits + counts.false_positives)


@dataclass(frozen=True)
class Floor(CutoffGoal):
    """Keep `rate` at `level` or above. Its value is what is left to gain: precision under a recall floor, else recall."""

    rate: str
    level: float

    def __post_init__(self) -> None:
        check_choice("floor on", self.rate, FLOOR_RATES)
        if not 0 < self.level < 1:
            raise GlassworkError(
                f"{self.name}: a floor must lie strictly between 0 and 1, as in {self.rate}>=0.9."
            )

    @property
    def name(self) -> str:
        return f"{self.rate}>={self.level:g}"

    def values(self, counts: Counts) -> Array:
        gain = counts.precision if self.rate == "recall" else counts.recall
        return np.where(getattr(counts, self.rate) >= self.level, gain, 0.0)


@dataclass(frozen=True)
class Prevalence:
    """Estimate each class's share of new batches."""

    name: str = "prevalence"


Goal = Metric | CutoffGoal | Prevalence
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_COST_TERM = rf"(fn|fp|tp|tn)=({_NUMBER})"


def parse_goal(goal: str | Goal) -> Goal:
    """A goal from its spelling: `auc`, `rmse`, `f2`, `cost(fn=5, fp=1)`, `recall>=0.9` or `prevalence`."""
    if isinstance(goal, Goal):
        return goal
    text = re.sub(r"\s+", "", str(goal).lower()).replace("≥", ">=").replace("sensitivity", "recall")
    if text == "prevalence":
        return Prevalence()
    if (match := F_BETA.fullmatch(text)) and float(match[1]) > 0:
        return FBeta(float(match[1]))
    if match := re.fullmatch(rf"(\w+)>=?({_NUMBER})(%?)", text):
        return Floor(match[1], float(match[2]) / (100 if match[3] else 1))
    if re.fullmatch(rf"cost\({_COST_TERM}(,{_COST_TERM})*\)", text):
        return Cost(**{key: float(value) for key, value in re.findall(_COST_TERM, text)})
    if metric := find_metric(text):
        return metric
    raise GlassworkError(
        f"Cannot read the goal {goal!r}. Give a metric ({', '.join(METRICS)}, f1, f2), a cost such as "
        '"cost(fn=5, fp=1)", a floor such as "recall>=0.9" (in quotes, on a command line), or "prevalence".'
    )


def as_objective(objective: str | Objective) -> Objective:
    """A search objective from a metric's name, a goal's spelling, or an object that is one."""
    found = (find_metric(objective) or parse_goal(objective)) if isinstance(objective, str) else objective
    if isinstance(found, Objective):
        return found
    if isinstance(found, Prevalence):
        raise GlassworkError("To tune for prevalence, pass objective=gw.quantify.ShiftError(...).")
    raise GlassworkError(
        f"{objective!r} is not an objective. Wrap a function as gw.Metric(name, function, greater_is_better=...)."
    )
