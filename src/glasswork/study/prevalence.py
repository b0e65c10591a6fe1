"""A study's prevalences for new batches, from its kept predictions."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork import quantify, tables
from glasswork.core.errors import GlassworkError, check_choice, check_share
from glasswork.core.frames import as_frame
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.quantify.batches import Spool
from glasswork.quantify.probabilities import tilt
from glasswork.quantify.profile import read_profile
from glasswork.quantify.shift import SHIFTS, Reference, Tally
from glasswork.study.grouping import Grouping

if TYPE_CHECKING:
    from glasswork.study.study import Study

ROWS_AT_ONCE = 50_000
_CANDIDATES: dict[str, dict[str, list[Any]]] = {
    "PACC": {},
    "EMQ": {},
    "KDEyML": {"bandwidth": [0.02, 0.05, 0.1]},
    "DMy": {"bins": [8, 16]},
}
# With many classes, kernel densities cost batch rows × kept rows.
_MOST_ROWS_FOR_DENSITIES = 4000
_MOST_ROWS_TO_CHOOSE_BY = 20_000


def estimate_prevalence(
    study: "Study",
    data: Table,
    *,
    by: str | None = None,
    every: str = "month",
    shift: str = "auto",
    confidence: float = 0.95,
    n_jobs: int = -1,
) -> quantify.Estimate | quantify.GroupEstimates:
    """Each class's share of a table, a table's file or an iterator of tables, read once in bounded memory.

    Args:
        by: A column, for an estimate at each of its values.
        every: If `by` holds dates: "day", "week", "month", "quarter" or "year".
        shift: What moved since training: the mix of classes ("prior") or the features ("covariate").
            "auto" tests each batch, and spans both where the data cannot tell.
    """
    check_choice("shift", shift, SHIFTS)
    check_share("confidence", confidence)
    if (classes := study.classes_) is None:
        raise GlassworkError("This study predicts quantities, not classes, so it has no prevalences.")
    known = np.unique(study.kept.codes)
    reference, grouping = _reference(study, classes, known), Grouping(by, every)
    spool, unread = Spool(), tables.Unread(0, ())
    tallies: dict[Any, Tally] = {}
    for batch in _frames(data):
        if not len(batch):
            continue
        frame = study.complete(batch)
        absent = frame.columns.difference(batch.columns)
        if not tallies:  # A column that the model does not use may be absent, which is no shift.
            reference = replace(
                reference, columns=[one for one in reference.columns if one.name not in absent]
            )
        typed = study.cleaner.retype(frame)
        unread += study.cleaner.unread(frame)
        groups, keys = grouping.split(batch, typed.drop(columns=absent, errors="ignore"))
        probability = _among(study.outputs(typed, n_jobs), known)
        _gather(tallies, keys, reference.tally(typed, probability, groups, spool))
        grouping.check(len(tallies))
    if not tallies:
        raise GlassworkError("The table has no rows.")
    if unread.count():
        warnings.warn(repr(unread), tables.ReadingWarning, stacklevel=3)

    merged: dict[Any, Tally] = {}
    _gather(
        merged,
        grouping.labels({key: tally.scores.rows for key, tally in tallies.items()}),
        list(tallies.values()),
    )
    estimates = {
        label: _with_all_classes(reference.estimate(merged[label], shift, confidence), classes, known)
        for label in grouping.ordered(merged)
    }
    if grouping.by is None:
        return next(iter(estimates.values()))
    return quantify.GroupEstimates(grouping.by, estimates, study.to_model().positive)


def _gather(into: dict[Any, Tally], keys: list[Any], tallies: list[Tally]) -> None:
    for key, tally in zip(keys, tallies, strict=True):
        if into.setdefault(key, tally) is not tally:
            into[key].absorb(tally)


def _frames(data: Table) -> Iterator[pd.DataFrame]:
    if isinstance(data, str | PathLike):
        data = tables.read_batches(data, ROWS_AT_ONCE)
    for frame in map(as_frame, data if isinstance(data, Iterator) else [data]):
        yield from (frame.iloc[rows] for rows in blocks(len(frame), ROWS_AT_ONCE))


def _among(probability: Array, known: Array) -> Array:
    """Probabilities among the classes that were ever held out. A class of one row never is."""
    if len(known) == probability.shape[1]:
        return probability
    return tilt(probability[:, known] + 1e-12, np.ones(len(known)))


def _reference(study: "Study", classes: Array, known: Array) -> Reference:
    if len(known) < 2:
        raise GlassworkError("The study's held-out rows are all of one class, so its errors are unknown.")
    plain = quantify.PACC("precomputed").fit(_among(study.kept.probability, known), study.kept.codes)
    scorer = replace(plain.scorer_, classes=classes[known])
    chosen = None
    if study.quantifier is not None:
        check_choice("quantifier", study.quantifier.get("method"), _CANDIDATES)
        chosen = getattr(quantify, study.quantifier["method"])("precomputed")
        chosen = chosen.set_params(**study.quantifier["params"]).adopt(scorer)
    columns = read_profile(study.profile or {"columns": []}, known)
    return Reference(scorer, columns, chosen, tuple(study.record.unused))


def _with_all_classes(estimate: quantify.Estimate, classes: Array, known: Array) -> quantify.Estimate:
    """A class that was never held out gets no share, and all the room that the others leave."""
    if len(known) == len(classes):
        return estimate
    filled = {}
    for name, rest in {"value": 0, "low": 0, "high": 1 - estimate.low.sum(), "training": 0}.items():
        filled[name] = np.full(len(classes), float(rest))
        filled[name][known] = getattr(estimate, name)
    blind = (*estimate.blind, *np.delete(classes, known).tolist())
    return replace(estimate, classes=classes, blind=blind, **filled)  # type: ignore[arg-type]


def choose_quantifier(
    codes: Array, probability: Array, fold: Array | None, *, seed: int, n_jobs: int
) -> dict[str, Any] | None:
    """The quantifier with the least error under prior shift on the kept predictions, and every candidate's error.

    Each fold's predictions are a pool to sample from, for quantifiers fitted on the other folds' predictions.
    None if the kept rows are too few to choose by.
    """
    from glasswork import tune

    known, codes = np.unique(codes, return_inverse=True)
    many = len(known) > 2
    most = _MOST_ROWS_FOR_DENSITIES if many else _MOST_ROWS_TO_CHOOSE_BY
    names = [name for name in _CANDIDATES if name != "KDEyML" or not many or len(codes) <= most]
    rows = generator(seed, "quantifier").permutation(len(codes))[:_MOST_ROWS_TO_CHOOSE_BY]
    codes, probability = codes[rows], _among(probability[rows], known)
    fold = np.arange(len(rows)) % 5 if fold is None else fold[rows]
    splits = [(np.flatnonzero(fold != held), np.flatnonzero(fold == held)) for held in np.unique(fold)]
    splits = [split for split in splits if len(np.unique(codes[split[0]])) == len(known)]
    if not splits or len(known) < 2:
        return None
    objective = quantify.ShiftError("mae", quantify.UPP(500, 60 if many else 200), seed)
    options: dict[str, Any] = {
        "objective": objective,
        "cv": splits,
        "refit": False,
        "prune": False,
        "seed": seed,
        "n_jobs": n_jobs,
    }
    table: list[dict[str, Any]] = []
    for name in names:
        estimator = getattr(quantify, name)("precomputed")
        found = tune.search(
            estimator, _CANDIDATES[name], probability, codes, method="grid", threads=True, **options
        )
        table += [
            {"method": name, "params": dict(one.params), "mae": float(one.score)}
            for one in found.trials
            if one.complete
        ]
    table.sort(key=lambda entry: entry["mae"])
    return {**table[0], "candidates": table}
