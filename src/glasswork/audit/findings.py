"""What every check returns, the kinds of finding, and how the checks share the chance of a false alarm."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr

from glasswork.core.errors import GlassworkError
from glasswork.core.results import Result
from glasswork.core.types import Array

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

Severity = Literal["error", "warning", "note"]
SEVERITIES = ("error", "warning", "note")

#: Each test's part of the whole audit's chance of a false alarm. They add up to one.
RISK_SHARES = {
    "scores": 0.2,
    "weak_spots": 0.3,
    "shift": 0.2,
    "batch": 0.1,
    "shared_rows": 0.05,
    "stress": 0.05,
    "learning_curve": 0.1,
}

#: Every code and what to do about it. Among findings of one severity, earlier codes rank first.
ADVICE = {
    "shared-rows": "Test on rows that played no part in training. Scores on shared rows flatter the model.",
    "target-copy": "Leave the column out and train again.",
    "no-skill": "Check that the columns and labels are those of training, or test on more rows.",
    "not-monotone": "Train with a constraint, as gw.run(monotone=...) does.",
    "possible-leak": "If it is filled in only after the outcome, leave it out and train again.",
    "weak-spot": "Check these rows' labels, add training rows like them, or have them reviewed.",
    "miscalibrated": "Recalibrate on held-out rows before using the probabilities for costs or counts.",
    "biased": "Look for a change since training, or correct the predictions on held-out rows.",
    "shift": "Find the cause. If new rows will be like these, train on such rows.",
    "batch-shift": "Check how the batch was made. The test scores may not hold for it.",
    "stale-history": "Train on the recent rows alone, or weight them up.",
    "fragile": "Regularise, drop near-duplicate columns, or train on rows changed in the same way.",
    "gap-marker": "Turn the value into a gap, as gw.read(gaps=[...]) does, and train again.",
    "rare-class": "Collect more rows of it, or merge it with a neighbouring class.",
    "hurt-by-gaps": "Fill gaps in this column with a typical value, or train on rows that have them.",
    "refuses-gaps": "If new rows can have gaps, put an imputer before the model.",
    "hard-spot": "Look for a column that tells these rows apart, or have them reviewed.",
    "dominant-column": "Make sure that it is recorded in the same way when the model is in use.",
    "odd-cells": "Check the listed cells against their source; audit.odd_cells gives them all.",
    "outliers": "Check whether they are real, or slips of unit or typing.",
    "gaps": "Check that new rows will lack values for the same reasons.",
    "more-data": "Weigh that gain against the cost of labelling as many rows again.",
}


@dataclass(frozen=True)
class Finding:
    """One thing that could go wrong.

    Attributes:
        code: Its kind, which has an entry in the manual's page on audits.
        severity: "error" and "warning" are alarms. A "note" is a fact to know, which sound models show too.
        message: What was found, with its figures.
        evidence: The same figures, as plain data.
    """

    code: str
    severity: Severity
    message: str
    evidence: dict[str, Any] = field(default_factory=dict)

    @property
    def advice(self) -> str:
        """What to do."""
        return ADVICE[self.code]

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}] {self.message} {self.advice}"


def ranked(findings: list[Finding]) -> tuple[Finding, ...]:
    codes = list(ADVICE)
    return tuple(sorted(findings, key=lambda one: (SEVERITIES.index(one.severity), codes.index(one.code))))


@dataclass(frozen=True, repr=False, eq=False)
class Check(Result):
    """The outcome of one check.

    Attributes:
        verdict: What was measured or found, in a sentence.
        table: The measurements.
        findings: What deserves attention.
        notes: How far the check went.
    """

    verdict: str
    table: pd.DataFrame
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    #: Draws the charts, given the module `audit.charts`, which is slow to import.
    draw: Callable[[Any], list[Any]] | None = None

    def frame(self) -> pd.DataFrame:
        return self.table.copy()

    def headline(self) -> str:
        return self.verdict

    def remarks(self) -> list[str]:
        return [*map(str, self.findings), *self.notes]

    def charts(self) -> "list[Chart]":
        """Every chart that it has."""
        from glasswork.audit import charts

        return [] if self.draw is None or not len(self.table) else self.draw(charts)

    def chart(self) -> "Chart":
        if not (drawn := self.charts()):
            raise GlassworkError(f"There is nothing to draw. {self.verdict}")
        return drawn[0]


def mean_and_error(values: Array, units: Array) -> tuple[float, float]:
    """The mean and its standard error, where rows of one unit need not be independent."""
    sums, count = np.bincount(units, values - values.mean()), np.count_nonzero(np.bincount(units))
    return float(values.mean()), float(np.sqrt(sums @ sums * count / max(count - 1, 1)) / len(values))


def p_above_zero(values: Array, units: Array, least_error: float = 0.0) -> float:
    """The one-sided p-value for a mean above zero. Only units with a value count towards its degrees of freedom."""
    mean, error = mean_and_error(values, units)
    freedom = np.count_nonzero(np.bincount(units[values != 0])) - 1
    if mean <= 0 or freedom < 1:
        return 1.0
    return float(stdtr(freedom, -mean / max(error, least_error, 1e-12 * mean)))
