"""What all quantifiers share: reading a batch, the interval, and refitting only the cheap stage."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from glasswork.core.errors import GlassworkError, check_share, listing, unknown
from glasswork.core.frames import count_rows, native, take
from glasswork.core.types import Array, Table
from glasswork.quantify.batches import Batches, OfRows, Stream
from glasswork.quantify.estimates import Estimate
from glasswork.quantify.intervals import Inversion, invert, wilson
from glasswork.quantify.mixture import score_misfit
from glasswork.quantify.probabilities import as_prior, in_class_order, reweight, tilt
from glasswork.quantify.scorer import ROWS_FOR_ALL_MODELS, Scorer, fit_scorer, is_frozen

#: The same rows, as each of a quantifier's scorers reads them.
Readings = Mapping[Scorer, Batches]

_ROWS_AT_ONCE = 100_000
_EARLY_PARAMS = {"classifier", "cv", "random_state", "n_jobs"}


class _NotFitted(GlassworkError, NotFittedError):
    """Bad input to our users, and the error that scikit-learn's tools expect."""


class Quantifier(BaseEstimator, ABC):
    """Base of every quantifier.

    A batch is a table, or an iterator of tables that is read once, in bounded memory.
    """

    classes_: Array
    #: The scorer whose held-out rows the interval rests on.
    scorer_: Scorer

    @abstractmethod
    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        """Learn from labelled rows. Rows with the same entry in `groups` stay in one fold."""

    @abstractmethod
    def solve(self, readings: Readings) -> Array:
        """Samples × classes of prevalences."""

    @property
    def corrects_shift(self) -> bool:
        """False for the methods that assume the training rows' mix of classes."""
        return True

    def scorers(self) -> list[Scorer]:
        """Every scorer whose reading `solve` or the interval needs."""
        self._check_fitted()
        return [self.scorer_]

    def predict(self, X: Table) -> Array:
        """One prevalence a class, in the order of `classes_`."""
        return self.solve(self._read(X))[0]

    def estimate(self, X: Table, *, confidence: float = 0.95) -> Estimate:
        """Prevalences with intervals that count the randomness of both the training rows and the batch."""
        check_share("confidence", confidence)
        readings = self._read(X)
        value, batch, scorer = self.solve(readings)[0], readings[self.scorer_], self.scorer_
        facts = (confidence, batch.rows, scorer.prior, type(self).__name__)
        if not self.corrects_shift:
            low, high = wilson(value, self._worth(value, batch), confidence)
            return Estimate(self.classes_, value, low, high, *facts, shift="none")
        check_held_out(scorer, "An interval")
        found = invert_scores(scorer, batch, value, confidence, self._witness())
        return Estimate(
            self.classes_,
            value,
            np.minimum(found.low, value),
            np.maximum(found.high, value),
            *facts,
            mixture_p_value=score_misfit(scorer.held_out, scorer.codes, batch, found).p_value(),
            blind=tuple(self.classes_[found.blind].tolist()),
        )

    def reweight(self, X: Table, prior: Any = None) -> Array:
        """Each row's calibrated class probabilities under `prior`: by default, the prevalences estimated for `X`.

        `prior` is one share a class, in the order of `classes_` or as a dict or Series by label.
        """
        self._check_fitted()
        if isinstance(X, Iterator):
            raise GlassworkError("reweight takes one table. Call it on each, with the whole batch's prior=.")
        scorer, classes = self.scorer_, self.classes_
        new = self.predict(X) if prior is None else as_prior(in_class_order(prior, classes), len(classes))
        copies = scorer.read(native(X)).swapaxes(0, 1)
        if not len(scorer.codes):
            return reweight(copies.mean(axis=0), scorer.prior, new)
        return np.mean(
            [reweight(scorer.calibrator(one), scorer.calibrator.prior, new) for one in copies], axis=0
        )

    def _witness(self) -> OfRows | None:
        """The statistic that the interval is built on; None for the most efficient one."""
        return None

    def _worth(self, value: Array, batch: Stream) -> Array | float:
        """For a method that does not correct: the size of a plain count that is as uncertain as its estimate."""
        return 1 / (1 / batch.rows + 1 / self.scorer_.counts.sum())

    def _check_fitted(self) -> None:
        if not hasattr(self, "scorer_"):
            raise _NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")

    def _read(self, X: Table) -> dict[Scorer, Stream]:
        readings = {scorer: Stream() for scorer in self.scorers()}
        for start, piece in _pieces(X):
            for scorer, stream in readings.items():
                stream.append(scorer.read(piece, in_turn_from=None if start < ROWS_FOR_ALL_MODELS else start))
        if not readings[self.scorer_].rows:
            raise GlassworkError("The batch has no rows.")
        return readings


@dataclass(eq=False, repr=False)
class ScoreQuantifier(Quantifier):
    """Base of the quantifiers that work on a classifier's scores.

    Args:
        classifier: Any classifier, search or pipeline; by default logistic regression. Copies of it are
            fitted, unless it is a `FrozenEstimator` or `cv` is "prefit". With "precomputed", rows are
            class probabilities.
        cv: How rows are held out to learn the classifier's errors: a count of folds, a share, a splitter or
            a list of splits. With "prefit", all rows given to `fit` must be new to the classifier.
        n_jobs: Processes that fit the folds.
    """

    classifier: Any = None
    _: KW_ONLY
    cv: Any = 5
    random_state: int | None = 0
    n_jobs: int = 1

    _crisp: ClassVar[bool] = False
    _binary: ClassVar[bool] = False

    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        classifier = self.classifier
        if classifier is None:
            from sklearn.linear_model import LogisticRegression

            classifier = LogisticRegression(max_iter=1000)
        options = {"cv": self.cv, "groups": groups, "crisp": self._crisp, "seed": self.random_state}
        return self.adopt(fit_scorer(classifier, native(X), y, n_jobs=self.n_jobs, **options))

    def adopt(self, scorer: Scorer) -> Self:
        """Finish the fit from a scorer that is fitted already."""
        name = type(self).__name__
        if self._binary and len(scorer.classes) > 2:
            raise GlassworkError(
                f"{name} needs two classes, and there are {len(scorer.classes)}. Use OneVsAll({name}(...)), or KDEyML."
            )
        if self._needs_held_out():
            check_held_out(scorer, name)
        self._learn(scorer)
        self.scorer_, self.classes_ = scorer, scorer.classes
        return self

    def _needs_held_out(self) -> bool:
        return self.corrects_shift

    def _learn(self, scorer: Scorer) -> None:
        """The cheap stage: what each class's scores look like."""

    def late_params(self) -> set[str]:
        """The settings that can change without refitting the classifier."""
        return set(self.get_params(deep=False)) - _EARLY_PARAMS

    def restage(self, **params: Any) -> Self:
        """A fitted copy with other late settings, sharing this one's classifier."""
        self._check_fitted()
        for name in params.keys() - self.late_params():
            raise unknown("late setting", name, self.late_params())
        return copy.copy(self).set_params(**params).adopt(self.scorer_)

    def __sklearn_clone__(self) -> Self:
        params = self.get_params(deep=False)
        kept = (
            {"classifier": params.pop("classifier")}
            if "classifier" in params and is_frozen(self.classifier, self.cv)
            else {}
        )
        return type(self)(**kept, **{name: clone(value, safe=False) for name, value in params.items()})


def check_held_out(scorer: Scorer, who: str) -> None:
    if not len(scorer.codes):
        raise GlassworkError(f"{who} needs held-out rows to learn the classifier's errors. Set cv=5.")
    absent = scorer.classes[np.bincount(scorer.codes, minlength=len(scorer.classes)) == 0]
    if len(absent):
        raise GlassworkError(f"{who} needs held-out rows of every class, and has none of {listing(absent)}.")


def invert_scores(
    scorer: Scorer, batch: Stream, guess: Array, confidence: float, statistic: OfRows | None = None
) -> Inversion:
    """The interval from a statistic of the scores; by default, the one that is best if the mix is near `guess`.

    That is the calibrated probability, moved to a prior in proportion to the variance that each class adds.
    """
    if statistic is None:
        # A class with no weight would leave its own statistic too heavy-tailed to trust.
        near = 0.9 * guess + 0.1 / len(guess)
        factor = (near / batch.rows + near**2 / np.bincount(scorer.codes)) / scorer.calibrator.prior

        def statistic(scores: Array) -> Array:
            return tilt(scorer.calibrator(scores), factor)

    return invert(statistic(scorer.held_out), scorer.codes, batch.mean(statistic)[0], batch.rows, confidence)


def _pieces(X: Table) -> Iterator[tuple[int, Table]]:
    """Runs of rows with the position of their first. None straddles the point where the models start taking turns."""
    position = 0
    for table in X if isinstance(X, Iterator) else [X]:
        table = native(table)
        rows, done = count_rows(table), 0
        while done < rows:
            size = min(
                rows - done,
                ROWS_FOR_ALL_MODELS - position if position < ROWS_FOR_ALL_MODELS else _ROWS_AT_ONCE,
            )
            yield position, table if size == rows else take(table, slice(done, done + size))
            position, done = position + size, done + size
