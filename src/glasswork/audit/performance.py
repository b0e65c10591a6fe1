"""Scores with intervals, and whether the predictions are right on average."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from glasswork.audit.findings import Check, Finding, p_above_zero
from glasswork.audit.rows import Tested, metric_for, risk_at
from glasswork.core.metrics import Metric
from glasswork.core.page import format_cell
from glasswork.core.types import Array, Table

#: An error of this much in log-odds, or of this share of the RMSE, is no fault: any fitted model has some.
TOLERANCE = 0.15
#: A smaller error in a probability is never raised.
_LEAST_GAP = 0.01
_BINS, _MOST_ROWS = 5, 100_000


def scores(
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
    """Scores with intervals, and a test of calibration or of bias. The options are those of `check`.

    Its charts are calibration, ROC and precision-recall, or the residuals.
    """
    risk = risk_at(confidence)
    return of_scores(Tested.of(model, X, y, groups, metric, n_jobs), confidence, risk, seed)


def of_scores(every: Tested, confidence: float, risk: float, seed: int) -> Check:
    rows = every.sample(_MOST_ROWS, seed)
    if rows.classes is None:
        names = ["r2", "rmse", "mae"]
    else:
        names = ["auc", "average_precision", "accuracy"]
        names += ["recall", "precision"] if len(rows.classes) == 2 else ["balanced_accuracy"]
        names += ["log_loss", "brier"] * rows.has_probabilities
    metrics = {one.name: one for one in (rows.metric, *(metric_for(rows.model, name) for name in names))}
    metrics[rows.metric.name] = rows.metric
    lines = {name: rows.interval(one, confidence) for name, one in metrics.items()}
    findings = off_average(rows, risk)
    value, low, high = lines[names[0]]
    if not low > (0 if rows.classes is None else 0.5):
        figures = "cannot be computed" if np.isnan(low) else f"is {value:.3f} ({low:.3f} to {high:.3f})"
        message = f"These rows do not show that the model beats guessing: {names[0]} {figures}."
        evidence = {"metric": names[0], "value": value, "low": low, "high": high}
        findings.insert(0, Finding("no-skill", "error", message, evidence))
    notes = [f"Scored on a sample of the {len(every):,} rows."] * (rows is not every)
    if rows.classes is not None and not rows.has_probabilities:
        notes.append("The model gives no probabilities, so calibration was not tested.")
    shown = "{} ({} to {}".format(*map(format_cell, lines[rows.metric.name]))
    return Check(
        f"{rows.metric.name} is {shown}, at {confidence * 100:g}%) on {len(rows):,} rows.",
        pd.DataFrame(
            [(name, *line) for name, line in lines.items()], columns=["measure", "value", "low", "high"]
        ),
        tuple(findings),
        tuple(notes),
        lambda charts: charts.of_scores(rows),
    )


def off_average(rows: Tested, risk: float) -> list[Finding]:
    """Miscalibration or bias beyond `TOLERANCE`. Without any, the chance of a finding is at most `risk`."""
    if rows.classes is None:
        outputs = rows.truth.shape[1]
        found = [finding for at in range(outputs) for finding in _bias(rows, at, risk / outputs)]
        return sorted(found, key=lambda finding: finding.evidence["p_value"])[:3]
    if not rows.has_probabilities:
        return []
    stated, right = claims(rows.truth, rows.prediction, rows.model.positive)
    variance, order = stated * (1 - stated), logit(stated.clip(0.01, 0.99))
    p_value, worst = _test(right - stated, order, TOLERANCE * variance, variance, rows.units)
    said, seen = float(stated[worst].mean()), float(right[worst].mean())
    if p_value > risk or abs(said - seen) < _LEAST_GAP:
        return []
    positive = rows.model.positive
    what = "its likeliest class" if positive is None else repr(str(rows.classes[positive]))
    message = f"In {len(worst):,} rows where the model gives {what} {said:.1%} on average, the actual share is {seen:.1%}."
    evidence = {"rows": len(worst), "stated": said, "actual": seen, "p_value": p_value}
    return [Finding("miscalibrated", "warning", message, evidence)]


def claims(truth: Array, prediction: Array, positive: int | None) -> tuple[Array, Array]:
    """The probability given to the positive class, or else to the likeliest, and whether that was the truth."""
    named = prediction.argmax(axis=1) if positive is None else np.full(len(truth), positive)
    return prediction[np.arange(len(named)), named], 1.0 * (truth == named)


def _bias(rows: Tested, output: int, risk: float) -> Iterator[Finding]:
    predicted, actual = rows.prediction[:, output], rows.truth[:, output]
    error = actual - predicted
    # The second part keeps an all but exact model from being blamed for its last digits.
    allowed = TOLERANCE * np.sqrt(np.mean(error**2)) + 0.01 * actual.std() + 1e-12 * np.abs(actual).max()
    spread = np.full(len(error), error.var())
    p_value, worst = _test(error, predicted, np.full(len(error), allowed), spread, rows.units)
    if p_value <= risk:
        said, seen, name = float(predicted[worst].mean()), float(actual[worst].mean()), rows.targets[output]
        message = (
            f"In {len(worst):,} rows where {name!r} is predicted at {format_cell(said)} on average, "
            f"the actual average is {format_cell(seen)}."
        )
        evidence = {"target": name, "rows": len(worst), "predicted": said, "actual": seen, "p_value": p_value}
        yield Finding("biased", "warning", message, evidence)


def _test(error: Array, order: Array, allowed: Array, variance: Array, units: Array) -> tuple[float, Array]:
    """Test the mean error overall, its trend along `order`, and its mean in each fifth, both ways.

    Gives Bonferroni's p-value, and the rows of the fifth that is furthest off.
    """
    bins = np.array_split(np.argsort(order, kind="stable"), _BINS)
    weights = [np.ones(len(error)), order - order.mean()]
    weights += [np.bincount(own, minlength=len(error)).astype(float) for own in bins]
    # A few rare outcomes can show too little spread, so the model's own variance is a floor.
    floors = [float(np.sqrt(weight**2 @ variance)) / len(error) for weight in weights]
    least = min(
        p_above_zero(sign * weight * error - np.abs(weight) * allowed, units, floor)
        for weight, floor in zip(weights, floors, strict=True)
        for sign in (1, -1)
    )
    return min(1.0, 2 * len(weights) * least), max(bins, key=lambda own: abs(error[own].mean()))
