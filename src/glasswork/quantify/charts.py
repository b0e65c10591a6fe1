"""Charts of prevalences and of quantifiers' errors."""

from datetime import date
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREEN, GREY, ORANGE, Chart, finish, plot
from glasswork.core.labels import class_position

if TYPE_CHECKING:
    from glasswork.quantify.estimates import Estimate, GroupEstimates
    from glasswork.quantify.evaluation import Evaluation

_SHARE = alt.Axis(format=".0%", labelSeparation=6, labelOverlap=True)
_SHIFT_COLOURS = {"prior": ORANGE, "covariate": BLUE, "either": GREEN}
_MOST_GROUPS = 60


def estimate_chart(estimate: "Estimate") -> Chart:
    frame = estimate.frame().astype({"class": str})
    base = plot(frame).encode(y=alt.Y("class:N", sort=None, title=None))
    x = alt.X("low:Q", title="Prevalence", axis=_SHARE, scale=alt.Scale(domain=[0, 1]))
    layers = (
        base.mark_tick(color=GREY, thickness=2).encode(x="training:Q"),
        base.mark_rule(color=BLUE, strokeWidth=2).encode(x=x, x2="high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(x="prevalence:Q"),
    )
    subtitle = (
        f"{estimate.method}, with {100 * estimate.confidence:g}% intervals. Grey marks are the training rows."
    )
    warned = ["Read the warnings that come with this estimate."] if estimate.warnings() else []
    return finish(
        alt.layer(*layers).properties(height=alt.Step(28)),
        f"Prevalences of {estimate.rows:,} rows",
        [subtitle, *warned],
    )


def groups_chart(result: "GroupEstimates") -> Chart:
    """Periods run along the horizontal axis; other groups are listed down the side."""
    dated = any(isinstance(group, date | pd.Period) for group in result.groups)
    largest = set(
        sorted(result.groups, key=lambda group: -result[group].rows)[: None if dated else _MOST_GROUPS]
    )
    frame = pd.concat(
        one.frame().assign(group=str(group), shift=one.shift)
        for group, one in result.estimates.items()
        if group in largest
    ).astype({"class": str})
    if result.positive is not None:
        frame = frame.iloc[result.positive :: 2]
        frame = frame if dated else frame.sort_values("prevalence", ascending=False)
    along, across, across_end = (alt.X, alt.Y, alt.Y2) if dated else (alt.Y, alt.X, alt.X2)
    shifts = [shift for shift in _SHIFT_COLOURS if shift in set(frame["shift"])]
    colour = alt.Color(
        "shift:N",
        title="Kind of shift",
        scale=alt.Scale(domain=shifts, range=[_SHIFT_COLOURS[s] for s in shifts]),
    )
    axis = alt.Axis(labelOverlap=True, labelAngle=-45) if dated else alt.Axis()
    base = plot(frame)
    grouped = base.encode(
        along("group:O", sort=list(dict.fromkeys(frame["group"])), title=result.by, axis=axis), colour
    )
    chart = alt.layer(
        base.mark_rule(color=GREY, strokeDash=[4, 3]).encode(across("mean(training):Q", title="Prevalence")),
        grouped.mark_rule(strokeWidth=2).encode(
            across("low:Q", title="Prevalence", axis=_SHARE), across_end("high:Q")
        ),
        grouped.mark_point(filled=True, size=45, opacity=1).encode(
            across("prevalence:Q", title="Prevalence")
        ),
    )
    width = 260 if result.positive is None else 520
    chart = chart.properties(width=width, height=220 if dated else alt.Step(18 if len(largest) > 8 else 28))
    title = (
        f"Prevalence of class {result.classes[result.positive]}"
        if result.positive is not None
        else "Prevalences"
    )
    subtitle = (
        f"{100 * result[result.groups[0]].confidence:g}% intervals. The dashed line is the training rows."
    )
    if len(largest) < len(result.groups):
        subtitle += f" The {len(largest)} largest of {len(result.groups):,} groups."
    return finish(
        chart if result.positive is not None else _by_class(chart), f"{title} by {result.by}", subtitle
    )


def _by_class(chart: Chart) -> Chart:
    return chart.facet(facet=alt.Facet("class:N", title=None, sort=None), columns=3)


def _long(evaluations: "dict[str, Evaluation]", label: Any) -> pd.DataFrame:
    """A row for each method, sample and class shown."""
    classes = next(iter(evaluations.values())).classes
    frame = pd.concat(
        [one.frame().assign(method=name) for name, one in evaluations.items()], ignore_index=True
    )
    if label is not None or len(classes) == 2:
        frame = frame.iloc[1 if label is None else class_position(classes, label) :: len(classes)]
    return frame.astype({"class": str})


def _finish_classes(chart: Chart, frame: pd.DataFrame, title: str, subtitle: str) -> Chart:
    if frame["class"].nunique() > 1:
        return finish(_by_class(chart.properties(width=220)), title, subtitle)
    return finish(chart, f"{title}: class {frame['class'].iloc[0]}", subtitle)


def _method_colour(evaluations: "dict[str, Evaluation]", **options: Any) -> alt.Color:
    return alt.Color("method:N", title=None, scale=alt.Scale(domain=list(evaluations)), **options)


def diagonal_chart(evaluations: "dict[str, Evaluation]", label: Any) -> Chart:
    frame = _long(evaluations, label)
    groups = frame.groupby(["method", "class", (frame["true"] * 20).round().rename("bin")], sort=False)
    estimated = groups["estimated"]
    bins = (
        groups[["true", "estimated"]].mean().assign(low=estimated.quantile(0.1), high=estimated.quantile(0.9))
    )
    base, unit = plot(bins.reset_index()), alt.Scale(domain=[0, 1])
    lines = base.encode(
        alt.X("true:Q", title="True prevalence", axis=_SHARE, scale=unit),
        _method_colour(evaluations, legend=alt.Legend(symbolOpacity=1)),
    )
    chart = alt.layer(
        base.mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1).encode(x="true:Q", y="true:Q"),
        lines.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q"),
        lines.mark_line().encode(alt.Y("estimated:Q", title="Estimated prevalence", axis=_SHARE, scale=unit)),
    )
    side = 220 if frame["class"].nunique() > 1 else 320
    subtitle = "Bands hold the middle 80% of samples. The dashed line is no error."
    return _finish_classes(
        chart.properties(width=side, height=side), frame, "Estimated against true prevalence", subtitle
    )


def bias_chart(evaluations: "dict[str, Evaluation]", label: Any) -> Chart:
    frame = _long(evaluations, label)
    errors = (frame["estimated"] - frame["true"]).groupby([frame["method"], frame["class"]], sort=False)
    levels = {"least": 0.05, "low": 0.25, "middle": 0.5, "high": 0.75, "most": 0.95}
    base = plot(pd.DataFrame({name: errors.quantile(level) for name, level in levels.items()}).reset_index())
    boxes = base.encode(
        alt.Y("method:N", title=None, sort=list(evaluations)), _method_colour(evaluations, legend=None)
    )
    chart = alt.layer(
        base.mark_rule(color=GREY, strokeDash=[4, 3]).encode(x=alt.datum(0)),
        boxes.mark_rule().encode(
            alt.X("least:Q", title="Estimated minus true prevalence", axis=_SHARE), x2="most:Q"
        ),
        boxes.mark_bar(size=14).encode(x="low:Q", x2="high:Q"),
        boxes.mark_tick(size=14, thickness=2, opacity=1).encode(x="middle:Q", color=alt.value("white")),
    )
    subtitle = "Boxes hold the middle half of the samples, and lines the middle 90%."
    return _finish_classes(chart.properties(height=alt.Step(26)), frame, "Bias", subtitle)


def shift_chart(evaluations: "dict[str, Evaluation]", error: str) -> Chart:
    parts = []
    for name, one in evaluations.items():
        frame = pd.DataFrame({"shift": one.shift, "error": one.errors(error)})
        bins = np.argsort(np.argsort(one.shift)) * 10 // len(frame)
        parts.append(frame.groupby(bins).mean().assign(method=name))
    chart = plot(pd.concat(parts)).mark_line(point=True)
    chart = chart.encode(
        alt.X("shift:Q", title="Distance from the training prevalences (absolute error)", axis=_SHARE),
        alt.Y("error:Q", title=f"Mean {error.lower().removeprefix('m').upper()}"),
        _method_colour(evaluations),
    )
    return finish(chart, "Error against shift", "Each point is a tenth of the samples.")
