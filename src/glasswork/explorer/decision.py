"""What a cut-off does: confusion counts, cost and workload, each with its interval."""

from typing import Any

import numpy as np

from glasswork import decide
from glasswork.core.errors import GlassworkError
from glasswork.decide.scored import Scored, rate_interval
from glasswork.explorer.query import Query
from glasswork.explorer.subject import Subject

_CONFIDENCE, _STEPS, _BINS = 0.95, 200, 50
_BASES = {
    "study": "the study's held-out rows",
    "table": "this table's labelled rows",
    "unlabelled": "this table's rows, which have no labels",
}


def decision(subject: Subject, query: Query) -> dict[str, Any]:
    position, threshold = subject.position(query), subject.threshold(query)
    if threshold is None:
        raise GlassworkError("This model predicts quantities, so it has no cut-off.")
    bases = _bases(subject, position)
    basis = query.get("basis", str)
    basis = basis if basis in bases else bases[0]
    rows = _rows(subject, position, basis)
    cost = decide.Cost(
        **{name: query.number(name, own, 0, 1e12) for name, own in subject.own_costs(position).items()}
    )
    labelled = basis != "unlabelled"
    cut = decide.Threshold(threshold, cost if labelled else None, _CONFIDENCE, False, rows)
    measures = cut.frame().rename(index={cost.name: "cost"})
    edges = np.linspace(0, 1, _BINS + 1)
    answer = {
        "basis": basis,
        "bases": {key: _BASES[key] for key in bases},
        "rows": len(rows.scores),
        "threshold": threshold,
        "measures": (measures if labelled else measures.loc[["flagged"]]).to_dict("index"),
        "histograms": [
            np.histogram(rows.scores[chosen], edges)[0] for chosen in (rows.is_positive, ~rows.is_positive)
        ],
    }
    if not labelled:
        return answer
    worth = rows.worth(np.ones(len(rows.scores), dtype=bool))
    confusion = [
        [
            {
                "count": count,
                "interval": np.multiply(
                    rate_interval(count / len(rows.scores), worth, _CONFIDENCE), len(rows.scores)
                ),
            }
            for count in line
        ]
        for line in cut.confusion().to_numpy()
    ]
    steps = np.searchsorted(-rows.counts.cutoff, -np.linspace(0, 1, _STEPS + 1), side="right") - 1
    return answer | {
        "confusion": confusion,
        "costs": cost.values(rows.counts.at(steps)),
        "cheapest": min(rows.counts.cutoff[cost.best(rows.counts)], 1.0),
    }


def _bases(subject: Subject, position: int) -> list[str]:
    """A study's held-out rows come first, since the table may be the one that it was fitted on."""
    labels = subject.labels
    both = labels is not None and (labels == position).any() and ((labels != position) & (labels >= 0)).any()
    return [*["study"] * (subject.study is not None), "table" if both else "unlabelled"]


def _rows(subject: Subject, position: int, basis: str) -> Scored:
    label = subject.outputs[position]
    if basis == "study" and (study := subject.study) is not None:
        held = study.test_rows or study.floor_rows or study.kept
        return Scored(held.truth == position, held.prediction[:, position], label, held.groups)
    scores = subject.predictions[:, position]
    if basis == "unlabelled" or subject.labels is None:
        return Scored(np.zeros(len(scores), dtype=bool), scores, label)
    known = subject.labels >= 0
    return Scored(subject.labels[known] == position, scores[known], label)
