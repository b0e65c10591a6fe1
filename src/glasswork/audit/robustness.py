"""How the score suffers when columns are shuffled, go missing, or are disturbed."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasswork.audit.findings import Check, Finding, mean_and_error, p_above_zero
from glasswork.audit.rows import Tested, numbers_in, risk_at, with_columns
from glasswork.core.errors import GlassworkError, listing
from glasswork.core.metrics import Metric
from glasswork.core.page import format_cell
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.models.importance import permutation_importance

#: From the model's columns and a strength to the changed columns.
Transform = Callable[[pd.DataFrame, float], Table]
STRENGTHS = (0.02, 0.1, 0.25, 0.5, 1.0)
#: A model is fragile if the weakest change costs more than this share of its lead over guessing.
FRAGILE = 0.1
_DOMINANT, _SUSPECTS = 0.75, 5


def reliance(
    model: Any,
    X: Table,
    y: Any,
    *,
    metric: str | Metric | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Check:
    """`explain.permutation_importance` on a sample of the rows, noting a column that outweighs all the others."""
    return of_reliance(Tested.of(model, X, y, None, metric, n_jobs), confidence, seed)


def of_reliance(every: Tested, confidence: float, seed: int) -> Check:
    rows = every.affordable(max(4, every.frame.shape[1] // 6), seed)
    repeats = int(np.clip(2000 // len(rows), 1, 5))
    found = permutation_importance(
        rows.model,
        rows.frame,
        rows.y,
        metric=rows.metric,
        repeats=repeats,
        confidence=confidence,
        seed=seed,
        n_jobs=rows.n_jobs,
    )
    table, findings = found.frame(), []
    top, total = table.iloc[0], table["importance"].clip(lower=0).sum()
    if len(table) > 2 and top["low"] > _DOMINANT * total > 0:
        share = float(top["importance"] / total)
        message = f"{top['feature']!r} accounts for {share:.0%} of what shuffling the columns costs."
        findings.append(
            Finding("dominant-column", "note", message, {"column": top["feature"], "share": share})
        )
    return Check(found.headline(), table, tuple(findings), _sampled(rows, every), lambda _: [found.chart()])


def missing(
    model: Any,
    X: Table,
    y: Any,
    *,
    metric: str | Metric | None = None,
    groups: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Check:
    """The score with each column blank in turn, and the rise in squared error as a share, with its interval.

    A column that the model refuses to do without is filled with its median or commonest value.
    """
    risk_at(confidence)
    return of_missing(Tested.of(model, X, y, groups, metric, n_jobs), confidence, seed)


def of_missing(every: Tested, confidence: float, seed: int, among: Sequence[str] = ()) -> Check:
    names = list(among) or list(every.frame.columns)
    rows = every.affordable(len(names) + _SUSPECTS, seed)
    frame, lines, losses = rows.frame, [], {}
    for name in names:
        prediction = _without(rows, name)
        if prediction is not None:
            losses[name] = rows.losses(prediction)
        else:
            prediction = rows.predict(with_columns(frame, {name: _typical(frame[name])}))
        lines.append((name, "gap" if name in losses else "filled", *_damage(rows, prediction, confidence)))
    table = pd.DataFrame(lines, columns=["column", "as", "score", "error_rise", "low", "high"])
    table = table.sort_values("error_rise", ascending=False, kind="stable", ignore_index=True)

    findings, lenders = [], generator(seed, "missing").permutation(len(rows))
    for line in table[(table["as"] == "gap") & (table["low"] > 0)].head(_SUSPECTS).to_dict("records"):
        name = line["column"]
        shuffled = rows.predict(with_columns(frame, {name: frame[name].array.take(lenders)}))
        if (
            p_above_zero(losses[name] - 1.05 * rows.losses(shuffled), rows.units)
            <= (1 - confidence) / _SUSPECTS
        ):
            message = (
                f"A gap in {name!r} does more harm than a random row's value: the squared error rises by "
                f"{line['error_rise']:.0%}, against {_damage(rows, shuffled, confidence)[1]:.0%}."
            )
            findings.append(Finding("hurt-by-gaps", "note", message, dict(line)))  # type: ignore[arg-type]
    if refused := [name for name in names if name not in losses]:
        message = f"The model gives no prediction if there is a gap in {listing(refused, 4)}."
        findings.append(Finding("refuses-gaps", "note", message, {"columns": refused}))
    worst = table.iloc[0]
    return Check(
        f"Without {worst['column']!r}, the column that it misses most, {rows.metric.name} goes from "
        f"{format_cell(rows.score())} to {format_cell(worst['score'])}.",
        table,
        tuple(findings),
        _sampled(rows, every),
        lambda charts: [
            charts.bars(table, "column", "error_rise", "Rise in squared error", "When a column goes missing")
        ],
    )


def _without(rows: Tested, name: str) -> Array | None:
    cells = rows.frame[name]
    blank = (cells.astype(float) if cells.dtype.kind in "biu" else cells).mask(
        np.ones(len(cells), dtype=bool)
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            return rows.predict(with_columns(rows.frame, {name: blank}))
    except Exception:  # Each library refuses a gap in its own way.
        return None


def _typical(cells: pd.Series) -> Any:
    filled = cells.dropna()
    if not len(filled):
        return cells
    if cells.dtype.kind in "iufM":
        return filled.sort_values().array.take(np.full(len(cells), len(filled) // 2))
    codes = pd.factorize(filled)[0]
    return filled.array.take(np.full(len(cells), np.argmax(codes == np.bincount(codes).argmax())))


def stress(
    model: Any,
    X: Table,
    y: Any,
    *,
    transforms: Transform | Mapping[str, Transform] | None = None,
    strengths: Sequence[float] = STRENGTHS,
    metric: str | Metric | None = None,
    groups: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Check:
    """The score as the rows are disturbed ever more strongly.

    Args:
        transforms: `transform(table, strength)` gives the changed table; or several such, by name. By default,
            normal noise on each column of numbers, with `strength` in that column's standard deviations.
        strengths: The first should be a change that a sound model shrugs off.
    """
    risk = risk_at(confidence)
    changes = named_transforms(transforms) or {"noise": partial(add_noise, seed=seed)}
    return of_stress(
        Tested.of(model, X, y, groups, metric, n_jobs), changes, strengths, confidence, risk, seed
    )


def named_transforms(transforms: Transform | Mapping[str, Transform] | None) -> dict[str, Transform]:
    if callable(transforms):
        name = getattr(transforms, "__name__", "")
        return {name if name.isidentifier() else "the transform": transforms}
    if transforms is not None and not (
        isinstance(transforms, Mapping) and all(map(callable, transforms.values()))
    ):
        raise GlassworkError(
            "transforms must be a function of (table, strength), or a dict of such functions."
        )
    return dict(transforms or {})


def of_stress(
    every: Tested,
    changes: dict[str, Transform],
    strengths: Sequence[float],
    confidence: float,
    risk: float,
    seed: int,
) -> Check:
    if np.ndim(strengths) != 1 or not len(strengths):
        raise GlassworkError(
            f"strengths must be a list of numbers, weakest first, such as {list(STRENGTHS)}."
        )
    rows = every.affordable(2 * len(strengths), seed)
    intact, lines, findings = rows.losses(), [], []
    lead = rows.guessing_losses() - intact
    for name, change in changes.items():
        lines.append((name, 0.0, rows.score(), 0.0, 0.0, 0.0))
        for step, strength in enumerate(strengths):
            changed = change(rows.frame.copy(), strength)
            if changed is None or len(changed := rows.model.prepare(changed)) != len(rows):
                raise GlassworkError(f"The transform {name!r} must return the table, with the same rows.")
            prediction = rows.predict(changed)
            lines.append((name, strength, *_damage(rows, prediction, confidence)))
            if step or lead.mean() <= 0:
                continue
            rise = rows.losses(prediction) - intact
            if (p_value := len(changes) * p_above_zero(rise - FRAGILE * lead, rows.units)) <= risk:
                lost = float(rise.mean() / lead.mean())
                message = f"Under {name} of strength {strength:g}, the model loses {lost:.0%} of its lead over guessing."
                evidence = {"change": name, "strength": strength, "lost": lost, "p_value": p_value}
                findings.append(Finding("fragile", "warning", message, evidence))
    table = pd.DataFrame(lines, columns=["change", "strength", "score", "error_rise", "low", "high"])
    return Check(
        f"How {rows.metric.name} changes under {', '.join(changes)} of growing strength.",
        table,
        tuple(findings),
        _sampled(rows, every),
        lambda charts: [charts.stress(table)],
    )


def add_noise(frame: pd.DataFrame, strength: float, *, seed: int = 0) -> pd.DataFrame:
    """Normal noise on the columns with more than ten values, which keep their range and any whole numbers."""
    stream, noisy = generator(seed, "noise"), {}
    for name, values in numbers_in(frame, 11).items():
        least, low, high, most = np.nanquantile(values, [0, 0.25, 0.75, 1])
        # Outliers would inflate the plain standard deviation.
        spread = min(np.nanstd(values), (high - low) / 1.349 or np.inf)
        moved = np.clip(values + strength * spread * stream.normal(size=len(values)), least, most)
        noisy[name] = (
            moved if np.nansum(values % 1) else pd.Series(moved.round()).astype(frame[name].dtype).array
        )
    return with_columns(frame, noisy)


def _damage(rows: Tested, prediction: Array, confidence: float) -> tuple[float, float, float, float]:
    """The score, and the relative rise in squared error with its interval."""
    before, after = rows.losses() + 1e-12, rows.losses(prediction) + 1e-12
    factor = float(after.mean() / before.mean())
    error = mean_and_error(after - factor * before, rows.units)[1] / before.mean()
    reach = float(np.exp(min(ndtri((1 + confidence) / 2) * error / factor, 5)))
    return rows.score(prediction), factor - 1, factor / reach - 1, factor * reach - 1


def _sampled(rows: Tested, every: Tested) -> tuple[str, ...]:
    return (f"From {len(rows):,} of the {len(every):,} rows.",) * (rows is not every)
