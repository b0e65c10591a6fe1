"""Linear and spline models."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

from glasswork.core.seeds import generator
from glasswork.linear import Additive
from glasswork.linear.splines import fit_splines
from glasswork.study.portfolio.predictor import Predictor
from glasswork.study.portfolio.task import Fit, Learner, Task

# An additive model has few enough coefficients to be settled by this many rows.
_MOST_ROWS = 60_000


@dataclass(frozen=True)
class Splines(Learner):
    """One curve a column; with two knots, a linear model. The penalties are those of `linear.basis.Shape`."""

    knots: int = 10
    ridge: float = 1.0
    stiffness: float = 30.0
    shrinkage: float = 20.0

    @property
    def name(self) -> str:
        if self.knots == 2:
            return f"Linear (ridge {self.ridge:.2g}, shrinkage {self.shrinkage:.3g})"
        return f"Splines ({self.knots} knots, stiffness {self.stiffness:.3g}, shrinkage {self.shrinkage:.3g})"

    def fit(self, task: Task) -> Fit:
        weights = np.zeros((len(task.matrix), len(task.splits)))
        for position, (train, _) in enumerate(task.splits):
            weights[train, position] = 1 if task.weight is None else task.weight[train]
        rows = np.flatnonzero(weights.any(axis=1))
        if len(rows) > _MOST_ROWS:
            rows = np.sort(generator(task.problem.seed, "splines").choice(rows, _MOST_ROWS, replace=False))
        models = fit_splines(
            task.matrix[rows],
            task.truth[rows],
            weights[rows],
            kinds=task.problem.kinds,
            loss="squared" if task.problem.loss == "absolute" else task.problem.loss,
            knots=self.knots,
            ridge=self.ridge,
            stiffness=self.stiffness,
            shrinkage=self.shrinkage,
            allowed=task.allowed,
            check=task.clock.check,
        )
        if self.knots == 2:
            models = [_extended(model, task.problem.kinds) for model in models]
        return Fit(
            [Predictor.of(_made_monotone(model, task.problem.monotone), task.outputs) for model in models]
        )


def _extended(model: Additive, kinds: tuple[str, ...]) -> Additive:
    """Straight lines go on for half their length at each end, and only then level off against stray values."""
    knots, heights = model.knots.copy(), model.heights.copy()
    for first, count, kind in zip(model.start, np.diff(model.start), kinds, strict=False):
        if kind == "number" and count == 2:
            for ends in (knots[first : first + 2], heights[first : first + 2]):
                ends[:] = 2 * ends - ends.mean(axis=0)
    return replace(model, knots=knots, heights=heights)


def _made_monotone(model: Additive, directions: tuple[int, ...]) -> Additive:
    """The nearest curves that only rise, or only fall, where that is asked."""
    heights = model.heights.copy()
    for column in np.flatnonzero(directions):
        for curve in heights[model.start[column] : model.start[column + 1]].T:
            curve[:] = isotonic_regression(curve, increasing=directions[column] > 0).x
    return replace(model, heights=heights)
