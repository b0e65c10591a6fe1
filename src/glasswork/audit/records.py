"""Checks of the data: its columns and classes, leaks, rows shared with training, and shift."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.audit.findings import Check, Finding, Severity
from glasswork.audit.rows import numbers_in, risk_at
from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame, select
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.models.targets import Target, read_target

#: A shift that moves a smaller share of the rows is not raised, however sure it is.
LEAST_SHIFT = 0.05
_RARE_ROWS, _MANY_GAPS, _FINE_VALUES, _SHIFTS_NAMED = 20, 0.05, 50, 5


def data_quality(X: Table, y: Any = None) -> Check:
    """Each column's share of gaps, its outliers and gap markers such as -999; and, given `y`, rare classes."""
    return of_quality(as_frame(X), None if y is None else read_target(y))


def of_quality(frame: pd.DataFrame, target: Target | None, which: str = "rows") -> Check:
    numbers, markers = numbers_in(frame), tables.find_markers(frame)
    gaps = {str(name): float(share) for name, share in frame.isna().mean().items()}
    findings: list[Finding] = []
    if target is not None and target.classes is None:
        numbers |= dict(zip(target.names, target.values.T, strict=True))
    elif target is not None:
        findings += rare_classes(target, which)
    for name, values in markers.items():
        marked = frame[name].isin(values).to_numpy()
        numbers[name] = np.where(marked, np.nan, numbers.get(name, np.nan))
        message = f"{name!r} holds {values[0]:.12g}, a likely code for a gap, in {marked.sum():,} {which}."
        # A large positive value may be a cap on real ones.
        severity: Severity = "warning" if values[0] < 0 else "note"
        findings.append(Finding("gap-marker", severity, message, {"column": name, "values": values}))
    far = {name: int(tables.outliers(values).sum()) for name, values in numbers.items()}
    if outlying := {name: count for name, count in far.items() if count}:
        message = f"Values far outside the rest of their column: {_largest(outlying, '{:,}')}."
        findings.append(Finding("outliers", "note", message, {"counts": outlying}))
    if gappy := {name: share for name, share in gaps.items() if share >= _MANY_GAPS}:
        findings.append(
            Finding(
                "gaps", "note", f"Columns with many gaps: {_largest(gappy, '{:.0%}')}.", {"shares": gappy}
            )
        )
    table = pd.DataFrame(
        [(name, gaps.get(name, 0.0), far.get(name, 0)) for name in {**gaps, **far}],
        columns=["column", "gaps", "outliers"],
    ).sort_values(["gaps", "outliers"], ascending=False, kind="stable", ignore_index=True)
    return Check(
        f"Of {len(table)} columns, {(table['gaps'] > 0).sum()} have gaps and {len(outlying)} have outliers.",
        table,
        tuple(findings),
        draw=lambda charts: (
            [charts.bars(table[table["gaps"] > 0], "column", "gaps", "Share of rows", "Gaps")]
            * bool(table["gaps"].any())
        ),
    )


def rare_classes(target: Target, which: str) -> Iterator[Finding]:
    """Classes with under a tenth of an even share. With few rows too, little can be learned or shown about them."""
    assert target.classes is not None
    counts = np.bincount(target.values[target.known], minlength=len(target.classes))
    rare = counts < 0.1 * counts.mean()
    levels: list[tuple[Severity, Array]] = [("warning", counts < _RARE_ROWS), ("note", counts >= _RARE_ROWS)]
    for severity, chosen in levels:
        if found := {str(target.classes[at]): int(counts[at]) for at in np.flatnonzero(rare & chosen)}:
            message = f"Classes with few of the {counts.sum():,} {which}: {_largest(found, '{:,}')}."
            yield Finding("rare-class", severity, message, {"counts": found})


def _largest(amounts: dict[str, Any], form: str, limit: int = 4) -> str:
    names = sorted(amounts, key=lambda name: -amounts[name])
    rest = f" and {len(names) - limit} more" * (len(names) > limit)
    return ", ".join(f"{name!r} ({form.format(amounts[name])})" for name in names[:limit]) + rest


def leaks(X: Table, y: Any, *, classify: bool | None = None, seed: int = 0) -> Check:
    """`tables.find_leaks`, as findings. A column that is only much the strongest gets a note: it may be honest."""
    found, findings = tables.find_leaks(X, y, classify=classify, seed=seed), []
    for leak in found.found:
        evidence = {"column": leak.column, "metric": found.metric, "score": leak.score}
        if leak.kind == "copy":
            findings.append(Finding("target-copy", "error", leak.reason, evidence))
        else:
            findings.append(
                Finding("possible-leak", "warning" if leak.score >= 0.98 else "note", leak.reason, evidence)
            )
    return Check(found.headline(), found.frame(), tuple(findings), draw=lambda _: [found.chart()])


def shared_rows(train: Table, test: Table, *, confidence: float = 0.95, seed: int = 0) -> Check:
    """The test rows whose cells all equal a training row's.

    In a table of coarse columns rows coincide by chance. There, it is a finding only if test rows have a twin in
    training significantly more often than training rows do.
    """
    from scipy.stats import hypergeom

    risk, test = risk_at(confidence), as_frame(test)
    train = select(as_frame(train), list(test.columns))
    if not len(train) or not len(test):
        raise GlassworkError("Both tables need rows to compare.")
    known = tables.row_hashes(train)
    shared = np.flatnonzero(np.isin(tables.row_hashes(test), known))
    share, findings, notes = len(shared) / len(test), [], []
    verdict = f"{len(shared):,} of the {len(test):,} test rows ({share:.1%}) also stand in the training rows."
    if len(shared):
        twins = int(pd.Series(known).duplicated(keep=False).sum())
        # Pairs of training rows are counted twice, so halving keeps the test on the safe side.
        p_value = hypergeom.sf(
            len(shared) - 1, len(test) + len(train) // 2, len(shared) + twins // 2, len(test)
        )
        if p_value <= risk or _are_records(train, test, known, seed):
            # A few repeats are no alarm where the training rows repeat each other about as often.
            unusual = share >= 0.002 and (p_value <= risk or share > 4 * twins / len(train))
            severity: Severity = "error" if share >= 0.02 else "warning" if unusual else "note"
            evidence = {"rows": len(shared), "share": share, "first": shared[:20].tolist()}
            findings.append(Finding("shared-rows", severity, verdict, evidence))
        else:
            notes.append("With columns this coarse, that many can coincide by chance.")
    return Check(verdict, pd.DataFrame({"row": test.index[shared]}), tuple(findings), tuple(notes))


def _are_records(train: pd.DataFrame, test: pd.DataFrame, known: Array, seed: int) -> bool:
    """Whether rows are too detailed to coincide: two columns are fine, and rows put together at random never match."""
    if (train.head(5000).nunique() >= _FINE_VALUES).sum() < 2:
        return False
    stream, count = generator(seed, "shared"), min(20 * len(test), max(len(test), 50_000))
    mixed = pd.DataFrame(
        {name: cells.array.take(stream.integers(len(test), size=count)) for name, cells in test.items()}
    )
    hashes = tables.row_hashes(mixed)
    return not (np.isin(hashes, known) & ~np.isin(hashes, tables.row_hashes(test))).any()


def shift(
    reference: Table, batch: Table, *, least: float = LEAST_SHIFT, confidence: float = 0.95, seed: int = 0
) -> Check:
    """`tables.drift`, as findings: the columns that differ by more than chance, in at least `least` of the rows."""
    return of_shift(as_frame(reference), as_frame(batch), risk_at(confidence), seed, least=least)


def of_shift(
    reference: pd.DataFrame,
    batch: pd.DataFrame,
    risk: float,
    seed: int,
    *,
    least: float = LEAST_SHIFT,
    code: str = "shift",
    severity: Severity = "warning",
) -> Check:
    found = tables.drift(reference, batch, confidence=1 - risk, seed=seed)
    table = found.frame()
    moved = table[table["drifted"] & (table["distance"] >= least)].drop(columns="drifted")
    if not len(moved):
        verdict = f"None of the {len(table)} columns has shifted by more than chance and enough to matter."
        return Check(verdict, table, (), tuple(found.remarks()), lambda _: [found.chart()])
    verdict = f"{len(moved)} of {len(table)} columns shifted: {listing(moved['column'], _SHIFTS_NAMED)}."
    rows = "the batch" if code == "batch-shift" else "these rows"
    findings = [
        Finding(
            code,
            severity,
            f"{line['column']!r} differs between the training rows and {rows}: {line['change']}.",
            line,
        )
        for line in moved.head(_SHIFTS_NAMED).to_dict("records")
    ]
    if len(rest := moved["column"][_SHIFTS_NAMED:]):
        findings.append(Finding(code, severity, f"So do {listing(rest)}.", {"columns": rest.tolist()}))
    return Check(verdict, table, tuple(findings), tuple(found.remarks()), lambda _: [found.chart()])
