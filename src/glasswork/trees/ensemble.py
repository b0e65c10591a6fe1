"""What a reader finds in another library's model."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Link
from glasswork.core.types import Array
from glasswork.trees.forest import Forest


class NotAForest(GlassworkError):
    """The model's prediction is not a link of a sum of trees. `as_model` then takes it as a black box."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A forest with what surrounds it in the library that fitted it.

    Attributes:
        forest: The trees.
        link: From its raw output to the prediction.
        names: The names of its columns, if it was given any.
        levels: For each column of categories, the label of each code. Other labels count as gaps. Where
            the labels are not known, a pandas categorical's own codes are used.
        loose_levels: Such labels, in order, for the columns that were pandas categoricals. LightGBM does not
            record which those were.
        categorical: The columns that were declared to hold categories.
        classes: A classifier's labels, where the model itself has them.
        derive: Works out further columns from a table, to follow its own. CatBoost's categories need this.
        source: With such columns, the table's column behind each of the forest's.
    """

    forest: Forest
    link: Link = "identity"
    names: tuple[str, ...] | None = None
    levels: dict[int, Array] = field(default_factory=dict)
    loose_levels: tuple[Array, ...] = ()
    categorical: tuple[int, ...] = ()
    classes: Array | None = None
    derive: Callable[[pd.DataFrame], Array] | None = None
    source: Array | None = None


def widen_threshold(threshold: Array, *, strict: bool = False) -> Array:
    """The t for which `x <= t` in float64 agrees with `float32(x) <= threshold`, or with `<` if `strict`."""
    from glasswork.trees.layout import widen

    wide = np.array(threshold, dtype=np.float64, order="C")
    widen(wide.reshape(-1), strict)
    return wide
