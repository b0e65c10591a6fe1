"""Scoring a target that has several columns of classes."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from glasswork.core.goals import CutoffGoal
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import Metric
from glasswork.core.protocols import Fold, Objective
from glasswork.core.types import Array


def judges_classes(objective: Objective) -> bool:
    return isinstance(objective, CutoffGoal) or (isinstance(objective, Metric) and objective.needs != "value")


@dataclass(frozen=True, eq=False)
class EachOutput:
    """The mean of an objective over the outputs, each with its own classes and its own positive one."""

    objectives: tuple[Objective, ...]
    classes: tuple[Array, ...]
    #: One output to score, in a fold whose truth and predictions are that output's alone.
    only: int | None = None

    @property
    def name(self) -> str:
        return self.objectives[0].name

    @property
    def greater_is_better(self) -> bool:
        return self.objectives[0].greater_is_better

    @property
    def needs(self) -> str:
        return getattr(self.objectives[0], "needs", "score")

    def score(self, fold: Fold) -> float:
        method = "predict_proba" if fold.offers("predict_proba") else "decision_function"
        ranked = cache(lambda: getattr(fold.estimator, method)(fold.X))
        scores = []
        for position in range(len(self.classes)) if self.only is None else [self.only]:
            column = np.s_[:, position] if self.only is None else np.s_[:]
            outputs = {}
            if self.needs == "label":
                outputs["predict"] = fold.output("predict")[column]
            elif fold.offers(method):
                outputs[method] = self._by_class(ranked(), fold.estimator, method, position)
            alone = Fold(fold.y[column], None, None, fold.sample_weight, self.classes[position], outputs)
            scores.append(self.objectives[position].score(alone))
        return float(np.mean(scores))

    def _by_class(self, ranked: Any, estimator: Any, method: str, position: int) -> Array:
        """Rows × classes for one output, from a list with a part for each, or from a column for each flag."""
        classes, listed = self.classes[position], isinstance(ranked, list)
        part = ranked[position] if listed else ranked[:, position]
        if part.ndim == 1:
            part = np.column_stack([1 - part if method == "predict_proba" else -part, part])
        if not listed or part.shape[1] == len(classes):
            return part
        return with_all_classes(part, method, estimator.classes_[position], classes)


def with_all_classes(narrow: Array, method: str, seen: Array, classes: Array) -> Array:
    """Give each class that the training rows lacked a column of its own, ranked last."""
    nothing = 0.0 if method == "predict_proba" else np.finfo(np.float32).min
    wide = np.full((len(narrow), len(classes)), nothing, dtype=float)
    wide[:, encode_labels(seen, classes)[0]] = (
        np.column_stack([-narrow, narrow]) if narrow.ndim == 1 else narrow
    )
    return wide
