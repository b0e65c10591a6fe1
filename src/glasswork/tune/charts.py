"""Charts of searches and comparisons."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, ORANGE, Chart, finish, plot
from glasswork.core.labels import encode_labels
from glasswork.core.protocols import Fold
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.tune.result import Search

#: By output, the "train" and "test" rows.
Panels = Mapping[str, Mapping[str, Fold]]
_MOST_PANELS, _MOST_POINTS, _MOST_COUNTED_CLASSES = 12, 1500, 15
_FREE = alt.Scale(zero=False)


def convergence_table(name: str, found: Search) -> pd.DataFrame:
    """Each complete trial's score, and the best at full effort up to every trial."""
    score = pd.Series([trial.score if trial.complete else np.nan for trial in found.trials])
    full = score.where([trial.effort >= found.best.effort for trial in found.trials])
    best = full.cummax() if found.objective.greater_is_better else full.cummin()
    return pd.DataFrame({"model": name, "trial": score.index + 1, "score": score, "best": best.ffill()})


def convergence(searches: Mapping[str, Search]) -> Chart:
    table = pd.concat([convergence_table(name, found) for name, found in searches.items()])
    names = " or ".join(dict.fromkeys(found.objective.name for found in searches.values()))
    low, high = table["score"].min(), table["score"].max()
    scale = alt.Scale(type="log", nice=False, padding=8) if 0 < 8 * low < high else _FREE
    base = plot(table).encode(
        x=alt.X("trial:Q", title="Trial", axis=alt.Axis(tickMinStep=1)),
        color=alt.Color(
            "model:N",
            title=None,
            sort=list(searches),
            legend=alt.Legend(columns=4, symbolOpacity=1) if len(searches) > 1 else None,
        ),
    )
    title = f"Cross-validated {names}"
    points = base.mark_circle(opacity=0.35).encode(y=alt.Y("score:Q", title=title, scale=scale))
    line = base.mark_line(interpolate="step-after").encode(y=alt.Y("best:Q", title=title))
    return finish(
        line + points, "How the search converged", "Dots are complete trials; a line is the best so far."
    )


def differences(table: pd.DataFrame, confidence: float, greater_is_better: bool) -> Chart:
    title = f"{table.columns[0].capitalize()}, minus that of {table.index[0]}"
    base = plot(table[["difference", "low", "high"]].reset_index()).encode(
        y=alt.Y("model:N", sort=None, title=None)
    )
    spans = base.mark_rule(color=BLUE, strokeWidth=2).encode(x=alt.X("low:Q", title=title), x2="high:Q")
    points = base.mark_circle(size=60, opacity=1).encode(x=alt.X("difference:Q", title=title))
    zero = plot(pd.DataFrame({"zero": [0]})).mark_rule(color=GREY).encode(x=alt.X("zero:Q", title=title))
    side = "right" if greater_is_better else "left"
    return finish(
        alt.layer(zero, spans, points).properties(height=24 * len(table) + 10),
        "How the models differ on the test rows",
        f"In order of cross-validation. Further {side} is better; bars are {confidence:.0%} intervals.",
    )


def _points(panels: Panels, sides: tuple[str, ...]) -> tuple[pd.DataFrame, str]:
    """A long table of true and predicted values, and a sentence on what it leaves out."""
    parts, thinned = [], False
    for output, folds in list(panels.items())[:_MOST_PANELS]:
        for side in sides:
            actual, predicted = folds[side].y, folds[side].output("predict")
            row = np.arange(len(actual)).repeat(actual.size // len(actual))
            part = pd.DataFrame({"row": row, "actual": actual.ravel(), "predicted": predicted.ravel()})
            if len(part) > _MOST_POINTS:
                part, thinned = part.sample(_MOST_POINTS, random_state=generator(0)), True
            parts.append(part.assign(output=output, side=side))
    notes = f" The first {_MOST_PANELS} of {len(panels)} outputs." if len(panels) > _MOST_PANELS else ""
    return pd.concat(parts), notes + f" A sample of {_MOST_POINTS:,} points." * thinned


def _by_output(layers: Chart, panels: Panels) -> Chart:
    if len(panels) == 1:
        return layers
    facet = alt.Facet("output:N", title=None, sort=list(panels))
    return (
        layers.properties(width=170, height=150)
        .facet(facet, columns=4)
        .resolve_scale(x="independent", y="independent")
    )


def _axis_title(text: str, panels: Panels) -> str:
    return f"{text} {next(iter(panels))}" if len(panels) == 1 else text


def predicted(name: str, panels: Panels) -> Chart:
    table, notes = _points(panels, ("train", "test"))
    axis = alt.Axis(tickCount=4, labelFlush=False, labelSeparation=8)
    base = plot(table).encode(
        x=alt.X("actual:Q", title=_axis_title("Actual", panels), scale=_FREE, axis=axis)
    )
    title = _axis_title("Predicted", panels)
    colour = alt.Color("side:N", title=None, scale=alt.Scale(domain=["train", "test"], range=[BLUE, ORANGE]))
    points = base.mark_circle(size=16, opacity=0.6).encode(
        y=alt.Y("predicted:Q", title=title, scale=_FREE, axis=axis), color=colour
    )
    diagonal = base.mark_line(color=INK, strokeWidth=0.7).encode(y=alt.Y("actual:Q", title=title))
    chart = _by_output(alt.layer(points, diagonal), panels)
    return finish(chart, f"{name}: predicted against actual", f"A perfect model lies on the line.{notes}")


def errors(name: str, panels: Panels) -> Chart:
    table, notes = _points(panels, ("test",))
    base = plot(table.assign(error=table["predicted"] - table["actual"], zero=0))
    title = _axis_title("Error", panels) if len(panels) > 1 else f"Error in {next(iter(panels))}"
    points = base.mark_circle(size=16, opacity=0.7).encode(
        x=alt.X("row:Q", title="Test row"),
        y=alt.Y("error:Q", title=title),
        tooltip=["row:Q", "actual:Q", "predicted:Q"],
    )
    zero = base.mark_rule(color=INK).encode(y=alt.Y("mean(zero):Q", title=title))
    chart = _by_output(alt.layer(points, zero), panels)
    return finish(chart, f"{name}: error by row", f"Predicted minus actual, in the original units.{notes}")


def confusion_table(fold: Fold, classes: Array) -> pd.DataFrame:
    actual, called = (encode_labels(labels, classes)[0] for labels in (fold.y, fold.output("predict")))
    size, labels = len(classes), np.array([str(label) for label in classes])
    counts = np.bincount(actual * size + called, minlength=size * size).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return pd.DataFrame(
        {
            "actual": labels.repeat(size),
            "predicted": np.tile(labels, size),
            "rows": counts.ravel(),
            "share": shares.ravel(),
        }
    )


def confusion(name: str, fold: Fold, classes: Array) -> Chart:
    base = plot(confusion_table(fold, classes)).encode(
        x=alt.X(
            "predicted:N",
            title="Predicted",
            sort=None,
            axis=alt.Axis(labelAngle=0 if len(classes) < 6 else -45),
        ),
        y=alt.Y("actual:N", title="Actual", sort=None),
    )
    shade = alt.Color(
        "share:Q",
        title="Share of the actual class",
        scale=alt.Scale(domain=[0, 1]),
        legend=alt.Legend(format="%", values=[0, 0.5, 1]),
    )
    chart = base.mark_rect().encode(color=shade, tooltip=["actual:N", "predicted:N", "rows:Q"])
    if len(classes) <= _MOST_COUNTED_CLASSES:
        ink = alt.condition("datum.share > 0.55", alt.value("white"), alt.value(INK))
        chart += base.mark_text().encode(text=alt.Text("rows:Q", format=","), color=ink)
    side = min(520, 160 + 30 * len(classes))
    return finish(
        chart.properties(width=side, height=side), f"{name}: confusion matrix", "Counts of test rows."
    )
