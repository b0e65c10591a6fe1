"""Extremely randomised trees."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from glasswork import trees
from glasswork.core.losses import best_constant, loss_and_slope
from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array
from glasswork.study.portfolio.predictor import Predictor
from glasswork.study.portfolio.task import Fit, Learner, Task


@dataclass(frozen=True)
class RandomTrees(Learner):
    """A forest of what `base` (or else a constant) gets wrong, added to its raw scores.

    For classes the errors are in probability, and one factor, set on the held-out rows, turns them into
    log-odds. So unlike a forest of probabilities, it has contributions that add up exactly in the blend.
    """

    costly = True

    count: int = 50
    columns: float = 0.5
    smallest_leaf: int = 1
    base: Learner | None = None

    @property
    def name(self) -> str:
        after = "" if self.base is None else f" after {self.base.family}"
        return f"Extra trees{after} ({self.count} a fold, leaves of {self.smallest_leaf}+ rows)"

    def fit(self, task: Task) -> Fit:
        loss = task.problem.loss if task.problem.classifies else "squared"
        if self.base is None:
            bases = [Predictor((), best_constant(loss, task.truth[train])) for train, _ in task.splits]
        else:
            bases = self.base.fit(task).folds
        starts = [base.raw(task.matrix) for base in bases]
        forests = [
            self._grow(task, position, -loss_and_slope(loss, start, task.truth)[1])
            for position, start in enumerate(starts)
        ]
        factor = _best_factor(task, starts, forests) if task.problem.classifies else 1.0
        return Fit(
            [
                Predictor.total([base, forest.scaled(factor)])
                for base, forest in zip(bases, forests, strict=True)
            ]
        )

    def _grow(self, task: Task, position: int, errors: Array) -> Predictor:
        from sklearn.ensemble import ExtraTreesRegressor

        task.clock.check()
        train = task.splits[position][0]
        cells = task.matrix[train].clip(-1e30, 1e30).astype(np.float32)
        spread = 1.0 if task.problem.classifies else np.where(errors.any(axis=0), errors.std(axis=0), 1)
        values = errors[train] / spread
        forest = ExtraTreesRegressor(
            self.count,
            max_features=self.columns,
            min_samples_leaf=self.smallest_leaf,
            random_state=derive_seed(task.problem.seed, "forest", position),
        ).fit(
            cells if task.allowed is None else np.where(task.allowed[position], cells, 0),
            values if task.outputs > 1 else values[:, 0],
            None if task.weight is None else task.weight[train],
        )
        return Predictor.of(trees.read(forest), task.outputs).scaled(spread)


def _best_factor(task: Task, starts: list[Array], forests: list[Predictor]) -> float:
    tests = [test for _, test in task.splits]
    start = np.concatenate([own[test] for own, test in zip(starts, tests, strict=True)])
    step = np.concatenate(
        [forest.raw(task.matrix[test]) for forest, test in zip(forests, tests, strict=True)]
    )
    truth = task.truth[np.concatenate(tests)]

    def total(factor: float) -> float:
        return float(loss_and_slope(task.problem.loss, start + factor * step, truth)[0].sum())

    return float(minimize_scalar(total, bounds=(0, 30), options={"xatol": 0.02}).x)
