"""Quantifiers made of other quantifiers."""

import copy
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from glasswork.core.errors import GlassworkError, check_choice, check_count, unknown
from glasswork.core.frames import native, take
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.quantify.base import Quantifier, Readings, ScoreQuantifier
from glasswork.quantify.batches import Stream
from glasswork.quantify.errors import ERRORS, sample_errors
from glasswork.quantify.evaluation import evaluate
from glasswork.quantify.probabilities import tilt
from glasswork.quantify.scorer import Scorer, is_frozen, make_splits, read_labels
from glasswork.quantify.solvers import normalise


class _Combined(Quantifier):
    members_: list[Any]

    def scorers(self) -> list[Scorer]:
        return list(
            dict.fromkeys(
                [*super().scorers(), *(one for member in self.members_ for one in member.scorers())]
            )
        )

    @property
    def corrects_shift(self) -> bool:
        return any(member.corrects_shift for member in self.members_)

    def _solve_each(self, readings: Readings) -> Array:
        """Members × samples × classes."""
        return np.stack([member.solve(readings) for member in self.members_])


@dataclass(eq=False, repr=False)
class _Copies(_Combined):
    """Many copies of one quantifier, each with a classifier of its own."""

    quantifier: Any

    def _check_template(self) -> None:
        one = self.quantifier
        if not isinstance(one, ScoreQuantifier) or (
            one.classifier is not None and is_frozen(one.classifier, one.cv)
        ):
            raise GlassworkError(
                f"{type(self).__name__} trains classifiers of its own, so it needs a quantifier over an "
                "unfitted classifier, such as PACC(LogisticRegression())."
            )

    def late_params(self) -> set[str]:
        """The settings that can change without refitting a classifier."""
        return {f"quantifier__{name}" for name in self.quantifier.late_params()}

    def restage(self, **params: Any) -> Self:
        """A fitted copy with other late settings, sharing this one's classifiers."""
        for name in params.keys() - self.late_params():
            raise unknown("late setting", name, self.late_params())
        inner = {name.removeprefix("quantifier__"): value for name, value in params.items()}
        twin = copy.copy(self)
        twin.quantifier = clone(self.quantifier).set_params(**inner)
        twin.members_ = [member.restage(**inner) for member in self.members_]
        return twin


@dataclass(eq=False)
class _EachAgainstRest(Scorer):
    """Many classes' probabilities, from the scorers of each against the rest, which are its `models`."""

    def read(self, X: Table, *, in_turn_from: int | None = None) -> Array:
        return _together([scorer.read(X, in_turn_from=in_turn_from) for scorer in self.models])


def _together(binary: list[Array]) -> Array:
    own = np.stack([scores[..., 1] for scores in binary], axis=-1)
    return tilt(own.reshape(-1, len(binary)) + 1e-12, np.ones(len(binary))).reshape(own.shape)


class OneVsAll(_Copies):
    """A two-class quantifier for each class against the rest, with the estimates scaled to sum to 1.

    "The rest" changes with the mix of classes, which biases this. Prefer a method made for many classes.
    """

    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        self._check_template()
        X, template = native(X), self.quantifier
        codes, classes = read_labels(X, y)
        # The same folds for all, so that each held-out row has a score for every class.
        splits = make_splits(template.cv or 5, X, codes, classes, groups, template.random_state)
        unfitted = clone(template).set_params(cv=splits if template.cv else None)
        self.members_ = [clone(unfitted).fit(X, (codes == code).astype(int)) for code in range(len(classes))]
        scorers = [member.scorer_ for member in self.members_]
        held_codes = np.concatenate([codes[test] for _, test in splits])[: len(scorers[0].codes)]
        held_out = _together([scorer.held_out for scorer in scorers])
        self.classes_ = classes
        self.scorer_ = _EachAgainstRest(classes, np.bincount(codes), scorers, "", held_out, held_codes)
        return self

    def solve(self, readings: Readings) -> Array:
        return normalise(self._solve_each(readings)[..., 1].T, self.scorer_.prior)


@dataclass(eq=False, repr=False)
class Ensemble(_Copies):
    """The mean of `size` copies of a quantifier, each trained on rows resampled to a random mix of classes.

    Args:
        policy: Which members count: all ("average"); or the `keep` whose training rows are nearest the batch
            in "prevalence" or in the "distribution" of scores; or, given an error's name such as "mae", the
            `keep` that do best on each other's training rows.
        max_rows: The most rows that a member trains on.
    """

    _: KW_ONLY
    size: int = 20
    policy: str = "average"
    keep: int = 10
    max_rows: int | None = None
    random_state: int | None = 0

    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        self._check_template()
        check_choice(
            "policy", self.policy, ["average", "prevalence", "distribution", *(f"m{e}" for e in ERRORS[:-1])]
        )
        X = native(X)
        codes, classes = read_labels(X, y)
        for name, count in (("size", self.size), ("keep", self.keep), ("max_rows", self.max_rows or 1)):
            check_count(name, count)
        samples = self._resample(codes, len(classes))
        # A row that is drawn twice must stay in one fold.
        units = np.arange(len(codes)) if groups is None else np.asarray(groups)
        self.members_ = [
            clone(self.quantifier).fit(take(X, rows), classes[codes[rows]], units[rows]) for rows in samples
        ]
        if self.policy.startswith("m") and self.size > 1:
            errors = np.array(
                [evaluate(one, X, y, protocol=samples).errors(self.policy) for one in self.members_]
            )
            best = np.argsort(errors.sum(axis=1) - errors.diagonal(), kind="stable")[: self.keep]
            self.members_ = [self.members_[position] for position in best]
        whole = clone(self.quantifier).set_params(cv=self.quantifier.cv or 5).fit(X, y, groups)
        self.classes_, self.scorer_ = classes, whole.scorer_
        return self

    def _resample(self, codes: Array, classes: int) -> Array:
        """Members × rows. Each class keeps at least five, and its rows are all used before any repeats."""
        random, least = generator(self.random_state, "ensemble"), 5
        rows = max(min(self.max_rows or len(codes), len(codes)), least * classes)
        members = [np.flatnonzero(codes == code) for code in range(classes)]
        counts = least + random.multinomial(
            rows - least * classes, random.dirichlet(np.ones(classes), self.size)
        )
        return np.array(
            [
                np.concatenate(
                    [np.resize(random.permutation(own), n) for own, n in zip(members, mix, strict=True)]
                )
                for mix in counts
            ]
        )

    def late_params(self) -> set[str]:
        # Selection by error happens in the fit, and depends on every setting.
        return set() if self.policy.startswith("m") else super().late_params()

    def solve(self, readings: Readings) -> Array:
        estimates = self._solve_each(readings)
        priors = np.array([member.scorer_.prior for member in self.members_])
        if self.policy == "prevalence":
            distances = sample_errors("se", *np.broadcast_arrays(priors[:, None], estimates.mean(axis=0)))
        elif self.policy == "distribution":
            scorer, bins = self.scorer_, 8
            size = bins * len(self.classes_)

            def cells(scores: Array) -> Array:
                return np.minimum(scores * bins, bins - 1).astype(np.intp) + np.arange(0, size, bins)

            members = (Stream(scorer.held_out[scorer.codes == code]) for code in range(len(self.classes_)))
            trained = priors @ np.vstack([next(rows.histograms(cells, size)) for rows in members])
            distances = (
                -np.sqrt(trained) @ np.sqrt(np.vstack(list(readings[scorer].histograms(cells, size)))).T
            )
        else:
            return estimates.mean(axis=0)
        nearest = np.argsort(distances, axis=0, kind="stable")[: self.keep]
        return np.take_along_axis(estimates, nearest[..., None], axis=0).mean(axis=0)


@dataclass(eq=False, repr=False)
class Committee(_Combined):
    """The "median" or "mean" of several quantifiers' estimates, scaled to sum to 1."""

    quantifiers: Sequence[Any]
    _: KW_ONLY
    combine: str = "median"

    def fit(self, X: Table, y: Any, groups: Any = None) -> Self:
        check_choice("combine", self.combine, ["median", "mean"])
        if not self.quantifiers or not all(isinstance(one, Quantifier) for one in self.quantifiers):
            raise GlassworkError("Committee needs a list of quantifiers, such as [PACC(), KDEyML()].")
        self.members_ = [clone(one).fit(X, y, groups) for one in self.quantifiers]
        leader = max(self.members_, key=lambda member: (member.corrects_shift, len(member.scorer_.codes)))
        self.classes_, self.scorer_ = leader.classes_, leader.scorer_
        if any(list(member.classes_) != list(self.classes_) for member in self.members_):
            raise GlassworkError(
                "The quantifiers of a Committee must have the same classes, in the same order."
            )
        return self

    def solve(self, readings: Readings) -> Array:
        combine: Any = np.median if self.combine == "median" else np.mean
        return normalise(combine(self._solve_each(readings), axis=0), self.scorer_.prior)
