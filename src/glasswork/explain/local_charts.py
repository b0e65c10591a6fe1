"""Charts of surrogates, rules and strategies."""

from textwrap import shorten, wrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, LOWERS, ORANGE, PALETTE, RAISES, Chart, alt, finish, plot
from glasswork.core.page import format_cell

if TYPE_CHECKING:
    from glasswork.explain.local_rules import Rules
    from glasswork.explain.strategy_map import Strategies
    from glasswork.explain.surrogates import Surrogate

_MOST_POINTS = 5000
#: In the flow diagram: the pixels of a step and of a rule, and the share of a rule's height that its band may take.
_STEP_WIDTH, _RULE_HEIGHT, _BAND = 200, 120, 0.5


def surrogate_chart(result: "Surrogate", top: int) -> Chart:
    table = result.frame().head(top)
    table["label"] = [
        f"{name} = {format_cell(value) or 'missing'}"
        for name, value in zip(table.feature, table.pop("value"), strict=True)
    ]
    base = plot(table).encode(y=alt.Y("label:N", sort=None, title=None))
    title = (
        "Contribution" if result.kind == "tree" else "Effect of one standard deviation more, or of this level"
    )
    chart = base.mark_bar(opacity=0.85 if result.trusted else 0.35).encode(
        x=alt.X("effect:Q", title=title),
        color=alt.condition("datum.effect > 0", alt.value(RAISES), alt.value(LOWERS)),
    )
    if "low" in table:
        chart += base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q")
    return finish(chart, "Near this row", [result.headline(), *result.remarks()[len(result.leaves) :]])


def rules_chart(result: "Rules") -> Chart:
    """Each rule is a band that starts as the whole region and narrows at each of its conditions."""
    bands, labels = [], []
    for lane, rule in enumerate(result):
        flow = [(1.0, result.base_rate), *rule.flow]
        names = ["The whole region", *map(str, rule.conditions)]
        for step, ((coverage, precision), name) in enumerate(zip(flow, names, strict=True)):
            split, floor = coverage * precision * _BAND, lane + 0.9
            for x in (step, step + 0.55):
                bands.append((lane, "As for this row", x, floor, floor - split))
                bands.append((lane, "Otherwise", x, floor - split, floor - coverage * _BAND))
            text = name if step else f"Rule {lane + 1}: importance {rule.importance:.0%}"
            note = f"{coverage:.0%} of the region, {precision:.0%} agree"
            labels.append(
                (
                    step,
                    lane + 0.26,
                    lane + 0.34,
                    _wrap(("and " if step > 1 else "if " if step else "") + text),
                    note,
                    name,
                )
            )
    steps = max((len(rule.conditions) for rule in result), default=0) + 1
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, steps], nice=False))
    lanes = alt.Scale(domain=[max(len(result), 1), 0], nice=False)
    areas = (
        plot(pd.DataFrame(bands, columns=["rule", "decision", "x", "bottom", "top"]))
        .mark_area(interpolate="monotone", opacity=0.9)
        .encode(
            x=x,
            y=alt.Y("bottom:Q", axis=None, scale=lanes, stack=None),
            y2="top:Q",
            detail="rule:N",
            color=alt.Color(
                "decision:N",
                title="The model decides",
                scale=alt.Scale(domain=["As for this row", "Otherwise"], range=[BLUE, ORANGE]),
            ),
        )
    )
    words = plot(pd.DataFrame(labels, columns=["x", "upper", "lower", "text", "note", "name"])).encode(
        x=x, tooltip="name:N"
    )
    names = words.mark_text(align="left", color=INK, fontWeight="bold", lineBreak="\n", dy=-18).encode(
        y="upper:Q", text="text:N"
    )
    notes = words.mark_text(align="left", color=GREY).encode(y="lower:Q", text="note:N")
    chart = (areas + names + notes).properties(
        width=_STEP_WIDTH * max(steps, 2), height=_RULE_HEIGHT * len(result) or 10
    )
    return finish(chart, "Rules near this row", [result.headline(), *result.remarks()])


def _wrap(text: str) -> str:
    """Exactly two lines, the text sitting on the lower one."""
    return "\n".join(["", *wrap(text, 32, max_lines=2, placeholder="…")][-2:])


def strategies_chart(result: "Strategies") -> Chart:
    names = [f"{at + 1}. {shorten(str(rule), 90, placeholder='…')}" for at, rule in enumerate(result.rules)]
    rows = slice(None, None, -(-len(result.labels) // _MOST_POINTS))
    table = pd.DataFrame(result.points[rows], columns=["x", "y"]).assign(
        strategy=np.array(names)[result.labels[rows]]
    )
    legend = alt.Legend(direction="vertical", labelLimit=520, symbolOpacity=1)
    chart = (
        plot(table)
        .mark_point(filled=True, size=22, opacity=0.6)
        .encode(
            x=alt.X("x:Q", axis=None),
            y=alt.Y("y:Q", axis=None),
            color=alt.Color(
                "strategy:N", title=None, scale=alt.Scale(domain=names, range=PALETTE), legend=legend
            ),
            shape=alt.Shape("strategy:N", title=None, scale=alt.Scale(domain=names)),
        )
    )
    subtitle = [f"{result.headline()} Rows that lie close are explained alike.", *result.remarks()]
    return finish(chart.properties(width=460, height=340), "The model's strategies", subtitle)
