"""From a model's additive form to the engines that exact analyses work on."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Structure, Term
from glasswork.core.types import Array
from glasswork.linear import Additive
from glasswork.pmml.answers import Form
from glasswork.pmml.flat import Flat
from glasswork.pmml.values import Rows, Value, add_sums

#: Gives an engine's matrix, and whether the engine is right for all its rows.
_Reader: TypeAlias = Callable[[Rows], tuple[Array, bool]]


def build_structure(
    form: Form,
    features: list[str],
    read: Callable[[pd.DataFrame], Rows],
    predict: Callable[[pd.DataFrame], Array],
) -> Structure | None:
    """`read` starts an evaluation on a table, and `predict` raises if one of its rows has no prediction."""
    link, sums = form
    if link == "softmax" and len(sums) == 2:
        link, sums = "logit", [add_sums([(sums[1], 1.0), (sums[0], -1.0)]) or {}]
    weights: dict[Any, Array] = {None: np.zeros(len(sums))}
    for output, parts in enumerate(sums):
        for key, coefficient in parts.items():
            weights.setdefault(key, np.zeros(len(sums)))[output] = coefficient
    values = [key for key in weights if isinstance(key, Value)]
    flats = list(dict.fromkeys(key[0] for key in weights if isinstance(key, tuple)))
    position = {name: index for index, name in enumerate(features)}
    traced = all(column.value.source in position for flat in flats for column in flat.columns.values())
    if not (traced and features and (values or flats) and np.isfinite(list(weights.values())).all()):
        return None

    def read_linear(rows: Rows) -> tuple[Array, bool]:
        matrix = np.column_stack([rows.get(value) for value in values])
        return matrix, bool(np.isfinite(matrix).all())

    def read_forest(flat: Flat, rows: Rows) -> tuple[Array, bool]:
        matrix, doubtful = flat.encode(rows)
        return matrix, flat.is_exact(rows, doubtful)

    def attempt(reader: _Reader, frame: pd.DataFrame) -> Array | None:
        rows = read(frame)
        with np.errstate(all="ignore"):
            matrix, exact = reader(rows)
        if rows.rejections or not exact:
            predict(frame)
        return matrix if exact else None

    def encode(reader: _Reader, frame: pd.DataFrame) -> Array:
        if (matrix := attempt(reader, frame)) is None:
            raise GlassworkError(
                "This PMML model settles some gaps with other columns or with defaults, so this analysis has no "
                "exact route for these rows. Leave out the rows with gaps or unseen categories."
            )
        return matrix

    readers: list[_Reader] = [partial(read_forest, flat) for flat in flats]
    terms = []
    for flat, reader in zip(flats, readers, strict=True):
        assert flat.forest is not None
        weight = np.array(
            [weights.get((flat, output), 0 * weights[None]) for output in range(flat.forest.outputs)]
        )
        source = [position[column.value.source or ""] for column in flat.columns.values()]
        terms.append(Term(flat.forest, partial(encode, reader), np.array(source or [0]), weight))
    if values:
        readers.append(read_linear)
        engine = Additive.linear(np.array([weights[value] for value in values]).T, 0.0)
        source = [position[value.source or ""] for value in values]
        terms.append(Term(engine, partial(encode, read_linear), np.array(source)))

    def holds(frame: pd.DataFrame) -> bool:
        return all(attempt(reader, frame) is not None for reader in readers)

    return Structure(tuple(terms), link, weights[None], holds)
