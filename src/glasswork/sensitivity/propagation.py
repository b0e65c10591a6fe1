"""What the inputs' uncertainty makes of the output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from glasswork.core.errors import check_share
from glasswork.core.results import Result
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.sensitivity.designs import EvenDesign
from glasswork.sensitivity.intervals import critical
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, repr=False, eq=False)
class Propagation(Result):
    """The output's distribution. Many outputs add a first axis to each array.

    Attributes:
        levels: The probabilities of `quantiles`.
        quantiles_interval: From order statistics. An end is infinite where there are too few runs to bound it.
        data: The runs.
    """

    mean: Any
    mean_interval: Array
    std: Any
    std_interval: Array
    levels: tuple[float, ...]
    quantiles: Array
    quantiles_interval: Array
    data: Runs
    confidence: float
    notes: tuple[str, ...]

    @property
    def runs(self) -> int:
        return int(self.data.fair.sum())

    def frame(self) -> pd.DataFrame:
        statistics = ["mean", "std", *(f"{level * 100:g}%" for level in self.levels)]
        values = np.concatenate([np.stack([self.mean, self.std], axis=-1), self.quantiles], axis=-1)
        moments = np.stack([self.mean_interval, self.std_interval], axis=-2)
        low, high = np.concatenate([moments, self.quantiles_interval], axis=-2).reshape(-1, 2).T
        index = pd.MultiIndex.from_product(
            [self.data.output_names, statistics], names=["output", "statistic"]
        )
        frame = pd.DataFrame({"value": values.ravel(), "low": low, "high": high}, index)
        return frame.droplevel("output") if self.data.flat else frame

    def density(self, output: Any = 0, points: int = 200) -> pd.DataFrame:
        """A kernel estimate of one output's density, over the range that was seen."""
        values = self.data.only(output).draws()[1][:, 0]
        spread = np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.34
        counts, edges = np.histogram(values, points, np.quantile(values, [0.0005, 0.9995]).tolist())
        cell = edges[1] - edges[0]
        width = max(0.9 * min(values.std(), spread or np.inf) * len(values) ** -0.2, cell / 2)
        blur = np.exp(-0.5 * (np.subtract.outer(edges[1:], edges[1:]) / width) ** 2)
        # Rows that sum to one keep the mass inside the range, so the density does not sag at a bound.
        density = counts @ (blur / blur.sum(axis=1, keepdims=True)) / (len(values) * cell)
        return pd.DataFrame({"value": edges[1:] - cell / 2, "density": density})

    def exceedance(self, threshold: float, output: Any = 0) -> tuple[float, float, float]:
        """The probability that an output exceeds `threshold`, and its Clopper–Pearson interval."""
        above = self.data.only(output).draws()[1] > threshold
        hits, misses, tail = int(above.sum()), int((~above).sum()), (1 - self.confidence) / 2
        low = betaincinv(hits, misses + 1, tail) if hits else 0.0
        return hits / len(above), float(low), float(betaincinv(hits + 1, misses, 1 - tail) if misses else 1.0)

    def headline(self) -> str:
        return (
            f"The output's distribution from {self.runs:,} runs, with {self.confidence * 100:g}% intervals."
        )

    def remarks(self) -> list[str]:
        return list(self.notes)

    def chart(self) -> "Chart":
        """The density with its quantiles; for many outputs, bands of quantiles."""
        from glasswork.sensitivity import charts

        return charts.density(self) if self.data.flat else charts.fan(self)


@dataclass(frozen=True, eq=False, repr=False)
class _TableRows(EvenDesign):
    """A table's own rows, which keep all of its dependence."""

    def batches(self, start: int = 0) -> Iterator[Array]:
        rows = np.asarray(self.inputs.rows)
        yield rows[generator(self.seed, "rows").permutation(len(rows))[start : self.n]]


def describe(data: Runs, confidence: float = 0.95, quantiles: Sequence[float] = QUANTILES) -> Propagation:
    """Moments and quantiles of runs that are fair draws."""
    from scipy.stats import binom

    outputs = np.sort(data.draws()[1].T, axis=1)
    count, levels = outputs.shape[1], np.array(quantiles, dtype=float)
    sides = critical(confidence, count - 1) * np.array([-1, 1]) / np.sqrt(count)
    mean, std = outputs.mean(axis=1), outputs.std(axis=1, ddof=1)
    relative = ((outputs - mean[:, None]) ** 2).std(axis=1) / np.where(std > 0, std**2, 1)
    tail = (1 - confidence) / 2
    ranks = (binom.ppf([tail, 1 - tail], count, levels[:, None]) + np.array([0, 1])).astype(np.intp)
    padded = np.pad(outputs, ((0, 0), (1, 1)), constant_values=((0, 0), (-np.inf, np.inf)))
    rows: Any = 0 if data.flat else slice(None)
    drawn = data.design is not None and not isinstance(data.design, _TableRows)
    return Propagation(
        mean[rows],
        (mean[:, None] + std[:, None] * sides)[rows],
        std[rows],
        (std[:, None] * np.exp(relative[:, None] * sides / 2))[rows],
        tuple(levels.tolist()),
        np.quantile(outputs, levels, axis=1).T[rows],
        padded[:, ranks][rows],
        data,
        confidence,
        (*data.inputs.assumptions() * drawn, *data.notes),
    )


def propagate(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int = 4096,
    quantiles: Sequence[float] = QUANTILES,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Propagation:
    """The output's mean, spread, quantiles and density from n runs. With a table, the runs are up to n of its rows."""
    for level in (confidence, *quantiles):
        check_share("confidence, and each of quantiles,", level)
    runner = Runner(simulator, inputs, **how)
    design = EvenDesign(runner.inputs, n, seed)
    if runner.inputs.rows is not None and runner.inputs.keeps_table_dependence:
        design = _TableRows(runner.inputs, min(n, len(runner.inputs.rows)), seed)
    return describe(runner.reduce(runner.run(design)), confidence, quantiles)
