"""Charts of contributions and interactions."""

from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, LOWERS, RAISES, Chart, alt, finish, plot
from glasswork.core.page import format_cell
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.explain.attributions import Contributions, Interactions, in_words
from glasswork.explain.columns import as_numbers, is_ordered

_MOST_DOTS, _MOST_SWARMED, _MOST_LEVELS = 2000, 400, 15
_BAND, _WIDTH = 30, 440
_LOW_TO_HIGH = alt.Scale(domain=[0, 0.5, 1], range=[LOWERS, "#D9A6C8", RAISES], interpolate="rgb")


def axis_of(cells: Any) -> tuple[Any, str]:
    """Cells as a chart takes them, and their Vega-Lite type. Rare levels are lumped together."""
    cells = pd.Series(cells).reset_index(drop=True)
    if is_ordered(cells.dtype):
        return cells, "T" if cells.dtype.kind == "M" else "Q"
    words = pd.Series(in_words(cells))
    return words.where(words.isin(words.value_counts().index[:_MOST_LEVELS]), "(other)"), "N"


def along(kind: str, name: str, ticks: int) -> Any:
    """The horizontal axis for a feature's numbers or dates."""
    if kind == "Q":
        return alt.X(
            "value:Q",
            title=name,
            scale=alt.Scale(zero=False, nice=False, padding=4),
            axis={"tickCount": ticks},
        )
    # Vega's own labels leave out the year.
    label = "timeFormat(datum.value, hours(datum.value) || minutes(datum.value) ? '%H:%M' : '%Y-%m-%d')"
    return alt.X("value:T", title=name, axis={"tickCount": ticks, "labelExpr": label, "labelSeparation": 6})


def waterfall(result: Contributions, top: int) -> Chart:
    table = result.summary()
    # A remainder of one feature may as well be named.
    shown = table.head(top if len(table) > top + 1 else len(table))
    labels = [f"{name} = {value}" for name, value in zip(shown["feature"], shown["value"], strict=True)]
    changes = shown["contribution"].tolist()
    if len(table) > len(shown):
        labels.append(f"{len(table) - len(shown):,} other features")
        changes.append(table["contribution"][len(shown) :].sum())
    (base,), (total,) = result.base, result.total
    end = base + np.cumsum(changes)
    steps = pd.DataFrame({"label": labels, "start": end - changes, "end": end, "change": changes})
    steps["text"] = [
        ("+" if change >= 0 else "−") + format_cell(float(f"{abs(change):.3g}")) for change in changes
    ]
    steps["edge"] = steps[["start", "end"]].max(axis=1)
    steps["next"] = [*labels[1:], "This row"]
    ends = pd.DataFrame({"label": ["Typical row", "This row"], "end": [base, total]})
    ends["text"] = [format_cell(base), format_cell(total)]
    low, high = min(base, end.min()), max(base, end.max())
    room = (high - low) or 1.0
    scale = alt.Scale(domain=[low - 0.04 * room, high + 0.14 * room], nice=False, zero=False)
    y = alt.Y(
        "label:N",
        title=None,
        scale=alt.Scale(domain=["Typical row", *labels, "This row"]),
        axis={"ticks": False},
    )
    x = alt.X("end:Q", title=_sentence(result.quantity), scale=scale)
    joins = pd.concat([ends[:1].assign(next=labels[0]), steps])[["label", "next", "end"]]
    bars_, marks = plot(steps).encode(y=y), plot(ends).encode(y=y, x=x)
    chart = alt.layer(
        plot(joins).mark_rule(color=GREY).encode(x=x, y=y, y2="next:N"),
        bars_.mark_bar(height=17).encode(
            x=x, x2="start:Q", color=alt.condition("datum.change > 0", alt.value(RAISES), alt.value(LOWERS))
        ),
        bars_.mark_text(align="left", dx=5, color=INK).encode(x="edge:Q", text="text:N"),
        marks.mark_point(filled=True, size=70, color=INK, opacity=1),
        marks.mark_text(align="left", dx=8, color=INK, fontWeight="bold").encode(text="text:N"),
    ).properties(width=_WIDTH, height=24 * (len(labels) + 2))
    return finish(chart, "Why this prediction", [result.headline(), *result.remarks()])


def bars(result: Contributions, top: int) -> Chart:
    result, notes = _one_class(result)
    table = result.importance().head(top)
    chart = (
        plot(table)
        .mark_bar(color=BLUE)
        .encode(
            x=alt.X("importance:Q", title="Mean absolute contribution"),
            y=alt.Y("feature:N", sort=None, title=None),
            tooltip=[
                "feature:N",
                alt.Tooltip("importance:Q", format=".3g"),
                alt.Tooltip("share:Q", format=".0%"),
            ],
        )
    )
    return finish(chart.properties(width=_WIDTH), "What the model relies on", notes)


def beeswarm(result: Contributions, top: int) -> Chart:
    result, notes = _one_class(result)
    names = result.importance()["feature"].head(top).tolist()
    result = _thinned(result, _MOST_SWARMED, notes)
    values = result.frame()[names].to_numpy()
    cell = (np.ptp(values) or 1.0) / 90
    dots = pd.concat(
        pd.DataFrame(
            {
                "feature": name,
                "contribution": values[:, at],
                "offset": _swarm(values[:, at], cell),
                "height": _height(result.data[name]),
                "value": in_words(result.data[name]),
            }
        )
        for at, name in enumerate(names)
    )
    legend = alt.Legend(
        values=[0, 1], labelExpr="datum.value ? 'high' : 'low'", gradientLength=140, titleLimit=300
    )
    color = alt.Color(
        "height:Q", title="The feature's value (grey: a level or a gap)", scale=_LOW_TO_HIGH, legend=legend
    )
    place = {
        "x": alt.X("contribution:Q", title="Contribution"),
        "y": alt.Y("feature:N", title=None, scale=alt.Scale(domain=names), axis={"ticks": False}),
        "yOffset": alt.YOffset("offset:Q", scale=alt.Scale(domain=[-1.1, 1.1])),
        "tooltip": ["feature:N", "value:N", alt.Tooltip("contribution:Q", format=".3g")],
    }
    plain = dots["height"].isna()
    chart = _zero("x") + plot(dots[plain]).mark_circle(size=14, opacity=0.85, color=GREY).encode(**place)
    if not plain.all():
        chart += plot(dots[~plain]).mark_circle(size=14, opacity=0.85).encode(color=color, **place)
    chart = chart.properties(width=_WIDTH, height=_BAND * len(names))
    return finish(chart, "How each feature moves the predictions", notes)


def scatter(result: Contributions, feature: str, color: str | None) -> Chart:
    result, notes = _one_class(result)
    result = _thinned(result, _MOST_DOTS, notes)
    cells, kind = axis_of(result.data[feature])
    dots = pd.DataFrame({"value": cells, "contribution": result.frame()[feature].to_numpy()})
    dots["offset"] = generator(0, "jitter").uniform(-1, 1, len(dots))
    if (gaps := dots["value"].isna()).any():
        mean = format_cell(dots["contribution"][gaps].mean())
        notes.append(f"Not drawn: {gaps.sum():,} rows with a gap here, whose mean contribution is {mean}.")
    channels: dict[str, Any] = {"y": alt.Y("contribution:Q", title="Contribution")}
    if kind == "N":
        order = dots.groupby("value")["contribution"].mean().sort_values().index.tolist()
        channels["x"] = alt.X("value:N", title=feature, sort=order, axis={"labelAngle": -35})
        channels["xOffset"] = alt.XOffset("offset:Q", scale=alt.Scale(domain=[-1.6, 1.6]))
    else:
        channels["x"] = along(kind, feature, ticks=6)
    if color is not None:
        dots["other"], other = axis_of(result.data[color])
        scale = alt.Undefined if other == "N" else alt.Scale(range=[LOWERS, RAISES], interpolate="rgb")
        channels["color"] = alt.Color(f"other:{other}", title=color, scale=scale)
    chart = _zero("y") + plot(dots[~gaps]).mark_circle(size=20, opacity=0.7).encode(**channels)
    return finish(chart.properties(width=_WIDTH, height=260), f"The contribution of {feature}", notes)


def pair_map(result: Interactions, top: int) -> Chart:
    rows = _commonest(result.contributions)
    shown, notes = _one_class(result.contributions)
    names = shown.importance()["feature"].head(top).tolist()
    pairs = Interactions(result.values[rows], shown).frame()
    pairs = pairs[pairs["feature"].isin(names) & pairs["other"].isin(names)]
    both = pd.concat([pairs, pairs.rename(columns={"feature": "other", "other": "feature"})])
    chart = plot(both).mark_rect(stroke="white")
    chart = chart.encode(
        x=alt.X("feature:N", sort=names, title=None, axis={"labelAngle": -35}),
        y=alt.Y("other:N", sort=names, title=None),
        color=alt.Color("strength:Q", title="Mean absolute interaction", scale=alt.Scale(domainMin=0)),
        tooltip=["feature:N", "other:N", alt.Tooltip("strength:Q", format=".3g")],
    )
    side = _BAND * len(names)
    return finish(chart.properties(width=side, height=side), "Which features act together", notes)


def _commonest(result: Contributions) -> Array:
    codes = pd.factorize(result.outputs)[0]
    return np.asarray(codes == np.bincount(codes).argmax())


def _one_class(result: Contributions) -> tuple[Contributions, list[str]]:
    """Contributions to different classes cannot share an axis, so keep the rows of the commonest."""
    if (rows := _commonest(result)).all():
        return result, [result.headline(), *result.remarks()]
    result = result.take(rows)
    note = "Only the rows predicted as this class. Pass output= to explain one class for all."
    return result, [result.headline(), note, *result.remarks()]


def _thinned(result: Contributions, most: int, notes: list[str]) -> Contributions:
    if len(result.base) <= most:
        return result
    notes.append(f"{most:,} of them, picked at random, are drawn.")
    return result.take(generator(0, "dots").choice(len(result.base), most, replace=False))


def _swarm(values: Array, cell: float) -> Array:
    """Offsets between -1 and 1 that pile up dots of nearly the same value on both sides of the line."""
    pile = pd.Series(np.round(values / cell))
    place = pile.groupby(pile).cumcount().to_numpy()
    offset = (place + 1) // 2 * np.where(place % 2, 1, -1)
    return np.asarray(offset / max(np.abs(offset).max(), 5))


def _height(cells: pd.Series) -> Array:
    """Each cell between 0 and 1, where the 5th and 95th percentiles are the ends. NaN for levels and gaps."""
    if not is_ordered(cells.dtype) and cells.dtype.kind != "b":
        return np.full(len(cells), np.nan)
    numbers = as_numbers(cells)
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return np.full(len(cells), np.nan)
    low, high = np.percentile(known, [5, 95])
    low, high = (low, high) if high > low else (known.min(), known.max())
    return np.asarray(np.clip((numbers - low) / ((high - low) or 1.0), 0, 1))


def _zero(channel: str) -> Chart:
    return (
        plot(pd.DataFrame({"contribution": [0]})).mark_rule(color=GREY).encode(**{channel: "contribution:Q"})
    )


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
