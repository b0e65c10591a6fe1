"""From a model's additive form to the engines that exact analyses work on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Structure, Term
from glasswork.core.types import Array
from glasswork.linear import Additive
from glasswork.pmml.answers import Form
from glasswork.pmml.flat import Flat
from glasswork.pmml.values import Rows, Value, add_sums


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

    @np.errstate(all="ignore")
    def linear_columns(frame: pd.DataFrame) -> Array:
        rows = read(frame)
        matrix = np.column_stack([rows.get(value) for value in values])
        if rows.rejections or not np.isfinite(matrix).all():
            predict(frame)
        return matrix

    def forest_term(flat: Flat) -> Term:
        @np.errstate(all="ignore")
        def encode(frame: pd.DataFrame) -> Array:
            rows = read(frame)
            matrix, doubtful = flat.encode(rows)
            if rows.rejections or doubtful.any():
                predict(frame)
            if flat.is_rerouted(rows):
                raise GlassworkError(
                    "These PMML trees settle a gap with other columns, so this analysis has no exact route for rows "
                    "with gaps. Leave those rows out, or pass model.predict_proba or model.predict as the model."
                )
            return matrix

        assert flat.forest is not None
        weight = np.array(
            [weights.get((flat, output), 0 * weights[None]) for output in range(flat.forest.outputs)]
        )
        source = [position[column.value.source or ""] for column in flat.columns.values()]
        return Term(flat.forest, encode, np.array(source or [0]), weight)

    @np.errstate(all="ignore")
    def holds(frame: pd.DataFrame) -> bool:
        rows = read(frame)
        finite = all(np.isfinite(rows.get(value)).all() for value in values)
        if not finite:
            predict(frame)
        return finite and not any(flat.is_rerouted(rows) for flat in flats)

    terms = [forest_term(flat) for flat in flats]
    if values:
        engine = Additive.linear(np.array([weights[value] for value in values]).T, 0.0)
        terms.append(
            Term(engine, linear_columns, np.array([position[value.source or ""] for value in values]))
        )
    return Structure(tuple(terms), link, weights[None], holds=holds)
