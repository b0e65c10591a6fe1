"""A model and its surrogate along lines and planes through one row."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from glasswork.core.model import Model
from glasswork.core.types import Array
from glasswork.explain.cloud import cloud_function
from glasswork.explain.question import joined
from glasswork.explain.surrogates import Surrogate


class Slice(NamedTuple):
    """Predictions with one axis for each of `features`, and every other column as in the row."""

    features: tuple[str, ...]
    model: Array
    surrogate: Array


def slices(model: Model, position: int, near: Surrogate, grids: Mapping[str, pd.Series]) -> list[Slice]:
    """Output `position` along each grid, then over each pair of them, from one call of the model."""
    keys = [*combinations(grids, 1), *combinations(grids, 2)]
    shapes = [[len(grids[name]) for name in key] for key in keys]
    points = [np.indices(shape).reshape(len(shape), -1) for shape in shapes]
    ends = np.cumsum([indices.shape[1] for indices in points])
    columns = {}
    for name, own in near.region.row.items():
        # Cell 0 is the row's own, and the grid follows it.
        at = np.zeros(ends[-1], dtype=int)
        for key, indices, end in zip(keys, points, ends, strict=True):
            if name in key:
                at[end - indices.shape[1] : end] = 1 + indices[key.index(name)]
        columns[name] = (joined(own, grids[name]) if name in grids else own).array.take(at)
    frame = pd.DataFrame(columns)
    with np.errstate(all="ignore"):
        answers = cloud_function(model, 1)(frame)[:, position], near.predict(frame)
    parts = zip(keys, shapes, *(np.split(answer, ends[:-1]) for answer in answers), strict=True)
    return [Slice(key, real.reshape(shape), copy.reshape(shape)) for key, shape, real, copy in parts]
