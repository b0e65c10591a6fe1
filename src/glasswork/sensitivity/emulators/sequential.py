"""Spending dear runs: all at once on an even design, or a few at a time where the emulator is least sure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array, Table
from glasswork.sensitivity.designs import EvenDesign
from glasswork.sensitivity.emulators.axes import axes_of, places_of
from glasswork.sensitivity.emulators.emulator import FEWEST_RUNS, KINDS, Emulator, fit_emulator, refuse_gaps
from glasswork.sensitivity.emulators.process import tune_process
from glasswork.sensitivity.emulators.selection import leading
from glasswork.sensitivity.inputs import Inputs, as_inputs
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs, as_runs

CRITERIA = ("variance_reduction", "largest_variance")
_CANDIDATES = 1024
_ROUNDS = 12
_KERNEL = "product_matern52"


def propose(inputs: Inputs, values: Array, outputs: Array, count: int, criterion: str, seed: int) -> Array:
    """The next `count` runs. Runs whose outputs are NaN, waiting or failed, are avoided like finished ones."""
    refuse_gaps(inputs, values)
    axes, done = axes_of(inputs), np.isfinite(outputs).all(axis=1)
    # The candidates also serve as the points that the variance is averaged over.
    drawn = EvenDesign(
        inputs, max(_CANDIDATES, 2 * count), derive_seed(seed, "candidates", len(values))
    ).values()
    if done.sum() >= FEWEST_RUNS and np.ptp(outputs[done], axis=0).any():
        spread, pool = outputs[done].std(axis=0), np.concatenate([values[~done], drawn])
        targets = leading(
            (outputs[done] - outputs[done].mean(axis=0)) / np.where(spread > 0, spread, 1), 0.99
        )
        process = tune_process(places_of(axes, values[done]), targets, axes, _KERNEL, seed, restarts=1)
        covariance = process.covariance(places_of(axes, pool)) / process.amplitude[0]
    else:  # Nothing is known of the response, so the prior places the runs.
        pool = np.concatenate([values, drawn])
        process = tune_process(places_of(axes, drawn[:256]), np.zeros(256), axes, _KERNEL, seed, noise=1e-4)
        places = process.standardise(places_of(axes, pool))
        covariance = process.kernels[0](places, places)
    waiting = len(pool) - len(drawn)
    picked: list[int] = []
    for turn in range(waiting + count):
        variance = np.maximum(covariance.diagonal(), 0) + process.kernels[0].noise
        if turn < waiting:
            best = turn
        else:
            merit = (
                variance if criterion == "largest_variance" else np.vecdot(covariance, covariance) / variance
            )
            merit[picked] = -np.inf
            best = int(merit.argmax())
        picked.append(best)
        # Where a run is made settles the variance that is left, whatever its result.
        covariance -= np.outer(covariance[best] / variance[best], covariance[best])
    return pool[picked[waiting:]]


class Experiment:
    """Ask where to run next, and tell what came out.

    A Gaussian process places each run: by its prior at first, and by the results once there are four.

    Args:
        inputs: Anything that `Inputs` takes.
        criterion: "variance_reduction" picks the run that most lowers the emulator's mean variance;
            "largest_variance" picks the one that it is least sure of.
    """

    def __init__(self, inputs: Any, *, criterion: str = "variance_reduction", seed: int = 0) -> None:
        check_choice("criterion", criterion, CRITERIA)
        self.inputs, self.criterion, self.seed = as_inputs(inputs), criterion, seed
        self._told: Runs | None = None
        self._waiting = np.empty((0, len(self.inputs)))

    def ask(self, count: int = 1) -> pd.DataFrame:
        """The next runs, rounded so that a person can set them. They keep clear of runs that are still waiting."""
        check_count("count", count)
        if count > _CANDIDATES:
            raise GlassworkError(
                f'count can be at most {_CANDIDATES:,}. For more, use sample(inputs, "even").'
            )
        values, outputs = self._waiting, np.full((len(self._waiting), 1), np.nan)
        if self._told is not None:
            values = np.concatenate([self._told.values, values])
            outputs = np.pad(self._told.outputs, ((0, len(outputs)), (0, 0)), constant_values=np.nan)
        chosen = _rounded(
            self.inputs, propose(self.inputs, values, outputs, count, self.criterion, self.seed)
        )
        self._waiting = np.concatenate([self._waiting, chosen])
        return self.inputs.frame(chosen)

    def tell(self, X: Table, y: Any) -> None:
        """Add runs with their results; NaN marks one that failed. They need not be the ones that were asked for."""
        if isinstance(X, Mapping | pd.Series) and not any(map(np.ndim, dict(X).values())):  # A single run.
            X = pd.DataFrame([dict(X)])
            y = pd.DataFrame([dict(y)]) if isinstance(y, Mapping) else y if isinstance(y, str) else [y]
        new = as_runs(X, y, self.inputs)
        refuse_gaps(self.inputs, new.values)
        if self._told is not None and len(new.output_names) != len(self._told.output_names):
            raise GlassworkError(
                f"Earlier runs had {len(self._told.output_names)} outputs; these have {len(new.output_names)}."
            )
        if self._told is not None and sorted(new.output_names) == sorted(self._told.output_names):
            order = [new.output_names.index(name) for name in self._told.output_names]
            new = replace(new, outputs=new.outputs[:, order])
        for run in new.values:
            self._waiting = self._waiting[~np.isclose(self._waiting, run, atol=0).all(axis=1)]
        if self._told is not None:
            values = np.concatenate([self._told.values, new.values])
            new = replace(self._told, outputs=np.concatenate([self._told.outputs, new.outputs]), given=values)
        self._told = replace(new, outputs=new.outputs.copy(), max_failed=1.0)

    @property
    def data(self) -> Runs:
        """The runs told so far."""
        if self._told is None:
            raise GlassworkError("There are no results yet. Tell some first.")
        return self._told

    def emulator(self, kind: str = "auto") -> Emulator:
        """The emulator of the runs told so far."""
        return fit_emulator(self.data, kind=kind, seed=self.seed)


def _rounded(inputs: Inputs, values: Array) -> Array:
    """To four digits of the input's spread, or of the value if that is smaller."""
    rounded = values.copy()
    for marginal, column in zip(inputs.marginals, rounded.T, strict=True):
        if marginal.continuous:
            digits = 3 - np.floor(np.log10(np.clip(np.abs(column), 1e-300, np.ptp(marginal.extremes))))
            column[:] = np.clip(
                [round(value, int(at)) for value, at in zip(column.tolist(), digits, strict=True)],
                *marginal.ends,
            )
    return rounded


def emulate(
    simulator: Any,
    inputs: Any = None,
    *,
    runs: int = 100,
    kind: str = "auto",
    sequential: str | None = None,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Emulator:
    """Spend a budget of runs on an emulator, then ask it for `.sobol()` or `.main_effects()`.

    Args:
        runs: The budget. About ten for each input is a fair start.
        kind: "gp", "chaos" or "forest"; "auto" takes the one with the least leave-one-out error.
        sequential: None spreads the runs evenly, so that a larger budget reuses them. "variance_reduction" or
            "largest_variance" spreads a third, and places the rest in rounds, as `Experiment` does.
    """
    check_count("runs", runs, FEWEST_RUNS)
    check_choice("kind of emulator", kind, ["auto", *KINDS])
    check_choice("sequential criterion", sequential, [None, *CRITERIA])
    runner = Runner(simulator, inputs, **how)
    # These refuse what cannot be emulated, before any run is spent.
    axes_of(runner.inputs)
    if runner.inputs.rows is not None:
        refuse_gaps(runner.inputs, runner.inputs.rows)
    data = runner.run(EvenDesign(runner.inputs, max(runs // 3, FEWEST_RUNS) if sequential else runs, seed))
    step = -(-(runs - len(data)) // _ROUNDS)
    while sequential and len(data) < runs:
        count = min(step, runs - len(data))
        values = propose(runner.inputs, data.values, runner.reduce(data).outputs, count, sequential, seed)
        outputs = np.concatenate([data.outputs, runner.evaluate([values], count)])
        data = runner.wrap(outputs, values=np.concatenate([data.values, values]))
    return fit_emulator(runner.reduce(data), kind=kind, seed=seed)
