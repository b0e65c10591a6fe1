"""What every analysis knows of a model: how to call it, and what structure is inside."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing, unknown
from glasswork.core.frames import as_frame, is_sparse, select
from glasswork.core.labels import class_position
from glasswork.core.types import Array, Table

Link = Literal["identity", "logit", "logistic", "softmax", "log"]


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
    class or output; "logistic" is for a regressor that predicts a share. Where there is a `holds`, the terms are
    right only for tables of which it is true, and for mixtures of their rows; any other table goes through
    `Model.function`.
    """

    terms: tuple[Term, ...]
    link: Link = "identity"
    offset: Array | float = 0.0
    holds: Callable[[pd.DataFrame], bool] | None = None

    def raw(self, frame: pd.DataFrame) -> Array:
        return np.asarray(sum(term.raw(frame) for term in self.terms) + self.offset)


def apply_link(link: Link, raw: Array) -> Array:
    """From raw scores to values, or to one probability a class."""
    if link == "identity":
        return raw
    if link == "log":
        return np.exp(raw)
    if link == "logistic":
        return np.asarray(np.exp(-np.logaddexp(0, -raw)))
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
            A table that lacks some of `features` goes to it whole, in case it can find them.
        scores_only: A classifier has no probabilities of its own. `function` gives the softmax of its decision
            scores, which ranks rows but is not calibrated.
        absent: What the cells that a sparse matrix leaves out stand for. XGBoost reads them as gaps.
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
    scores_only: bool = False
    absent: float = 0.0

    def prepare(self, X: Table) -> pd.DataFrame:
        """The model's columns of `X`, in its order and types, in the user's own units and labels."""
        if self.absent != 0 and is_sparse(X):
            stored, X = X.tocoo(), np.full(X.shape, self.absent)
            X[stored.row, stored.col] = stored.data
        if isinstance(X, np.ndarray) and X.ndim > 2:  # Sequences and images go in flat.
            X = X.reshape(len(X), -1)
        unlabelled = self.retype is not None and isinstance(X, np.ndarray) and X.ndim == 2
        frame = as_frame(X, None if unlabelled and X.shape[1] != len(self.features or ()) else self.features)
        if self.features is not None and (labels := frame.columns.tolist()) != list(self.features):
            # LightGBM records names with underscores for spaces.
            spelled = {label.replace(" ", "_"): label for label in labels}
            spelled.update(zip(labels, labels, strict=True))
            if self.retype is not None and not spelled.keys() >= set(self.features):
                # A study finds its columns under other spellings, and needs none that it dropped.
                with suppress(KeyError):
                    return select(self.retype(frame), self.features)
            frame = select(frame, [spelled.get(name, name) for name in self.features])
        return frame if self.retype is None else self.retype(frame)

    def predict(self, X: Table) -> Array:
        """Rows × outputs: a probability for each class, or the predicted values."""
        return self.function(self.prepare(X))

    def output_names(self, count: int) -> list[Any]:
        """The label of each of its `count` outputs."""
        if self.classes is not None:
            return list(np.asarray(self.classes).tolist())
        return list(self.outputs or (["prediction"] if count == 1 else range(count)))

    def find_output(self, output: Any, count: int) -> int | None:
        """The position of `output`, a class or a name or number of an output, among the model's `count`.

        By default it is the only output or the positive class. With more classes there is no default: None.
        """
        if self.classes is not None:
            return self.positive if output is None else class_position(self.classes, output)
        names = self.output_names(count)
        if output is None:
            if count > 1:
                raise GlassworkError(
                    f"This model has {count} outputs. Choose one with output=: {listing(names)}."
                )
            return 0
        for spellings in (names, range(count)):
            if str(output) in (spelled := [str(name) for name in spellings]):
                return spelled.index(str(output))
        raise unknown("output", output, names)


@runtime_checkable
class KnowsItsModel(Protocol):
    """An object that describes itself to `as_model`: a study, a PMML model, a network."""

    def to_model(self) -> Model: ...
