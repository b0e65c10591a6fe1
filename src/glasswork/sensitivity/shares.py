"""Shapley effects: shares of the variance that add up to one, also when inputs are dependent.

A chain starts at a point, and redraws its factors in a random order, each time given those that are still held.
With y its first result, (y − yₖ)² / 2 estimates the variance left when only the factors held at step k are
known, and each factor is credited with the rise at its own step. Redrawing is exact under a Gaussian copula.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from scipy.special import ndtri

from glasswork.core.errors import check_count
from glasswork.core.types import Array, Table
from glasswork.sensitivity.designs import Design
from glasswork.sensitivity.intervals import ratios
from glasswork.sensitivity.results import Indices
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Shapley(Indices):
    """Shapley effects.

    Attributes:
        effects: Each factor's share of the variance. Interactions and dependence are shared evenly, so an input
            that the model ignores still gets a share if it moves with one that the model uses.
    """

    effects: Array
    effects_interval: Array

    TITLE = "Shapley effects"
    MEASURES = {"effects": "Shapley effect"}  # noqa: RUF012
    CHARTED = ("effects",)


@dataclass(frozen=True, eq=False, repr=False)
class ShapleyDesign(Design):
    METHOD = "shapley"

    @property
    def block(self) -> int:
        return len(self.inputs.factors) + 1

    def _draws(self, start: int) -> Iterator[tuple[Array, Array]]:
        """Each factor's turn to be redrawn, and two uniform numbers for each input."""
        width = len(self.inputs)
        for unit in self.points(2 * width + self.block - 1, start):
            yield (
                unit[:, 2 * width :].argsort(axis=1).argsort(axis=1),
                unit[:, : 2 * width].reshape(-1, 2, width),
            )

    def batches(self, start: int = 0) -> Iterator[Array]:
        width, copula = len(self.inputs), self.inputs.copula
        for turns, unit in self._draws(start):
            turn = turns[:, self.inputs.factor_of]
            redrawn = np.arange(self.block)[:, None] > turn[:, None]
            if not self.inputs.dependent:
                both = self.inputs.from_unit(unit.reshape(-1, width)).reshape(unit.shape)
                yield np.where(redrawn, both[:, 1:], both[:, :1]).reshape(-1, width)
                continue
            # In a Cholesky factor with the last to be redrawn first, new noise leaves the held inputs alone.
            order = np.argsort(-turn, axis=1, kind="stable")
            lower = np.linalg.cholesky(copula.correlation[order[:, :, None], order[:, None]])
            back, chain = order.argsort(axis=1), np.arange(len(order))[:, None, None]
            lower = lower[chain, back[:, None], back[:, :, None]]
            noise = ndtri(unit)
            scores = np.where(redrawn, noise[:, 1:], noise[:, :1]) @ lower
            yield self.inputs.from_scores(scores.reshape(-1, width))

    def analyze(self, data: Runs, confidence: float) -> Shapley:
        turns, independent = np.concatenate([turns for turns, _ in self._draws(0)]).T, not self.inputs.tie()

        def credits() -> Iterator[tuple[Array, Array]]:
            done = 0
            for chunk in data.chunks():
                left = (chunk - chunk[:, :1]) ** 2 / 2
                if independent:  # The chain is then as good read backwards.
                    left = (left - (chunk - chunk[:, -1:]) ** 2 / 2) / 2
                own, done = turns[None, :, done : done + chunk.shape[2]], done + chunk.shape[2]
                yield np.take_along_axis(np.diff(left, axis=1), own, axis=1), left[:, -1] - left[:, 0]

        effects = ratios(credits(), int(data.kept.sum()), confidence).as_share()
        return Shapley.build(
            data, self.inputs.factors, confidence, self.inputs.assumptions(), {"effects": effects}
        )


def shapley(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int = 4096,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Shapley:
    """Share the variance among inputs that may be dependent, in n·(factors + 1) runs."""
    runner = Runner(simulator, inputs, **how)
    return runner.analyze(ShapleyDesign(runner.inputs, n, seed), confidence)


def drivers(
    model: Any,
    table: Table = None,
    *,
    output: Any = None,
    runs: int = 4000,
    confidence: float = 0.95,
    seed: int = 0,
) -> Shapley:
    """A quick look at which columns drive a fitted model's predictions: `shapley` in about `runs` predictions.

    The columns may be dependent, categorical or gappy. A study brings its own rows. With many classes or outputs
    and no `output`, the shares are of their summed variance.
    """
    check_count("runs", runs)
    runner = Runner(model, table, output=output)
    design = ShapleyDesign(runner.inputs, 2, seed)
    found: Shapley = runner.analyze(replace(design, n=max(runs // design.block, 32)), confidence)
    return found.aggregated or found
