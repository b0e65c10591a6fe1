"""Charts of tables and of their checks."""

from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, LOWERS, ORANGE, RAISES, RED, Chart, finish, plot
from glasswork.tables.cells import spell
from glasswork.tables.markers import outliers

if TYPE_CHECKING:
    from glasswork.tables.correlations import Correlation
    from glasswork.tables.leaks import Leaks
    from glasswork.tables.profile import Profile
    from glasswork.tables.shift import Drift

_MOST_BARS = 20
_MOST_PANELS = 40


def _bars(rows: pd.DataFrame, axis: str, colours: dict[str, str], start: float = 0) -> Chart:
    """From the columns `column`, `value` and `kind`."""
    return (
        plot(rows)
        .mark_bar(clip=True)
        .encode(
            x=alt.X("value:Q", title=axis, scale=alt.Scale(domainMin=start)),
            y=alt.Y("column:N", title=None, sort=None),
            color=alt.Color(
                "kind:N", title=None, scale=alt.Scale(domain=list(colours), range=list(colours.values()))
            ),
            tooltip=["column:N", "kind:N", "value:Q"],
        )
    )


def count_bars(counts: pd.DataFrame, title: str, subtitle: str) -> Chart:
    """Stacked counts of cells, from a frame with a row for each of the user's columns."""
    totals = counts.sum(axis=1).sort_values(ascending=False, kind="stable")
    shown = counts.loc[totals[totals > 0].index[:_MOST_BARS]].rename_axis(index="column", columns=None)
    rows = shown.reset_index().melt("column", var_name="kind")
    return finish(_bars(rows, "Cells", dict(zip(counts.columns, (BLUE, RED), strict=False))), title, subtitle)


def leak_bars(leaks: "Leaks") -> Chart:
    rows = leaks.frame().head(_MOST_BARS).set_axis(["column", "value", "kind"], axis=1)
    rows["kind"] = rows["kind"].replace("", "ordinary")
    colours = {"copy": RED, "suspect": ORANGE, "ordinary": GREY}
    bars = _bars(rows, f"{leaks.metric} of the column alone", colours, start=0.5 * (leaks.metric == "AUC"))
    return finish(bars, "How well each column predicts alone", leaks.headline())


def drift_bars(found: "Drift") -> Chart:
    table = found.table.head(_MOST_BARS)
    kinds = np.where(table["drifted"], "drifted", "within chance")
    rows = pd.DataFrame({"column": table["column"], "value": table["distance"], "kind": kinds})
    bars = _bars(rows, "Distance from the reference (0 to 1)", {"drifted": RED, "within chance": GREY})
    return finish(bars, "Drift by column", found.headline())


def heat_map(found: "Correlation") -> Chart:
    names = list(found.matrix.columns)
    rows = pd.DataFrame(
        {
            "row": np.repeat(names, len(names)),
            "column": np.tile(names, len(names)),
            "value": found.matrix.to_numpy().ravel(),
        }
    )
    step = int(np.clip(640 / len(names), 10, 44))
    base = plot(rows).encode(
        x=alt.X("column:N", title=None, sort=None, axis=alt.Axis(labelAngle=-45)),
        y=alt.Y("row:N", title=None, sort=None),
    )
    scale = alt.Scale(domain=[-1, 0, 1], range=[LOWERS, "#F5F7FA", RAISES], interpolate="rgb")
    chart = base.mark_rect().encode(
        color=alt.Color("value:Q", title=None, scale=scale, legend=alt.Legend(orient="right")),
        tooltip=["row:N", "column:N", alt.Tooltip("value:Q", format=".3f")],
    )
    if step >= 32:
        chart += (
            base.mark_text(fontSize=10)
            .encode(
                text=alt.Text("value:Q", format=".2f"),
                color=alt.condition("abs(datum.value) > 0.7", alt.value("white"), alt.value(INK)),
            )
            .transform_filter("isValid(datum.value)")
        )
    return finish(
        chart.properties(width=step * len(names), height=step * len(names)), found.headline().rstrip(".")
    )


def distributions(profile: "Profile") -> Chart:
    panels: list[Chart] = []
    for facts in profile.table.to_dict("records"):
        if facts["type"] in ("number", "date", "category", "code") and len(panels) < _MOST_PANELS:
            column = profile.data[facts["column"]].dropna()
            if facts["type"] == "number":
                column = column[column.between(facts["min"], facts["max"])]
                panel = _histogram(column[~outliers(column.to_numpy())])
            else:
                panel = _histogram(column) if facts["type"] == "date" else _top_levels(column)
            title = alt.Title(facts["column"], fontSize=12, limit=190, offset=4, frame="group")
            panels.append(panel.properties(width=160, height=90, title=title))
    subtitle = f"{profile.headline()} Gaps and outliers are not drawn."
    return finish(alt.concat(*panels, columns=4), "Each column's values", subtitle)


def _histogram(column: pd.Series) -> Chart:
    is_date = column.dtype.kind == "M"
    values = column.to_numpy().astype("datetime64[ms]").astype(float) if is_date else column.to_numpy(float)
    span = np.ptp(values)
    # Whole numbers get bins of whole width, or the bars would alternate in height.
    width = np.ceil((span + 1) / 24) if (values % 1 == 0).all() and span < 1e6 else 0
    counts, edges = np.histogram(
        values, np.arange(values.min() - 0.5, values.max() + width, width) if width else 24
    )
    kind = "T" if is_date else "Q"
    return (
        plot(pd.DataFrame({"start": edges[:-1], "end": edges[1:], "rows": counts}))
        .mark_rect()
        .encode(
            x=alt.X(
                f"start:{kind}",
                title=None,
                scale=alt.Scale(zero=False, nice=False),
                axis=alt.Axis(tickCount=3, grid=False),
            ),
            x2="end",
            y=alt.Y("rows:Q", axis=None),
            y2=alt.datum(0),
        )
    )


def _top_levels(column: pd.Series) -> Chart:
    counts = column.value_counts().head(6)
    rows = pd.DataFrame({"level": [spell(level) for level in counts.index], "rows": counts.to_numpy()})
    level = alt.Y("level:N", title=None, sort=None, axis=alt.Axis(labelLimit=70))
    return plot(rows).mark_bar().encode(x=alt.X("rows:Q", axis=None), y=level)
