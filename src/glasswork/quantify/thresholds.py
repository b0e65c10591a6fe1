"""Forman's adjusted counts for two classes, at cut-offs chosen to keep the adjustment stable."""

from abc import abstractmethod

import numpy as np

from glasswork.core.sweep import sweep
from glasswork.core.types import Array
from glasswork.quantify.base import Readings, ScoreQuantifier
from glasswork.quantify.scorer import Scorer
from glasswork.quantify.solvers import from_positive

# A median over more cut-offs than this no longer changes.
_MOST_CUTOFFS = 20_000


class _Threshold(ScoreQuantifier):
    """The median over `cutoffs_` of (share flagged − false positive rate) / (true − false positive rate)."""

    _binary = True

    @abstractmethod
    def _choose(self, true_rate: Array, false_rate: Array) -> Array:
        """Positions of the cut-offs to use. They come from highest to lowest."""

    def _learn(self, scorer: Scorer) -> None:
        counts = sweep(scorer.codes == 1, scorer.held_out[:, 1])
        counts = counts.at(
            counts.true_positives * counts.negatives != counts.false_positives * counts.positives
        )
        if len(counts.cutoff):
            chosen = self._choose(counts.recall, counts.false_positives / counts.negatives)
            counts = counts.at(chosen[:: 1 + len(chosen) // _MOST_CUTOFFS])
        self.cutoffs_, self.true_rates_ = counts.cutoff, counts.recall
        self.false_rates_ = counts.false_positives / counts.negatives

    def solve(self, readings: Readings) -> Array:
        batches, cutoffs = readings[self.scorer_], self.cutoffs_
        if not len(cutoffs):
            return np.tile(self.scorer_.prior, (batches.count, 1))
        if len(cutoffs) == 1:
            return self._adjust(batches.mean(lambda scores: scores[:, 1] >= cutoffs[0]))
        parts = batches.histograms(lambda scores: np.searchsorted(-cutoffs, -scores[:, 1]), len(cutoffs) + 1)
        return np.concatenate([self._adjust(shares[:, :-1].cumsum(axis=1)) for shares in parts])

    def _adjust(self, flagged: Array) -> Array:
        flagged -= self.false_rates_
        flagged /= self.true_rates_ - self.false_rates_
        # Selecting one rank is vectorised; np.median asks for several, which is not.
        middle, odd = divmod(flagged.shape[1], 2)
        flagged.partition(middle, axis=1)
        upper = flagged[:, middle]
        lower = upper if odd else flagged[:, :middle].max(axis=1)
        return from_positive((lower.clip(0, 1) + upper.clip(0, 1)) / 2)


class T50(_Threshold):
    """The adjusted count at the cut-off that catches half of the positives."""

    def _choose(self, true_rate: Array, false_rate: Array) -> Array:
        return np.argmin(np.abs(true_rate - 0.5), keepdims=True)


class MAX(_Threshold):
    """The adjusted count at the cut-off where the true positive rate most exceeds the false one."""

    def _choose(self, true_rate: Array, false_rate: Array) -> Array:
        return np.argmax(true_rate - false_rate, keepdims=True)


class X(_Threshold):
    """The adjusted count at the cut-off where both classes have the same error rate."""

    def _choose(self, true_rate: Array, false_rate: Array) -> Array:
        return np.argmin(np.abs(1 - true_rate - false_rate), keepdims=True)


class MS(_Threshold):
    """Median sweep: the median of the adjusted counts at every cut-off."""

    def _choose(self, true_rate: Array, false_rate: Array) -> Array:
        return np.arange(len(true_rate))


class MS2(_Threshold):
    """Median sweep over the cut-offs where the two rates differ by more than 0.25; over all, if none does."""

    def _choose(self, true_rate: Array, false_rate: Array) -> Array:
        stable = true_rate - false_rate > 0.25
        return np.flatnonzero(stable | ~stable.any())
