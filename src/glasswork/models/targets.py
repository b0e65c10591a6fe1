"""What is to be predicted: classes or quantities, in the form that learners take."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, listing
from glasswork.core.frames import as_frame, native
from glasswork.core.labels import class_position, encode_labels
from glasswork.core.losses import Loss
from glasswork.core.types import Array
from glasswork.tables import targets

MOST_CLASSES = 200
_MOST_NUMBERED_CLASSES = 10


@dataclass(frozen=True, eq=False)
class Target:
    """`values` is each row's class position (−1 for a gap), or rows × outputs of quantities (NaN for a gap)."""

    names: tuple[str, ...]
    values: Array
    classes: Array | None = None

    @property
    def known(self) -> Array:
        return np.asarray(np.isfinite(self.values).all(axis=1) if self.classes is None else self.values >= 0)

    @property
    def loss(self) -> Loss:
        return "squared" if self.classes is None else "logit" if len(self.classes) == 2 else "softmax"

    @property
    def truth(self) -> Array:
        """Rows × raw outputs, as `core.losses` takes it."""
        if self.classes is None:
            return self.values
        return 1.0 * (self.values[:, None] == np.arange(len(self.classes) == 2, len(self.classes)))

    def rows(self, chosen: Array) -> Self:
        return replace(self, values=self.values[chosen])

    def one_against_the_rest(self, label: Any) -> Self:
        assert self.classes is not None
        position = class_position(self.classes, label)
        name = str(self.classes[position])
        values = np.where(self.known, self.values == position, -1)
        return replace(self, values=values, classes=np.array([f"not {name}", name], dtype=object))


def read_target(y: Any, task: str | None = None) -> Target:
    """Text and up to ten whole numbers are classes, and other numbers are quantities, unless `task` says otherwise."""
    frame = as_frame(pd.DataFrame(native(y)))
    return target_in(frame, list(frame.columns), task)[0]


def target_in(table: pd.DataFrame, names: list[str], task: str | None) -> tuple[Target, list[str]]:
    """The same for columns of a table, with a sentence on each thing that was done to them."""
    check_choice("task", task, (None, "classification", "regression"))
    typed, remarks = targets(table, names)
    for name, column in typed.items():
        if len(distinct := column.dropna().unique()) < 2 and (len(names) == 1 or not len(distinct)):
            found = f"only the value {listing(distinct)}" if len(distinct) else "no values"
            remedy = " If its gaps mean another class, give them a label." * bool(
                len(distinct) and column.hasnans
            )
            raise GlassworkError(f"The target {name!r} holds {found}, so there is nothing to learn.{remedy}")
        if len(distinct) == 1:
            remarks.append(f"The target {name!r} is constant, which flatters averages over the targets.")
    if len(names) > 1:
        if task == "classification":
            raise GlassworkError(
                "Several targets at once must all be quantities. Run each target of classes by itself."
            )
        return quantities(typed), remarks
    if task is None and column.dtype.kind in "iuf" and len(distinct) > 2:
        few = len(distinct) <= _MOST_NUMBERED_CLASSES and all(value % 1 == 0 for value in distinct)
        task = "classification" if few else "regression"
    if task == "regression":
        return quantities(typed), remarks
    if task is None and column.dtype.kind == "M" and len(distinct) > _MOST_NUMBERED_CLASSES:
        raise GlassworkError(
            f"The target {name!r} holds dates. Predict a number in their place, such as the days until then."
        )
    return _classes(_as_given(column, table[column.name])), remarks


def _as_given(column: pd.Series, given: pd.Series) -> pd.Series:
    """Labels come back as they were given: text that spells numbers stays text, and numbers stay numbers."""
    if column.dtype.kind != "O" and given.dtype.kind != "O":
        return column
    cells = given.astype(object).mask(column.isna())
    is_text = pd.api.types.infer_dtype(cells) not in ("boolean", "integer", "floating")
    if (column.dtype.kind == "O" and is_text) or cells.nunique() != column.nunique():
        return column
    return cells


def quantities(typed: pd.DataFrame) -> Target:
    for name, column in typed.items():
        if column.dtype.kind not in "biuf":
            raise GlassworkError(
                f"The target {name!r} must hold numbers to be predicted as a quantity; "
                f"it has {listing(column.dropna().unique(), 4)}."
            )
    return Target(tuple(typed.columns), typed.to_numpy(dtype=float, na_value=np.nan))


def _classes(column: pd.Series) -> Target:
    known = column.notna().to_numpy()
    labels = column[known].infer_objects()
    if labels.dtype.kind == "f" and not known.all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)  # Only the gaps made them floats.
    elif labels.dtype.kind not in "biuf":
        labels = labels.astype("str")
    codes, classes = encode_labels(labels.to_numpy())
    if len(classes) > MOST_CLASSES or len(classes) > max(2, len(labels) / 2):
        raise GlassworkError(
            f"The target {column.name!r} has {len(classes):,} different labels in {len(labels):,} rows. Classes need "
            f"several rows each, and there can be at most {MOST_CLASSES}. Is it the right column?"
        )
    values = np.full(len(column), -1)
    values[known] = codes
    return Target((str(column.name),), values, classes)
