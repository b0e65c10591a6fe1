"""What the page shows of one row: its explanation, the surrogate's faithfulness, and the slices around it."""

from dataclasses import replace
from typing import Any

import numpy as np

from glasswork import explain
from glasswork.core.errors import GlassworkError
from glasswork.explain.columns import spell
from glasswork.explain.slices import slices
from glasswork.explorer.query import Query, Sampling
from glasswork.explorer.subject import Case, Subject

MOST_SLICED, _USUALLY_SLICED = 5, 3
_POINTS, _NEARBY, _ZOOM = 32, 40, 1.5


def describe(subject: Subject, query: Query) -> dict[str, Any]:
    """What the configuration needs to know."""
    positions = range(len(subject.outputs))
    head = subject.model.function(subject.sample.iloc[:200])
    return {
        "rows": len(subject.frame),
        "features": [axis.describe() | {"offered": axis.offered()} for axis in subject.axes.values()],
        "outputs": subject.outputs,
        "quantities": [subject.quantity(position) for position in positions],
        "thresholds": [subject.own_threshold(position) for position in positions],
        "output": subject.position(Query({})),
        # A row to open first: one that scores high, but not so high that nothing moves it.
        "row": subject.order[np.argsort(head[:, subject.position(Query({}))])[int(0.93 * len(head))]],
        "spans": np.ptp(head, axis=0),
        "classifier": subject.model.classes is not None,
        "methods": subject.methods,
        "targets": subject.targets,
        "costs": [subject.own_costs(position) for position in positions],
        "notes": subject.notes,
        "mostSliced": MOST_SLICED,
    }


def local(subject: Subject, query: Query) -> dict[str, Any]:
    case = subject.case(query)
    values, result = case.explained(subject.explainer(query))
    prediction = case.predict(case.row)
    exact = isinstance(result, explain.Contributions)
    return {
        **identity(case),
        "prediction": prediction,
        "predicted": case.predicted_class(),
        "unedited": prediction if case.edits == "{}" else case.predict(case.original),
        "values": case.values(case.row),
        "originals": case.values(case.original),
        "contributions": values,
        "r2": None if exact else result.r2,
        "summary": " ".join([result.headline(), *result.remarks()])
        if exact
        else meaning(subject, result, case.position),
    }


def identity(case: Case) -> dict[str, Any]:
    subject = case.subject
    name, actual = (
        spell(subject.table[column].iloc[case.number]) if column else None
        for column in (subject.name_column, subject.targets[case.position])
    )
    return {"row": case.number, "name": name, "actual": actual}


def meaning(subject: Subject, near: explain.Surrogate, position: int) -> str:
    quantity = subject.quantity(position)
    quantity = quantity[0].lower() + quantity[1:]
    if near.kind == "tree":
        return f"What each split of a small tree, fitted near this row, adds to the {quantity}."
    return f"What one standard deviation more, or this level in place of another, does to the {quantity}."


def faithfulness(subject: Subject, query: Query) -> dict[str, Any]:
    near = subject.surrogate(subject.case(query), Sampling.of(query, subject.features))
    return {
        "r2": near.r2,
        "interval": near.r2_interval,
        "width": near.width,
        "trusted": near.trusted,
        "flat": near.flat,
    }


def context(subject: Subject, query: Query) -> dict[str, Any]:
    case = subject.case(query)
    names = list(query.names("features", subject.features)[:MOST_SLICED]) or _leading(case, query)
    near = subject.surrogate(case, Sampling.of(query, subject.features))
    axes = [case.axis(name, None if query.get("wide", bool) else _ZOOM) for name in names]
    grids = {axis.name: axis.grid(_POINTS) for axis in axes}
    closest = near.region.nearest(subject.sample, _NEARBY + 1)
    closest = closest[subject.order[closest] != case.number][:_NEARBY]
    nearby = subject.sample.iloc[closest]
    # Two widths hold most of the samples; a ball in few dimensions ends sooner.
    radius = min(2 * near.width, near.region.reach(near.width, near.kernel))
    radii = {subject.features[at]: radius * subject.spread.deviation[at] for at in near.region.moving}
    return {
        "axes": [
            axis.describe()
            | {"grid": axis.place(grids[axis.name]), "at": axis.place(case.row[axis.name])[0]}
            | {"radius": radii.get(axis.name), "nearby": axis.place(nearby[axis.name])}
            for axis in axes
        ],
        "slices": [part._asdict() for part in slices(subject.model, case.position, near, grids)],
        "prediction": near.prediction,
        "copied": near.predict(case.row)[0],
        "nearby": subject.model.function(nearby)[:, case.position] if len(nearby) else [],
    }


def _leading(case: Case, query: Query) -> list[str]:
    """The features that matter most to the row as it was, so that they do not change under a drag."""
    subject = case.subject
    values, _ = replace(case, edits="{}").explained(subject.explainer(query))
    ranked = [subject.axes[subject.features[at]] for at in np.argsort(-np.abs(values), kind="stable")]
    names = [axis.name for axis in ranked if axis.kind != "text"][:_USUALLY_SLICED]
    if not names:
        raise GlassworkError("This model reads only free text, which has no range to slice along.")
    return names
