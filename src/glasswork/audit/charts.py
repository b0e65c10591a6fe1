"""Charts of held-out predictions, and of the audit's checks."""

from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd

from glasswork.audit.performance import claims
from glasswork.core.charts import BLUE, GREY, INK, ORANGE, RED, Chart, finish, plot
from glasswork.core.seeds import generator
from glasswork.core.sweep import sweep
from glasswork.core.types import Array
from glasswork.decide import charts as decisions
from glasswork.decide.scored import rate_interval
from glasswork.models.importance import decisions as decided

if TYPE_CHECKING:
    from glasswork.audit.rows import Tested

_DOTS, _PROFILE_DOTS, _BARS, _MOST_CLASSES = 1200, 250, 15, 30
_PERCENT = alt.Axis(format="%")


def of_scores(rows: "Tested") -> list[Chart]:
    truth, prediction, positive = rows.truth, rows.prediction, rows.model.positive
    if rows.classes is None:
        worst = int((((truth - prediction) ** 2).mean(axis=0) / (truth.var(axis=0) + 1e-300)).argmax())
        own = truth[:, worst], prediction[:, worst]
        return [against_actual(*own, rows.targets[worst]), errors(*own)]
    drawn = [calibration(truth, prediction, positive)] if rows.has_probabilities else []
    if positive is not None and np.ptp(truth):
        counts = sweep(truth == positive, prediction[:, positive])
        drawn += [decisions.curve(counts, kind) for kind in ("roc", "precision_recall")]
    if len(rows.classes) <= _MOST_CLASSES:
        drawn.append(confusion(truth, decided(rows.model, prediction), rows.classes))
    return drawn


def confusion(truth: Array, chosen: Array, classes: Array) -> Chart:
    count, names = len(classes), [str(label) for label in classes]
    cells = np.bincount(truth * count + chosen, minlength=count**2)
    return decisions.confusion(pd.DataFrame(cells.reshape(count, count), index=names, columns=names))


def _diagonal(low: float, high: float) -> Chart:
    line = plot(pd.DataFrame({"predicted": [low, high], "actual": [low, high]}))
    return line.mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1).encode(x="predicted:Q", y="actual:Q")


def against_actual(actual: Array, predicted: Array, name: str) -> Chart:
    rows = generator(0, "dots").permutation(len(actual))[:_DOTS]
    points = pd.DataFrame({"predicted": predicted[rows], "actual": actual[rows]})
    scale = alt.Scale(zero=False)
    dots = plot(points).mark_circle(size=16, opacity=0.45)
    dots = dots.encode(
        x=alt.X("predicted:Q", title="Predicted", scale=scale),
        y=alt.Y("actual:Q", title="Actual", scale=scale),
    )
    diagonal = _diagonal(points["actual"].min(), points["actual"].max())
    return finish(dots + diagonal, f"{name}: predicted against actual", f"{len(rows):,} held-out rows.")


def errors(actual: Array, predicted: Array) -> Chart:
    return histogram(predicted - actual, "Predicted minus actual", "Errors")


def histogram(values: Array, axis: str, title: str) -> Chart:
    low, high = np.quantile(values, [0.005, 0.995])
    room = 0.0 if high - low > 1e-9 * abs(high) else 0.05 * abs(high)
    counts, edges = np.histogram(values, 30, (low - room, high + room))
    bins = plot(pd.DataFrame({"start": edges[:-1], "end": edges[1:], "rows": counts}))
    drawn = bins.mark_bar(binSpacing=1).encode(
        x=alt.X("start:Q", bin="binned", title=axis, axis=alt.Axis(tickCount=6, format="~r")),
        x2="end:Q",
        y=alt.Y("rows:Q", title="Rows"),
    )
    return finish(drawn, title, "The middle 99% of held-out rows.")


def calibration(truth: Array, prediction: Array, positive: int | None) -> Chart:
    """How often the positive class, or else the likeliest, turns out right at each stated probability."""
    stated, right = claims(truth, prediction, positive)
    bins = np.array_split(np.argsort(stated, kind="stable"), int(np.clip(len(stated) // 60, 2, 12)))
    lines = [
        (stated[own].mean(), right[own].mean(), *rate_interval(right[own].mean(), len(own), 0.95))
        for own in bins
    ]
    points = pd.DataFrame(lines, columns=["predicted", "actual", "low", "high"])
    base = plot(points).encode(x=alt.X("predicted:Q", title="Stated probability", axis=_PERCENT))
    dots = base.mark_circle(size=55, opacity=1).encode(
        y=alt.Y("actual:Q", title="Actual share", axis=_PERCENT)
    )
    spans = base.mark_rule().encode(y="low:Q", y2="high:Q")
    chart = dots + spans + _diagonal(0, points[["predicted", "high"]].max().max())
    return finish(chart, "Can the probabilities be believed?", "They can where the dots follow the line.")


def bars(table: pd.DataFrame, label: str, share: str, axis: str, title: str) -> Chart:
    """The first lines of a table of shares, with whiskers if it has `low` and `high`."""
    base = plot(table.head(_BARS)).encode(y=alt.Y(f"{label}:N", sort=None, title=None))
    drawn = base.mark_bar(color=BLUE, opacity=0.75).encode(x=alt.X(f"{share}:Q", title=axis, axis=_PERCENT))
    if "low" in table:
        drawn += base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q")
    return finish(drawn, title, f"The first {_BARS} of {len(table)}." * (len(table) > _BARS))


def weak_spots(table: pd.DataFrame, measure: str) -> Chart:
    sides = {"error": "in the subgroup", "elsewhere": "elsewhere"}
    long = table.rename(columns=sides).melt("rule", list(sides.values()), "where", "value")
    order = list(sides.values())
    drawn = (
        plot(long)
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=measure[0].upper() + measure[1:]),
            y=alt.Y("rule:N", sort=None, title=None, axis=alt.Axis(labelLimit=480)),
            yOffset=alt.YOffset("where:N", sort=order),
            color=alt.Color("where:N", title=None, scale=alt.Scale(domain=order, range=[RED, GREY])),
        )
    )
    return finish(
        drawn, "Where the model does worse", "Measured on rows that played no part in finding the rules."
    )


def stress(table: pd.DataFrame) -> Chart:
    base = plot(table).encode(
        x=alt.X("strength:Q", title="Strength"), color=alt.Color("change:N", title=None)
    )
    line = base.mark_line(point=True).encode(
        y=alt.Y("error_rise:Q", title="Rise in squared error", axis=_PERCENT)
    )
    band = base.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q")
    return finish(line + band, "As the rows are disturbed", "Noise is in each column's standard deviations.")


def learning(table: pd.DataFrame, metric: str, stand_in: bool) -> Chart:
    title = "Latest training rows" if "since" in table else "Training rows"
    axis = alt.Axis(values=table["rows"].tolist(), format=",")
    base = plot(table).encode(
        x=alt.X("rows:Q", title=title, scale=alt.Scale(type="log", nice=False), axis=axis)
    )
    line = base.mark_line(point=True).encode(y=alt.Y("score:Q", title=metric, scale=alt.Scale(zero=False)))
    band = base.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q")
    return finish(line + band, "Learning curve" + " of a stand-in" * stand_in, "Scored on the test rows.")


def profiles(data: pd.DataFrame, derivatives: pd.DataFrame) -> Chart:
    rows = generator(0, "dots").permutation(len(data))[:_PROFILE_DOTS]
    long = pd.concat(
        pd.DataFrame({"column": name, "value": data[name].iloc[rows], "slope": derivatives[name].iloc[rows]})
        for name in data
    )
    dots = (
        plot(long.dropna())
        .mark_circle(size=12, opacity=0.5)
        .encode(
            x=alt.X("value:Q", title=None, scale=alt.Scale(zero=False)),
            y=alt.Y("slope:Q", title="Slope"),
            color=alt.condition("datum.slope > 0", alt.value(RED), alt.value(BLUE)),
        )
    )
    panels = dots.properties(width=220, height=140).facet(
        alt.Facet("column:N", sort=list(data), title=None), columns=3
    )
    return finish(
        panels.resolve_scale(x="independent", y="independent"),
        "Slope profiles",
        "Each dot is a row: the change in its prediction for one unit of the column.",
    )


def severities(findings: pd.DataFrame) -> Chart:
    colours = alt.Scale(domain=["error", "warning", "note"], range=[RED, ORANGE, GREY])
    drawn = (
        plot(findings[["code", "severity"]])
        .mark_bar()
        .encode(
            x=alt.X("count():Q", title="Findings", axis=alt.Axis(tickMinStep=1)),
            y=alt.Y("code:N", sort=None, title=None),
            color=alt.Color("severity:N", title=None, scale=colours),
        )
    )
    return finish(drawn, "What the audit found")
