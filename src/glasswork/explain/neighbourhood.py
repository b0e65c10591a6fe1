"""Made-up rows around one real row: LEMON's ball, or LIME's weighted cloud."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.frames import as_frame, count_rows, native, select, take
from glasswork.core.model import Model
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.explain.columns import as_cells, as_numbers, is_ordered
from glasswork.explain.conditions import Condition
from glasswork.models.calling import Function

SAMPLERS = ("lemon", "lime")
#: The bounded kernels are (1 − r²)^power inside their radius.
_POWERS = {"uniform": 0, "epanechnikov": 1, "biweight": 2}
KERNELS = ("gaussian", *_POWERS)
_GAUSSIAN_TAIL = 0.001
_MOST_ROWS = 50_000
#: So many of a column's levels get a weight of their own; the rest share one.
_NAMED_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Spread:
    """How each column of the data varies. Pass one as `data` to explain many rows without measuring it again."""

    frame: pd.DataFrame
    names: list[str]
    dtypes: list[Any]
    #: One entry a column, NaN for a column of levels. A constant column has no deviation.
    mean: Array
    deviation: Array
    least: Array
    most: Array
    #: Whether a column counts things: it has an integer type, or holds whole numbers from about zero up.
    counts: Array
    #: For each column of levels: every row's code, with 0 the commonest level and gaps a level too.
    codes: dict[int, Array]
    levels: dict[int, pd.Index]

    @classmethod
    def of(cls, model: Model, data: "Table | Spread | None", categorical: Sequence[str] = ()) -> "Spread":
        if isinstance(data, Spread):
            return data
        data = model.background if data is None else native(data)
        if data is None:
            raise GlassworkError("Pass data: typical rows, which say how far each column varies.")
        if count_rows(data) > _MOST_ROWS:
            data = take(
                data, np.sort(generator(0, "spread").choice(count_rows(data), _MOST_ROWS, replace=False))
            )
        frame = model.prepare(data)
        if len(frame) < 2:
            raise GlassworkError("data must have at least two rows, to say how far each column varies.")
        coded = set(select(frame, categorical).columns) if len(categorical) else set()
        dtypes, names = frame.dtypes.tolist(), frame.columns.tolist()
        ordered = [at for at, dtype in enumerate(dtypes) if is_ordered(dtype) and names[at] not in coded]
        moments, codes, levels = np.full((4, len(names)), np.nan), {}, {}
        numbers = _numbers(frame, ordered, dtypes)
        moments[:, ordered] = _moments(numbers)
        counts = np.array([dtype.kind in "iu" for dtype in dtypes])
        for at in np.flatnonzero(
            (moments[2, ordered] >= 0) & (moments[2, ordered] < moments[1, ordered] / 4)
        ):
            counts[ordered[at]] = not (numbers[:, at] > np.floor(numbers[:, at])).any()
        for position in sorted(set(range(len(names))) - set(ordered)):
            found, labels = pd.factorize(frame.iloc[:, position], use_na_sentinel=False)
            order = np.argsort(-np.bincount(found), kind="stable")
            codes[position], levels[position] = np.argsort(order)[found], labels[order]
        return cls(
            frame, names, dtypes, moments[0], moments[1], moments[2], moments[3], counts, codes, levels
        )


def _moments(numbers: Array) -> Array:
    """Each column's mean, deviation, least and most, gaps aside."""
    known = np.isfinite(numbers)
    if known.all():
        moments = np.array([measure(numbers, axis=0) for measure in (np.mean, np.std, np.min, np.max)])
    else:
        columns = [
            column[kept] if kept.any() else np.zeros(1)
            for column, kept in zip(numbers.T, known.T, strict=True)
        ]
        moments = np.hstack([_moments(column[:, None]) for column in columns])
    # Rounding leaves a constant column a tiny deviation.
    moments[1] *= moments[3] > moments[2]
    return moments


def _numbers(frame: pd.DataFrame, positions: Sequence[int] | Array, dtypes: list[Any]) -> Array:
    """Some columns as a float matrix. `dtypes` are the data's, which say where dates are due."""
    if not len(positions):
        return np.empty((len(frame), 0))
    chosen = frame if len(positions) == frame.shape[1] else frame.iloc[:, positions]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in chosen.dtypes.tolist()):
        return chosen.to_numpy(dtype=float)
    columns = []
    for position, (name, cells) in zip(positions, chosen.items(), strict=True):
        try:
            undated = dtypes[position].kind == "M" and cells.dtype.kind != "M"
            columns.append(as_numbers(pd.to_datetime(cells) if undated else cells))
        except (TypeError, ValueError) as error:
            raise GlassworkError(
                f"Column {name!r} must hold numbers or dates, as it does in data."
            ) from error
    return np.column_stack(columns)


class Draw(NamedTuple):
    """Made-up rows, as the model takes them and as `Neighbourhood.design` would encode them."""

    frame: pd.DataFrame
    design: Array
    weight: Array | None = None


class Neighbourhood:
    """The region around one row.

    Numbers and dates move in a ball, measured in standard deviations; counts stay whole and within
    the data's range. A category, or a gap in the row, is drawn again from the data with a chance that grows
    with the width, up to a half.

    Its design matrix is zero at the row. A number is its distance from the row; a category has an indicator
    for each other level; a gap has an indicator of being filled, and the value that fills it.
    """

    def __init__(self, spread: Spread, row: pd.DataFrame, features: Sequence[str] | None = None) -> None:
        self.spread, self.row = spread, row
        self.names, self._dtypes = spread.names, spread.dtypes
        free = set(self.names if features is None else select(row, features).columns)
        positions = [position for position, name in enumerate(self.names) if name in free]
        varied = [position for position in positions if spread.deviation[position] > 0]
        centre = _numbers(row, varied, self._dtypes)[0]
        present = np.isfinite(centre)
        #: Positions of the columns that move in the ball, and the row's values there.
        self.moving, self.centre = np.array(varied, dtype=int)[present], centre[present]
        self._gaps = np.array(varied, dtype=int)[~present].tolist()
        #: For each category, its levels with the row's own first, and the data's codes in that order.
        self._levels: dict[int, tuple[pd.Series, Array]] = {}
        for position in (position for position in positions if position in spread.levels):
            levels, own = spread.levels[position], row.iloc[:, position]
            same = np.asarray(levels.isna() if own.isna().all() else levels.isin(own))
            if not same.all():
                cells = pd.concat([own, pd.Series(levels[~same])], ignore_index=True)
                self._levels[position] = cells, np.where(same, 0, np.cumsum(~same))[spread.codes[position]]
        sizes = [min(len(cells) - 1, _NAMED_LEVELS + 1) for cells, _ in self._levels.values()]
        #: The user's column behind each column of the design.
        self.source = np.concatenate(
            [self.moving, np.repeat(self._gaps, 2), np.repeat(list(self._levels), sizes)]
        ).astype(int)
        if not len(self.source):
            raise GlassworkError(
                "No feature varies in data, so there is no neighbourhood. Pass more varied rows."
            )

    def draw(
        self,
        count: int,
        rng: np.random.Generator,
        width: float,
        kernel: str = "gaussian",
        sampler: str = "lemon",
        anchored: bool = False,
    ) -> Draw:
        """LEMON draws from the kernel itself. LIME draws from a unit normal, and weights by the kernel.

        If `anchored`, and always for LIME, the first draw is the row itself: under a narrow kernel it may be the
        only one with any weight.
        """
        if sampler == "lemon":
            steps = _ball(count, len(self.moving), kernel, rng)
            steps *= width
        else:
            steps = rng.standard_normal((count, len(self.moving)))
        chance = np.full(count, min(width, 0.5))
        if anchored or sampler == "lime":
            steps[0], chance[0] = 0, 0
        weight = None if sampler == "lemon" else _weigh(steps / width, kernel)
        numbers = steps * self.spread.deviation[self.moving]
        numbers += self.centre
        columns = {}
        for at, position in enumerate(self.moving.tolist()):
            dtype = self._dtypes[position]
            if self.spread.counts[position] and self.centre[at] % 1 == 0:
                # Rounding at random keeps the mean, so a narrow region still moves a count now and then.
                ends = self.spread.least[position], self.spread.most[position], self.centre[at]
                numbers[:, at] = np.clip(np.floor(numbers[:, at] + rng.random(count)), min(ends), max(ends))
                steps[:, at] = (numbers[:, at] - self.centre[at]) / self.spread.deviation[position]
            if dtype != np.float64:
                columns[position] = as_cells(numbers[:, at], dtype)
        fills, codes = np.full((count, len(self._gaps)), np.nan), []
        for at, position in enumerate(self._gaps):
            known = as_numbers(self.spread.frame.iloc[:, position])
            filled = rng.random(count) < chance
            fills[filled, at] = rng.choice(known[np.isfinite(known)], filled.sum())
            columns[position] = as_cells(fills[:, at], self._dtypes[position])
        for position, (cells, found) in self._levels.items():
            codes.append(found[rng.integers(len(found), size=count)] * (rng.random(count) < chance))
            columns[position] = cells.array.take(codes[-1])
        return Draw(self._frame(numbers, columns), self._encode(steps, fills, codes), weight)

    def design(self, frame: pd.DataFrame) -> Array:
        """Any rows, in the surrogate's terms. A gap where the row has a number counts as the row's number."""
        codes = []
        for position, (cells, _) in self._levels.items():
            both = pd.concat([cells.astype(object), frame.iloc[:, position].astype(object)])
            codes.append(pd.factorize(both, use_na_sentinel=False)[0][len(cells) :])
        steps = (_numbers(frame, self.moving, self._dtypes) - self.centre) / self.spread.deviation[
            self.moving
        ]
        return self._encode(
            np.where(np.isfinite(steps), steps, 0), _numbers(frame, self._gaps, self._dtypes), codes
        )

    def nearest(self, frame: pd.DataFrame, count: int) -> Array:
        """Positions of the rows closest to this one. Another level counts as one standard deviation."""
        design = self.design(frame)
        return np.argsort(np.einsum("ij,ij->i", design, design), kind="stable")[:count]

    def own_level(self, position: int, negated: bool) -> Condition:
        """The condition that a column is, or is not, as in the row."""
        own = self.row.iloc[:, position]
        return Condition(
            self.names[position],
            levels=tuple(own.dropna()),
            negated=negated,
            missing=own.isna().all() != negated,
        )

    def reach(self, width: float, kernel: str) -> float:
        """The radius of the region, in standard deviations."""
        return width * _radius(max(len(self.moving), 1), kernel)

    def _frame(self, numbers: Array, columns: dict[int, Array]) -> pd.DataFrame:
        if not columns and len(self.moving) == len(self.names):
            return pd.DataFrame(numbers, columns=self.row.columns, copy=False)
        columns = dict(zip(self.moving.tolist(), numbers.T, strict=True)) | columns
        first = np.zeros(len(numbers), dtype=int)
        return pd.DataFrame(
            {
                name: columns[position] if position in columns else self.row[name].array.take(first)
                for position, name in enumerate(self.names)
            },
            copy=False,
        )

    def _encode(self, steps: Array, fills: Array, codes: list[Array]) -> Array:
        spread, start = self.spread, len(self.moving)
        if start == len(self.source):
            return steps
        design = np.zeros((len(steps), len(self.source)), order="F")
        design[:, :start] = steps
        for position, fill in zip(self._gaps, fills.T, strict=True):
            filled = np.isfinite(fill)
            design[:, start] = filled
            design[filled, start + 1] = (fill[filled] - spread.mean[position]) / spread.deviation[position]
            start += 2
        for position, code in zip(self._levels, codes, strict=True):
            size, changed = int((self.source == position).sum()), np.flatnonzero(code)
            design[changed, start + np.minimum(code[changed], size) - 1] = 1
            start += size
        return design


def one_row(model: Model, row: Table, spread: Spread) -> pd.DataFrame:
    """The row to explain, under the data's column names."""
    names = spread.names
    frame = select(model.prepare(as_frame(row, names)), names)
    if len(frame) != 1:
        raise GlassworkError(f"row must be one row, such as data.iloc[[0]]; got {len(frame):,} rows.")
    frame = frame.reset_index(drop=True)
    for position, levels in spread.levels.items():
        # A lone cell has lost its column's type, which some models insist on.
        cells = frame.iloc[:, position]
        if cells.dtype != levels.dtype and (
            cells.isin(levels).all() or (cells.isna().all() and levels.dtype.kind == "O")
        ):
            frame[names[position]] = cells.astype(object).astype(levels.dtype)
    return frame


def answered(function: Function, draws: list[Draw]) -> list[tuple[Draw, Array]]:
    """Each draw with the model's outputs, less any made-up rows that the model has no number for."""
    with np.errstate(all="ignore"):
        answers = function(pd.concat([draw.frame for draw in draws], ignore_index=True))
    ends = np.cumsum([len(draw.frame) for draw in draws])[:-1]
    results = []
    for draw, outputs in zip(draws, np.split(answers, ends), strict=True):
        if not (valid := np.isfinite(outputs).all(axis=1)).all():
            if valid.sum() < 10:
                raise GlassworkError(
                    "The model gives no finite value near this row. Lower width, or check the row."
                )
            draw, outputs = Draw(*(take(part, valid) for part in draw)), outputs[valid]
        results.append((draw, outputs))
    return results


def choose_output(model: Model, own: Array, output: Any) -> tuple[int, Any]:
    """The position and name of the output to explain, given the model's outputs for the row."""
    position = model.find_output(output, own.shape[1])
    position = int(own[0].argmax()) if position is None else position
    return position, model.output_names(own.shape[1])[position]


def check_width(width: object) -> None:
    if width != "auto" and (not isinstance(width, Real) or not 0 < float(width) < np.inf):
        raise GlassworkError(
            f'width must be "auto" or a positive number of standard deviations; got {width!r}.'
        )


def _radius(dimensions: int, kernel: str) -> float:
    """Where a kernel of width 1 ends. Each is scaled so that every coordinate has a variance of 1."""
    if kernel != "gaussian":
        return float(np.sqrt(dimensions + 2 * _POWERS[kernel] + 2))
    from scipy.special import gammainccinv

    return float(np.sqrt(2 * gammainccinv(dimensions / 2, _GAUSSIAN_TAIL)))


def _ball(count: int, dimensions: int, kernel: str, rng: np.random.Generator) -> Array:
    """Uniform directions, and radii with density ∝ K(r)·r^(d−1)."""
    # Column by column in memory, as pandas and the tree kernel want it.
    points = rng.standard_normal((dimensions, count)).T
    if not dimensions:
        return points
    radius, lengths = _radius(dimensions, kernel), np.einsum("ij,ij->i", points, points)
    if kernel != "gaussian":
        squares = radius**2 * rng.beta(dimensions / 2, _POWERS[kernel] + 1, count)
        return points * np.sqrt(squares / lengths)[:, None]
    # A normal point has the right radius already, so only those past the cut are drawn again.
    if (outside := lengths > radius**2).any():
        points[outside] = _ball(int(outside.sum()), dimensions, kernel, rng)
    return points


def _weigh(steps: Array, kernel: str) -> Array:
    squares = np.einsum("ij,ij->i", steps, steps)
    if kernel == "gaussian":
        return np.exp(-squares / 2)
    inside = 1 - squares / _radius(steps.shape[1], kernel) ** 2
    if not (inside[1:] > 0).any():
        raise GlassworkError(
            f'No LIME sample fell inside the {kernel} kernel. Raise width, or use sampler="lemon".'
        )
    return np.where(inside > 0, np.abs(inside) ** _POWERS[kernel], 0.0)
