"""The confusion counts at every cut-off, from one sort."""

from typing import NamedTuple

import numpy as np

from glasswork.core.types import Array


class Counts(NamedTuple):
    """Confusion counts of the rule "flag when score >= cutoff", one entry a cut-off."""

    cutoff: Array
    true_positives: Array
    false_positives: Array
    positives: float
    negatives: float

    @property
    def flagged(self) -> Array:
        return (self.true_positives + self.false_positives) / (self.positives + self.negatives)

    @property
    def recall(self) -> Array:
        return ratio(self.true_positives, self.positives)

    @property
    def precision(self) -> Array:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def specificity(self) -> Array:
        return 1 - ratio(self.false_positives, self.negatives)

    def at(self, index: Array | slice) -> "Counts":
        return self._replace(
            cutoff=self.cutoff[index],
            true_positives=self.true_positives[index],
            false_positives=self.false_positives[index],
        )


def ratio(top: Array | float, bottom: Array | float) -> Array:
    """top / bottom, and 0 where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom == 0, 1, bottom) * (bottom != 0))


def sweep(is_positive: Array, scores: Array, weight: Array | None = None) -> Counts:
    """Counts at every distinct score, from flagging nothing (cut-off infinity) to flagging all. O(n log n)."""
    order = np.argsort(scores)[::-1]
    ranked, hits = scores[order], is_positive[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
    if weight is None:
        true = np.cumsum(hits)[ends]
        false = ends + 1 - true
    else:
        true, false = (np.cumsum(weight[order] * kind)[ends] for kind in (hits, ~hits))
    cutoff = np.append(np.inf, ranked[ends])
    return Counts(cutoff, np.append(0.0, true), np.append(0.0, false), float(true[-1]), float(false[-1]))
