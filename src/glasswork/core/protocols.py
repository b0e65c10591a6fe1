"""How objectives and estimators talk to the search engine, which knows none of them by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from glasswork.core.types import Array, Table

#: Positions of a fold's training rows and of its held-out rows.
Split = tuple[Array, Array]


@dataclass
class Fold:
    """What an objective sees: held-out rows, and the estimator that was fitted without them.

    `outputs` holds what the estimator's methods returned for `X`, so that each runs once. Shared work may
    fill it beforehand.
    """

    y: Array
    X: Table = None
    estimator: Any = None
    sample_weight: Array | None = None
    classes: Array | None = None
    outputs: dict[str, Array] = field(default_factory=dict)

    def offers(self, method: str) -> bool:
        return method in self.outputs or hasattr(self.estimator, method)

    def output(self, method: str) -> Array:
        """The result of `predict`, `predict_proba` or `decision_function` on the held-out rows."""
        if method not in self.outputs:
            self.outputs[method] = np.asarray(getattr(self.estimator, method)(self.X))
        return self.outputs[method]


@runtime_checkable
class Objective(Protocol):
    """Something to optimise. Scores are in its own units, never negated."""

    @property
    def name(self) -> str: ...

    @property
    def greater_is_better(self) -> bool: ...

    def score(self, fold: Fold) -> float: ...


@runtime_checkable
class Staged(Protocol):
    """An estimator whose late parameters can change without repeating the dear part of its fit."""

    def late_params(self) -> set[str]:
        """Names of the parameters that only the cheap last stage reads."""
        ...

    def restage(self, **params: Any) -> Self:
        """From a fitted estimator, a fitted copy with other late parameters: the same as a fresh fit gives."""
        ...


@runtime_checkable
class Resumable(Protocol):
    """An estimator that can go on training, so that Hyperband does not start a promoted trial again."""

    def resource_param(self) -> str:
        """Name of the parameter that counts training effort, such as "epochs"."""
        ...

    def resume(self, X: Table, y: Any, total: int, sample_weight: Array | None = None) -> Self:
        """Train this fitted estimator further, on the same rows, until it has had `total` effort in all."""
        ...


@runtime_checkable
class FoldFitter(Protocol):
    """An estimator that fits all folds together: to share binning, stack networks, or stop all at one round."""

    def fit_folds(
        self, X: Table, y: Any, splits: Sequence[Split], sample_weight: Array | None = None
    ) -> list[Self]:
        """One fitted copy a split, each trained on that split's training rows."""
        ...


@runtime_checkable
class Storable(Protocol):
    """An estimator whose fit is plain arrays, so that a journal can keep it without pickle."""

    def state(self) -> dict[str, Array]:
        """All that fitting learned. No array may hold Python objects."""
        ...

    def restore(self, state: dict[str, Array]) -> Self:
        """From an unfitted estimator with the same parameters, the fitted one that gave `state`."""
        ...
