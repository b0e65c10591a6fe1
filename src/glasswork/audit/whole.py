"""The whole audit: every check that the given model and rows allow."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.audit import learning, records, robustness
from glasswork.audit.cells import odd_cells
from glasswork.audit.derivatives import slopes
from glasswork.audit.doubt import of_uncertainty
from glasswork.audit.findings import RISK_SHARES, Check, Finding
from glasswork.audit.monotone import monotonicity, of_outputs, read_claims
from glasswork.audit.outcome import CHECKS, Audit
from glasswork.audit.performance import of_scores
from glasswork.audit.rows import Rows, Tested, engines, numbers_in, risk_at, with_columns
from glasswork.audit.subgroups import of_weak_spots
from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.frames import as_frame, count_rows, native
from glasswork.core.metrics import Metric
from glasswork.core.model import Model
from glasswork.core.parallel import one_thread
from glasswork.core.progress import progress
from glasswork.core.types import Table
from glasswork.models.targets import Target

_NO_TRAIN = "It needs the training rows: give train= (--train)."
#: Without stated claims, this many of the most important columns are surveyed for monotonicity.
_SURVEYED = 6
#: Blanking a column costs a prediction, so a wider table has only its most important ones blanked.
_BLANKED = 100
#: Shuffling a column of a black box does too.
_MOST_SHUFFLED = 500


def check(
    model: Any,
    X: Table,
    y: Any,
    *,
    train: tuple[Table, Any] | None = None,
    batch: Table = None,
    metric: str | Metric | None = None,
    monotone: Mapping[str, int] | None = None,
    transforms: robustness.Transform | Mapping[str, robustness.Transform] | None = None,
    strengths: Sequence[float] = robustness.STRENGTHS,
    groups: Any = None,
    time: Any = None,
    refit: Any = None,
    output: Any = None,
    skip: str | Iterable[str] = (),
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Audit:
    """Audit a model on rows `X` and `y` that it did not learn from.

    The tests share one budget: for a sound model and sound data, the chance that any of them raises an alarm is
    at most 1 - `confidence`.

    Args:
        model: Anything that `as_model` takes.
        train: The (X, y) that it learned from, for shared rows, shift and the learning curve.
        batch: New rows, with no outcomes, to compare with the training rows.
        metric: The score to follow through the checks. By default AUC or R².
        monotone: Columns with which the prediction must never fall (1) or never rise (-1). A study brings its own.
        transforms: Your own changes to try beside noise, at each of `strengths`; see `stress`.
        groups: A column's name, or a value for each test row, where rows belong together, such as a customer's.
        time: When each training row occurred, or that column's name. The learning curve is then by history.
        refit: What the learning curve fits; see `learning_curve`.
        output: The class or output for monotonicity and slopes, where the model has many.
        skip: Names of checks to leave out.
    """
    risk = risk_at(confidence)
    check_count("seed", seed, least=0)
    left_out = [skip] if isinstance(skip, str) else list(skip)
    for name in left_out:
        check_choice("check", name, CHECKS)
    if train is None and (time is not None or refit is not None):
        raise GlassworkError("time= and refit= are for the learning curve. Give train= (--train) too.")
    with one_thread():
        rows = Tested.of(model, X, y, groups, metric, n_jobs)
        # What the user asked for by name must not be passed over, so its faults are raised.
        asked = {"monotonicity": monotone, "stress": transforms, "learning_curve": refit, "batch": batch}
        if monotone:
            read_claims(rows.frame, monotone)
        if output is not None:
            rows.model.find_output(output, rows.prediction.shape[1])
        named = isinstance(groups, str) and isinstance(train, tuple | list) and groups in as_frame(train[0])
        learned = None if train is None else learning.read_train(rows, train, groups if named else None)
        plan = _Plan(
            rows,
            learned,
            # A background that the user attached to a Model need not be training rows.
            None if isinstance(model, Model) else rows.model.background,
            groups is None or named,
            confidence,
            {name: risk * share for name, share in RISK_SHARES.items()},
            seed,
            {},
        )
        moments = None if train is None or learned is None else learning.read_time(train, time, learned)
        steps = plan.steps() | {
            "stress": partial(plan.stress, robustness.named_transforms(transforms), strengths),
            "monotonicity": partial(plan.monotonicity, monotone, _own_claims(model, rows), output),
            "slopes": partial(plan.slopes, output),
            "learning_curve": partial(plan.learning_curve, moments, learning.refit_for(model, refit)),
            "batch": partial(plan.batch, batch),
        }
        skipped = dict.fromkeys(left_out, "It was left out on request.")
        with progress("Auditing", len(CHECKS)) as advance:
            for name in (name for name in CHECKS if name not in left_out):
                try:
                    plan.done[name] = steps[name]()
                except ValueError as error:  # Also a model that refuses changed rows.
                    if asked.get(name) is not None:
                        raise
                    skipped[name] = f"{'It failed: ' * (not isinstance(error, GlassworkError))}{error}"
                advance()
    unlabelled = count_rows(native(y)) - len(rows)
    notes = (f"{unlabelled:,} test rows have no outcome and were left out.",) * (unlabelled > 0)
    return Audit(plan.done, skipped, len(rows), confidence, notes)


def _own_claims(model: Any, rows: Tested) -> dict[str, int]:
    """The constraints that a study was trained under, for the columns that vary here."""
    claims = getattr(getattr(model, "record", None), "monotone", {})
    claims = {tables.find_column(rows.frame, name): sign for name, sign in claims.items()}
    return {name: sign for name, sign in claims.items() if name in numbers_in(rows.frame.filter([name]))}


@dataclass(frozen=True)
class _Plan:
    """Each step gives its check, or raises GlassworkError with the reason that it cannot run.

    Attributes:
        sample: Some training rows that came with the model.
        independent: Whether rows can be thinned to independent ones on both sides of a test for shift.
    """

    rows: Tested
    train: Rows | None
    sample: pd.DataFrame | None
    independent: bool
    confidence: float
    risks: dict[str, float]
    seed: int
    done: dict[str, Check]

    def steps(self) -> dict[str, Callable[[], Check]]:
        rows, confidence, seed = self.rows, self.confidence, self.seed
        return {
            "scores": lambda: of_scores(rows, confidence, self.risks["scores"], seed),
            "weak_spots": lambda: of_weak_spots(rows, self.risks["weak_spots"], seed),
            "uncertainty": lambda: of_uncertainty(rows, confidence, seed),
            "reliance": self.reliance,
            "missing": self.missing,
            "data_quality": self.data_quality,
            "odd_cells": lambda: odd_cells(rows.frame, seed=seed),
            "leaks": self.leaks,
            "shared_rows": self.shared_rows,
            "shift": self.shift,
        }

    def reliance(self) -> Check:
        if self.rows.frame.shape[1] > _MOST_SHUFFLED and self.rows.model.structure is None:
            raise GlassworkError(
                f"With over {_MOST_SHUFFLED} columns it is slow. To wait, call audit.reliance."
            )
        return robustness.of_reliance(self.rows, self.confidence, self.seed)

    def missing(self) -> Check:
        if self.rows.frame.shape[1] <= _BLANKED:
            return robustness.of_missing(self.rows, self.confidence, self.seed)
        if "reliance" not in self.done:
            raise GlassworkError(f"With over {_BLANKED} columns it is slow. To wait, call audit.missing.")
        among = self.done["reliance"].table["feature"].head(_BLANKED).tolist()
        found = robustness.of_missing(self.rows, self.confidence, self.seed, among)
        return replace(found, notes=(*found.notes, f"Only the {_BLANKED} most important columns were tried."))

    def stress(self, changes: dict[str, robustness.Transform], strengths: Sequence[float]) -> Check:
        if numbers_in(self.rows.frame, 11):
            changes = {"noise": partial(robustness.add_noise, seed=self.seed)} | changes
        if not changes:
            raise GlassworkError("No column of numbers has enough values to add noise to. Give transforms=.")
        return robustness.of_stress(
            self.rows, changes, strengths, self.confidence, self.risks["stress"], self.seed
        )

    def monotonicity(self, claims: Mapping[str, int] | None, own: Mapping[str, int], output: Any) -> Check:
        rows = self.rows
        run = partial(monotonicity, rows.model, rows.frame, output=output, seed=self.seed, n_jobs=rows.n_jobs)
        if claims:
            return run(claims)
        # A study's constraints are on its positive class, whichever class was asked about, or on all its outputs.
        if own and (rows.classes is not None or len(rows.targets) == 1):
            return run(own, output=None)
        if own:
            names = rows.model.output_names(len(rows.targets))
            return of_outputs({str(name): run(own, output=name) for name in names})
        numbers = numbers_in(rows.frame)
        order = self.done["reliance"].table["feature"] if "reliance" in self.done else numbers
        return run([name for name in order if name in numbers][:_SURVEYED], effort=20_000, rows=50)

    def slopes(self, output: Any) -> Check:
        inside = engines(self.rows.model)
        if not any(hasattr(one, "trees") for one in inside) and not (
            inside and all(hasattr(one, "gradient") for one in inside)
        ):
            raise GlassworkError("The model is not known to be smooth. If it is, call audit.slopes.")
        return slopes(
            self.rows.model, self.rows.frame, output=output, confidence=self.confidence, seed=self.seed
        )

    def learning_curve(self, moments: pd.Series | None, refit: Any) -> Check:
        if self.train is None:
            raise GlassworkError(_NO_TRAIN)
        risk = self.risks["learning_curve"]
        return learning.of_learning(self.rows, self.train, moments, refit, self.confidence, risk, self.seed)

    def data_quality(self) -> Check:
        found = records.of_quality(self.rows.frame, _target(self.rows), "test rows")
        if self.train is None:
            return found
        learned = records.of_quality(self.train.frame, _target(self.train), "training rows").findings
        return replace(found, findings=(*found.findings, *(one for one in learned if one.severity != "note")))

    def leaks(self) -> Check:
        rows = self.rows if self.train is None or len(self.train) < len(self.rows) else self.train
        return records.leaks(rows.frame, rows.y, classify=rows.classes is not None, seed=self.seed)

    def shared_rows(self) -> Check:
        compare = partial(records.shared_rows, confidence=1 - self.risks["shared_rows"], seed=self.seed)
        if self.train is not None:
            return compare(self.train.frame, self.rows.frame)
        if self.sample is None:
            raise GlassworkError(_NO_TRAIN)
        found = compare(self.rows.frame, self.sample)
        verdict = (
            f"{len(found.table):,} of the {len(self.sample):,} training rows that the model holds as a sample "
            "stand among the test rows."
        )
        findings = [
            Finding(one.code, one.severity, verdict, {"rows": len(found.table)}) for one in found.findings
        ]
        return Check(verdict, pd.DataFrame(), tuple(findings), found.notes)

    def shift(self) -> Check:
        if self.train is not None:
            before, after = (_thinned(rows, self.rows.targets) for rows in (self.train, self.rows))
        elif self.sample is not None:
            before, after = self.sample, _thinned(self.rows, ())
        else:
            raise GlassworkError(_NO_TRAIN)
        # Rows that belong together differ by more than the test allows for.
        severity: Any = "warning" if self.independent else "note"
        return records.of_shift(before, after, self.risks["shift"], self.seed, severity=severity)

    def batch(self, batch: Table) -> Check:
        if batch is None:
            raise GlassworkError("It needs new rows: give batch= (--batch).")
        new = self.rows.model.prepare(batch)
        new = new.iloc[np.unique(tables.duplicates(new), return_index=True)[1]]
        before = _thinned(self.train or self.rows, ())
        found = records.of_shift(before, new, self.risks["batch"], self.seed, code="batch-shift")
        return replace(
            found, notes=found.notes + ("The test rows stood in for the training rows.",) * (not self.train)
        )


def _target(rows: Rows) -> Target:
    return Target(rows.targets, rows.truth, rows.classes)


def _thinned(rows: Rows, targets: Sequence[str]) -> pd.DataFrame:
    """One row of each unit, with its outcomes under the names `targets`."""
    rows = rows.take(np.unique(rows.units, return_index=True)[1])
    outcomes = rows.y.reshape(len(rows), -1).astype(float if rows.classes is None else str).T
    names = [f"{name} (the target)" if name in rows.frame else name for name in targets]
    return with_columns(rows.frame, dict(zip(names, outcomes, strict=False)))
