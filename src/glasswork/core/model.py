"""What every analysis knows of a model: how to call it, and what structure is inside."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from glasswork.core.frames import as_frame, select
from glasswork.core.types import Array, Table

Link = Literal["identity", "logit", "softmax", "log"]


class Engine(Protocol):
    """A fitted model as plain arrays: a forest, an additive model, a Gaussian process or a network.

    Each also has a class method `from_arrays`, the inverse of `to_arrays`. A smooth one has
    `gradient(matrix, output)`, which gives rows × columns.
    """

    def raw(self, matrix: Array) -> Array:
        """Rows × raw outputs, before any link."""
        ...

    def to_arrays(self) -> dict[str, Array]:
        """Its whole state, with no object arrays."""
        ...


@dataclass(frozen=True)
class Term:
    """One engine inside a model, with the way from the user's columns to its own.

    Engine column j is a function of the user's column `source[j]` alone. `weight` is raw outputs of the
    engine × raw outputs of the model, or None to pass them on unchanged.
    """

    engine: Any
    encode: Callable[[pd.DataFrame], Array]
    source: Array
    weight: Array | None = None

    def weigh(self, values: Array) -> Array:
        """From the engine's outputs, on the last axis, to the model's."""
        return values if self.weight is None else values @ self.weight

    def raw(self, frame: pd.DataFrame) -> Array:
        return self.weigh(self.engine.raw(self.encode(frame)))


@dataclass(frozen=True)
class Structure:
    """A model whose prediction is link(offset + the sum of its terms).

    Under "logit" there is one raw output, the log-odds of the second class. Otherwise there is one for each
    class or output.
    """

    terms: tuple[Term, ...]
    link: Link = "identity"
    offset: Array | float = 0.0

    def raw(self, frame: pd.DataFrame) -> Array:
        return np.asarray(sum(term.raw(frame) for term in self.terms) + self.offset)


def apply_link(link: Link, raw: Array) -> Array:
    """From raw scores to values, or to one probability a class."""
    if link == "identity":
        return raw
    if link == "log":
        return np.exp(raw)
    if link == "logit":
        raw = np.concatenate([np.zeros_like(raw), raw], axis=-1)
    odds = np.exp(raw - raw.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Model:
    """Any model behind one interface; `as_model` makes it.

    Attributes:
        function: From a prepared table to rows × outputs: a probability for each class, or the values.
        features: The user's names for its columns; None if it takes whatever it is given, by position.
        classes: A classifier's labels, in the order of its outputs.
        outputs: A regressor's names for its outputs, if it has any.
        positive: With two classes, the position of the one that is explained and flagged.
        structure: What is inside, where that gives an exact route.
        background: Typical rows that came with the model.
        threshold: The cut-off on the positive class's probability that came with the model.
        retype: Reads a table's cells as the model's training data was read. Applying it twice changes nothing.
    """

    function: Callable[[pd.DataFrame], Array]
    features: tuple[str, ...] | None = None
    classes: Array | None = None
    outputs: tuple[str, ...] | None = None
    positive: int | None = None
    structure: Structure | None = None
    background: pd.DataFrame | None = None
    threshold: float | None = None
    retype: Callable[[pd.DataFrame], pd.DataFrame] | None = None

    def prepare(self, X: Table) -> pd.DataFrame:
        """The model's columns of `X`, in its order and types, in the user's own units and labels."""
        frame = as_frame(X, self.features)
        if self.features is not None:
            frame = select(frame, self.features)
        return frame if self.retype is None else self.retype(frame)

    def predict(self, X: Table) -> Array:
        """Rows × outputs: a probability for each class, or the predicted values."""
        return self.function(self.prepare(X))


@runtime_checkable
class KnowsItsModel(Protocol):
    """An object that describes itself to `as_model`: a study, a PMML model, a network."""

    def to_model(self) -> Model: ...
