"""Charts of a study's held-out predictions."""

from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import GREY, Chart, finish, plot
from glasswork.core.seeds import generator
from glasswork.decide.charts import confusion
from glasswork.decide.scored import rate_interval

if TYPE_CHECKING:
    from glasswork.study.study import Study

_DOTS = 1200


def overview(study: "Study") -> Chart:
    """The one chart that says most about the study."""
    evidence = study.test_rows or study.kept
    if study.classes_ is None:
        return against_actual(study)
    if study.rule.positive is not None:
        return study.cutoff().chart()
    count, names = len(study.classes_), [str(label) for label in study.classes_]
    cells = np.bincount(evidence.truth * count + study.rule.decide(evidence.prediction), minlength=count**2)
    return confusion(pd.DataFrame(cells.reshape(count, count), index=names, columns=names))


def _diagonal(low: float, high: float) -> Chart:
    line = plot(pd.DataFrame({"predicted": [low, high], "actual": [low, high]}))
    return line.mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1).encode(x="predicted:Q", y="actual:Q")


def against_actual(study: "Study", output: int = 0) -> Chart:
    evidence = study.test_rows or study.kept
    rows = generator(0, "dots").permutation(len(evidence.truth))[:_DOTS]
    points = pd.DataFrame(
        {"predicted": evidence.prediction[rows, output], "actual": evidence.truth[rows, output]}
    )
    scale = alt.Scale(zero=False)
    dots = plot(points).mark_circle(size=16, opacity=0.45)
    dots = dots.encode(
        x=alt.X("predicted:Q", title="Predicted", scale=scale),
        y=alt.Y("actual:Q", title="Actual", scale=scale),
    )
    diagonal = _diagonal(points["actual"].min(), points["actual"].max())
    return finish(
        dots + diagonal, f"{study.targets[output]}: predicted against actual", f"{len(rows):,} held-out rows."
    )


def errors(study: "Study", output: int = 0) -> Chart:
    evidence = study.test_rows or study.kept
    error = evidence.prediction[:, output] - evidence.truth[:, output]
    counts, edges = np.histogram(error, 30, tuple(np.quantile(error, [0.005, 0.995])))
    bins = plot(pd.DataFrame({"start": edges[:-1], "end": edges[1:], "rows": counts}))
    bars = bins.mark_bar(binSpacing=1).encode(
        x=alt.X(
            "start:Q", bin="binned", title="Predicted minus actual", axis=alt.Axis(tickCount=6, format="~r")
        ),
        x2="end:Q",
        y=alt.Y("rows:Q", title="Rows"),
    )
    return finish(bars, "Errors", "The middle 99% of held-out rows.")


def calibration(study: "Study") -> Chart:
    """How often the positive class, or else the likeliest, turns out right at each stated probability."""
    evidence, positive = study.test_rows or study.kept, study.rule.positive
    named = evidence.prediction.argmax(axis=1) if positive is None else np.full(len(evidence.truth), positive)
    stated, right = evidence.prediction[np.arange(len(named)), named], evidence.truth == named
    bins = np.array_split(np.argsort(stated, kind="stable"), int(np.clip(len(stated) // 60, 2, 12)))
    lines = [
        (stated[own].mean(), right[own].mean(), *rate_interval(right[own].mean(), len(own), 0.95))
        for own in bins
    ]
    points = pd.DataFrame(lines, columns=["predicted", "actual", "low", "high"])
    base = plot(points).encode(x=alt.X("predicted:Q", title="Stated probability", axis=alt.Axis(format="%")))
    dots = base.mark_circle(size=55, opacity=1).encode(
        y=alt.Y("actual:Q", title="Actual share", axis=alt.Axis(format="%"))
    )
    spans = base.mark_rule().encode(y="low:Q", y2="high:Q")
    chart = dots + spans + _diagonal(0, points[["predicted", "high"]].max().max())
    return finish(chart, "Can the probabilities be believed?", "They can where the dots follow the line.")
