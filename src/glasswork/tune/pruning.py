"""Dropping a candidate whose first folds leave it little chance against the best so far."""

import numpy as np

from glasswork.core.types import Array

#: How many standard errors behind a candidate must be.
_MARGIN = 1.0
#: The complete trials needed to tell how much scores differ by chance.
LEAST_COMPLETE = 3
#: After this many folds, the rest run together.
_JUDGED_FOLDS = 3


class Race:
    """Forecasts a candidate's mean loss from its first folds.

    Some folds are harder than others for every candidate. The better half of the complete trials shows by how
    much the mean of the first folds misses the mean of all, and how much that miss varies.
    """

    def __init__(self, losses: Array) -> None:
        """`losses` is complete trials × folds, best first, with less being better."""
        # Settings that come to the same model would make chance look like nothing, and stop all pruning.
        distinct = np.array(list(dict.fromkeys(map(tuple, losses.tolist()))))
        losses = distinct if len(distinct) >= LEAST_COMPLETE else losses
        good = losses[: max(LEAST_COMPLETE, (len(losses) + 1) // 2)]
        so_far = good.cumsum(axis=1) / np.arange(1, good.shape[1] + 1)
        misses = so_far[:, -1:] - so_far
        self._best, self._miss = so_far[0, -1], misses.mean(axis=0)
        self._error = misses.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(good))

    def forecast(self, losses: Array) -> float:
        return float(losses.mean() + self._miss[len(losses) - 1])

    def is_lost(self, losses: Array) -> bool:
        error = self._error[len(losses) - 1]
        return bool(error > 0 and self.forecast(losses) - _MARGIN * error > self._best)


def stages(folds: int) -> list[list[int]]:
    """The folds in the batches between which candidates are judged."""
    judged = min(_JUDGED_FOLDS, folds - 1)
    return [*([fold] for fold in range(judged)), list(range(judged, folds))]
