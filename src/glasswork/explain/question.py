"""What contributions and curves share: the rows, the background, the terms to go through, and the output meant."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Model, Structure, Term
from glasswork.core.parallel import blocks
from glasswork.core.types import Array, Table
from glasswork.models import as_model
from glasswork.models.calling import opaque_term

_SCALES = {
    "logit": "log-odds",
    "logistic": "log-odds",
    "softmax": "raw score",
    "log": "log of the prediction",
}


@dataclass(frozen=True)
class Question:
    """A model and prepared rows. A model with no usable structure gets one opaque term: itself."""

    model: Model
    structure: Structure
    frame: pd.DataFrame
    background: pd.DataFrame | None

    @classmethod
    def of(cls, model: Any, X: Table, background: Table = None) -> "Question":
        model = as_model(model)
        frame = model.prepare(X)
        if not len(frame):
            raise GlassworkError("There are no rows to explain.")
        if background is not None:
            background = _like(frame, model.prepare(background))
        elif model.background is not None:
            stored = model.background
            background = _like(frame, stored if model.retype is None else model.prepare(stored))
        return cls(model, usable_structure(model, frame, background), frame, background)

    @property
    def scale(self) -> str:
        """The name of the scale on which the terms add up."""
        if self.structure.link == "identity":
            return "prediction" if self.model.classes is None else "probability"
        return "decision score" if self.model.scores_only else _SCALES[self.structure.link]

    def count_outputs(self) -> int:
        known = self.model.classes if self.model.classes is not None else self.model.outputs
        if known is not None:
            return len(known)
        term = self.structure.terms[0]
        if term.weight is None and isinstance(getattr(term.engine, "outputs", None), int):
            return int(term.engine.outputs)
        return int(self.model.function(self.frame.iloc[:1]).shape[1])

    def choose(self, output: Any, count: int) -> Array:
        """For each row, the position of the output to explain."""
        position = self.model.find_output(output, count)
        if position is not None:
            return np.broadcast_to(position, len(self.frame))
        parts = (self.frame.iloc[rows] for rows in blocks(len(self.frame), 2**16))
        return np.concatenate([self.model.function(part).argmax(axis=1) for part in parts])

    def selector(self, position: int, count: int) -> Array:
        """The weights on the structure's raw outputs that give this output's score."""
        if self.structure.link == "logit":
            return np.array([1.0 if position else -1.0])
        return (np.arange(count) == position).astype(np.float64)


def usable_structure(model: Model, frame: pd.DataFrame, *others: pd.DataFrame | None) -> Structure:
    structure = model.structure
    if structure is not None and (
        structure.holds is None
        or all(structure.holds(table) for table in (frame, *others) if table is not None)
    ):
        return structure
    return Structure((opaque_term(model.function, frame.shape[1]),))


def engine_weights(term: Term, selector: Array) -> Array:
    """The same weights on the term's own engine."""
    return selector if term.weight is None else np.asarray(term.weight @ selector)


def _like(frame: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
    if not len(background):
        raise GlassworkError("The background has no rows. Pass some typical ones, such as 100 training rows.")
    if background.columns.equals(frame.columns):
        return background
    if set(frame.columns) <= set(background.columns):
        return background[frame.columns]
    if background.shape[1] != frame.shape[1]:
        raise GlassworkError(
            f"The rows have {frame.shape[1]} columns and the background has {background.shape[1]}. Give both the same."
        )
    return background.set_axis(frame.columns, axis=1)


def joined(first: pd.Series, second: pd.Series) -> pd.Series:
    """The cells of both. If either holds categories so does the result, since some models insist on that."""
    cells = pd.concat([first, second], ignore_index=True)
    kinds = [part.dtype for part in (first, second) if isinstance(part.dtype, pd.CategoricalDtype)]
    if not kinds or cells.dtype == "category":
        return cells
    levels = kinds[0].categories.append(pd.Index(cells.dropna().unique().tolist())).unique()
    return cells.astype(pd.CategoricalDtype(levels, kinds[0].ordered))


class Mixer:
    """Makes rows that take some players from one table and the rest from another, and asks a term about them.

    Both tables are encoded once. That is sound because each encoded column depends on one player alone.
    """

    def __init__(self, term: Term, frame: pd.DataFrame, other: pd.DataFrame) -> None:
        self.term, self.own, self.other = term, term.encode(frame), term.encode(other)
        self.source, self.names, self.pools = term.source, frame.columns, None
        self.takes_frame = isinstance(self.own, pd.DataFrame)
        if self.takes_frame:
            self.source = np.arange(frame.shape[1])
            kinds = {*frame.dtypes, *other.dtypes}
            if len(kinds) == 1 and isinstance(kinds.pop(), np.dtype) and frame.dtypes.iloc[0].kind in "fiu":
                self.own, self.other = frame.to_numpy(), other.to_numpy()
            else:
                self.pools = [joined(frame[name], other[name]).array for name in frame.columns]
        #: How many rows to make at a time.
        self.room = max(1, 2**21 // len(self.source))

    def raw(self, own: Array, other: Array, kept: Array) -> Array:
        """The engine's outputs on mixed rows, in the shape that the arguments broadcast to.

        `own` and `other` are row numbers. `kept` has a last axis more: which of the user's columns come from `own`.
        """
        shape = np.broadcast_shapes(own.shape, other.shape, kept.shape[:-1])
        mixed: Any
        if self.pools is None:
            mixed = np.where(kept[..., self.source], self.own[own], self.other[other]).reshape(
                -1, len(self.source)
            )
        else:
            mixed = {
                name: pool.take(np.where(kept[..., at], own, len(self.own) + other).ravel())
                for at, (name, pool) in enumerate(zip(self.names, self.pools, strict=True))
            }
        if self.takes_frame:
            mixed = pd.DataFrame(mixed, columns=self.names, copy=False)
        return np.asarray(self.term.engine.raw(mixed)).reshape(*shape, -1)
