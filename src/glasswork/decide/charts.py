"""Charts of cut-offs and decisions."""

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import GREY, INK, RED, Chart, finish, plot
from glasswork.core.errors import check_choice
from glasswork.core.sweep import Counts

_POINTS = 250
_RATES = {"recall": "recall (sensitivity)", "specificity": "specificity", "precision": "precision"}
_CURVES = {
    "roc": ("ROC curve", "false_alarms", "False alarms, of all negatives", "recall", "Recall"),
    "precision_recall": ("Precision against recall", "recall", "Recall", "precision", "Precision"),
}


def _points(counts: Counts) -> pd.DataFrame:
    rates = {name: getattr(counts, name) for name in ("cutoff", *_RATES)}
    return pd.DataFrame(rates | {"false_alarms": 1 - counts.specificity}).replace([np.inf, -np.inf], np.nan)


def _share(channel: type, field: str, title: str | None) -> object:
    return channel(f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%"))


def curve(counts: Counts, kind: str, chosen: Counts | None = None) -> Chart:
    check_choice("kind of chart", kind, ["tradeoff", *_CURVES])
    # Evenly spaced along the ROC curve, so that a rare class's steep start keeps its detail.
    travelled = counts.recall + 1 - counts.specificity
    kept = np.searchsorted(travelled, np.linspace(0, 2, _POINTS)).clip(1, len(travelled) - 1)
    points = _points(counts.at(np.unique(np.append(kept, 0) if kind == "roc" else kept)))
    if kind == "tradeoff":
        return _tradeoff(points, chosen)
    title, x, x_title, y, y_title = _CURVES[kind]
    axes = {"x": _share(alt.X, x, x_title), "y": _share(alt.Y, y, y_title)}
    prevalence = counts.positives / (counts.positives + counts.negatives)
    chance = pd.DataFrame({x: [0, 1], y: [0, 1] if kind == "roc" else [prevalence] * 2})
    layers = [
        plot(chance).mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1).encode(**axes),
        plot(points.reset_index()).mark_line().encode(order="index:Q", **axes),
    ]
    if chosen is not None:
        layers.append(plot(_points(chosen)).mark_circle(color=RED, size=110, opacity=1).encode(**axes))
    return finish(
        alt.layer(*layers), title, "Dashed: guessing." + " Dot: the cut-off." * (chosen is not None)
    )


def _tradeoff(points: pd.DataFrame, chosen: Counts | None) -> Chart:
    long = points.rename(columns=_RATES).melt("cutoff", list(_RATES.values()), "rate", "share")
    x = alt.X("cutoff:Q", title="Cut-off", scale=alt.Scale(zero=False))
    colour = alt.Color("rate:N", title=None, sort=list(_RATES.values()))
    layers = [plot(long).mark_line().encode(x=x, y=_share(alt.Y, "share", None), color=colour)]
    if chosen is not None:
        layers.append(plot(_points(chosen)).mark_rule(color=INK, strokeDash=[4, 4]).encode(x=x))
    return finish(
        alt.layer(*layers), "What each cut-off gives", "Dashed: the cut-off." * (chosen is not None)
    )


def confusion(table: pd.DataFrame) -> Chart:
    """Counts by actual class (the index) and decision (the columns), shaded by their share of the actual class."""
    cells = table.rename_axis(index="actual", columns="decided").stack().rename("rows").reset_index()
    cells["share"] = (cells["rows"] / cells.groupby("actual")["rows"].transform("sum")).fillna(0)
    base = plot(cells).encode(
        x=alt.X(
            "decided:N",
            sort=None,
            title="Decision",
            axis=alt.Axis(labelAngle=0 if table.shape[1] < 8 else -45),
        ),
        y=alt.Y("actual:N", sort=None, title="Actual"),
    )
    tiles = base.mark_rect(stroke="white").encode(
        color=alt.Color("share:Q", legend=None, scale=alt.Scale(domain=[0, 1]))
    )
    ink = alt.condition("datum.share > 0.55", alt.value("white"), alt.value(INK))
    numbers = base.mark_text(fontSize=13).encode(text=alt.Text("rows:Q", format=","), color=ink)
    size = {"width": max(320, 42 * table.shape[1]), "height": max(260, 24 * table.shape[0])}
    return finish(
        (tiles + numbers).properties(**size), "Confusion matrix", "Rows; darker is more of the actual class."
    )


def decisions(summary: pd.DataFrame) -> Chart:
    bars = (
        plot(summary.reset_index())
        .mark_bar()
        .encode(x=alt.X("rows:Q", title="Rows"), y=alt.Y("decision:N", title=None))
    )
    return finish(bars, "Rows by decision")


def betas(frame: pd.DataFrame) -> Chart:
    long = frame.reset_index().melt("beta", ["recall", "precision", "flagged"], "rate", "share")
    x = alt.X("beta:O", title="Beta", axis=alt.Axis(labelAngle=0))
    lines = (
        plot(long)
        .mark_line(point=True)
        .encode(x=x, y=_share(alt.Y, "share", None), color=alt.Color("rate:N", title=None))
    )
    return finish(lines.properties(width=400), "The best cut-off for each F-beta")
