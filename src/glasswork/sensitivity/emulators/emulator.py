"""Fitting emulators, choosing among them, and what the chosen one tells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_count, check_share
from glasswork.core.model import Model
from glasswork.core.results import Result
from glasswork.core.types import Array, Table
from glasswork.sensitivity.emulators.axes import Axis, Surrogate, Variances, axes_of, places_of
from glasswork.sensitivity.emulators.chaos import fit_chaos
from glasswork.sensitivity.emulators.effects import MainEffects
from glasswork.sensitivity.emulators.forest import POINTS, fit_forest
from glasswork.sensitivity.emulators.gaps import holes, settings
from glasswork.sensitivity.emulators.process import fit_process
from glasswork.sensitivity.emulators.uncertainty import Doubt, curve_band, index_interval
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.pick_freeze import Sobol, as_square
from glasswork.sensitivity.results import Estimate
from glasswork.sensitivity.runs import Runs, as_runs, output_position
from glasswork.sensitivity.shares import Shapley, ShapleyDesign

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

KINDS: dict[str, Callable[[Array, Array, Sequence[Axis], int], Surrogate]] = {
    "gp": fit_process,
    "chaos": fit_chaos,
    "forest": fit_forest,
}
FEWEST_RUNS = 4
_LABELS = {"gp": "Gaussian process", "chaos": "polynomial chaos", "forest": "forest"}
#: More outputs than this share one emulator.
_SEPARATE = 6
_POOR = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Emulator(Result):
    """A stand-in for the simulator. Every analysis takes it in place of one, and so does `as_model`.

    Attributes:
        data: The runs that it was fitted on.
        errors: Outputs × kinds tried: the leave-one-out error, as a share of the output's variance.
        kinds: The kind chosen for each output.
    """

    data: Runs
    errors: pd.DataFrame
    kinds: tuple[str, ...]
    axes: tuple[Axis, ...]
    #: Each serves the next outputs in turn, as (output − centre) / scale.
    surrogates: tuple[Surrogate, ...]
    centre: Array
    scale: Array
    seed: int
    #: Sound runs × outputs, standardised: each run's error when it and its repeats are left out.
    residuals: Array
    #: The share of each input's distribution that no run is near, where there is one.
    holes: dict[str, float]

    @property
    def inputs(self) -> Inputs:
        return self.data.inputs

    @property
    def runs(self) -> int:
        return len(self.data)

    @cached_property
    def error(self) -> Any:
        """The chosen emulator's leave-one-out error, as a share of the variance: one number, or one an output."""
        chosen = np.array([self.errors[kind].iloc[row] for row, kind in enumerate(self.kinds)])
        return float(chosen[0]) if self.data.flat else chosen

    def predict(self, X: Table) -> Array:
        """What the simulator would return for these runs."""
        outputs = self._predict(self.inputs.encode(X))
        return outputs[:, 0] if self.data.flat else outputs

    def leave_one_out(self) -> Array:
        """Each sound run's results as predicted without it. With many runs, some are NaN."""
        outputs = self.data.complete()[1] - self.residuals * self.scale
        return outputs[:, 0] if self.data.flat else outputs

    def sobol(self, *, second_order: bool = False, confidence: float = 0.95) -> Sobol:
        """The emulator's Sobol' indices. The intervals are for the simulator's: they count the emulator's error."""
        check_share("confidence", confidence)
        self.inputs.require_independence("An emulator's Sobol' analysis")
        parts = [surrogate.variances(self.inputs.members, second_order) for surrogate in self.surrogates]
        squares = self.scale**2 * self.data.varies
        # A last row for all outputs together.
        whole, first, total, second = (
            np.concatenate([rows, rows.sum(axis=0, keepdims=True)])
            for rows in ((np.concatenate(each).T * squares).T for each in zip(*parts, strict=True))
        )
        whole = np.where(whole > 0, whole, np.append(squares, squares.sum()))[:, None]
        with np.errstate(invalid="ignore"):
            shares = Variances(whole, first / whole, total / whole, second / whole)
        measures: dict[str, Any] = {
            "first": index_interval(shares.first, 1, self._doubt, confidence),
            "total": index_interval(shares.total, None, self._doubt, confidence),
        }
        if second_order:
            measures["second"] = as_square(
                index_interval(shares.second, 2, self._doubt, confidence), first.shape[1]
            )
        return Sobol.build(self.data, self.inputs.factors, confidence, self._notes(), measures)

    def shapley(self, *, n: int = 16_384, confidence: float = 0.95) -> Shapley:
        """Shapley effects, for dependent inputs. The intervals count the emulator's error and that of sampling it."""
        check_share("confidence", confidence)
        design = ShapleyDesign(self.inputs, n, self.seed)
        outputs = np.concatenate([self._predict(values) for values in design.batches()])
        sampled = design.analyze(
            Runs(self.inputs, outputs, tuple(map(str, range(outputs.shape[1]))), False, design), confidence
        )
        together = sampled.aggregated or sampled
        value = np.vstack([sampled.effects, together.effects])
        sides = np.concatenate([sampled.effects_interval, together.effects_interval[None]]) - value[..., None]
        share, low, high = index_interval(np.clip(value, 0, 1), None, self._doubt, confidence)
        effects = Estimate(
            value, value - np.hypot(share - low, sides[..., 0]), value + np.hypot(high - share, sides[..., 1])
        )
        return Shapley.build(
            self.data, self.inputs.factors, confidence, self._notes(), {"effects": effects.as_share()}
        )

    def indices(self, *, second_order: bool = False, confidence: float = 0.95) -> Sobol | Shapley:
        """Sobol' indices if the inputs are independent, and Shapley effects if they are not."""
        if self.inputs.tie(within_groups=True):
            return self.shapley(confidence=confidence)
        return self.sobol(second_order=second_order, confidence=confidence)

    def main_effects(self, output: Any = None, *, points: int = 41, confidence: float = 0.95) -> MainEffects:
        """An output's mean along each input, with the others drawn from their own distributions."""
        check_count("points", points, 2)
        check_share("confidence", confidence)
        if output is None and not self.data.flat:
            raise GlassworkError(f"There are {len(self.kinds)} outputs. Choose one with output=.")
        at = output_position(self.data.output_names, output or 0)
        surrogate, own = (self.surrogates[0], at) if len(self.surrogates) == 1 else (self.surrogates[at], 0)
        curves = {}
        for column, (marginal, axis) in enumerate(zip(self.inputs.marginals, self.axes, strict=True)):
            grid = axis.nodes if axis.categorical else np.unique(marginal.grid(np.linspace(0, 1, points)))
            grid = grid[np.isfinite(grid)]
            places = axis.place(grid)
            mean = surrogate.main_effect(column, places)[:, own] * self.scale[at] + self.centre[at]
            band = self.scale[at] * curve_band(axis, places, self._doubt, at, confidence)
            curves[self.inputs.names[column]] = pd.DataFrame(
                {"value": marginal.decode(grid), "mean": mean, "low": mean - band, "high": mean + band}
            )
        notes = self._notes()
        if self.inputs.tie(within_groups=True):
            notes.append(
                "The inputs are dependent, so these curves average over combinations that may not occur."
            )
        return MainEffects(curves, self.data.output_names[at], tuple(notes))

    def to_model(self) -> Model:
        """Itself, for `as_model`."""
        return Model(self._predict_frame, self.inputs.names, outputs=self.data.output_names)

    def frame(self) -> pd.DataFrame:
        return self.errors.assign(chosen=self.kinds)

    def headline(self) -> str:
        return f"Leave-one-out error of each emulator on {self.runs:,} runs, as a share of the output's variance."

    def remarks(self) -> list[str]:
        return [*self._warnings(), *self.data.notes]

    def chart(self) -> "Chart":
        """Each run's result against its prediction from the other runs."""
        from glasswork.sensitivity import charts

        return charts.left_out(self)

    def _predict_frame(self, frame: pd.DataFrame) -> Array:
        return self._predict(self.inputs.encode(frame))

    def _predict(self, values: Array) -> Array:
        refuse_gaps(self.inputs, values)
        places = places_of(self.axes, values)
        outputs = np.hstack([surrogate.predict(places) for surrogate in self.surrogates])
        return outputs * self.scale * self.data.varies + self.centre

    @cached_property
    def _doubt(self) -> Doubt:
        sampling = 1 / POINTS if "forest" in self.kinds else 0.0
        doubt = Doubt.of(self.residuals * self.scale, self.data.complete()[1] - self.centre, sampling)
        return doubt._replace(
            runs=len(self.surrogates[0].residuals), unexplored=min(sum(self.holes.values()), 1.0)
        )

    def _notes(self) -> list[str]:
        kinds = " and ".join(_LABELS[kind] for kind in dict.fromkeys(self.kinds))
        error = f"{100 * self._doubt.error[-1, 0]:.2g}%" if self._doubt.error[-1, 0] < 0.99 else "all"
        notes = [
            f"From an emulator ({kinds}), whose leave-one-out error is {error} of the variance.",
            *self._warnings(),
        ]
        if self.inputs.rows is not None:
            notes.append(
                "The inputs are taken to be distributed as in the runs. To say otherwise, give inputs."
            )
        return notes + self.inputs.assumptions()

    def _warnings(self) -> list[str]:
        rough = ["That is a rough emulator: add runs, or expect noise."] * bool(
            self._doubt.error[-1, 0] > _POOR
        )
        missed = ", ".join(f"{share:.0%} of {name!r}" for name, share in self.holes.items())
        return rough + [
            f"No run lies in {missed}, so the emulator guesses there. Add runs, or narrow the inputs."
        ] * bool(missed)


def fit_emulator(
    X: Table, y: Any = None, *, inputs: Any = None, kind: str = "auto", seed: int = 0
) -> Emulator:
    """An emulator from runs that you already have.

    Args:
        X: The inputs, one row a run; or an earlier result, whose runs are then used.
        y: A result for each row, rows × outputs, or the name of a column of `X`.
        inputs: The distributions that indices refer to. By default, those of the columns of `X`.
        kind: "gp", "chaos" or "forest"; "auto" takes the one with the least leave-one-out error.
    """
    check_choice("kind of emulator", kind, ["auto", *KINDS])
    data = as_runs(X, y, inputs)
    if data.succeeded.sum() < FEWEST_RUNS:
        raise GlassworkError(f"An emulator needs {FEWEST_RUNS} results or more; got {data.succeeded.sum()}.")
    values, outputs = data.complete()
    refuse_gaps(data.inputs, values)
    axes, count = axes_of(data.inputs), outputs.shape[1]
    places, centre, spread = places_of(axes, values), outputs.mean(axis=0), outputs.std(axis=0) * data.varies
    bundles = [slice(None)] if count > _SEPARATE else [slice(at, at + 1) for at in range(count)]
    scale = np.where(spread > 0, spread, 1.0)
    targets = (outputs - centre) * data.varies / scale

    setting = settings(places, axes)
    repeats = np.bincount(setting)[:, None]
    if len(repeats) < FEWEST_RUNS:
        raise GlassworkError(f"An emulator needs runs at {FEWEST_RUNS} settings or more; got {len(repeats)}.")
    places, means = (
        np.add.reduceat(part[setting.argsort(kind="stable")], repeats.cumsum() - repeats[:, 0]) / repeats
        for part in (places, targets)
    )
    residuals = targets - means[setting]

    tried = list(KINDS) if kind == "auto" else [kind]
    errors, kinds, surrogates = np.empty((count, len(tried))), [], []
    for bundle in bundles:
        fits = [KINDS[name](places, means[:, bundle], axes, seed) for name in tried]
        missed = [residuals[:, bundle] + fit.residuals[setting] for fit in fits]
        errors[bundle] = np.transpose([np.nanmean(each**2, axis=0) for each in missed])
        best = int(errors[bundle].sum(axis=0).argmin())
        kinds += [tried[best]] * len(errors[bundle])
        surrogates.append(fits[best])
        residuals[:, bundle] = missed[best]
    table = pd.DataFrame(errors, pd.Index(data.output_names, name="output"), tried)
    return Emulator(
        data,
        table,
        tuple(kinds),
        axes,
        tuple(surrogates),
        centre,
        scale,
        seed,
        residuals,
        holes(data.inputs, values),
    )


def refuse_gaps(inputs: Inputs, values: Array) -> None:
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise GlassworkError(
            f"An emulator needs every input, and {inputs.names[column]!r} is missing in row {row + 1}."
        )
