"""Signs that results were put beside the wrong runs."""

import numpy as np

from glasswork.core.types import Array
from glasswork.sensitivity.dependence import middle_ranks

OUT_OF_ORDER = (
    "These results look out of order, or mostly noise, unless the inputs act only together. "
    "Check that each result belongs to its run."
)


def unalike(outputs: Array, one: Array, other: Array) -> bool:
    """Whether pairs of runs that should give much the same, given by position, are hardly more alike than any two.

    It is judged on the ranks of the output that varies most.
    """
    ranks = middle_ranks(outputs[:, np.ptp(outputs, axis=0).argmax()])
    # An output that is mostly one value has too few distinct ranks to tell.
    return bool(
        len(one) >= 8 and ranks.var() > 0.05 and ((ranks[one] - ranks[other]) ** 2).mean() > 1.4 * ranks.var()
    )


def shuffled_walks(cube: Array, outputs: Array) -> bool:
    """For walks × steps × inputs. Among many inputs one step changes little; among few, walks meet."""
    cube = cube[:32]
    walks, steps, width = cube.shape
    rows = np.arange(walks * steps)
    if steps > 5:
        later = rows[rows % steps > 0]
        return walks * steps >= 100 and unalike(outputs[: len(rows)], later - 1, later)
    keys = cube.reshape(-1, width) @ np.sqrt(np.arange(width) + np.pi)
    order = keys.argsort()
    again = keys[order[1:]] == keys[order[:-1]]
    return unalike(outputs[: len(rows)], order[:-1][again], order[1:][again])


def white(power: Array) -> bool:
    """Whether spectra are as flat as noise's, whose strongest tenth of frequencies holds a third of the power."""
    ordered = np.sort(power, axis=-1)
    return bool(ordered[..., -(power.shape[-1] // 10 + 1) :].sum() < 0.42 * ordered.sum())
