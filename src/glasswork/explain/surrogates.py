"""A simple model that copies any model near one row, with its faithfulness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from glasswork.core.errors import check_choice, check_count, check_share
from glasswork.core.frames import as_frame, select
from glasswork.core.model import Model
from glasswork.core.parallel import one_thread
from glasswork.core.results import Result
from glasswork.core.seeds import derive_seed, generator
from glasswork.core.types import Array, Table
from glasswork.explain.cloud import cloud_function
from glasswork.explain.conditions import Rule, merged, separating
from glasswork.explain.neighbourhood import (
    KERNELS,
    SAMPLERS,
    Draw,
    Neighbourhood,
    Spread,
    answered,
    check_width,
    choose_output,
    one_row,
)
from glasswork.explain.surrogate_fits import Line, Simple, SmallTree, fit_line
from glasswork.models import as_model

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

KINDS = ("linear", "sparse", "tree")
#: Below this R², a surrogate misses more of the model's variation than it follows.
TRUSTED_R2 = 0.5
_WIDTHS = (0.125, 0.25, 0.5, 1.0)
#: A wider region is preferred if it costs no more R² than this.
_WIDTH_TOLERANCE = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Surrogate(Result):
    """A simple model that copies the real one near a row.

    Attributes:
        features: The user's columns.
        weights: For a number, the slope per unit (per day for a date). For a category or a gap, the effect of
            the row's own value against the others. For a tree, each feature's share of the row's path.
        effects: The same with slopes per standard deviation, so that features can be compared.
        low: Lower ends of the effects' intervals, which count the sampling noise. NaN unless the fit is a
            full linear one on LEMON samples.
        high: Their upper ends.
        r2: The share of the model's variation in the region that the surrogate follows, on fresh samples.
        r2_interval: Its interval.
        rmse: The typical difference from the model on those samples.
        flat: Whether the model gave one value throughout the region.
        prediction: The model's own output for the row.
        output: The class or output that is explained.
        width: The region's size, in standard deviations.
        leaves: For a tree, each leaf's rule and value.
    """

    features: tuple[str, ...]
    weights: Array
    effects: Array
    low: Array
    high: Array
    r2: float
    r2_interval: tuple[float, float]
    rmse: float
    flat: bool
    prediction: float
    output: Any
    kind: str
    sampler: str
    kernel: str
    width: float
    leaves: tuple[tuple[Rule, float], ...]
    region: Neighbourhood
    _model: Model
    _simple: Simple

    @property
    def trusted(self) -> bool:
        """Whether R² is at least 0.5."""
        return self.r2 >= TRUSTED_R2

    def predict(self, rows: Table) -> Array:
        """The surrogate's value for each row. It means something only near the explained one."""
        frame = select(self._model.prepare(as_frame(rows, self.features)), self.features)
        return self._simple.predict(self.region.design(frame))

    def frame(self) -> pd.DataFrame:
        """One line a feature, the largest effect first."""
        values = self.region.row.astype(object).iloc[0].to_numpy()
        table = {"feature": self.features, "value": values, "weight": self.weights, "effect": self.effects}
        if np.isfinite(self.low).any():
            table |= {"low": self.low, "high": self.high}
        return pd.DataFrame(table).sort_values(
            "effect", key=np.abs, ascending=False, kind="stable", ignore_index=True
        )

    def headline(self) -> str:
        name = self.output if self._model.classes is None else f"P({self.output})"
        return (
            f"A {self.kind} surrogate of {name} = {self.prediction:.4g}, at width {self.width:g}: "
            f"R² {self.r2:.2f} ({self.r2_interval[0]:.2f} to {self.r2_interval[1]:.2f}) on fresh samples."
        )

    def remarks(self) -> list[str]:
        remarks = [f"{value:.4g} where {rule}" for rule, value in self.leaves]
        if self.flat:
            remarks.append(
                "The model does not change in this region. Raise width to see what would change it."
            )
        elif not self.trusted:
            remarks.append("Too poor a copy to trust. Try another width or kind, or use contributions.")
        return remarks

    def chart(self, top: int = 15) -> "Chart":
        from glasswork.explain.local_charts import surrogate_chart

        return surrogate_chart(self, top)


def surrogate(
    model: Any,
    row: Table,
    data: Table = None,
    *,
    sampler: Literal["lemon", "lime"] = "lemon",
    kind: Literal["linear", "sparse", "tree"] = "linear",
    kernel: str = "gaussian",
    width: float | Literal["auto"] = "auto",
    samples: int = 5000,
    size: int = 5,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    output: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Surrogate:
    """Fit a simple model to `model` near `row`, and measure on fresh samples how well it copies it.

    Args:
        data: Typical rows, which give each column's spread and levels. A study brings its own.
        sampler: "lemon" draws from the kernel itself; "lime" draws widely and weights by the kernel.
        kind: "linear"; "sparse", a linear model of `size` features; or "tree", with `size` splits.
        kernel: "gaussian", "uniform", "epanechnikov" or "biweight".
        width: How far each number typically moves, in standard deviations of `data`. "auto" tries ⅛, ¼, ½
            and 1, and takes the widest that a linear model follows nearly as well as the best.
        samples: How many made-up rows to fit on. A fifth as many, and at least 500, test the fit.
        features: The columns that may vary. By default all do.
        categorical: Columns of numbers that are codes.
        output: The class or output to explain; by default the positive class of two, else the predicted one.
    """
    check_choice("sampler", sampler, SAMPLERS)
    check_choice("kind", kind, KINDS)
    check_choice("kernel", kernel, KERNELS)
    check_width(width)
    check_count("samples", samples, least=20)
    check_count("size", size)
    check_share("confidence", confidence)
    model = as_model(model)
    spread = Spread.of(model, data, categorical)
    region = Neighbourhood(spread, one_row(model, row, spread), features)
    own = model.function(region.row)
    position, label = choose_output(model, own, output)

    function = cloud_function(model, n_jobs, only=np.eye(own.shape[1])[position])

    def ask(draws: list[Draw]) -> list[tuple[Draw, Array]]:
        return [(draw, outputs[:, 0]) for draw, outputs in answered(function, draws)]

    with one_thread():
        width = _choose_width(region, ask, kernel, seed) if width == "auto" else float(width)
        (train, target), (test, truth) = ask(
            [
                region.draw(samples, generator(seed, "surrogate"), width, kernel, sampler),
                region.draw(max(samples // 5, 500), generator(seed, "faithfulness"), width, kernel),
            ]
        )
        flat = _is_flat(np.concatenate([target, truth]) if sampler == "lemon" else truth)
        simple: Simple
        if kind == "tree":
            simple = SmallTree(train.design, target, train.weight, size, derive_seed(seed, "tree"))
        else:
            penalty = _penalty(region, width if sampler == "lemon" else 1.0)
            simple = fit_line(
                train.design, target, train.weight, penalty, region.source, size if kind == "sparse" else None
            )
        reading = _reading(region, train.design)
        effects, errors = simple.effects(reading, region.source), np.full(len(reading), np.nan)
        if isinstance(simple, Line) and kind == "linear" and sampler == "lemon":
            errors = simple.errors(reading, train.design, target)
        residuals = truth - simple.predict(test.design)
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    weights = effects.copy()
    if kind != "tree":
        weights[region.moving] /= spread.deviation[region.moving]
    r2, interval = _faithfulness(truth, residuals, z)
    return Surrogate(
        features=tuple(region.names),
        weights=weights,
        effects=effects,
        low=effects - z * errors,
        high=effects + z * errors,
        r2=r2,
        r2_interval=interval,
        rmse=float(np.sqrt(np.mean(residuals**2))),
        flat=flat,
        prediction=float(own[0, position]),
        output=label,
        kind=kind,
        sampler=sampler,
        kernel=kernel,
        width=width,
        leaves=_leaves(simple, region, train) if isinstance(simple, SmallTree) else (),
        region=region,
        _model=model,
        _simple=simple,
    )


def _penalty(region: Neighbourhood, step: float) -> Array:
    """Ridge's alpha is 1 in units of the draws' own spread, so a narrow region is shrunk no more than a wide one."""
    return np.where(np.arange(len(region.source)) < len(region.moving), step**2, 1.0)


def _reading(region: Neighbourhood, design: Array) -> Array:
    """Features × design columns: the weights that turn coefficients into each feature's effect."""
    reading = np.zeros((len(region.names), len(region.source)))
    reading[region.moving, np.arange(len(region.moving))] = 1
    for feature in np.unique(region.source[len(region.moving) :]):
        columns = region.source == feature
        own = design[:, columns]
        reading[feature, columns] = -own.sum(axis=0) / max(own.any(axis=1).sum(), 1)
    return reading


def _is_flat(values: Array) -> bool:
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def _faithfulness(truth: Array, residuals: Array, z: float) -> tuple[float, tuple[float, float]]:
    """R², and its interval by the delta method on the logarithm of 1 − R²."""
    missed, spread = residuals**2, (truth - truth.mean()) ** 2
    if _is_flat(truth) or not missed.any():
        r2 = float(np.abs(residuals).max() <= 1e-9 * np.abs(truth).max())
        return r2, (r2, r2)
    share = missed.mean() / spread.mean()
    factor = np.exp(z * np.std(missed / missed.mean() - spread / spread.mean()) / np.sqrt(len(truth)))
    return float(1 - share), (float(1 - share * factor), float(1 - share / factor))


def _choose_width(
    region: Neighbourhood, ask: Callable[[list[Draw]], list[tuple[Draw, Array]]], kernel: str, seed: int
) -> float:
    count = max(250, 3 * len(region.source))
    # The same random numbers at every width, so that their scores differ by the width alone.
    pilots = ask([region.draw(count, generator(seed, "width"), width, kernel) for width in _WIDTHS])
    scores = np.full(len(_WIDTHS), -np.inf)
    for at, (draw, target) in enumerate(pilots):
        if not _is_flat(target):
            line = fit_line(draw.design, target, None, _penalty(region, _WIDTHS[at]), region.source)
            spare = max(len(target) - len(region.source) - 1, 1) / len(target)
            scores[at] = 1 - np.var(target - line.predict(draw.design)) / spare / np.var(target)
    return _WIDTHS[np.flatnonzero(scores >= scores.max() - _WIDTH_TOLERANCE)[-1]]


def _leaves(tree: SmallTree, region: Neighbourhood, train: Draw) -> tuple[tuple[Rule, float], ...]:
    leaves = []
    for path, value in tree.leaves():
        conditions = [
            separating(
                train.frame.iloc[:, region.source[column]], (train.design[:, column] <= threshold) == left
            )
            or region.own_level(region.source[column], negated=not left)
            for column, threshold, left in path
        ]
        leaves.append((Rule(merged(conditions)), value))
    return tuple(leaves)
