"""From labelled rows to a study: splitting, training, the decision rule and the evidence."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError
from glasswork.core.frames import take
from glasswork.core.goals import Floor, Prevalence
from glasswork.core.model import apply_link
from glasswork.core.progress import progress
from glasswork.core.protocols import Split
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.decide.costs import cost_matrix
from glasswork.study import checking
from glasswork.study.evidence import Evidence
from glasswork.study.portfolio.task import Problem
from glasswork.study.portfolio.training import Effort, Trained, Trainer
from glasswork.study.preparing import Labelled, monotone_columns
from glasswork.study.record import Record
from glasswork.study.rule import Rule, as_cost, floor_share, rule_for
from glasswork.study.study import Study, link_for

BACKGROUND_ROWS = 300
# Past this many rows, one held-out fifth measures a model well enough.
_MOST_ROWS_TO_CROSS_VALIDATE = 100_000
_USUAL_TRIALS = 10


@dataclass(frozen=True)
class Layout:
    """`fit` and `floor` are positions of rows; `splits` are positions within `fit`."""

    fit: Array
    floor: Array | None
    splits: list[Split]


def adopt_costs(data: Labelled, costs: Any, has_goal: bool) -> Array | None:
    """The matrix for many classes. With two, it becomes the goal."""
    if data.target.classes is None or has_goal:
        raise GlassworkError(
            "costs= is a goal of its own, for a target of classes. Give it or goal=, not both."
        )
    matrix = cost_matrix(costs, data.target.classes)
    if data.positive is None:
        return matrix
    data.goal = as_cost(matrix, data.positive)
    return None


def lay_out(data: Labelled, confidence: float, seed: int) -> Layout:
    """Set rows aside for a floor, and cut the rest into folds."""
    labels = None if data.target.classes is None else data.target.values
    # The splitters find duplicates, and they are known already, so each row's group stands in for its cells.
    units = np.arange(len(data.typed)) if data.groups is None else data.groups
    cells = np.arange(len(units), dtype=float)[:, None] if data.groups is None else data.typed
    fit, floor = np.arange(len(units)), None
    if isinstance(data.goal, Floor):
        share = floor_share(data.goal, data.target.values == data.positive, data.groups, confidence)
        fit, floor = tables.holdout(
            cells, labels, share=share, groups=data.groups, time=data.moments, seed=seed
        )
    rows = take(cells, fit), take(labels, fit)
    apart = {"groups": take(data.groups, fit), "time": take(data.moments, fit), "seed": seed}
    if len(fit) > _MOST_ROWS_TO_CROSS_VALIDATE:
        return _checked(data, Layout(fit, floor, [tables.holdout(*rows, share=0.2, **apart)]))
    count = int(np.clip(len(np.unique(units[fit])), 2, 5 if data.moments is None else 4))
    return _checked(data, Layout(fit, floor, tables.folds(*rows, count=count, **apart)))


def _checked(data: Labelled, layout: Layout) -> Layout:
    """Refuse groups or times that leave only one class to learn from, or to be scored on."""

    def is_mixed(rows: Array) -> bool:
        return bool(np.ptp(data.target.values[rows]))

    if data.target.classes is None:
        return layout
    scored = [layout.fit[test] for train, test in layout.splits if is_mixed(layout.fit[train])]
    if scored and is_mixed(np.concatenate(scored)) and (layout.floor is None or is_mixed(layout.floor)):
        return layout
    where = "group" if data.moments is None else "period"
    raise GlassworkError(
        f"A class of {data.target.names[0]!r} is confined to one {where}, or nearly so, so no model can both learn it "
        f"and be scored on it. Add rows of it from other {where}s, or do not split by this column."
    )


def build(
    data: Labelled,
    layout: Layout,
    effort: Effort,
    tested: tuple[pd.DataFrame, Array, Array | None] | None,
    costs: Array | None,
    monotone: dict[str, int],
    confidence: float,
    seed: int,
) -> Study:
    cleaner, target = data.cleaner, data.target
    typed = data.typed if layout.floor is None else data.typed.iloc[layout.fit]
    directions = monotone_columns(cleaner, monotone)
    if monotone and target.loss == "softmax":
        raise GlassworkError(
            "monotone needs one score to constrain. With many classes, name one with positive=."
        )
    problem = Problem(
        loss="absolute" if data.goal.name in ("mae", "mape") else target.loss,
        kinds=tuple(column.kind for column in cleaner.columns_),
        levels=tuple(column.levels for column in cleaner.columns_),
        # The raw score is for the second class.
        monotone=tuple(-own for own in directions) if data.positive == 0 else directions,
        refit=data.moments is not None,
        seed=seed,
    )
    source = np.array([column.source for column in cleaner.columns_])
    truth = target.rows(layout.fit).truth
    if effort.deadline is not None:
        effort = replace(effort, deadline=effort.deadline - _seconds_to_finish(data))
    trainer = Trainer(
        problem, cleaner.encode(typed), truth, layout.splits, _weights(data.goal.name, truth), source, effort
    )
    with progress("Training", 1) as advance:
        leaks = _leak_records(data, layout, trainer)
        trained = replace(trainer, advance=_Meter(advance, effort)).train()
    kept = _evidence(data, layout, trained)

    read = trained.predictor.columns_read(len(source))
    unused = [name for at, name in enumerate(cleaner.features_) if not read[source == at].any()]
    record = Record(
        goal=data.goal.name,
        confidence=confidence,
        rows=len(data.typed),
        seed=seed,
        trials=trained.trials,
        seconds=0.0,
        interrupted=trained.interrupted,
        monotone=monotone,
        leaderboard=_leaderboard(data, layout, trained),
        leaks=leaks,
        unused=unused,
        notes=data.notes
        + [f"A trial failed and was passed over. {failure}" for failure in dict.fromkeys(trained.failures)],
    )
    sample = np.sort(generator(seed, "background").permutation(len(typed))[:BACKGROUND_ROWS])
    study = Study(
        cleaner,
        trained.predictor,
        target.names,
        target.classes,
        Rule(),
        kept,
        typed.iloc[sample].reset_index(drop=True),
        record,
    )

    def scored(rows: pd.DataFrame, outcomes: Array, groups: Array | None) -> Evidence:
        return Evidence(outcomes, study.outputs(rows, effort.n_jobs), groups=groups)

    floor_rows = None
    if layout.floor is not None:
        floor_rows = scored(
            data.typed.iloc[layout.floor], target.values[layout.floor], take(data.groups, layout.floor)
        )
    record = replace(record, findings=checking.findings(study, typed, trained.rows))
    study = replace(study, record=record, floor_rows=floor_rows, test_rows=tested and scored(*tested))
    if target.classes is None:
        return study

    from glasswork.quantify.profile import profile_columns

    quantifier = None
    if isinstance(data.goal, Prevalence):
        from glasswork.study.prevalence import choose_quantifier

        quantifier = choose_quantifier(
            kept.codes, kept.probability, kept.fold, seed=seed, n_jobs=effort.n_jobs
        )
    return replace(
        study,
        rule=rule_for(data.goal, kept, floor_rows, data.positive, costs, confidence),
        profile=profile_columns(typed.iloc[trained.rows], kept.codes, kept.probability),
        quantifier=quantifier,
    )


def _seconds_to_finish(data: Labelled) -> float:
    """A rough allowance for the steps after the blend."""
    return (
        0.02
        + 5e-8 * data.typed.size
        + checking.seconds_to_check(data.typed)
        + 1e-5 * min(len(data.typed), 50_000) * isinstance(data.goal, Floor)
        + 1.0 * isinstance(data.goal, Prevalence)
    )


def _weights(goal: str, truth: Array) -> Array | None:
    """A relative error is an absolute or squared one in which small values count for more."""
    if goal not in ("mape", "rmspe"):
        return None
    if (truth == 0).any():
        raise GlassworkError(
            f"{goal} divides by the target, which is 0 in {(truth == 0).any(axis=1).sum():,} rows. Use mae or rmse."
        )
    weight = (np.abs(truth) / np.abs(truth).mean(axis=0)).mean(axis=1) ** (-1 if goal == "mape" else -2)
    return np.asarray(weight / weight.mean())


def _evidence(data: Labelled, layout: Layout, trained: Trained, raw: Array | None = None) -> Evidence:
    rows = layout.fit[trained.rows]
    prediction = apply_link(link_for(data.target.classes), trained.raw if raw is None else raw)
    return Evidence(data.target.values[rows], prediction, trained.fold, take(data.groups, rows))


def _leaderboard(data: Labelled, layout: Layout, trained: Trained) -> list[dict[str, Any]]:
    return [
        {
            "model": each.learner.name + ", selected columns" * each.selected,
            "loss": _evidence(data, layout, trained, each.raw).loss(),
            "weight": float(share),
            "seconds": round(each.seconds, 3),
        }
        for each, share in zip(trained.candidates, trained.shares, strict=True)
    ]


def _leak_records(data: Labelled, layout: Layout, trainer: Trainer) -> list[dict[str, Any]]:
    """Each leak, and for the suspects what a quick model scores without them."""
    features = data.cleaner.features_
    records = [
        {"column": leak.column, "kind": leak.kind, "reason": leak.reason, "used": leak.column in features}
        for leak in data.leaks
    ]
    suspects = [record for record in records if record["kind"] == "suspect" and record["used"]]
    others = ~np.isin(trainer.source, [features.index(record["column"]) for record in suspects])
    if suspects and others.any():
        deadline = trainer.effort.deadline
        soon = None if deadline is None else time.time() + (deadline - time.time()) / 3
        quick = trainer.on_columns(
            others, replace(trainer.effort, trials=3, deadline=soon, select=False)
        ).train()
        if quick.interrupted:
            raise KeyboardInterrupt
        evidence = _evidence(data, layout, quick)
        for record in suspects:
            record["without"] = evidence.value(evidence.main_metric)
    return records


class _Meter:
    """Progress by the clock under a budget, and otherwise by trials."""

    def __init__(self, advance: Any, effort: Effort) -> None:
        self._advance, self._effort, self._started, self._shown = advance, effort, time.time(), 0.0

    def __call__(self) -> None:
        deadline = self._effort.deadline
        if deadline is None:
            share = self._shown + 1 / (self._effort.trials or _USUAL_TRIALS)
        else:
            share = (time.time() - self._started) / max(deadline - self._started, 1e-9)
        self._advance(min(share, 0.98) - self._shown)
        self._shown = min(share, 0.98)
