"""Morris's screening: walks on a grid that move one factor at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.gp.kernels import squared_distances
from glasswork.sensitivity.designs import BATCH_CELLS, Design, changed
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.intervals import critical, widen_upwards
from glasswork.sensitivity.marginals import Uniform
from glasswork.sensitivity.order import OUT_OF_ORDER, shuffled_walks
from glasswork.sensitivity.results import Estimate, Indices
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_MOST_CANDIDATES = 5000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Morris(Indices):
    """Elementary effects: the output's change for one step, scaled to the input's whole range.

    Attributes:
        mu_star: Their mean size, which ranks the inputs.
        mu: Their mean, with its sign. Groups and levels have no direction, so theirs is NaN.
        sigma: Their standard deviation (of their sizes, where there is no direction). It is large when the effect
            is curved or depends on other inputs.
    """

    mu_star: Array
    mu_star_interval: Array
    mu: Array
    sigma: Array

    TITLE = "Morris screening"
    MEASURES = {"mu_star": "μ*", "mu": "μ", "sigma": "σ"}  # noqa: RUF012
    CHARTED = ("mu_star",)
    AXIS = "μ*: mean size of the effect"

    def chart(self) -> "Chart":
        """The plane of μ* and σ; for many outputs, μ* by output."""
        from glasswork.sensitivity import charts

        return charts.morris_plane(self) if self.outputs is None else super().chart()


@dataclass(frozen=True, eq=False, repr=False)
class MorrisDesign(Design):
    levels: int = 4
    candidates: int | None = None

    METHOD = "morris"
    FAIR = ()

    @property
    def block(self) -> int:
        return len(self.inputs.factors) + 1

    @property
    def jump(self) -> float:
        return self.levels / (2 * (self.levels - 1))

    def check(self) -> None:
        self.inputs.require_independence("Morris screening")
        check_count("levels", self.levels, 2)
        if self.levels % 2:
            raise GlassworkError(f"levels must be even, so that each is visited as often; got {self.levels}.")
        if self.candidates is not None:
            check_count("candidates", self.candidates, self.n)
            if self.candidates > _MOST_CANDIDATES:
                raise GlassworkError(
                    f"candidates can be at most {_MOST_CANDIDATES:,}; got {self.candidates:,}."
                )

    def batches(self, start: int = 0) -> Iterator[Array]:
        width = len(self.inputs)
        draws = generator(self.seed, "morris").random((self.candidates or self.n, width + self.block - 1))
        if self.candidates:
            draws = draws[most_spread(self._walks(draws), self.n)]
        for rows in blocks(self.n - start, max(1, BATCH_CELLS // (self.block * width))):
            yield self.inputs.from_grid(self._walks(draws[start:][rows]).reshape(-1, width))

    def _walks(self, draws: Array) -> Array:
        """Walks × steps × inputs in the unit cube. Each input jumps half way round its levels, once."""
        unit, keys = np.split(draws, [len(self.inputs)], axis=1)
        # Levels have no order, so the walk visits all of them, and goes from each to any other.
        counts = np.array(
            [
                len(each.levels) if each.nominal and each.levels is not None else 0
                for each in self.inputs.marginals
            ]
        )
        nominal, shift = counts > 0, np.array(0.5)
        if nominal.any():
            shift = np.where(
                nominal, (1 + np.floor(unit * counts % 1 * (counts - 1))) / np.maximum(counts, 1), 0.5
            )
        before, after = (
            np.where(nominal, place, np.floor(place * self.levels) / (self.levels - 1))[:, None]
            for place in (unit, (unit + shift) % 1)
        )
        turn = keys.argsort(axis=1)[:, self.inputs.factor_of]
        return np.where(np.arange(self.block)[:, None] > turn[:, None], after, before)

    @classmethod
    def recognise(cls, inputs: Inputs, values: Array) -> Self | None:
        block = len(inputs.factors) + 1
        if len(values) % block or len(values) == block:
            return None
        cube = values.reshape(-1, block, len(inputs))
        moves = changed(cube[:, 1:], cube[:, :-1]) @ inputs.members.T
        if (moves.sum(axis=1) > 1).any() or (moves.sum(axis=2) > 1).any() or moves.sum(axis=1).mean() < 0.2:
            return None
        return cls(inputs, len(cube), levels=_count_levels(inputs, cube))

    def analyze(self, data: Runs, confidence: float) -> Morris:
        values, outputs = data.complete()
        cube, members = values.reshape(-1, self.block, len(self.inputs)), self.inputs.members
        steps = np.diff(outputs.reshape(len(cube), self.block, -1), axis=1)
        moves: Any = changed(cube[:, 1:], cube[:, :-1])
        if len(members) < len(self.inputs):
            moves = moves.astype(np.float32) @ members.T.astype(np.float32) > 0
        effects = (
            np.take_along_axis(steps, moves.argmax(axis=1)[..., None], axis=1) * moves.any(axis=1)[..., None]
        )
        # A switch, or a change of level, crosses its whole range in one step.
        graded = np.array(
            [
                each.continuous or not (each.nominal or len(np.unique(each.grid(np.linspace(0, 1, 9)))) <= 2)
                for each in self.inputs.marginals
            ]
        )
        effects /= np.where(members @ graded, self.jump, 1.0)[:, None]
        lead = members.argmax(axis=1)
        directed = (members.sum(axis=1) == 1) & [not self.inputs.marginals[column].nominal for column in lead]
        direction = np.where(cube[:, -1, lead] < cube[:, 0, lead], -1.0, 1.0)
        sizes = np.abs(effects).T
        effects = np.where(directed[:, None], effects.T * direction.T, sizes)
        half_width = critical(confidence, len(cube) - 1) * sizes.std(axis=2, ddof=1) / np.sqrt(len(cube))
        measures: dict[str, Any] = {
            "mu_star": widen_upwards(Estimate.around(sizes.mean(axis=2), half_width)),
            "mu": np.where(directed, effects.mean(axis=2), np.nan),
            "sigma": effects.std(axis=2, ddof=1),
        }
        notes = self.inputs.assumptions() + [OUT_OF_ORDER] * shuffled_walks(cube, outputs)
        return Morris.build(data, self.inputs.factors, confidence, notes, measures)


def _count_levels(inputs: Inputs, cube: Array) -> int:
    """The grid behind someone's walks: from the size of a jump in a known range, else from the values seen."""
    seen = 2
    for marginal, column in zip(inputs.marginals, cube.T, strict=True):
        if (
            isinstance(marginal, Uniform)
            and 0.5 < (jump := np.ptp(column[:, 0]) / np.ptp(marginal.ends)) < 1.001
        ):
            return round(2 * jump / (2 * jump - 1))
        if not marginal.nominal:
            seen = max(seen, len(np.unique(column)))
    return seen + seen % 2


def most_spread(walks: Array, count: int) -> Array:
    """The `count` walks whose squared distances from each other sum highest (Campolongo's criterion).

    The distance of two walks is the sum over all pairs of their points. From each of a few starts, walks are added
    greedily, then swapped for outsiders while that gains.
    """
    total, steps, width = walks.shape
    points, apart = walks.reshape(-1, width).astype(np.float32), np.zeros((total, total))
    ones = np.ones(steps, dtype=np.float32)
    for rows in blocks(total, max(1, BATCH_CELLS // (steps * len(points)))):
        lengths = squared_distances(
            points[rows.start * steps : rows.stop * steps], points[rows.start * steps :]
        )
        summed = ones @ np.sqrt(lengths, out=lengths).reshape(rows.stop - rows.start, steps, -1)
        apart[rows, rows.start :] = summed.reshape(len(summed), -1, steps) @ ones
    apart = np.triu(apart, 1) ** 2
    apart += apart.T
    starts = np.argsort(-apart.sum(axis=1))[:8]
    return max(
        (_climb(apart, start, count) for start in starts), key=lambda held: apart[np.ix_(held, held)].sum()
    )


def _climb(apart: Array, start: int, count: int) -> Array:
    held, pull = [start], apart[start].copy()
    while len(held) < count:
        free = pull.copy()
        free[held] = -np.inf
        held.append(int(free.argmax()))
        pull += apart[held[-1]]
    while True:
        gain = pull - apart[held] - pull[held, None]
        gain[:, held] = 0
        place, newcomer = divmod(int(gain.argmax()), len(apart))
        if gain[place, newcomer] <= 1e-9 * pull.max():
            return np.sort(held)
        pull += apart[newcomer] - apart[held[place]]
        held[place] = newcomer


def morris(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int = 20,
    levels: int = 4,
    candidates: int | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Morris:
    """Rank many inputs in n·(factors + 1) runs.

    Args:
        n: How many trajectories.
        levels: Grid points along each input, an even number. An unbounded input spans its middle 95%.
        candidates: Draw this many trajectories and run the `n` that lie furthest apart.
    """
    runner = Runner(simulator, inputs, **how)
    return runner.analyze(MorrisDesign(runner.inputs, n, seed, levels, candidates), confidence)
