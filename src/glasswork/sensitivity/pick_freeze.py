"""Sobol' indices by sampling.

From two independent points A and B, Aᵢ is A with factor i taken from B, and Bᵢ the reverse. With V the variance,
first order = mean(f(B)·(f(Aᵢ) − f(A))) / V (Saltelli), and total = mean((f(Aᵢ) − f(A))²) / 2V (Jansen).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, check_share
from glasswork.core.results import Result
from glasswork.core.types import Array
from glasswork.sensitivity.dependence import middle_ranks
from glasswork.sensitivity.designs import Design, changed
from glasswork.sensitivity.emulators.axes import Variances
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.intervals import ratios, widen_upwards
from glasswork.sensitivity.order import OUT_OF_ORDER
from glasswork.sensitivity.results import Estimate, Indices
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs
from glasswork.sensitivity.tightening import FIRST_ROUND, SCRAMBLES, tighten

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Sobol(Indices):
    """Shares of the output's variance.

    Attributes:
        first: What each factor explains alone.
        total: What it explains alone and with others. Near zero, the factor can be fixed.
        second: Factors × factors: what each pair explains beyond its two alone. None unless asked for.
    """

    first: Array
    first_interval: Array
    total: Array
    total_interval: Array
    second: Array | None = None
    second_interval: Array | None = None
    #: Runs made beside those of `data`, for a control variate.
    pilot: int = 0

    TITLE = "Sobol' indices"
    MEASURES = {"first": "First order", "total": "Total"}  # noqa: RUF012
    CHARTED = ("first", "total")

    @property
    def runs(self) -> int:
        return len(self.data) + self.pilot

    def interactions(self) -> "Interactions":
        """The second-order indices; of all outputs together, where there are many."""
        shown = self.aggregated or self
        if shown.second is None or shown.second_interval is None:
            raise GlassworkError("These indices have no second order. Pass second_order=True.")
        return Interactions(self.names, shown.second, shown.second_interval)

    def convergence(self) -> "Convergence":
        """The indices from the first half of the runs, the first quarter, and so on."""
        design = self.data.design
        if not isinstance(design, SobolDesign):
            raise GlassworkError("Convergence is for indices that were sampled with a Sobol' design.")
        steps, n = [self.aggregated or self], design.n // 2
        while n >= 16:
            part = replace(
                self.data, outputs=self.data.outputs[: n * design.block], given=None, max_failed=1.0
            )
            found = replace(design, n=n).analyze(part, self.confidence)
            steps.insert(0, found.aggregated or found)
            n //= 2
        return Convergence(tuple(steps))


@dataclass(frozen=True, repr=False, eq=False)
class Interactions(Result):
    """Second-order indices, pair by pair."""

    names: tuple[str, ...]
    second: Array
    interval: Array

    def frame(self) -> pd.DataFrame:
        pairs, names = np.triu_indices(len(self.names), 1), np.array(self.names)
        columns = [names[pairs[0]], names[pairs[1]], self.second[pairs], *self.interval[pairs].T]
        frame = pd.DataFrame(dict(zip(["input", "with", "second", "low", "high"], columns, strict=True)))
        return frame.sort_values("second", ascending=False, ignore_index=True)

    def summary(self) -> pd.DataFrame:
        return self.frame().round(4)

    def headline(self) -> str:
        return "Second-order indices: the share of the variance that a pair explains beyond its two alone."

    def chart(self) -> "Chart":
        from glasswork.sensitivity import charts

        return charts.interactions(self)


@dataclass(frozen=True, repr=False, eq=False)
class Convergence(Result):
    """The same indices from more and more runs."""

    steps: tuple[Sobol, ...]

    def frame(self) -> pd.DataFrame:
        return pd.concat({step.runs: step.frame() for step in self.steps}, names=["runs"])

    def headline(self) -> str:
        return f"Sobol' indices from {self.steps[0].runs:,} to {self.steps[-1].runs:,} runs."

    def chart(self) -> "Chart":
        from glasswork.sensitivity import charts

        return charts.convergence(self)


@dataclass(frozen=True, eq=False, repr=False)
class SobolDesign(Design):
    """Blocks of A, each Aᵢ, each Bᵢ if second-order indices are wanted, and B. SALib has the same layout."""

    second_order: bool = False
    #: How many independently scrambled sequences take turns.
    scrambles: int = 1

    METHOD = "sobol"
    FAIR = (0, -1)

    @property
    def block(self) -> int:
        return len(self.inputs.factors) * (1 + self.second_order) + 2

    @property
    def from_second(self) -> Array:
        """Runs of a block × inputs: which values come from B."""
        members, neither = self.inputs.members, np.zeros(len(self.inputs), dtype=bool)
        return np.vstack([neither, members, *[~members] * self.second_order, ~neither])

    def check(self) -> None:
        self.inputs.require_independence("A Sobol' analysis", within_groups=False)

    def batches(self, start: int = 0) -> Iterator[Array]:
        width = len(self.inputs)
        source = (np.arange(width) + width * self.from_second).ravel()
        for unit in self.points(2 * width, start, self.scrambles):
            both = self.inputs.from_unit(unit.reshape(-1, width)).reshape(len(unit), -1)
            yield both.take(source, axis=1).reshape(-1, width)

    @classmethod
    def recognise(cls, inputs: Inputs, values: Array) -> Self | None:
        for second_order in (False, True):
            design = cls(inputs, 2, second_order=second_order)
            if len(values) % design.block == 0 and len(values) > design.block:
                cube = values.reshape(-1, design.block, len(inputs))
                mixed = np.where(design.from_second, cube[:, -1:], cube[:, :1])
                # Mere repeats of each run would pass the first test.
                if not changed(cube, mixed).any() and changed(cube[:, 0], cube[:, -1]).any():
                    return replace(design, n=len(cube))
        return None

    def analyze(
        self, data: Runs, confidence: float, control: tuple[Runs, Variances] | None = None, pilot: int = 0
    ) -> Sobol:
        """`control` is another function's results on the same runs, with its exact variances."""
        count = len(self.inputs.factors)
        terms = map(self._terms, data.chunks()) if control is None else self._controlled(data, *control)
        found = ratios(terms, int(data.kept.sum()), confidence, self.scrambles)
        first, total = found.columns(slice(count)), found.columns(slice(count, 2 * count))
        whole = widen_upwards(total).as_share()
        measures: dict[str, Any] = {"first": _within_total(first, whole).as_share(), "total": whole}
        if self.second_order:
            measures["second"] = as_square(found.columns(slice(2 * count, None)).as_share(), count)
        suspect = _unrelated(data, self.block, count) or (self.n >= 64 and _impossible(first, total))
        notes = self.inputs.assumptions() + [OUT_OF_ORDER] * suspect
        return Sobol.build(data, self.inputs.factors, confidence, notes, measures, pilot=pilot)

    def _controlled(self, data: Runs, guesses: Runs, exact: Variances) -> Iterator[tuple[Array, Array]]:
        used, done = data.varies[:, None], 0
        parts = (np.hstack(exact[1:]) * used)[..., None]
        for ours, theirs in zip(data.chunks(), guesses.chunks(), strict=True):
            (top, bottom), (guessed_top, guessed_bottom) = (
                self._terms(ours),
                self._terms(theirs * used[..., None]),
            )
            kept, done = data.kept[done : done + ours.shape[2]], done + ours.shape[2]
            yield (
                top - guessed_top + parts * kept,
                bottom - guessed_bottom + exact.whole[:, None] * used * kept,
            )

    def _terms(self, chunk: Array) -> tuple[Array, Array]:
        count = len(self.inputs.factors)
        one, other = np.triu_indices(count, 1) if self.second_order else (np.arange(0),) * 2
        a, mixed, b = chunk[:, :1], chunk[:, 1:-1], chunk[:, -1:]
        terms = np.empty((len(chunk), 2 * count + len(one), chunk.shape[2]))
        first, change = terms[:, :count], terms[:, count : 2 * count]
        np.subtract(mixed[:, :count], a, out=change)
        np.multiply(change, b, out=first)
        change *= change
        change *= 0.5
        if self.second_order:
            terms[:, 2 * count :] = (
                mixed[:, count + one] * mixed[:, other] - a * b - first[:, one] - first[:, other]
            )
        return terms, (a * a + b * b)[:, 0] / 2


def _within_total(first: Estimate, total: Estimate) -> Estimate:
    """A first-order index lies between zero and the total. That is its interval where its own is far wider.

    Such an estimate is all noise, and on a poor projection of the points more of it than the delta method expects.
    """
    noise = first.high - first.value > total.value
    return Estimate(first.value, np.where(noise, 0.0, first.low), np.where(noise, total.high, first.high))


def _impossible(first: Estimate, total: Estimate) -> bool:
    """Whether the indices of all outputs together break what holds for any function."""
    main, whole = first.value[-1], total.value[-1]
    # Four standard errors or so.
    main_slack, whole_slack = 2 * (first.high[-1] - main) + 0.01, 2 * (total.high[-1] - whole) + 0.01
    slack = np.hypot(np.linalg.norm(main_slack), whole_slack)
    # A factor's total holds its own first order, and none of the others'.
    overfull = (main - whole > slack).any() or (main.sum() - main + whole - 1 > slack).any()
    return bool(overfull or (whole + whole_slack).sum() < 0.9)


def _unrelated(data: Runs, block: int, factors: int) -> bool:
    """Whether runs that share inputs are no more alike than any others, judged on the output that varies most.

    The rank correlations of Aᵢ with A and with B add up to about 1, less the factor's interactions.
    """
    cube = data.outputs.reshape(-1, block, data.outputs.shape[1])[np.flatnonzero(data.kept)[:256]]
    results = cube[..., np.ptp(cube[:, 0], axis=0).argmax()]
    ranks = middle_ranks(results.ravel()).reshape(results.shape) - 0.5
    alike = ((ranks[:, 0] + ranks[:, -1]) @ ranks[:, 1 : factors + 1]).mean() / len(ranks)
    pairs = len(ranks) * factors
    # An output that is mostly one value has too few distinct ranks to tell.
    return bool(
        pairs >= 64 and ranks.var() > 0.05 and alike < ranks.var() * min(4 * np.sqrt(2 / pairs), 0.35)
    )


def as_square(pairs: Estimate, count: int) -> Estimate:
    """From one column for each pair, in the order of `np.triu_indices`, to symmetric matrices."""
    one, other = np.triu_indices(count, 1)
    squares = np.full((3, len(pairs.value), count, count), np.nan)
    squares[:, :, one, other] = squares[:, :, other, one] = pairs
    return Estimate(*squares)


def sobol(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int | None = None,
    second_order: bool = False,
    tolerance: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Sobol:
    """First-order and total Sobol' indices from n·(factors + 2) runs, or n·(2·factors + 2) with second order.

    Args:
        simulator: A function, a `Command`, or a fitted model or study.
        inputs: Anything that `Inputs` takes. A study brings its own rows.
        n: How many blocks of runs, best a power of two; 1,024 by default. With `tolerance` it is the most to
            run, and 1,048,576 by default.
        second_order: Also an index for each pair.
        tolerance: Double the runs until every interval lies within this of its index. With many outputs, that is
            asked of the aggregated indices.
        confidence: The intervals' level.
        seed: The same seed gives the same runs, and a larger n begins with those of a smaller.
        how: See `RunOptions`.
    """
    check_share("confidence", confidence)
    runner = Runner(simulator, inputs, **how)
    if tolerance is None:
        return runner.analyze(
            SobolDesign(runner.inputs, 1024 if n is None else n, seed, second_order), confidence
        )
    check_share("tolerance", tolerance)
    most = 1 << 20 if n is None else n
    check_count("With a tolerance, n", most, FIRST_ROUND)
    design = SobolDesign(runner.inputs, FIRST_ROUND, seed, second_order, SCRAMBLES)
    return tighten(runner, design, tolerance, most, confidence)
