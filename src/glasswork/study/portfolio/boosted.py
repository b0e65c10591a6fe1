"""Gradient-boosted trees."""

from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np

from glasswork import trees
from glasswork.core.types import Array
from glasswork.models.boosting import boost_together, labels, settings
from glasswork.study.portfolio.predictor import Predictor
from glasswork.study.portfolio.task import Fit, Learner, Task


@dataclass(frozen=True)
class Boosted(Learner):
    """LightGBM, stopped early. With `base`, it starts from that learner's scores and fits what they leave.

    Categories with more than `most_levels` levels go in as codes in order of frequency, since splits on sets of
    so many levels mostly fit noise.
    """

    leaves: int
    rate: float = 0.1
    columns: float = 0.5
    smallest_leaf: int = 20
    ridge: float = 5.0
    random_cuts: bool = False
    bins: int | None = None
    most_levels: int = 16
    most_rounds: int = 2000
    base: Learner | None = None

    @property
    def name(self) -> str:
        traits = [f"{self.leaves} leaves", f"rate {self.rate:.2g}", f"{self.columns:.0%} of columns"]
        after = "" if self.base is None else f" after {self.base.family}"
        return f"LightGBM{after} ({', '.join(traits + ['random cuts'] * self.random_cuts)})"

    def fit(self, task: Task) -> Fit:
        bases = None if self.base is None else self.base.fit(task).folds
        starts = None if bases is None else [base.raw(task.matrix) for base in bases]
        if task.problem.classifies:
            forests, rounds = self._boost(task, task.truth, starts)
            folds = [Predictor.of(forest, task.outputs) for forest in forests]
        else:
            by_output = [self._boost_values(task, output, starts) for output in range(task.outputs)]
            folds = [Predictor.total(each) for each in zip(*(fits for fits, _ in by_output), strict=True)]
            rounds = max(rounds for _, rounds in by_output)
        if bases is not None:
            folds = [Predictor.total(pair) for pair in zip(bases, folds, strict=True)]
        return Fit(folds, facts={"rounds": rounds})

    def _boost_values(
        self, task: Task, output: int, starts: list[Array] | None
    ) -> tuple[list[Predictor], int]:
        # LightGBM keeps labels as float32, and its tolerances are absolute, so it gets standardised values.
        values = task.truth[:, [output]]
        centre, spread = values.mean(), values.std() or 1.0
        own = None if starts is None else [(start[:, [output]] - centre) / spread for start in starts]
        forests, rounds = self._boost(task, (values - centre) / spread, own)
        place = np.eye(task.outputs)[output]
        placed = [
            replace(forest, output=forest.output + output, offset=forest.offset * place) for forest in forests
        ]
        shift = centre * place * (starts is None)
        return [Predictor.of(forest, task.outputs).scaled(spread * place, shift) for forest in placed], rounds

    def _boost(self, task: Task, truth: Array, starts: list[Array] | None) -> tuple[list[trees.Forest], int]:
        problem = task.problem
        params: dict[str, Any] = settings(problem.loss, truth, problem.seed) | {
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "feature_fraction": self.columns,
            "min_data_in_leaf": max(2, min(self.smallest_leaf, len(truth) // 25)),
            "lambda_l2": self.ridge,
            "extra_trees": self.random_cuts,
            "min_data_in_bin": 1,
            "min_data_per_group": 20,
            "max_bin": self.bins or (255 if len(truth) > 10_000 else 127),
        }
        if any(problem.monotone):
            # LightGBM cannot keep its absolute loss monotone.
            params |= {
                "monotone_constraints": list(problem.monotone),
                "objective": params["objective"].replace("l1", "huber"),
            }
        native = [column for column, count in enumerate(problem.levels) if 2 < count <= self.most_levels]
        binned = lightgbm.Dataset(
            task.matrix,
            labels(problem.loss, truth),
            weight=task.weight,
            categorical_feature=native,
            params=params,
        )
        by_split = [params] * len(task.splits)
        if task.allowed is not None:
            # LightGBM draws its share from all columns, so a tree could be left with none that it may use.
            by_split = [
                params
                | {"interaction_constraints": [np.flatnonzero(kept).tolist()]}
                | {"feature_fraction": min(1.0, max(self.columns, 5 / kept.sum()))}
                for kept in task.allowed
            ]
        texts, rounds = boost_together(
            binned.construct(),
            task.splits,
            by_split,
            most_rounds=self.most_rounds,
            patience=max(15, round(2 / self.rate)),
            starts=starts,
            check=task.clock.check,
        )
        return [trees.read(text) for text in texts], rounds
