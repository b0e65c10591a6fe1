"""Votes, sums, averages and medians of a MiningModel's segments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Form, Scores, form_of, pick
from glasswork.pmml.flat import Flat
from glasswork.pmml.values import Rows, Sum, Value, add_sums

FOR_NUMBERS = ("sum", "weightedSum", "average", "weightedAverage", "median", "weightedMedian", "max")
FOR_CLASSES = ("majorityVote", "weightedMajorityVote", "average", "weightedAverage", "median", "max")
_ORDERED = ("median", "weightedMedian", "max")


class Member(NamedTuple):
    """A segment's answer. `places` says where its classes stand among the ensemble's."""

    answer: Answer
    condition: Value
    weight: Value
    places: Array | None

    def form(self, classes: int) -> Form | None:
        form = self.answer.form()
        if form is None or self.places is None:
            return form
        if form.link != "identity" and len(self.places) < classes:
            return None
        sums = dict(zip(self.places.tolist(), form.sums, strict=True))
        return Form(form.link, [sums.get(place, {}) for place in range(classes)])


@dataclass(eq=False)
class Pool:
    """`on_gap` and `threshold` are the segmentation's missingPredictionTreatment and missingThreshold."""

    members: list[Member]
    classes: list[Any] | None
    method: str
    on_gap: str
    threshold: float
    single: bool

    def __post_init__(self) -> None:
        self.width = 1 if self.classes is None else len(self.classes)
        self.votes, self.weighted = self.method.endswith("Vote"), self.method.startswith("weighted")
        self.averages = self.method not in ("sum", "weightedSum")

    @cached_property
    def weights(self) -> list[float] | None:
        """Each member's weight, if the result is the same weighted sum for every row."""
        weights = [member.weight.constant if self.weighted else 1.0 for member in self.members]
        if (
            self.method in _ORDERED
            or None in weights
            or not all(member.condition.constant for member in self.members)
        ):
            return None
        fixed = [weight or 0.0 for weight in weights]
        return fixed if sum(fixed) or not self.averages else None

    @cached_property
    def flat(self) -> Flat | None:
        if self.weights is None or any(member.answer.tree is None for member in self.members):
            return None
        trees = []
        for member, weight in zip(self.members, self.weights, strict=True):
            tree = member.answer.tree
            if member.places is None:
                trees.append((tree, weight * tree.score[:, None]))
            else:
                shares = tree.votes if self.votes else tree.probability
                trees.append((tree, weight * shares @ np.eye(self.width)[member.places]))
        flat = Flat(trees, self.single)
        return flat if flat.forest else None

    def form(self) -> Form | None:
        if self.weights is None:
            return None
        scale = 1 / sum(self.weights) if self.averages else 1.0
        if self.flat is not None:
            return Form("identity", [{(self.flat, output): scale} for output in range(self.width)])
        forms = [None if self.votes else member.form(self.width) for member in self.members]
        parts = [form.sums for form in forms if form is not None and form.link == "identity"]
        if len(parts) < len(forms):
            return None
        weights = [weight * scale for weight in self.weights]
        sums: list[Sum | None] = [
            add_sums(zip(own, weights, strict=True)) for own in zip(*parts, strict=True)
        ]
        return form_of("identity", sums)

    def compute(self, rows: Rows) -> Scores:
        if self.method in _ORDERED:
            pooled, ranking = self._ordered(rows)
            return Scores(pooled[:, 0]) if self.classes is None else Scores.likeliest(pooled, ranking)
        if rows.flat and self.flat is not None and self.weights is not None:
            pooled, doubtful = self.flat.totals(rows)
            pooled /= sum(self.weights) if self.averages else 1.0
            if doubtful.any():
                pooled[doubtful] = self._added(rows.subset(doubtful))
        else:
            pooled = self._added(rows)
        if self.single:
            pooled = pooled.astype(np.float32).astype(float)
        scores = Scores(pooled[:, 0]) if self.classes is None else Scores.likeliest(pooled)
        if self.votes:
            self._break_ties(scores.value, pooled == pooled.max(axis=1, keepdims=True), rows)
        return scores

    def _break_ties(self, winners: Array, leading: Array, rows: Rows) -> None:
        """Of classes with equally many votes, the one that got its first vote earliest wins."""
        tied = leading.sum(axis=1) > 1
        for member in self.members:
            if not tied.any():
                break
            at = np.flatnonzero(tied)
            backed = (self._ask(member, rows.subset(tied))[0] == 1) & leading[at]
            settled = backed.any(axis=1)
            winners[at[settled]], tied[at[settled]] = backed[settled].argmax(axis=1), False

    def _ask(self, member: Member, rows: Rows) -> tuple[Array, Array]:
        """A member's rows × outputs, NaN where it has no result; and its weights, 0 where it takes no part."""
        active = rows.get(member.condition) == 1
        scores = rows.where(member.condition).get(member.answer).placed(member.places, self.width)
        # Each result is used once, and a large ensemble's would not fit in memory together.
        rows.where(member.condition).known.pop(member.answer)
        values = np.full((rows.count, self.width), np.nan)
        if self.classes is None:
            values[active, 0] = scores.value
        else:
            values[active] = pick(np.eye(self.width), scores.value) if self.votes else scores.probability
        return values, np.where(active, rows.get(member.weight) if self.weighted else 1.0, 0.0)

    def _added(self, rows: Rows) -> Array:
        precision = np.float32 if self.single else np.float64
        totals, (counted, lost) = np.zeros((rows.count, self.width), precision), np.zeros((2, rows.count))
        living, at = rows, np.arange(rows.count)
        for member in self.members:
            values, weights = self._ask(member, living)
            gaps = np.isnan(values[:, 0])
            totals[at] += np.where(gaps[:, None], 0, values * weights[:, None]).astype(precision)
            counted[at] += weights * ~gaps
            lost[at] += weights * gaps
            if self._is_strict() and lost[at].any():
                living, at = living.subset(lost[at] == 0), at[lost[at] == 0]
                if not living.count:
                    break
        missing = self._is_missing(counted, lost)
        if self.votes and self.on_gap == "continue":
            missing |= lost > totals.max(axis=1)
        return np.where(
            missing[:, None], np.nan, totals / counted[:, None] if self.averages else totals.astype(float)
        )

    def _is_strict(self) -> bool:
        """Whether one member with no result leaves the row with none."""
        return self.on_gap == "returnMissing" or (self.on_gap == "continue" and not self.votes)

    def _is_missing(self, counted: Array, lost: Array) -> Array:
        return np.asarray(
            (counted == 0) | (lost > (0 if self._is_strict() else self.threshold * (counted + lost)))
        )

    def _ordered(self, rows: Rows) -> tuple[Array, Array | None]:
        """A median or a maximum. With classes, the winner has the highest one, and the members that gave it are averaged."""
        values, weights = (
            np.array(part) for part in zip(*(self._ask(member, rows) for member in self.members), strict=True)
        )
        gaps, every = np.isnan(values[:, :, 0]), np.arange(rows.count)
        missing = self._is_missing((weights * ~gaps).sum(axis=0), (weights * gaps).sum(axis=0))
        ranking = None
        if self.method == "max":
            own = values[:, every, np.nan_to_num(np.fmax.reduce(values), nan=-np.inf).argmax(axis=1)]
            best = (own == np.fmax.reduce(own))[:, :, None]
            pooled = np.where(best, values, 0).sum(axis=0) / best.sum(axis=0)
        elif self.method == "weightedMedian":
            order = np.argsort(values[:, :, 0], axis=0)
            reached = np.cumsum(np.take_along_axis(weights * ~gaps, order, axis=0), axis=0)
            pooled = values[order[(reached >= reached[-1] / 2).argmax(axis=0), every], every]
        else:
            count = np.maximum((~gaps).sum(axis=0), 1)
            middle, ordered = ((count - 1) // 2, count // 2), np.sort(values, axis=0)
            ranking = ordered[middle[0], every] + ordered[middle[1], every]
            winner = ranking.argmax(axis=1)
            order = np.argsort(values[:, every, winner], axis=0, kind="stable")
            pooled = (values[order[middle[0], every], every] + values[order[middle[1], every], every]) / 2
        return np.where(missing[:, None], np.nan, pooled), ranking
