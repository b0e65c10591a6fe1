"""The record of one candidate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from glasswork.core.types import Array
from glasswork.tune.estimators import Params


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate and how it did. Scores are in the objective's own units.

    Attributes:
        number: Its place in the search, from 0.
        params: Its parameters, without any that the others switch off.
        score: The deciding objective's mean over the folds that ran; NaN if it failed.
        fold_scores: That objective on each fold that ran.
        scores: Every objective's mean, by name.
        seconds: Time spent on it. Shared work is divided evenly.
        error: Why it failed, or None.
        pruned: Whether it was dropped after its first folds.
        effort: Under Hyperband, its share of the full training effort.
        predictions: If kept, each row's out-of-fold prediction: class probabilities, or else predicted values.
            NaN for a row that was never held out, and the mean for one held out several times.
    """

    number: int
    params: Params
    score: float
    fold_scores: Array = field(repr=False)
    scores: dict[str, float] = field(repr=False)
    seconds: float = field(repr=False)
    error: str | None = None
    pruned: bool = False
    effort: float = field(default=1.0, repr=False)
    predictions: Array | None = field(default=None, repr=False)
    _estimators: list[Any] | Callable[[], list[Any]] | None = field(default=None, repr=False)

    @property
    def complete(self) -> bool:
        """Whether it was scored on every fold."""
        return self.error is None and not self.pruned

    @cached_property
    def estimators(self) -> list[Any] | None:
        """If kept, one fitted estimator a fold. Those that a journal could not store are fitted again here."""
        return self._estimators() if callable(self._estimators) else self._estimators


def ranked(trials: list[Trial], greater_is_better: bool) -> list[Trial]:
    """The complete trials, best first: by effort, then by score, then by age."""
    sign = -1 if greater_is_better else 1
    complete = (trial for trial in trials if trial.complete)
    return sorted(complete, key=lambda trial: (-trial.effort, sign * trial.score, trial.number))
