"""A learner as an estimator, so that `tune.search` runs, journals and distributes the main job's trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from glasswork.core.losses import Loss, loss_and_slope
from glasswork.core.protocols import Fold, Split
from glasswork.core.types import Array
from glasswork.study.portfolio.blend import calibrate
from glasswork.study.portfolio.predictor import Predictor, nest, unnest
from glasswork.study.portfolio.task import Clock, Fit, Learner, Problem, Task


@dataclass(eq=False)
class Member(RegressorMixin, BaseEstimator):
    """Fits all folds together and predicts raw scores. The first fold's copy also carries what would ship."""

    problem: Problem
    clock: Clock
    learner: Any = None
    allowed: Array | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit_folds(
        self, X: Array, y: Array, splits: Sequence[Split], sample_weight: Array | None = None
    ) -> list[Self]:
        truth, every = y.reshape(len(y), -1), list(splits)
        allowed = self.allowed
        if self.problem.refit:
            every.append((np.union1d(*splits[-1]), np.arange(0)))
            allowed = None if allowed is None else np.vstack([allowed, allowed.any(axis=0)])
        fit = self.learner.fit(Task(self.problem, X, truth, every, sample_weight, allowed, self.clock))
        folds = fit.folds[: len(splits)]
        final = fit.final or (fit.folds[-1] if self.problem.refit else None)
        if self.problem.classifies and self.learner.uncalibrated:
            raw = np.concatenate([fold.raw(X[test]) for fold, (_, test) in zip(folds, splits, strict=True)])
            affine = calibrate(raw, np.concatenate([truth[test] for _, test in splits]), self.problem.loss)
            folds, final = [fold.scaled(*affine) for fold in folds], final and final.scaled(*affine)
        members = [replace(self)._holding(fold, None, {}) for fold in folds]
        members[0]._holding(folds[0], final, fit.facts)
        return members

    def _holding(self, predictor: Predictor, final: Predictor | None, facts: dict[str, float]) -> Self:
        self.predictor_, self.final_, self.facts_ = predictor, final, facts
        return self

    def predict(self, X: Array) -> Array:
        return self.predictor_.raw(X)

    def state(self) -> dict[str, Array]:
        final = {} if self.final_ is None else self.final_.to_arrays()
        facts = {name: np.array(value) for name, value in self.facts_.items()}
        return nest("fold", self.predictor_.to_arrays()) | nest("final", final) | nest("facts", facts)

    def restore(self, state: dict[str, Array]) -> Self:
        final = unnest("final", state)
        facts = {name: value.item() for name, value in unnest("facts", state).items()}
        return self._holding(
            Predictor.from_arrays(unnest("fold", state)),
            Predictor.from_arrays(final) if final else None,
            facts,
        )


@dataclass(frozen=True)
class RawLoss:
    """The training loss as an objective; with many outputs, each in units of its own `spread`."""

    name: Loss
    spread: tuple[float, ...]
    greater_is_better: bool = False

    def score(self, fold: Fold) -> float:
        raw, truth = fold.output("predict"), fold.y.reshape(len(fold.y), -1)
        losses = loss_and_slope(self.name, raw / self.spread, truth / self.spread)[0]
        return float(np.average(losses, weights=fold.sample_weight))


@dataclass(frozen=True)
class Reweighted(Learner):
    """Another learner, with each class weighted by its share to the power of minus `power`; 1 is "balanced"."""

    uncalibrated = True

    learner: Learner
    power: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.learner.name}, class weights {self.power:.0%} balanced"

    def fit(self, task: Task) -> Fit:
        codes = task.truth.argmax(axis=1) if task.outputs > 1 else task.truth[:, 0].astype(int)
        weight = np.bincount(codes)[codes] ** -float(self.power)
        return self.learner.fit(replace(task, weight=weight / weight.mean()))
