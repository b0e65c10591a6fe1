"""Rolling windows: from series to rows that a model can learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, check_share, listing
from glasswork.core.frames import as_frame, as_vector, default_names, native
from glasswork.core.types import Array, Table
from glasswork.tables.dataset import Columns, Dataset, pick_columns
from glasswork.tables.splits import holdout


@dataclass(frozen=True, repr=False, eq=False)
class Windows:
    """Windows cut from one or more series.

    Attributes:
        X: Windows × input steps × `features`. Constants come last, repeated at each step.
        y: Windows × output steps × `targets`, without the middle axis for one step; or one label a window.
        series: Which series each window is from. Use it as `groups` in cross-validation.
        time: Each window's last input step, t.
        ahead: How far after t each output step lies.
        constants: How many of the features are constants.
    """

    X: Array
    y: Array
    features: tuple[str, ...]
    targets: tuple[str, ...]
    series: Array
    time: Array
    ahead: tuple[int, ...]
    constants: int

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        features, targets = listing(self.features, 5), listing(self.targets, 5)
        return f"{len(self):,} windows of {self.X.shape[1]} steps of {features} → {targets}."

    def flat(self) -> Dataset:
        """A table with a column for each step of each feature, such as `pressure[t-2]`, and for each constant."""
        moving, steps = len(self.features) - self.constants, self.X.shape[1]
        names = _labels(self.features[:moving], range(1 - steps, 1)) + list(self.features[moving:])
        X = pd.DataFrame(
            np.hstack([self.X[:, :, :moving].reshape(len(self), -1), self.X[:, 0, moving:]]), columns=names
        )
        if self.y.ndim == 1:
            return Dataset(X, pd.Series(self.y, name=self.targets[0]))
        y = pd.DataFrame(self.y.reshape(len(self), -1), columns=_labels(self.targets, self.ahead))
        return Dataset(X, y.iloc[:, 0] if y.shape[1] == 1 else y)

    def split(self, share: float = 0.3, *, seed: int = 0) -> tuple[Self, Self]:
        """Training and test windows: whole series where there are several, else the latest windows.

        Neighbouring windows overlap, so a random split would test on what was trained on.
        """
        check_share("share", share)
        if self.series.min() < self.series.max():
            labels = self.y if self.y.ndim == 1 and len(set(self.y.tolist())) <= 20 else None
            train, test = holdout(np.arange(len(self)), labels, share=share, groups=self.series, seed=seed)
        else:
            test = np.arange(len(self))[-max(1, round(share * len(self))) :]
            # Training must not see an outcome that is still in the future for a test window.
            train = np.flatnonzero(self.time[: test[0]] + self.ahead[-1] <= self.time[test[0]])
            if not len(train):
                raise GlassworkError(f"{len(self)} windows are too few to hold out {share:g} of them.")
        return self._take(train), self._take(test)

    def _take(self, rows: Array) -> Self:
        return replace(self, X=self.X[rows], y=self.y[rows], series=self.series[rows], time=self.time[rows])


def _labels(names: Sequence[str], steps: Sequence[int]) -> list[str]:
    return [f"{name}[t{step:+d}]" if step else f"{name}[t]" for step in steps for name in names]


def windows(
    series: Table,
    *,
    inputs: int,
    outputs: int = 1,
    offset: int = 1,
    stride: int = 1,
    features: Columns | None = None,
    targets: Columns | None = None,
    constants: Any = None,
    labels: Any = None,
    names: Sequence[str] | None = None,
) -> Windows:
    """Cut series into windows of `inputs` steps, each with the `outputs` steps that start `offset` after its last.

    A series of T steps gives T - inputs - offset - outputs + 2 windows, and none spans two series.

    Args:
        series: Steps × columns, or series × steps × columns, or one flat series.
        stride: Steps from one window to the next.
        features: The columns to look back on. By default all but the constants; with `offset` 0, not the targets.
        targets: The columns to predict. By default all but the constants.
        constants: Columns of `series` that do not change in time, or a table with a row for each series.
        labels: One label for each series, or for each step of each, to predict in place of columns. With one for
            each series no future is needed, so T steps give T - inputs + 1 windows.
        names: For the columns of an array.
    """
    for option, value, least in (
        ("inputs", inputs, 1),
        ("outputs", outputs, 1),
        ("offset", offset, 0),
        ("stride", stride, 1),
    ):
        check_count(option, value, least)
    cells, header = _as_series(series, names)
    count, steps, _ = cells.shape
    fixed, fixed_names = _constants(cells, header, constants)
    moving = [name for name in header.columns if name not in fixed_names]
    if labels is not None and (targets is not None or outputs != 1):
        raise GlassworkError("labels= gives one label a window, so it cannot go with targets= or outputs=.")
    wanted = [] if labels is not None else moving if targets is None else pick_columns(header, targets)
    seen = (
        [name for name in moving if offset or name not in wanted]
        if features is None
        else pick_columns(header, features)
    )
    if not offset and (set(seen) & set(wanted) or not seen):
        raise GlassworkError(
            "With offset=0 a target is read at the last input step, so it cannot be a feature too. "
            "Name targets= and features=."
        )
    labels = None if labels is None else np.asarray(native(labels))
    per_series = labels is not None and labels.size == count
    ahead = (0,) if per_series else tuple(range(offset, offset + outputs))
    ends = np.arange(inputs - 1, steps - ahead[-1], stride)
    if not len(ends):
        raise GlassworkError(f"One window needs {inputs + ahead[-1]} steps, and the series has {steps}.")
    which, time = np.repeat(np.arange(count), len(ends)), np.tile(ends, count)
    X = np.empty(
        (len(time), inputs, len(seen) + len(fixed_names)), np.float32 if cells.dtype == np.float32 else float
    )
    past = _numbers(cells, header, seen)
    for step in range(inputs):
        X[:, step, : len(seen)] = past[which, time + step + 1 - inputs]
    X[:, :, len(seen) :] = fixed[which, None]
    if labels is None:
        y = _numbers(cells, header, wanted)[which[:, None], time[:, None] + ahead]
        y = y[:, 0] if outputs == 1 else y
    elif labels.size not in (count, count * steps):
        raise GlassworkError(
            f"labels must hold {count} values, one a series, or {count * steps}, one a step; got {labels.size}."
        )
    else:
        y = labels.ravel()[which] if per_series else labels.reshape(count, steps)[which, time + offset]
    return Windows(
        X, y, (*seen, *fixed_names), tuple(wanted or ["label"]), which, time, ahead, len(fixed_names)
    )


def _as_series(series: Table, names: Sequence[str] | None) -> tuple[Array, pd.DataFrame]:
    """Series × steps × columns, and an empty frame with the columns' names."""
    series = native(series)
    if np.ndim(series) == 1:
        series = pd.DataFrame(
            {names[0] if names else str(getattr(series, "name", None) or "x0"): as_vector(series)}
        )
    if np.ndim(series) == 2:
        frame = as_frame(series, names)
        return frame.to_numpy()[None], frame.iloc[:0]
    cells = np.asarray(series)
    if cells.ndim != 3:
        raise GlassworkError(
            f"Expected steps × columns, or series × steps × columns; got shape {cells.shape}."
        )
    return cells, as_frame(cells[0, :0], names or default_names(cells.shape[2]))


def _numbers(cells: Array, header: pd.DataFrame, names: list[str]) -> Array:
    picked = cells[:, :, [header.columns.get_loc(name) for name in names]]
    if wordy := [
        name for name in names if header[name].dtype.kind not in "biuf" and cells.dtype.kind not in "biuf"
    ]:
        raise GlassworkError(
            f"Windows hold numbers, and {listing(wordy)} does not. Name features= and targets=, or use one_hot."
        )
    return picked if picked.dtype.kind == "f" else picked.astype(float)


def _constants(cells: Array, header: pd.DataFrame, constants: Any) -> tuple[Array, list[str]]:
    """Series × constants, and their names."""
    constants = native([] if constants is None else constants)
    if isinstance(constants, pd.DataFrame | dict) or np.ndim(constants) == 2:
        table = as_frame(
            constants,
            None
            if isinstance(constants, pd.DataFrame | dict)
            else [f"c{at}" for at in range(np.shape(constants)[1])],
        )
        if len(table) != len(cells):
            raise GlassworkError(f"constants has {len(table)} rows, and there are {len(cells)} series.")
        return _numbers(table.to_numpy()[None], table, list(table.columns))[0], list(table.columns)
    names = pick_columns(header, constants)
    values = _numbers(cells, header, names)
    same = ((values == values[:, :1]) | (np.isnan(values) & np.isnan(values[:, :1]))).all(axis=(0, 1))
    if not same.all():
        raise GlassworkError(
            f"{listing(np.array(names)[~same])} changes in time, so it is a feature and no constant."
        )
    return values[:, 0], names
