"""One case as a page that stands alone, to file or to print."""

from typing import Any

import numpy as np
import pandas as pd

from glasswork.core import page
from glasswork.core.charts import BLUE, INK, ORANGE, Chart, alt, finish, plot
from glasswork.explain import LocalRule
from glasswork.explain.columns import as_cells, spell
from glasswork.explorer.query import Query
from glasswork.explorer.review import evidence, find_rules
from glasswork.explorer.subject import Subject


def export(subject: Subject, query: Query) -> dict[str, str]:
    case, threshold = subject.case(query), subject.threshold(query)
    found, rules = evidence(subject, query), find_rules(subject, query)
    values, result = case.explained(subject.explainer(query))
    title = f"Row {case.number:,}" + (f": {found['name']}" if found["name"] else "")
    cards = [
        _card(
            page.format_cell(found["prediction"]) if threshold is None else f"{found['prediction']:.1%}",
            subject.quantity(case.position),
        )
    ]
    if threshold is not None:
        cards.append(
            _card(
                "Flagged" if found["prediction"] >= threshold else "Passed",
                f"at a cut-off of {threshold:.1%}",
            )
        )
    if found["predicted"] is not None:
        cards.append(_card(found["predicted"], "is the predicted class"))
    if found["actual"] is not None:
        cards.append(_card(found["actual"], f"recorded as {subject.targets[case.position]}"))
    now, before = ([spell(cell) for cell in case.values(row)] for row in (case.row, case.original))
    changes = [
        f"{name} from {old} to {new}"
        for name, old, new in zip(subject.features, before, now, strict=True)
        if old != new
    ]
    alerts = [f"A what-if, not the recorded row. Changed: {'; '.join(changes)}."] * (case.edits != "{}") + [
        found["distrust"]
    ]
    table = pd.DataFrame({"feature": subject.features, "value": now, "contribution": values})
    document = page.page(
        title,
        page.tag("p", "Glasswork case review", kind="eyebrow"),
        page.tag("h1", title),
        *(page.tag("p", alert, kind="alert") for alert in alerts if alert),
        page.tag("div", *cards, kind="cards"),
        page.section("Why", page.figure(result.chart())),
        page.section("If one value were different", *_curves(subject, found, case.position)),
        page.section("Rules", page.figure(rules.chart()), page.bullets(map(_in_words, rules))),
        page.section(
            "All values",
            page.table(table.sort_values("contribution", key=abs, ascending=False), limit=len(table)),
        ),
    )
    return {"name": f"case-{case.number}.html", "page": document}


def _in_words(rule: LocalRule) -> str:
    low, high = rule.precision_interval
    return f"{rule}: precision {rule.precision:.1%} ({low:.1%} to {high:.1%}) on fresh samples."


def _card(figure: str, label: str) -> str:
    return page.tag("div", page.tag("b", figure), page.tag("span", label), kind="card")


def _curves(subject: Subject, found: dict[str, Any], position: int) -> list[str]:
    note = "The line is the prediction as one value changes, and the dot is this row. The bars show where other rows lie."
    figures = [
        page.figure(_curve(subject, feature, found, position))
        for feature in found["features"]
        if "ice" in feature
    ]
    return [page.tag("p", note, kind="note"), page.tag("div", *figures, kind="row")]


def _curve(subject: Subject, feature: dict[str, Any], found: dict[str, Any], position: int) -> Chart:
    levels, shares = feature["levels"], feature["shares"][:, :-1]

    def cells(places: Any) -> Any:
        if levels is not None:
            return [levels[round(place)] or "missing" for place in places]
        return as_cells(
            np.array(places, dtype=float), np.dtype("M8[s]" if feature["kind"] == "date" else float)
        )

    kind = "N" if levels is not None else "T" if feature["kind"] == "date" else "Q"
    x = alt.X(
        f"x:{kind}",
        title=None,
        sort=None,
        scale=alt.Scale(zero=False) if kind == "Q" else alt.Undefined,
        axis=alt.Axis(labelAngle=0, labelLimit=70),
    )
    edges = np.linspace(feature["low"], feature["high"], shares.shape[1] + 1)
    middles = cells((edges[:-1] + edges[1:]) / 2)
    groups = pd.concat(
        pd.DataFrame({"x": middles, "share": line, "group": name})
        for name, line in zip(found["groups"], shares, strict=True)
    )
    colour = alt.Color("group:N", title=None, scale=alt.Scale(domain=found["groups"], range=[ORANGE, BLUE]))
    bars = (
        plot(groups).mark_area(interpolate="step", opacity=0.3)
        if levels is None
        else plot(groups).mark_bar(opacity=0.3)
    )
    bars = bars.encode(x=x, y=alt.Y("share:Q", axis=None, stack=None), color=colour)
    y = alt.Y(
        "y:Q",
        title=subject.quantity(position),
        axis=alt.Axis(orient="left"),
        scale=alt.Scale(domain=[0, 1]) if subject.model.classes is not None else alt.Scale(zero=False),
    )
    curve = plot(pd.DataFrame({"x": cells(feature["grid"]), "y": feature["ice"]}))
    line = (
        curve.mark_line(color=INK)
        if levels is None
        else curve.mark_tick(color=INK, thickness=2, orient="horizontal")
    ).encode(x=x, y=y)
    if not np.isnan(feature["at"]):
        own = pd.DataFrame({"x": cells([feature["at"]]), "y": [found["prediction"]]})
        line += plot(own).mark_circle(color=INK, size=90, opacity=1).encode(x=x, y=y)
    chart = alt.layer(bars, line).resolve_scale(y="independent").properties(width=380, height=150)
    return finish(chart, f"{feature['name']} = {spell(feature['value'])}"[:60])
