"""Quantifiers that find the mixture under which the batch is most likely."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

import numpy as np

from glasswork.core.errors import check_choice
from glasswork.core.types import Array
from glasswork.models.calibration import CALIBRATIONS
from glasswork.quantify.base import Readings, ScoreQuantifier
from glasswork.quantify.probabilities import Calibrator
from glasswork.quantify.scorer import Scorer
from glasswork.quantify.solvers import minimise


class MaximumLikelihood(ScoreQuantifier):
    @abstractmethod
    def _likelihood(self, scores: Array) -> Array:
        """Each row's likelihood under each class, up to a factor a row."""

    def solve(self, readings: Readings) -> Array:
        batches = readings[self.scorer_]
        start = np.tile((self.scorer_.prior + 1 / len(self.classes_)) / 2, (batches.count, 1))
        return minimise(batches.likelihood(self._likelihood), start)


@dataclass(eq=False, repr=False)
class EMQ(MaximumLikelihood):
    """The prior at which Saerens, Latinne and Decaestecker's expectation–maximisation settles.

    That is a maximum of likelihood, found here by Newton's method. It needs calibrated probabilities:
    `calibration` is "bcts" (bias-corrected temperature), "temperature", "vector", or None to trust the classifier.
    """

    _: KW_ONLY
    calibration: str | None = "bcts"

    def _needs_held_out(self) -> bool:
        return self.calibration is not None or self.cv is not None

    def _learn(self, scorer: Scorer) -> None:
        check_choice("calibration", self.calibration, [*CALIBRATIONS, None])
        self.calibrator_ = None
        if self.calibration is not None:
            self.calibrator_ = Calibrator(scorer.held_out, scorer.codes, self.calibration)

    def _likelihood(self, scores: Array) -> Array:
        if self.calibrator_ is None:
            return scores / self.scorer_.prior
        return self.calibrator_(scores) / self.calibrator_.prior
