"""Every sampled row's explanation, computed a little at a time, and what is shown of them together."""

import base64
import time
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from glasswork import explain
from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.explain.subgroups import Pool, describe_in
from glasswork.explorer.query import Query, Sampling
from glasswork.explorer.row_views import meaning
from glasswork.explorer.subject import Subject

#: A surrogate is fitted anew for each row, so fewer rows get one.
SURROGATE_ROWS = 1000
_STEP_SECONDS, _MOST_CELLS_SENT = 0.15, 400_000
_KEPT, _DIFFERENCES = 4, 6


class Overview:
    """`lines` has a row's prediction, its R² (NaN without a surrogate), and then its explanation."""

    def __init__(self, subject: Subject, explainer: str | Sampling, position: int) -> None:
        self.subject, self.explainer, self.position = subject, explainer, position
        self.rows = subject.order[:SURROGATE_ROWS] if isinstance(explainer, Sampling) else subject.order
        self.lines = np.full((len(self.rows), 2 + len(subject.features)), np.nan, dtype="<f4")
        self.done, self.unit, self._step, self._quickest = 0, "", 1, np.inf
        self.strategies: explain.Strategies | None = None

    @classmethod
    def of(cls, subject: Subject, query: Query) -> "Overview":
        key = subject.explainer(query), subject.position(query)
        found: Overview = subject.overviews.get(key) or subject.overviews.setdefault(key, cls(subject, *key))
        for old in [other for other in list(subject.overviews) if other != key][: 1 - _KEPT]:
            subject.overviews.pop(old, None)
        return found

    def advance(self) -> None:
        """Explain about as many more rows as take one short step."""
        subject, started = self.subject, time.monotonic()
        part = slice(self.done, min(self.done + self._step, len(self.rows)))
        frame = subject.frame.iloc[self.rows[part]]
        if isinstance(self.explainer, Sampling):
            options = {
                "output": subject.output(self.position),
                "seed": subject.seed,
                **asdict(self.explainer),
            }
            for at in range(len(frame)):
                near = explain.surrogate(subject.model, frame.iloc[[at]], subject.spread, n_jobs=1, **options)
                self.lines[part.start + at] = near.prediction, near.r2, *near.effects
            self.unit = meaning(subject, near, self.position)
        else:
            found = subject.contributions(frame, self.explainer, self.position)
            self.lines[part, 0], self.lines[part, 2:] = (
                subject.model.function(frame)[:, self.position],
                found.values,
            )
            self.unit = f"What each feature adds to the {found.quantity}." + (
                " Estimated by sampling." if found.sampled else ""
            )
        self.done = part.stop
        took = max(time.monotonic() - started, 1e-6)
        self._quickest = min(self._quickest, took)
        # A call may have a fixed cost of more than a step, which would otherwise keep the steps at one row.
        pace = max(_STEP_SECONDS, 3 * self._quickest) / took
        self._step = max(1, int(len(frame) * min(pace, 16)))

    def selected(self, query: Query) -> Array:
        """Of the rows explained so far, those within every brush and in the chosen strategy."""
        columns = {"prediction": 0, "r2": 1} | {
            f"f:{name}": at + 2 for at, name in enumerate(self.subject.features)
        }
        chosen = np.ones(
            min(self.done, query.number("upto", self.done, 0, len(self.rows), whole=True)), dtype=bool
        )
        for key, (low, high) in query.ranges("brushes").items():
            if key in columns:
                values = self.lines[: len(chosen), columns[key]].astype(float)
                chosen &= ~((values < low) | (values > high))
        if (strategy := query.get("strategy", int)) is not None and self.strategies is not None:
            labels = self.strategies.labels[: len(chosen)]
            chosen = chosen[: len(labels)] & (labels == strategy)
        return chosen

    @cached_property
    def pool(self) -> Pool:
        return Pool.of(self.subject.frame.iloc[self.rows])


def lines(subject: Subject, query: Query) -> dict[str, Any]:
    """The explanations from `start` on, as far as they are ready."""
    overview = Overview.of(subject, query)
    start = query.number("start", 0, 0, overview.done, whole=True)
    if start == overview.done < len(overview.rows):
        overview.advance()
    part = slice(start, min(overview.done, start + max(1, _MOST_CELLS_SENT // overview.lines.shape[1])))
    return {
        "total": len(overview.rows),
        "unit": overview.unit,
        "rows": overview.rows[part],
        "lines": base64.b64encode(overview.lines[part].tobytes()).decode(),
    }


def strategies(subject: Subject, query: Query) -> dict[str, Any]:
    overview = Overview.of(subject, query)
    if not overview.done:
        raise GlassworkError("No row has been explained yet.")
    found, done = overview.strategies, overview.done
    if found is None or len(found.labels) != done:
        rows = subject.frame.iloc[overview.rows[:done]]
        found = overview.strategies = explain.cluster_explanations(
            overview.lines[:done, 2:], rows, seed=subject.seed
        )
    means = np.bincount(found.labels, overview.lines[:done, 0]) / np.bincount(found.labels)
    return {
        "points": np.round(found.points / (np.abs(found.points).max() or 1), 4),
        "labels": found.labels,
        "clusters": found.frame().assign(prediction=means).to_dict("records"),
        "shown": found.shown,
        "remarks": found.remarks(),
    }


def subgroup(subject: Subject, query: Query) -> dict[str, Any]:
    """What sets the selected rows apart in the data: a rule, and the columns whose distributions differ most."""
    overview = Overview.of(subject, query)
    chosen = overview.selected(query)
    if not chosen.any() or chosen.all():
        return {"count": int(chosen.sum()), "rule": None}
    frame = subject.frame.iloc[overview.rows[: len(chosen)]]
    rule = describe_in(overview.pool if len(chosen) == len(overview.rows) else Pool.of(frame), chosen)
    groups = [chosen, ~chosen]
    shares = {
        name: axis.histogram(frame[name], groups)
        for name, axis in subject.axes.items()
        if axis.kind != "text"
    }
    # The distance between the histograms, less half again what chance alone would put between them.
    chance = np.sqrt(2 / np.pi * (1 / chosen.sum() + 1 / (~chosen).sum()))
    distances = {
        name: float(np.abs(mine - theirs).sum() - 1.5 * chance * np.sqrt((mine + theirs) / 2).sum()) / 2
        for name, (mine, theirs) in shares.items()
    }
    ranked = sorted(distances, key=lambda name: -distances[name])[:_DIFFERENCES]
    return {
        "count": int(chosen.sum()),
        "rule": {"text": str(rule), "precision": rule.precision, "recall": rule.recall},
        "predictions": [overview.lines[: len(chosen), 0][rows].mean() for rows in groups],
        "differences": [
            subject.axes[name].describe() | {"shares": shares[name]} for name in ranked if distances[name] > 0
        ],
    }
