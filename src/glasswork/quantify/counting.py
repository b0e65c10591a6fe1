"""Quantifiers that count the classifier's decisions or average its probabilities, with or without adjustment."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from glasswork.core.frames import count_rows, native
from glasswork.core.types import Array, Table
from glasswork.quantify.base import Quantifier, Readings, ScoreQuantifier
from glasswork.quantify.batches import Batches, OfRows, Stream
from glasswork.quantify.scorer import Scorer, one_hot, read_labels
from glasswork.quantify.solvers import minimise_quadratic


def decisions(scores: Array) -> Array:
    """1 for each row's top class, 0 for the others."""
    top = scores[:, 1] > scores[:, 0] if scores.shape[1] == 2 else scores.argmax(axis=1)
    return one_hot(top.astype(np.intp), scores.shape[1])


def mean_shares(batches: Batches, shares_of: OfRows) -> Array:
    """The mean of a statistic that sums to 1 over the classes, so that the first need not be added up."""
    rest = batches.mean(lambda scores: shares_of(scores)[:, 1:])
    return np.column_stack([(1 - rest.sum(axis=1)).clip(0), rest])


class _Counting(ScoreQuantifier):
    def _shares(self, scores: Array) -> Array:
        return decisions(scores) if self._crisp else scores


@dataclass(eq=False, repr=False)
class PCC(_Counting):
    """Probabilistic classify and count: the mean probability. It does not correct for prior shift."""

    _: KW_ONLY
    cv: Any = None

    @property
    def corrects_shift(self) -> bool:
        return False

    def solve(self, readings: Readings) -> Array:
        return mean_shares(readings[self.scorer_], self._shares)

    def _worth(self, value: Array, batch: Stream) -> Array | float:
        if self._crisp:
            return super()._worth(value, batch)
        # Of a label's variance, the batch's rows add what the scores explain and the training rows add the rest.
        whole = value * (1 - value)
        explained = ((batch.mean(np.square)[0] - value**2 + 1 / batch.rows) / (whole + 1 / batch.rows)).clip(
            0, 1
        )
        return 1 / (explained / batch.rows + (1 - explained) / self.scorer_.counts.sum())


class CC(PCC):
    """Classify and count: the share of each decision. It does not correct for prior shift."""

    _crisp = True


class PACC(_Counting):
    """Probabilistic adjusted count: the mixture whose mean probabilities are nearest the batch's.

    `rates_` is each true class's mean probabilities on the held-out rows.
    """

    def _learn(self, scorer: Scorer) -> None:
        self.rates_ = scorer.class_means(self._shares(scorer.held_out))

    def solve(self, readings: Readings) -> Array:
        # Centred, so that a classifier whose scores barely vary loses no precision.
        centre = self.rates_.mean(axis=0)
        rates, seen = self.rates_ - centre, mean_shares(readings[self.scorer_], self._shares) - centre
        return minimise_quadratic(rates @ rates.T + 1e-20, seen @ rates.T, self.scorer_.prior)

    def _witness(self) -> OfRows:
        return self._shares


class ACC(PACC):
    """Adjusted count: the mixture whose shares of decisions are nearest the batch's."""

    _crisp = True


class SMM(PACC):
    """Sample mean matching, for two classes. The estimate is the same as PACC's."""

    _binary = True


@dataclass(eq=False, repr=False)
class BBSE(PACC):
    """Black-box shift estimation: non-negative class weights by least squares, then scaled to sum to 1.

    It matches decisions, or mean probabilities if `soft`.
    """

    _: KW_ONLY
    soft: bool = False

    @property
    def _crisp(self) -> bool:  # type: ignore[override]
        return not self.soft

    def late_params(self) -> set[str]:
        # Decisions and probabilities may come from different methods of the classifier.
        return set()

    def solve(self, readings: Readings) -> Array:
        seen = mean_shares(readings[self.scorer_], self._shares)
        return minimise_quadratic(
            self.rates_ @ self.rates_.T, seen @ self.rates_.T, self.scorer_.prior, on_simplex=False
        )


class _PriorScorer(Scorer):
    def read(self, X: Table, *, in_turn_from: int | None = None) -> Array:
        return np.tile(self.prior, (count_rows(X), 1, 1))


class TrainingPrior(Quantifier):
    """The baseline: always the training rows' prevalences. It does not correct for prior shift."""

    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        codes, self.classes_ = read_labels(native(X), y)
        self.scorer_ = _PriorScorer(self.classes_, np.bincount(codes), [], "", np.empty((0, 0)), codes[:0])
        return self

    @property
    def corrects_shift(self) -> bool:
        return False

    def solve(self, readings: Readings) -> Array:
        return np.tile(self.scorer_.prior, (readings[self.scorer_].count, 1))

    def _worth(self, value: Array, batch: Stream) -> float:
        return float(self.scorer_.counts.sum())
