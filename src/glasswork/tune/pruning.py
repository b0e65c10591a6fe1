"""Dropping a candidate whose first folds leave it no real chance against the best so far."""

import numpy as np

from glasswork.core.types import Array

#: How many standard errors behind a candidate must be.
_MARGIN = 2.0
#: The complete trials needed to tell how much scores differ by chance.
LEAST_COMPLETE = 3


class Race:
    """Compares a candidate with the leader fold by fold, so that a hard fold counts against neither.

    With m of k folds in, their mean gap misses the final gap by s·√(1/m − 1/k), where s is the spread of a gap
    between folds. The better half of the complete trials gives s.
    """

    def __init__(self, losses: Array) -> None:
        """`losses` is complete trials × folds, best first, with less being better."""
        self._leader = losses[0]
        gaps = losses[1 : max(LEAST_COMPLETE, len(losses) // 2 + 1)] - self._leader
        self._spread = float(np.sqrt(gaps.var(axis=1, ddof=1).mean()))

    def is_lost(self, losses: Array) -> bool:
        done = len(losses)
        error = self._spread * np.sqrt(1 / done - 1 / len(self._leader))
        return self._spread > 0 and bool((losses - self._leader[:done]).mean() > _MARGIN * error)


def stages(folds: int) -> list[list[int]]:
    """The folds in the batches between which candidates are judged."""
    return [part for part in ([0], list(range(1, min(2, folds))), list(range(2, folds))) if part]
