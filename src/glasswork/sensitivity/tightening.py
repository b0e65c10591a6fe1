"""Running a Sobol' design until its intervals are tight, in as few runs as possible.

Two things save runs. Independent scrambles show the true error of quasi-random points, which falls faster than
that of random ones. And a polynomial fitted to a few separate runs is a control variate: its indices are known
exactly, so only the difference between it and the simulator is sampled. A poor polynomial brings no bias.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from glasswork.core.seeds import derive_seed
from glasswork.sensitivity.designs import EvenDesign
from glasswork.sensitivity.emulators.axes import axes_of
from glasswork.sensitivity.emulators.chaos import quick_chaos
from glasswork.sensitivity.marginals import Uniform
from glasswork.sensitivity.running import Runner

if TYPE_CHECKING:
    from glasswork.sensitivity.pick_freeze import Sobol, SobolDesign

SCRAMBLES = 8
FIRST_ROUND = 256
_PILOT_RUNS = 512


def tighten(runner: Runner, design: "SobolDesign", tolerance: float, most: int, confidence: float) -> "Sobol":
    """Double the design, up to `most` blocks, until every interval lies within `tolerance` of its index."""
    data = runner.run(design)
    found = design.analyze(runner.reduce(data), confidence)
    if _reach(found.aggregated or found) <= tolerance:
        return found
    pilot_design = EvenDesign(runner.inputs, _PILOT_RUNS, derive_seed(design.seed, "pilot"))
    pilot = runner.run(pilot_design)
    # In the inputs' probabilities, the polynomial is orthonormal whatever their distributions.
    unit = runner.inputs.with_marginals([Uniform(0.0, 1.0)] * len(runner.inputs))
    places = replace(pilot_design, inputs=unit).values()
    polynomial = quick_chaos(places[pilot.succeeded], pilot.outputs[pilot.succeeded], axes_of(unit))
    guesses = np.empty((0, data.outputs.shape[1]))
    while True:
        fresh = replace(design, inputs=unit).batches(len(guesses) // design.block)
        guesses = np.concatenate([guesses, *map(polynomial.predict, fresh)])
        wanted, control = runner.reduce(data), None
        projected = replace(polynomial, weights=wanted.from_whole(polynomial.weights))
        if projected.weights[1:].any():
            outputs = np.where(wanted.succeeded[:, None], wanted.from_whole(guesses), np.nan)
            control = replace(wanted, outputs=outputs), projected.variances(unit.members, design.second_order)
        found = design.analyze(wanted, confidence, control, _PILOT_RUNS)
        reach = _reach(found.aggregated or found)
        if reach <= tolerance:
            return found
        if 2 * design.n > most:
            note = f"The tolerance of ±{tolerance:g} was not reached: at n = {design.n:,} it is ±{reach:.2g}. Raise n."
            return replace(found, notes=(note, *found.notes))
        design = replace(design, n=2 * design.n)
        data = runner.run(design, data)


def _reach(found: "Sobol") -> float:
    measures = [name for name in ("first", "total", "second") if getattr(found, name) is not None]
    gaps = [np.abs(getattr(found, f"{name}_interval") - getattr(found, name)[..., None]) for name in measures]
    return float(np.nanmax(np.concatenate(gaps, axis=None)))
