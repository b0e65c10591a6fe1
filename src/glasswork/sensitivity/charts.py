"""Charts of sensitivity results."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, ORANGE, PALETTE, SKY, Chart, finish, plot

if TYPE_CHECKING:
    from glasswork.sensitivity.emulators.effects import MainEffects
    from glasswork.sensitivity.emulators.emulator import Emulator
    from glasswork.sensitivity.pick_freeze import Convergence, Interactions
    from glasswork.sensitivity.propagation import Propagation
    from glasswork.sensitivity.results import Indices
    from glasswork.sensitivity.trajectories import Morris

_MOST_BARS = 25
_MOST_LINES = len(PALETTE)
_MOST_PANELS = 12


def _long(result: "Indices", most: int) -> tuple[pd.DataFrame, list[str]]:
    """A row for each charted measure of the leading inputs, and those inputs, largest first."""
    frame = result.frame().reset_index()
    parts = [
        frame.filter(["output", "input"]).assign(
            measure=result.MEASURES[name],
            value=frame[name],
            low=frame.get(f"{name}_low"),
            high=frame.get(f"{name}_high"),
        )
        for name in result.CHARTED
    ]
    sizes = frame[result.CHARTED[-1]].abs().groupby(frame["input"], sort=False).max()
    leading = sizes.sort_values(ascending=False, kind="stable").index[:most].tolist()
    long = pd.concat(parts)
    return long[long["input"].isin(leading)], leading


def _subtitle(result: "Indices", shown: int) -> str:
    left_out = f" The {shown} largest of {len(result.names)}." * (shown < len(result.names))
    return result.headline().removeprefix(result.TITLE).strip().capitalize() + left_out


def _steps(outputs: Any) -> Any:
    """Outputs' names as numbers if they all are, as those of a time series."""
    numbers = pd.to_numeric(pd.Series(outputs), errors="coerce")
    return numbers.to_numpy() if numbers.notna().all() and numbers.nunique() > 5 else None


def _by_input(leading: list[str]) -> alt.Color:
    return alt.Color("input:N", sort=leading, legend=alt.Legend(title=None, symbolOpacity=1))


def bars(result: "Indices") -> Chart:
    long, leading = _long(result, _MOST_BARS)
    measures = [result.MEASURES[name] for name in result.CHARTED]
    base = plot(long).encode(
        y=alt.Y("input:N", sort=leading, title=None), yOffset=alt.YOffset("measure:N", sort=measures)
    )
    colour = alt.Color(
        "measure:N",
        scale=alt.Scale(domain=measures, range=[SKY, BLUE][-len(measures) :]),
        legend=alt.Legend(title=None) if len(measures) > 1 else None,
    )
    tooltip = [
        "input:N",
        "measure:N",
        *(alt.Tooltip(f"{name}:Q", format=".3~g") for name in ("value", "low", "high")),
    ]
    layers = base.mark_bar().encode(x=alt.X("value:Q", title=result.AXIS), color=colour, tooltip=tooltip)
    if long["low"].notna().any():
        layers += base.mark_rule(color=INK, strokeWidth=1.5).encode(x="low:Q", x2="high:Q")
    chart = layers.properties(width=420, height=len(leading) * (10 + 12 * len(measures)))
    return finish(chart, result.TITLE, _subtitle(result, len(leading)))


def by_output(result: "Indices") -> Chart:
    """Lines over a time series' steps; a heat map for outputs with names."""
    measures = [result.MEASURES[name] for name in result.CHARTED]
    panels = alt.Column("measure:N", sort=measures, title=None)
    if _steps(result.outputs) is None:
        long, leading = _long(result, _MOST_BARS)
        cells = (
            plot(long)
            .mark_rect(stroke="white")
            .encode(
                x=alt.X("input:N", sort=list(result.names), title=None),
                y=alt.Y("output:N", sort=list(result.outputs or ()), title=None),
                color=alt.Color("value:Q", title=result.AXIS, legend=alt.Legend(titleLimit=320)),
                tooltip=["output:N", "input:N", alt.Tooltip("value:Q", format=".3~g")],
                column=panels,
            )
        )
        chart = cells.properties(width=alt.Step(28), height=alt.Step(20))
    else:
        long, leading = _long(result, _MOST_LINES)
        base = plot(long.assign(step=_steps(long["output"])).dropna(subset="value")).encode(
            x=alt.X("step:Q", title="Step", scale=alt.Scale(nice=False, zero=False)),
            color=_by_input(leading),
        )
        band = base.mark_area(opacity=0.18).encode(y="low:Q", y2="high:Q")
        lines = base.mark_line().encode(y=alt.Y("value:Q", title=result.AXIS))
        chart = (lines + band).properties(width=320, height=240).facet(column=panels)
    return finish(chart, result.TITLE, f"By output, from {result.runs:,} runs.")


def interactions(result: "Interactions") -> Chart:
    pairs = result.frame()
    leading = pd.unique(pairs[["input", "with"]].to_numpy().ravel())[:15]
    order = [name for name in result.names if name in leading]
    pairs = pairs[pairs["input"].isin(order) & pairs["with"].isin(order)]
    most = max(pairs["second"].max(), 0.01)
    base = plot(pairs.assign(clear=pairs["low"] > 0)).encode(
        x=alt.X("input:N", sort=order, title=None), y=alt.Y("with:N", sort=order, title=None)
    )
    cells = base.mark_rect(stroke="white").encode(
        color=alt.Color(
            "second:Q", title="Share of the variance", scale=alt.Scale(domain=[0, most], clamp=True)
        ),
        tooltip=[
            "input:N",
            "with:N",
            *(alt.Tooltip(f"{name}:Q", format=".3f") for name in ("second", "low", "high")),
        ],
    )
    labels = (
        base.transform_filter("datum.clear")
        .mark_text()
        .encode(
            text=alt.Text("second:Q", format=".2f"),
            color=alt.condition(alt.datum.second > most / 2, alt.value("white"), alt.value(INK)),
        )
    )
    side = alt.Step(60 if len(order) < 6 else 36)
    chart = (cells + labels).properties(width=side, height=side)
    return finish(chart, "Second-order indices", "Numbered where the interval excludes zero.")


def convergence(result: "Convergence") -> Chart:
    leading = _long(result.steps[-1], _MOST_LINES)[1]
    long = pd.concat(_long(step, len(step.names))[0].assign(runs=step.runs) for step in result.steps)
    base = plot(long[long["input"].isin(leading)]).encode(
        x=alt.X(
            "runs:Q",
            title="Runs",
            scale=alt.Scale(type="log", nice=False),
            axis=alt.Axis(values=[step.runs for step in result.steps][::-2]),
        ),
        color=_by_input(leading),
    )
    lines = base.mark_line(point=True).encode(y=alt.Y("value:Q", title=result.steps[-1].AXIS))
    band = base.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q")
    chart = (lines + band).properties(width=320, height=240).facet(column=alt.Column("measure:N", title=None))
    return finish(chart, "Convergence", result.headline())


def morris_plane(result: "Morris") -> Chart:
    frame = result.frame().reset_index()
    reach = 1.1 * float(max(frame["mu_star_high"].max(), frame["sigma"].max()))
    scale = alt.Scale(domain=[0, reach], nice=False)
    x, y = (
        alt.X("mu_star:Q", title=result.AXIS, scale=scale),
        alt.Y("sigma:Q", title="σ: curvature and interactions", scale=scale),
    )
    diagonal = plot(pd.DataFrame({"mu_star": [0, reach], "sigma": [0, reach]})).mark_line(
        color=GREY, strokeDash=[4, 4], strokeWidth=1
    )
    spans = plot(frame).mark_rule(color=SKY).encode(x="mu_star_low:Q", x2="mu_star_high:Q", y=y)
    points = (
        plot(frame)
        .mark_circle(size=70, opacity=1)
        .encode(x, y, tooltip=["input:N", alt.Tooltip("mu_star:Q", format=".3~g")])
    )
    named = frame.nlargest(
        int(np.clip((frame["mu_star"] > 0.06 * reach).sum() + 1, 1, _MOST_PANELS)), "mu_star"
    )
    labels = plot(named).mark_text(align="left", dx=5, dy=-9, color=INK).encode(x, y, text="input:N")
    chart = (diagonal.encode(x, y) + spans + points + labels).properties(width=360, height=360)
    return finish(chart, result.TITLE, _subtitle(result, len(result.names)))


def density(result: "Propagation") -> Chart:
    x = alt.X("value:Q", title=result.data.output_names[0], scale=alt.Scale(zero=False, nice=False))
    area = (
        plot(result.density())
        .mark_area(color=SKY, opacity=0.6, line={"color": BLUE})
        .encode(x, y=alt.Y("density:Q", title="Density"))
    )
    marks = plot(
        pd.DataFrame({"value": result.quantiles, "label": [f"{level * 100:g}%" for level in result.levels]})
    ).encode(x)
    labels = marks.mark_text(baseline="bottom", dy=-3, color=INK).encode(y=alt.value(0), text="label:N")
    chart = area + marks.mark_rule(color=INK, strokeDash=[3, 3]) + labels
    return finish(
        chart.properties(width=460),
        "The output's distribution",
        f"With its quantiles, from {result.runs:,} runs.",
    )


def fan(result: "Propagation") -> Chart:
    names = result.data.output_names
    spread = np.quantile(result.data.draws()[1], [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    frame, steps = (
        pd.DataFrame(spread.T, columns=["lowest", "low", "median", "high", "highest"]),
        _steps(names),
    )
    y = alt.Y("median:Q", title="Output", scale=alt.Scale(zero=False))
    if steps is None:
        base = plot(frame.assign(output=names)).encode(x=alt.X("output:N", sort=list(names), title=None))
        outer, inner, middle = (
            base.mark_rule(color=SKY),
            base.mark_bar(color=SKY, size=10),
            base.mark_tick(size=14),
        )
    else:
        base = plot(frame.assign(step=steps)).encode(
            x=alt.X("step:Q", title="Step", scale=alt.Scale(nice=False, zero=False))
        )
        outer, inner, middle = (
            base.mark_area(color=SKY, opacity=0.3),
            base.mark_area(color=SKY, opacity=0.6),
            base.mark_line(),
        )
    chart = (
        outer.encode(y="lowest:Q", y2="highest:Q") + inner.encode(y="low:Q", y2="high:Q") + middle.encode(y=y)
    )
    return finish(
        chart.properties(width=460),
        "The outputs' distributions",
        f"Median, middle half and middle 90% of {result.runs:,} runs.",
    )


def left_out(emulator: "Emulator") -> Chart:
    actual = emulator.data.complete()[1]
    predicted = emulator.leave_one_out().reshape(actual.shape)
    shown = np.unique(np.linspace(0, actual.shape[1] - 1, 6).astype(int))
    names = [emulator.data.output_names[at] for at in shown]
    frame = pd.concat(
        pd.DataFrame({"output": name, "actual": actual[:, at], "predicted": predicted[:, at]})
        .dropna()
        .head(1000)
        for name, at in zip(names, shown, strict=True)
    )
    free = alt.Scale(zero=False)
    base = plot(frame).encode(x=alt.X("actual:Q", title="Result", scale=free))
    points = base.mark_circle(opacity=0.8).encode(
        y=alt.Y("predicted:Q", title="Predicted without that run", scale=free)
    )
    line = base.mark_line(color=ORANGE, strokeWidth=1).encode(
        y=alt.Y("actual:Q", title="Predicted without that run")
    )
    side = 300 if len(shown) == 1 else 200
    panels = (
        (line + points)
        .properties(width=side, height=side)
        .facet(alt.Facet("output:N", sort=names, title=None), columns=3)
    )
    subtitle = f"Leave-one-out error: {100 * np.mean(emulator.error):.2g}% of the variance."
    return finish(
        panels.resolve_scale(x="independent", y="independent"), "How well the emulator predicts", subtitle
    )


def main_effects(result: "MainEffects") -> Chart:
    leading = sorted(result.curves, key=lambda name: -np.ptp(result.curves[name]["mean"]))[:_MOST_PANELS]
    panels = []
    for position, name in enumerate(leading):
        curve = result.curves[name]
        y = alt.Y("mean:Q", title=None if position % 4 else result.output, scale=alt.Scale(zero=False))
        if curve["value"].dtype.kind == "f":
            base = plot(curve).encode(x=alt.X("value:Q", title=name, scale=alt.Scale(zero=False, nice=False)))
            band, mean = base.mark_area(color=SKY, opacity=0.4), base.mark_line()
        else:
            base = plot(curve.astype({"value": str})).encode(
                x=alt.X("value:N", title=name, sort=None, axis=alt.Axis(labelAngle=-30))
            )
            band, mean = base.mark_rule(color=SKY, strokeWidth=3), base.mark_circle(size=60, opacity=1)
        spanned = band.encode(y=alt.Y("low:Q", title=None if position % 4 else result.output), y2="high:Q")
        panels.append((spanned + mean.encode(y=y)).properties(width=170, height=170))
    return finish(alt.concat(*panels, columns=4).resolve_scale(y="shared"), "Main effects", result.headline())
