"""Case review: the list of rows by risk, and the evidence on one of them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glasswork import explain
from glasswork.core.types import Array
from glasswork.explain.columns import is_ordered, spell
from glasswork.explorer.overview import Overview
from glasswork.explorer.query import Query
from glasswork.explorer.row_views import identity, meaning
from glasswork.explorer.subject import Case, Subject

PAGE_ROWS = 50
_POINTS, _USUAL_FEATURES = 60, 6


def listing(subject: Subject, query: Query) -> dict[str, Any]:
    """One page of the rows that match the search, in the order asked for."""
    position = subject.position(query)
    scores = subject.predictions[:, position]
    rows = np.arange(len(scores))
    if query.get("selected", bool):
        overview = Overview.of(subject, query)
        rows = np.sort(overview.rows[np.flatnonzero(overview.selected(query))])
    for word in query.get("search", str, "").casefold().split()[:8]:
        rows = rows[_matching(subject.table.iloc[rows], word) | (rows == _as_number(word))]
    columns = {"name": subject.name_column, "actual": subject.targets[position]}
    sort = query.choice("sort", ["risk", "row", *(key for key, column in columns.items() if column)])
    if sort in columns:
        cells = subject.table[columns[sort]].iloc[rows]
        keys = pd.factorize(cells if is_ordered(cells.dtype) else cells.astype(str), sort=True)[0]
    else:
        keys = scores[rows] if sort == "risk" else rows
    rows = rows[np.argsort(keys if query.get("ascending", bool) else -keys, kind="stable")]
    page = min(query.number("page", 0, 0, 10**9, whole=True), max(len(rows) - 1, 0) // PAGE_ROWS)
    shown = rows[page * PAGE_ROWS :][:PAGE_ROWS].tolist()
    return {
        "count": len(rows),
        "page": page,
        "first": page * PAGE_ROWS,
        "columns": columns,
        "rows": [identity(Case(subject, row, "{}", position)) | {"risk": scores[row]} for row in shown],
    }


def evidence(subject: Subject, query: Query) -> dict[str, Any]:
    """The row's features by falling contribution, each with its ICE curve and the histogram of each class."""
    case = subject.case(query)
    values, result = case.explained(subject.explainer(query))
    ranked = np.argsort(-np.abs(values), kind="stable")[
        : query.number("top", _USUAL_FEATURES, 1, 500, whole=True)
    ]
    axes = [case.axis(subject.features[at]) for at in ranked]
    grids = {axis.name: axis.grid(_POINTS) for axis in axes if axis.kind != "text"}
    curves = {}
    if grids:
        curves = explain.dependence(
            subject.model, case.row, grid=grids, output=subject.output(case.position), n_jobs=1
        ).ice
    names, groups = _classes(subject, case.position, subject.threshold(query))
    features, cells = [], case.values(case.row)
    for at, axis in zip(ranked, axes, strict=True):
        feature = axis.describe() | {"value": cells[at], "contribution": values[at]}
        if axis.name in grids:
            feature |= {"grid": axis.place(grids[axis.name]), "ice": curves[axis.name][0]}
            feature |= {
                "at": axis.place(case.row[axis.name])[0],
                "shares": axis.histogram(subject.sample[axis.name], groups),
            }
        features.append(feature)
    exact = isinstance(result, explain.Contributions)
    return {
        **identity(case),
        "prediction": case.predict(case.row),
        "predicted": case.predicted_class(),
        "summary": " ".join([result.headline(), *result.remarks()])
        if exact
        else meaning(subject, result, case.position),
        "distrust": None
        if exact or result.trusted
        else f"The surrogate's R² is {result.r2:.2f}: too poor to trust.",
        "features": features,
        "groups": names,
    }


def find_rules(subject: Subject, query: Query) -> explain.Rules:
    case, model = subject.case(query), subject.model
    if len(subject.outputs) == 2 and model.classes is not None:
        model = replace(model, positive=case.position, threshold=subject.threshold(query))
    return explain.rules(
        model, case.row, subject.spread, output=subject.output(case.position), seed=subject.seed, n_jobs=1
    )


def rules(subject: Subject, query: Query) -> dict[str, Any]:
    found = find_rules(subject, query)
    return {
        "summary": " ".join([found.headline(), *found.remarks()]),
        "base": found.base_rate,
        "rules": [
            line | {"conditions": [str(condition) for condition in rule.conditions], "flow": rule.flow}
            for rule, line in zip(found, found.frame().to_dict("records"), strict=True)
        ],
    }


def _classes(subject: Subject, position: int, threshold: float | None) -> tuple[list[str], list[Array]]:
    """The groups of sampled rows to draw histograms of: by true class if there is one, else by the model's decision."""
    if threshold is None:
        return ["All rows"], [np.ones(len(subject.order), dtype=bool)]
    label = subject.outputs[position]
    if subject.labels is None:
        flagged = subject.sample_predictions[:, position] >= threshold
        return [f"Flagged as {label}", "Passed"], [flagged, ~flagged]
    labels = subject.labels[subject.order]
    other = subject.outputs[1 - position] if len(subject.outputs) == 2 else "other"
    return [f"{subject.target} = {label}", f"{subject.target} = {other}"], [
        labels == position,
        (labels != position) & (labels >= 0),
    ]


def _matching(table: pd.DataFrame, word: str) -> Array:
    """Rows where some text or date contains the word, or some number equals it."""
    found = np.zeros(len(table), dtype=bool)
    for _, cells in table.items():
        if cells.dtype.kind in "iuf":
            found |= cells.to_numpy(dtype=float, na_value=np.nan) == _as_number(word)
        else:
            codes, levels = pd.factorize(cells)
            texts = (
                levels if levels.dtype == "str" else pd.Index([spell(level) for level in levels], dtype="str")
            )
            found |= np.append(texts.str.contains(word, case=False, regex=False), False)[codes]
    return found


def _as_number(word: str) -> float:
    return float(pd.to_numeric(word.replace(",", ""), errors="coerce"))
