"""How far an emulator's indices and curves may lie from the simulator's, judged by its leave-one-out residuals.

Write the simulator as the emulator plus an error that holds a share ε² of the variance. An index S then moves in
two ways. The error may lean along the emulator's own parts; n runs bound that, and in the angle arcsin √S it is
about ε/√n whatever S is. And the error's own variance belongs somewhere: none of it or all of it to this index.
"""

from typing import NamedTuple, Self

import numpy as np

from glasswork.core.types import Array
from glasswork.sensitivity.emulators.axes import Axis
from glasswork.sensitivity.intervals import critical
from glasswork.sensitivity.results import Estimate

#: Integrals in double precision are good to about this.
_ROUNDING = 1e-5
#: About how many numbers it takes to describe a main effect.
_FREEDOM = 8
#: Leaving a run out of an even design opens a hole, so the true error is about this share of the left-out one.
_KEPT = 0.6
#: The standard error of an index's angle, in units of ε/√n.
_LEANING = 1.1


class Doubt(NamedTuple):
    """What is known of an emulator's error."""

    #: ε² for each output and for all together, as a column.
    error: Array
    runs: int
    #: The variance of an index's angle that comes from sampling the emulator.
    sampling: float
    #: The share of the inputs' distribution that no run is near, where the emulator may be wholly wrong.
    unexplored: float = 0.0

    @classmethod
    def of(cls, residuals: Array, centred: Array, sampling: float) -> Self:
        judged = ~np.isnan(residuals).any(axis=1)
        errors, sizes = (np.column_stack([part, part.sum(axis=1)]) for part in (residuals**2, centred**2))
        variance = np.maximum(sizes.mean(axis=0), 1e-300)
        return cls((errors[judged].mean(axis=0) / variance)[:, None], len(residuals), sampling)


def index_interval(share: Array, order: int | None, doubt: Doubt, confidence: float) -> Estimate:
    """For indices of this order, or for totals."""
    share, multiplier = np.clip(share, 0, 1), critical(confidence, doubt.runs / 2)
    angle = np.arcsin(np.sqrt(share))
    turn = multiplier * np.sqrt(_LEANING**2 * doubt.error / doubt.runs + doubt.sampling / 2)
    below, above = (
        share - np.sin(np.maximum(angle - turn, 0)) ** 2,
        np.sin(np.minimum(angle + turn, np.pi / 2)) ** 2 - share,
    )
    # A low-order effect has few degrees of freedom, so little of it can stay unseen once there are many runs.
    unseen = _KEPT * doubt.error * multiplier / 2
    own = 1.0 if order is None else min(1.0, _FREEDOM**order / doubt.runs)
    below, above = np.hypot(below, share * unseen), np.hypot(above, (1 - share) * unseen * own)
    below, above = below + share * doubt.unexplored, above + (1 - share) * doubt.unexplored
    return Estimate(share, share - below - _ROUNDING, share + above + _ROUNDING).as_share()


def curve_band(axis: Axis, places: Array, doubt: Doubt, output: int, confidence: float) -> Array:
    """Half the width of a band round a main effect: that of a low-degree fit to noise of the residuals' size."""
    leverage = (axis.functions(places)[: None if axis.categorical else 5] ** 2).sum(axis=0) / doubt.runs
    return critical(confidence, doubt.runs / 2) * np.sqrt(
        doubt.error[output, 0] * leverage + doubt.unexplored**2
    )
