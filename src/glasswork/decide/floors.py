"""Cut-offs whose recall, specificity or precision holds on new rows.

Each passes a cut-off only if an exact binomial test shows its rate to be above the floor. Recall and
specificity are monotone in the cut-off, so this is the order-statistic rule of the Neyman–Pearson umbrella.
Precision is not, so its cut-offs are tested in a fixed order (Learn then Test).
"""

import math

import numpy as np
from scipy.special import betainc

from glasswork.core.errors import GlassworkError
from glasswork.core.goals import Floor
from glasswork.core.types import Array
from glasswork.decide.scored import Scored, lower_bound

_GROWTH_BETWEEN_TESTS = 1.02
_STARTS_WITHOUT_PILOT = 3


def rows_needed(level: float, confidence: float) -> int:
    """The fewest rows that can support a floor: all of them must come out right."""
    return math.ceil(math.log(1 - confidence) / math.log(level))


def floor_index(rows: Scored, floor: Floor, confidence: float, pilot: Scored | None) -> int:
    """Position in `rows.counts` of the most useful cut-off that keeps the floor."""
    if floor.rate == "precision":
        return _precision_index(rows, floor, confidence, pilot)
    counts, recall = rows.counts, floor.rate == "recall"
    size = rows.worth(rows.is_positive if recall else ~rows.is_positive)
    needed = rows_needed(floor.level, confidence)
    if size < needed:
        unit = "rows" if rows.groups is None else "equally large groups"
        raise _unsupported(
            floor,
            confidence,
            f"It needs {needed:,} {'positive' if recall else 'negative'} {unit} to be set on, and there are {size:,.0f}",
            float(lower_bound(1.0, size, 1 - confidence)),
        )
    # Ordered from the safest cut-off to the boldest, a rate only falls, so bisection finds the last that passes.
    order = np.arange(len(counts.cutoff))[:: -1 if recall else 1]
    rates = getattr(counts, floor.rate)[order]
    passes, fails = 0, len(order)
    while fails - passes > 1:
        middle = (passes + fails) // 2
        if _p_value(rates[middle], size, floor.level) <= 1 - confidence:
            passes = middle
        else:
            fails = middle
    if passes == 0:
        best = float(lower_bound(rates[1], size, 1 - confidence))
        raise _unsupported(
            floor, confidence, f"Only flagging {'every' if recall else 'no'} row would keep it", best
        )
    return int(order[passes])


def _precision_index(rows: Scored, floor: Floor, confidence: float, pilot: Scored | None) -> int:
    """Walk from few flags to many, and stop at the first failure.

    A walk that starts among too few rows fails at once. Pilot rows show where the evidence will be strongest.
    Without them the risk is shared among several starts, and a walk that reaches the next start hands its share on.
    """
    counts, risk = rows.counts, 1 - confidence
    flags = counts.true_positives + counts.false_positives
    steps = np.arange(math.log(flags[-1]) / math.log(_GROWTH_BETWEEN_TESTS) + 1)
    tested = np.unique(np.searchsorted(flags, np.minimum(_GROWTH_BETWEEN_TESTS**steps, flags[-1])))
    sizes = (
        flags[tested]
        if rows.groups is None
        else np.array([rows.worth(rows.scores >= c) for c in counts.cutoff[tested]])
    )
    precision = counts.precision[tested]
    if pilot is None:
        fewest = 2 * rows_needed(floor.level, confidence) + 10
        most = max(fewest, 0.5 * counts.positives / floor.level)
        starts = np.searchsorted(flags[tested], np.geomspace(fewest, most, _STARTS_WITHOUT_PILOT))
        starts = np.minimum(starts, len(tested) - 1)
    else:
        expected = np.interp(counts.flagged[tested], pilot.counts.flagged, pilot.counts.precision)
        starts = np.argmin(_p_value(expected, sizes, floor.level), keepdims=True)
    fresh_risk = np.bincount(starts, minlength=len(tested)) * risk / len(starts)
    carried, chosen = 0.0, None
    for index, p_value, fresh in zip(
        tested, _p_value(precision, sizes, floor.level), fresh_risk, strict=True
    ):
        carried += fresh
        if carried and p_value <= carried:
            chosen = index
        else:
            carried = 0.0
    if chosen is None:
        best = lower_bound(precision[starts], sizes[starts], risk / len(starts)).max()
        raise _unsupported(floor, confidence, "No cut-off is surely that precise", float(best))
    return int(chosen)


def _p_value(rate: Array | float, size: Array | float, level: float) -> Array:
    """The chance of a rate this high, if the true rate were only `level`."""
    hits = np.asarray(rate * size, dtype=float)
    return np.where(hits > 0, betainc(np.maximum(hits, 1e-12), size - hits + 1, level), 1.0)


def _unsupported(floor: Floor, confidence: float, cause: str, best: float) -> GlassworkError:
    reachable = math.floor(best * 1000) / 1000
    offer = f"The best that they support is about {floor.rate}>={reachable:g}. " if reachable > 0 else ""
    return GlassworkError(
        f"These rows cannot support {floor.name} with {confidence * 100:g}% confidence. {cause}. "
        f"{offer}Lower the floor or the confidence, or label more rows."
    )
