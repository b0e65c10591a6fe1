"""Slopes: averaged over the inputs' ranges (DGSM), and at one point."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

import numpy as np
from scipy.special import ndtr

from glasswork.core.errors import GlassworkError, check_share, unknown
from glasswork.core.frames import as_frame
from glasswork.core.types import Array
from glasswork.sensitivity.designs import Design, changed
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.intervals import ratios, widen_upwards
from glasswork.sensitivity.marginals import Marginal, Uniform
from glasswork.sensitivity.order import OUT_OF_ORDER, unalike
from glasswork.sensitivity.results import Estimate, Indices
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Dgsm(Indices):
    """Derivative-based global measures.

    Attributes:
        bound: An upper bound on the total Sobol' index. A small one proves that a smooth input can be fixed.
        nu: The mean squared slope, in the user's units.
    """

    bound: Array
    bound_interval: Array
    nu: Array

    TITLE = "Derivative-based measures"
    MEASURES = {"bound": "Bound", "nu": "ν"}  # noqa: RUF012
    CHARTED = ("bound",)
    AXIS = "Upper bound on the total index"


@dataclass(frozen=True, eq=False, repr=False)
class DgsmDesign(Design):
    """Blocks of a point, then that point with each input nudged in turn."""

    step: float = 1e-4

    METHOD = "dgsm"

    @property
    def block(self) -> int:
        return len(self.inputs) + 1

    def check(self) -> None:
        check_share("step", self.step)
        self.inputs.require_independence("DGSM")
        for name, marginal in zip(self.inputs.names, self.inputs.marginals, strict=True):
            if not marginal.continuous and np.ptp(marginal.ends):
                raise GlassworkError(
                    f"DGSM needs a range or a continuous distribution for {name!r}. Use morris."
                )

    def batches(self, start: int = 0) -> Iterator[Array]:
        width = len(self.inputs)
        for unit in self.points(width, start):
            # Towards the middle, so never out of range.
            nudged = self.inputs.from_unit(unit + np.copysign(min(self.step, 0.5), 0.5 - unit))
            cube = np.repeat(self.inputs.from_unit(unit)[:, None], self.block, axis=1)
            cube[:, np.arange(width) + 1, np.arange(width)] = nudged
            yield cube.reshape(-1, width)

    @classmethod
    def recognise(cls, inputs: Inputs, values: Array) -> Self | None:
        width = len(inputs)
        if len(values) % (width + 1) or len(values) == width + 1:
            return None
        cube = values.reshape(-1, width + 1, width)
        moved = changed(cube[:, 1:], cube[:, :1])
        return (
            cls(inputs, len(cube)) if moved.any() and not (moved & ~np.eye(width, dtype=bool)).any() else None
        )

    def analyze(self, data: Runs, confidence: float) -> Dgsm:
        values, outputs = data.complete()
        cube = values.reshape(-1, self.block, len(self.inputs))
        points, results = cube[:, 0].T, (outputs.reshape(len(cube), self.block, -1) * data.varies).T
        steps = cube[:, 1:].diagonal(axis1=1, axis2=2).T - points
        squares = ((results[:, 1:] - results[:, :1]) / np.where(steps == 0, np.inf, steps)) ** 2
        stretch = np.array(
            [_stretch(each, along) for each, along in zip(self.inputs.marginals, points, strict=True)]
        )
        spread = (results[:, 0] - results[:, 0].mean(axis=1, keepdims=True)) ** 2
        bound = widen_upwards(
            ratios([(self.inputs.members @ (squares * stretch**2), spread)], len(cube), confidence)
        )
        nu = squares.mean(axis=2) @ self.inputs.members.T
        starts = np.arange(min(len(cube), 64)) * self.block
        notes = [OUT_OF_ORDER] * unalike(outputs[: starts[-1] + 2], starts, starts + 1)
        # Total indices add up to one or more, so what the bounds lack of that lies in jumps that slopes miss.
        lacking = np.maximum(1 - bound.high.sum(axis=1, keepdims=True), 0)
        if (lacking > 0.1).any():
            bound = Estimate(bound.value, bound.low, bound.high + lacking)
            notes.append(
                "These bounds add up to under 1, so they do not hold: the output jumps. Use morris or sobol."
            )
        return Dgsm.build(data, self.inputs.factors, confidence, notes, {"bound": bound, "nu": nu})


def _stretch(marginal: Marginal, values: Array) -> Array:
    """s(x) such that Var(g) ≤ E[(s·g′)²]: Poincaré's constant for a range, else dx/dz in normal scores z."""
    if isinstance(marginal, Uniform) or not marginal.continuous:
        return np.full(len(values), np.ptp(marginal.ends) / np.pi)
    scores = np.linspace(-6, 6, 481)
    along = marginal.quantile(ndtr(scores))
    return np.interp(values, along, np.gradient(along, scores))


def dgsm(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int = 256,
    step: float = 1e-4,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Dgsm:
    """Bounds on the total indices of a smooth function, from its slopes at n points, in n·(inputs + 1) runs.

    `step` is each nudge as a share of the input's probability. Raise it if results are rounded or noisy.
    """
    runner = Runner(simulator, inputs, **how)
    return runner.analyze(DgsmDesign(runner.inputs, n, seed, step), confidence)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Local(Indices):
    """Slopes at one point. They say nothing of other points.

    Attributes:
        derivative: The change of the output for a unit of the input.
        error: About the most that the finite step can have changed the derivative. It is large at a kink.
        elasticity: The output's relative change for a relative change of the input.
        scaled: The change of the output for one standard deviation of the input.
    """

    derivative: Array
    error: Array
    elasticity: Array
    scaled: Array

    TITLE = "Local derivatives"
    MEASURES = {"derivative": "Derivative", "error": "Error", "elasticity": "Elasticity", "scaled": "Scaled"}  # noqa: RUF012
    CHARTED = ("scaled",)
    AXIS = "Change for one standard deviation of the input"


@dataclass(frozen=True, eq=False, repr=False)
class LocalDesign(Design):
    """The point, then two more for each numeric input: one on each side, or both inwards at the end of a range."""

    point: Array = field(default_factory=lambda: np.zeros(0))
    step: float = 1e-4

    METHOD = "local"
    FAIR = ()
    LEAST = 1

    @property
    def moved(self) -> Array:
        numeric = [marginal.levels is None for marginal in self.inputs.marginals]
        return np.flatnonzero(numeric & np.isfinite(self.point))

    @property
    def block(self) -> int:
        return 2 * len(self.moved) + 1

    @property
    def spreads(self) -> Array:
        unit = (np.arange(2000) + 0.5) / 2000
        return np.array([np.nanstd(self.inputs.marginals[column].quantile(unit)) for column in self.moved])

    def batches(self, start: int = 0) -> Iterator[Array]:
        values = np.tile(self.point, (self.block, 1))
        for index, (column, spread) in enumerate(zip(self.moved, self.spreads, strict=True)):
            here, (low, high) = self.point[column], self.inputs.marginals[column].ends
            step = self.step * (spread or abs(here) or 1.0)
            sides = (
                (1, 2) if here - step < low <= here else (-1, -2) if here + step > high >= here else (-1, 1)
            )
            values[2 * index + 1 : 2 * index + 3, column] += step * np.array(sides)
        yield values

    def analyze(self, data: Runs, confidence: float) -> Local:
        if not data.succeeded.all():
            raise data.too_many_failures()
        moved, here = self.moved, data.outputs[0][:, None]
        near, far = (
            (data.values[1:] - self.point).reshape(len(moved), 2, -1)[np.arange(len(moved)), :, moved].T
        )
        one, other = (data.outputs[1::2].T - here) / near, (data.outputs[2::2].T - here) / far
        derivative = (one * far - other * near) / (far - near)
        with np.errstate(divide="ignore", invalid="ignore"):
            elasticity = np.where(here != 0, derivative * self.point[moved] / here, np.nan)
        measures: dict[str, Any] = {
            "derivative": derivative,
            "error": np.abs(one - other) / 2,
            "elasticity": elasticity,
            "scaled": derivative * self.spreads,
        }
        return Local.build(
            data, tuple(self.inputs.names[column] for column in moved), confidence, [], measures
        )


def local(
    simulator: Any, inputs: Any = None, *, at: Any = None, step: float = 1e-4, **how: Unpack[RunOptions]
) -> Local:
    """Derivatives at one point, by second-order differences, in 2·inputs + 1 runs. Levels are held as they are.

    Args:
        at: The point: a row, or a dict of some inputs' values. The others stand at their medians.
        step: The difference, in standard deviations of each input.
    """
    check_share("step", step)
    runner = Runner(simulator, inputs, **how)
    names = runner.inputs.names
    point = runner.inputs.from_grid(np.full((1, len(names)), 0.5))
    if isinstance(at, Mapping):
        for name in at:
            if name not in names:
                raise unknown("input", name, names)
        at = runner.inputs.frame(point).iloc[0].to_dict() | dict(at)
    if at is not None:
        point = runner.inputs.encode(as_frame(at, names))
    design = LocalDesign(runner.inputs, 1, point=point[0], step=step)
    if len(point) > 1 or not len(design.moved):
        raise GlassworkError("Local derivatives need one point, with at least one numeric input.")
    return runner.analyze(design, 0.95)
