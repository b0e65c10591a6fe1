"""Learning curves, and the diagram of a network."""

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, ORANGE, Chart, finish, plot
from glasswork.nets.results import Architecture, LearningCurves


def learning_curves(curves: LearningCurves) -> Chart:
    frame = curves.frame().reset_index()
    losses = frame.drop(columns="learning rate").melt("epoch", var_name="rows", value_name="loss")
    epoch = alt.X(
        "epoch:Q", title="Epoch", scale=alt.Scale(nice=False, zero=False), axis=alt.Axis(tickMinStep=1)
    )
    spans_a_decade = 0 < 10 * losses["loss"].min() < losses["loss"].max()
    scale = alt.Scale(type="log" if spans_a_decade else "linear", zero=False, nice=not spans_a_decade)
    chart = (
        plot(losses)
        .mark_line(point=len(frame) < 15)
        .encode(
            epoch,
            alt.Y("loss:Q", title="Loss", scale=scale),
            alt.Color("rows:N", title=None, scale=alt.Scale(range=[BLUE, ORANGE])),
            tooltip=["epoch:Q", "rows:N", alt.Tooltip("loss:Q", format=".4g")],
        )
    )
    if curves.kept_epoch < len(frame):
        kept = plot(pd.DataFrame({"epoch": [curves.kept_epoch]}))
        chart += kept.mark_rule(color=GREY, strokeDash=[4, 3]).encode(epoch)
    if np.ptp(curves.learning_rate):
        rate = alt.Y("learning rate:Q", title="Learning rate")
        chart &= (
            plot(frame).mark_line(color=GREY, interpolate="step").encode(epoch, rate).properties(height=80)
        )
    return finish(chart, "Learning curves", curves.headline())


def diagram(architecture: Architecture) -> Chart:
    """One box a layer, from top to bottom, as wide as the logarithm of what it passes on."""
    frame = architecture.frame()
    half = 45 + 55 * np.log1p(frame["values"]) / np.log1p(frame["values"].max())
    top = 46 * np.arange(len(frame))
    frame = frame.assign(left=100 - half, right=100 + half, top=top, middle=top + 15, bottom=top + 30)
    frame["note"] = [f"{count:,} weights" if count else "" for count in frame["weights"]]

    def across(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=None, axis=None)

    def down(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=None, axis=None)

    base = plot(frame)
    boxes = base.mark_rect(cornerRadius=5, opacity=0.3).encode(
        across("left"), down("top"), alt.Color("kind:N", legend=None, sort=None), x2="right:Q", y2="bottom:Q"
    )
    arrows = plot(frame[1:].assign(gap=top[1:] - 8)).mark_point(
        shape="triangle-down", filled=True, color=GREY
    )
    labels = base.encode(down("middle"))
    chart = alt.layer(
        boxes,
        arrows.encode(down("gap"), x=alt.value(100)),
        labels.mark_text(color=INK, fontWeight="bold").encode(text="output:N", x=alt.value(100)),
        labels.mark_text(color=INK, align="left", dy=-6, fontSize=12).encode(
            text="layer:N", x=alt.value(215)
        ),
        labels.mark_text(color=GREY, align="left", dy=8).encode(text="note:N", x=alt.value(215)),
    ).properties(width=400, height=int(top[-1]) + 30)
    return finish(chart, "Architecture", f"{architecture.headline()} Each box shows the shape of a row.")
