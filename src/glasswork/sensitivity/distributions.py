"""Measures from any runs that look at the whole distribution, not its variance: delta, PAWN and regional analysis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, kolmogi, kolmogorov, ndtri

from glasswork.core.errors import GlassworkError, check_count, check_share
from glasswork.core.frames import as_vector
from glasswork.core.types import Array, Table
from glasswork.sensitivity.conditional_means import ALONE, centred
from glasswork.sensitivity.dependence import middle_ranks
from glasswork.sensitivity.intervals import critical
from glasswork.sensitivity.results import Estimate, Indices
from glasswork.sensitivity.runs import as_runs
from glasswork.sensitivity.slices import counts_so_far, slice_labels, sort_with_ties

_CELLS = 128


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Delta(Indices):
    """Borgonovo's measure.

    Attributes:
        delta: Half the mean area between the output's density and its density given the input, from 0 to 1.
    """

    delta: Array
    delta_interval: Array

    TITLE = "Delta indices"
    MEASURES = {"delta": "δ"}  # noqa: RUF012
    CHARTED = ("delta",)
    AXIS = "δ: shift of the output's density"


def delta(X: Table, y: Any = None, *, inputs: Any = None, confidence: float = 0.95) -> Delta:
    """How far knowing each input moves the output's density. The arguments are those of `first_order`.

    δ is the most by which a region of (input, output) is likelier than under independence. Smoothed counts pick
    the region. Judged on the same rows it flatters, and judged on each row left out it falls short: the interval
    spans both.
    """
    check_share("confidence", confidence)
    data = as_runs(X, y, inputs)
    values, outputs = centred(data)
    count = len(values)
    slices = int(np.clip(1.5 * count ** (1 / 3), 4, 64))
    # δ is the same for any rising function of the output, so heavy tails can be pulled in.
    scores = np.array([ndtri(middle_ranks(output)) for output in outputs])
    cells = np.clip((scores / 7 + 0.5) * _CELLS, 0, _CELLS - 1).astype(np.intp)
    found = np.empty((3, len(outputs), values.shape[1]))
    for column, marginal in enumerate(data.inputs.marginals):
        labels, sizes = slice_labels(
            values[:, column], marginal.nominal, slices, smallest=max(5, count // 500)
        )
        for output, cell in enumerate(cells):
            table = np.bincount(labels * _CELLS + cell, minlength=len(sizes) * _CELLS).reshape(-1, _CELLS)
            short, flattering = _separation(table)
            # Slices blur a sharp dependence. What half as many lose shows by how much.
            halved = table if marginal.nominal else np.add.reduceat(table, np.arange(0, len(table), 2))
            blur = max(short - _separation(halved)[0], 0.0) if len(sizes) >= slices else 0.0
            value = short + (flattering - short) / 2 * max(short, 0) / max(flattering, 1e-12)
            error = critical(confidence) * 0.6 / np.sqrt(count)
            found[:, output, column] = max(value, 0.0), short - 1.5 * error, flattering + error + 1.5 * blur
    return Delta.build(data, data.inputs.names, confidence, [ALONE], {"delta": Estimate(*found).as_share()})


def _separation(table: Array) -> tuple[float, float]:
    """From counts of slices × cells of the output: δ with each row left out of its region's choice, and without."""
    sizes, count, grid = table.sum(axis=1), table.sum(), (np.arange(_CELLS) + 0.5) * 7 / _CELLS
    expected = np.outer(sizes, table.sum(axis=0)) / count
    within = (table @ grid**2 - (table @ grid) ** 2 / sizes).sum() / count
    width = max(np.sqrt(max(within, 0)) * np.median(sizes) ** -0.2, 1e-3)
    excess, blur = table - expected, np.exp(-0.5 * (np.subtract.outer(grid, grid) / width).clip(-20, 20) ** 2)
    smoothed = excess @ blur
    region = smoothed > 1e-9
    # Without a row, its own cell loses one count, less the share of it that independence expected there.
    without = smoothed - (1 - sizes[:, None] / count) * (1 - table.sum(axis=0) / count @ blur) > 1e-9
    return float((table[without].sum() - expected[region].sum()) / count), float(excess[region].sum() / count)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Pawn(Indices):
    """Kolmogorov–Smirnov distances between the output's distribution and that within each slice of an input.

    Attributes:
        median: Their median, the usual index.
        mean: Their mean.
        maximum: The largest.
        chance: What chance alone gives a slice, at most, at the confidence level.
    """

    median: Array
    median_interval: Array
    mean: Array
    maximum: Array
    chance: Array

    TITLE = "PAWN indices"
    MEASURES = {"median": "Median", "mean": "Mean", "maximum": "Maximum", "chance": "Chance"}  # noqa: RUF012
    CHARTED = ("median",)
    AXIS = "Shift of the output's distribution function"


def pawn(X: Table, y: Any = None, *, inputs: Any = None, slices: int = 10, confidence: float = 0.95) -> Pawn:
    """How far fixing each input to one of `slices` ranges moves the output's distribution function.

    The other arguments are those of `first_order`.
    """
    check_share("confidence", confidence)
    check_count("slices", slices, 2)
    data = as_runs(X, y, inputs)
    values, outputs = centred(data)
    count = len(values)
    sorted_outputs, below = [sort_with_ties(output) for output in outputs], np.arange(1, count + 1) / count
    found = np.empty((4, len(outputs), values.shape[1]))
    for column, marginal in enumerate(data.inputs.marginals):
        labels, sizes = slice_labels(
            values[:, column], marginal.nominal, slices, smallest=max(5, count // 100)
        )
        for output, (order, steps) in enumerate(sorted_outputs):
            gaps = counts_so_far(labels[order], len(sizes))[:, steps] / sizes[:, None]
            gaps -= below[steps]
            distances = np.abs(gaps, out=gaps).max(axis=1)
            noise = np.sqrt(1 / np.median(sizes) - 1 / count)
            found[:, output, column] = np.median(distances), distances.mean(), distances.max(), noise
    median, mean, maximum, noise = found
    chance = kolmogi(1 - confidence) * noise
    measures: dict[str, Any] = {
        "median": Estimate(median, median - chance, median + critical(confidence) * noise / 2).as_share(),
        **{"mean": mean, "maximum": maximum, "chance": chance},
    }
    return Pawn.build(data, data.inputs.names, confidence, [ALONE], measures)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Regional(Indices):
    """Which inputs set the runs of interest apart.

    Attributes:
        distance: The Kolmogorov–Smirnov distance between an input's values in those runs and in the rest; for
            levels, the total variation distance.
        p_value: The chance of so large a distance if the input played no part.
        profile: Inputs × slices of the output, lowest first: the Cramér–von Mises statistic between the input's
            values in that slice and outside it. Above 0.46 is beyond chance at 5%. NaN for levels.
    """

    distance: Array
    distance_interval: Array
    p_value: Array
    profile: Array

    TITLE = "Regional analysis"
    MEASURES = {"distance": "Distance", "p_value": "p"}  # noqa: RUF012
    CHARTED = ("distance",)
    AXIS = "Distance between the runs of interest and the rest"


def regional(
    X: Table,
    y: Any = None,
    *,
    where: Any = None,
    inputs: Any = None,
    slices: int = 10,
    confidence: float = 0.95,
) -> Regional:
    """Regional analysis, or Monte Carlo filtering: which inputs lead to the results that you care about.

    Args:
        where: The runs of interest: True or False for each row, or a function of an output such as
            `lambda y: y > 900`. By default they are the highest tenth.
        slices: How many slices of the output `profile` has.
    """
    check_share("confidence", confidence)
    check_count("slices", slices, 2)
    data = as_runs(X, y, inputs)
    values, outputs = centred(data)[0], data.draws()[1].T
    if where is not None and not callable(where):
        where = as_vector(where, "where")
        if where.dtype != bool or len(where) != len(data):
            raise GlassworkError(f"where must hold True or False for each of the {len(data):,} runs.")
        where = where[data.fair]
    sorted_inputs = [
        sort_with_ties(
            slice_labels(column, True, 0, max(5, len(column) // 100))[0] if marginal.nominal else column
        )
        for marginal, column in zip(data.inputs.marginals, values.T, strict=True)
    ]
    found = np.full((4, len(outputs), values.shape[1]), np.nan)
    profile = np.full((*found.shape[1:], slices), np.nan)
    for output in np.flatnonzero(data.varies):
        chosen = _of_interest(outputs[output], where)
        labels, sizes = slice_labels(outputs[output], False, slices)
        for column, (order, steps) in enumerate(sorted_inputs):
            nominal = data.inputs.marginals[column].nominal
            found[:, output, column] = _distance(chosen[order], steps, nominal, confidence)
            if not nominal and 1 < len(sizes) <= slices:
                profile[output, column, : len(sizes)] = _cramer_von_mises(labels[order], sizes, steps)
    measures: dict[str, Any] = {
        "distance": Estimate(*found[:3]).as_share(),
        "p_value": found[3],
        "profile": profile,
    }
    notes = ["The runs of interest are those with the highest tenth of the results."] * (where is None)
    return Regional.build(data, data.inputs.names, confidence, notes, measures)


def _of_interest(output: Array, where: Any) -> Array:
    if where is None:
        cut = np.quantile(output, 0.9)
        return output > cut if cut < output.max() else output >= cut
    chosen = np.asarray(where(output) if callable(where) else where, dtype=bool)
    if chosen.shape != output.shape or not 2 <= chosen.sum() <= len(chosen) - 2:
        raise GlassworkError(
            f"where picks {chosen.sum():,} of {len(output):,} runs. Each side needs two or more."
        )
    return chosen


def _distance(chosen: Array, steps: Array | slice, nominal: bool, confidence: float) -> tuple[float, ...]:
    inside, rows = chosen.cumsum()[steps], np.arange(1, len(chosen) + 1)[steps]
    gaps = inside / inside[-1] - (rows - inside) / (rows[-1] - inside[-1])
    noise = np.sqrt(1 / inside[-1] + 1 / (rows[-1] - inside[-1]))
    error = critical(confidence) * noise / 2
    if not nominal:
        distance = np.abs(gaps).max()
        return (
            distance,
            distance - kolmogi(1 - confidence) * noise,
            distance + error,
            kolmogorov(distance / noise),
        )
    gaps, shares = np.diff(gaps, prepend=0), np.diff(rows, prepend=0) / rows[-1]
    distance, bias = np.abs(gaps).sum() / 2, noise * np.sqrt(shares * (1 - shares) / (2 * np.pi)).sum()
    p_value = chdtrc(max(len(gaps) - 1, 1), (gaps**2 / shares).sum() / noise**2)
    return distance, distance - bias - error, distance + error, p_value


def _cramer_von_mises(labels: Array, sizes: Array, steps: Array | slice) -> Array:
    count = len(labels)
    rows = np.arange(1, count + 1)[steps]
    gaps = counts_so_far(labels, len(sizes))[:, steps] - np.outer(sizes / count, rows)
    return np.square(gaps, out=gaps) @ np.diff(rows, prepend=0.0) / (sizes * (count - sizes))
