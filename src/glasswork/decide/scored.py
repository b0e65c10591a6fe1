"""Checked labels and scores, and how many independent rows they are worth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_vector, native
from glasswork.core.labels import class_position, encode_labels, guess_positive
from glasswork.core.sweep import Counts, ratio, sweep
from glasswork.core.types import Array


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows of two classes, with a score that is higher for the positive one."""

    is_positive: Array
    scores: Array
    positive: Any
    groups: Array | None = None

    @cached_property
    def counts(self) -> Counts:
        return sweep(self.is_positive, self.scores)

    def counts_at(self, cutoff: float) -> Counts:
        """The counts at one cut-off, which need not be one of the scores."""
        index = np.searchsorted(-self.counts.cutoff, [-cutoff], side="right") - 1
        return self.counts.at(index)._replace(cutoff=np.array([cutoff]))

    def worth(self, rows: Array) -> float:
        """How many independent rows the chosen ones count as, taking the rows of a group to be all alike.

        That is Kish's (Σm)² / Σm² over the groups' sizes m: the number of groups, if they are equally large.
        """
        if self.groups is None:
            return float(np.count_nonzero(rows))
        sizes = np.bincount(self.groups[rows])
        return float(ratio(sizes.sum() ** 2, (sizes**2).sum()))


def scored(y: Any, scores: Any, positive: Any = None, groups: Any = None) -> Scored:
    """Check a user's labels and scores. `scores` may be the two columns of `predict_proba`."""
    codes, classes = encode_labels(y)
    if len(classes) < 2 or (len(classes) > 2 and positive is None):
        remedy = (
            "Name one with positive=, or use under_costs." if len(classes) > 2 else "Rows of both are needed."
        )
        raise GlassworkError(
            f"A cut-off separates two classes, and y holds {len(classes)}: {listing(classes)}. {remedy}"
        )
    try:
        values = np.asarray(native(scores), dtype=float)
    except (TypeError, ValueError) as error:
        raise GlassworkError(
            "scores must be numbers, such as predict_proba gives, and not labels."
        ) from error
    by_class = values.ndim == 2 and values.shape[1] == len(classes)
    position = (
        guess_positive(classes, np.bincount(codes)) if positive is None else class_position(classes, positive)
    )
    values = values[:, position] if by_class else as_vector(values, "scores")
    if len(values) != len(codes):
        raise GlassworkError(f"There are {len(codes):,} labels and {len(values):,} scores.")
    if not np.isfinite(values).all():
        raise GlassworkError(
            f"The score of row {int(np.argmin(np.isfinite(values)))} is missing or infinite."
        )
    if groups is not None:
        groups = pd.factorize(as_vector(groups, "groups"), use_na_sentinel=False)[0]
        if len(groups) != len(codes):
            raise GlassworkError(f"There are {len(codes):,} labels and {len(groups):,} entries in groups.")
    rows = Scored(codes == position, values, classes.tolist()[position], groups)
    if positive is None:
        _check_direction(rows, classes.tolist()[1 - position])
    return rows


def _check_direction(rows: Scored, other: Any) -> None:
    """Refuse a guessed positive class that the scores clearly rank lower: they belong to the other class."""
    mine, theirs = rows.scores[rows.is_positive], rows.scores[~rows.is_positive]
    if mine.mean() - theirs.mean() < -4 * rows.scores.std() * np.sqrt(1 / len(mine) + 1 / len(theirs)):
        raise GlassworkError(
            f"{rows.positive!r} looks like the positive class, but the scores are higher for {other!r}. "
            f"Pass the scores of {rows.positive!r}, or positive={other!r}."
        )


def lower_bound(rate: Array | float, size: Array | float, risk: float) -> Array:
    """Clopper and Pearson's bound: the true rate lies below it with probability at most `risk`."""
    hits = np.asarray(rate * size, dtype=float)
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-12), size - hits + 1, risk), 0.0)


def rate_interval(rate: float, size: float, confidence: float) -> tuple[float, float]:
    tail = (1 - confidence) / 2
    return float(lower_bound(rate, size, tail)), 1 - float(lower_bound(1 - rate, size, tail))
