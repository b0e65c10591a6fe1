"""Two ways in which leaving one run out flatters an emulator: its twins stay in, and no run lies in a hole."""

from collections.abc import Sequence
from math import prod

import numpy as np

from glasswork.core.types import Array
from glasswork.sensitivity.emulators.axes import Axis
from glasswork.sensitivity.inputs import Inputs

#: Runs within this many standard deviations of each other, in every input, are repeats.
_SAME = 0.004
#: The chance that fair draws leave a hole that counts as one.
_FALSE_ALARM = 0.002
#: Between runs, a narrower hole than this is bridged well enough.
_BRIDGED = 0.3


def settings(places: Array, axes: Sequence[Axis]) -> Array:
    """A number for each run, in order of first appearance, that repeats of one setting share.

    Where the runs hold most of the combinations that there are, a new run is a repeat too, and all count as distinct.
    """
    count = len(places)
    cell = _SAME * np.where([axis.categorical for axis in axes], 1.0, places.std(axis=0))
    cells = np.rint((places - places[0]) / np.where(cell > 0, cell, 1.0))
    _, first, group = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    combinations = prod(count if axis.marginal.continuous else len(axis.nodes) for axis in axes)
    if combinations < 1.25 * len(first) or len(first) > 0.9 * count:
        return np.arange(count)
    return np.asarray(first.argsort().argsort()[group.ravel()])


def holes(inputs: Inputs, values: Array) -> dict[str, float]:
    """The inputs of which the runs miss more than chance would, each with the probability that is missed."""
    count, found = len(values), {}
    chance = 1 - (_FALSE_ALARM / (count * len(inputs))) ** (1 / count)
    for name, marginal, column in zip(inputs.names, inputs.marginals, values.T, strict=True):
        along, seen = marginal.quantile((np.arange(2000) + 0.5) / 2000), np.unique(column)
        unseen = along[~np.isin(along, seen)]
        between = np.bincount(np.searchsorted(seen, unseen), minlength=len(seen) + 1) / len(along)
        if marginal.nominal:
            missed = between.sum()
        else:
            missed = between[0] + between[-1] + between[1:-1][between[1:-1] > max(chance, _BRIDGED)].sum()
        # Nothing can be said of a level that was never run, however likely that was.
        if missed > (0 if marginal.nominal else max(chance, 0.02)):
            found[name] = float(missed)
    return found
