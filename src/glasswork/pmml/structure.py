"""From a model's additive form to the engines that exact analyses work on."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Structure, Term
from glasswork.core.types import Array
from glasswork.linear import Additive
from glasswork.pmml.answers import Form
from glasswork.pmml.values import Value, add_sums

if TYPE_CHECKING:
    from glasswork.pmml.estimator import PMMLEstimator


class Engines:
    """A form as a term for each of its forests, then one for its functions of single columns."""

    def __init__(self, estimator: "PMMLEstimator", form: Form) -> None:
        self.estimator = estimator
        self.link, sums = form
        if self.link == "softmax" and len(sums) == 2:
            self.link, sums = "logit", [add_sums([(sums[1], 1.0), (sums[0], -1.0)]) or {}]
        self.weights: dict[Any, Array] = {None: np.zeros(len(sums))}
        for output, parts in enumerate(sums):
            for key, coefficient in parts.items():
                self.weights.setdefault(key, np.zeros(len(sums)))[output] = coefficient
        self.values = [key for key in self.weights if isinstance(key, Value)]
        self.flats = list(dict.fromkeys(key[0] for key in self.weights if isinstance(key, tuple)))

    def __reduce__(self) -> tuple[Any, ...]:
        # Fields are known by identity, so a copy must take them from the estimator that is read anew.
        return getattr, (self.estimator, "_engines")

    def structure(self) -> Structure | None:
        """None if some split reads a field that is derived from several columns."""
        weights, offset = self.weights, self.weights[None]
        position: dict[Any, int] = {
            name: index for index, name in enumerate(self.estimator.feature_names_in_)
        }
        terms: list[Term] = []
        for flat in self.flats:
            source = [position.get(column.value.source, -1) for column in flat.columns.values()]
            if -1 in source:
                return None
            weight = np.array(
                [weights.get((flat, output), 0 * offset) for output in range(flat.forest.outputs)]
            )
            terms.append(Term(flat.forest, partial(self.encode, len(terms)), np.array(source or [0]), weight))
        if self.values:
            engine = Additive.linear(np.array([weights[value] for value in self.values]).T, 0.0)
            source = [position[value.source] for value in self.values]
            terms.append(Term(engine, partial(self.encode, len(terms)), np.array(source)))
        usable = terms and position and np.isfinite(list(weights.values())).all()
        return Structure(tuple(terms), self.link, offset, self.holds) if usable else None

    def _attempt(self, term: int, frame: pd.DataFrame) -> Array | None:
        """A term's matrix, or None if its engine is wrong for some row. A row with no prediction is an error."""
        rows = self.estimator._read(frame, lenient=True)
        with np.errstate(all="ignore"):
            if term < len(self.flats):
                matrix, doubtful = self.flats[term].encode(rows)
                exact = self.flats[term].is_exact(rows, doubtful)
            else:
                matrix = np.column_stack([rows.get(value) for value in self.values])
                exact = np.isfinite(matrix).all()
        if rows.rejections or not exact:
            self.estimator._for_analysis(frame)
        return matrix if exact else None

    def encode(self, term: int, frame: pd.DataFrame) -> Array:
        if (matrix := self._attempt(term, frame)) is None:
            raise GlassworkError(
                "This PMML model settles some gaps with other columns or with defaults, so this analysis has no "
                "exact route for these rows. Leave out the rows with gaps or unseen categories."
            )
        return matrix

    def holds(self, frame: pd.DataFrame) -> bool:
        return all(
            self._attempt(term, frame) is not None for term in range(len(self.flats) + bool(self.values))
        )
