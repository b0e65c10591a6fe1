"""Extremely randomised trees."""

from dataclasses import dataclass

import numpy as np

from glasswork import trees
from glasswork.core.seeds import derive_seed
from glasswork.study.portfolio.predictor import Predictor
from glasswork.study.portfolio.task import Fit, Learner, Task


@dataclass(frozen=True)
class RandomTrees(Learner):
    """A forest of means. For classes those are shares, which serve as raw scores, so that the sum stays exact."""

    costly = True
    uncalibrated = True

    count: int = 60
    columns: float = 0.5
    smallest_leaf: int = 2

    @property
    def name(self) -> str:
        return f"Extra trees ({self.count} a fold, leaves of {self.smallest_leaf}+ rows)"

    def fit(self, task: Task) -> Fit:
        from sklearn.ensemble import ExtraTreesRegressor

        centre = task.truth.mean(axis=0)
        spread = (
            1.0
            if task.problem.classifies
            else np.where(np.ptp(task.truth, axis=0), task.truth.std(axis=0), 1)
        )
        truth = (task.truth - centre) / spread
        cells = task.matrix.clip(-1e30, 1e30).astype(np.float32)
        folds = []
        for position, (train, _) in enumerate(task.splits):
            task.clock.check()
            forest = ExtraTreesRegressor(
                self.count,
                max_features=self.columns,
                min_samples_leaf=self.smallest_leaf,
                random_state=derive_seed(task.problem.seed, "forest", position),
            ).fit(
                cells[train] if task.allowed is None else np.where(task.allowed[position], cells[train], 0),
                truth[train] if task.outputs > 1 else truth[train, 0],
                None if task.weight is None else task.weight[train],
            )
            folds.append(Predictor.of(trees.read(forest), task.outputs).scaled(spread, centre))
        return Fit(folds)
