"""One look for every chart. Importing this loads Altair, so import it only where a chart is drawn.

Keep users' names in the cells of a long table, never as field names: Vega reads dots and brackets in those.
"""

from typing import Any, TypeAlias

import altair as alt
import pandas as pd

Chart: TypeAlias = Any

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY, YELLOW = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
INK, GREY, FAINT = "#1F2933", "#7B8794", "#E4E7EB"
PALETTE = [BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY, YELLOW]
#: For what pushes a prediction up, and down.
RAISES, LOWERS = RED, BLUE

_THEME = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "view": {"stroke": None, "continuousWidth": 400, "continuousHeight": 260},
    "title": {"anchor": "start", "fontSize": 14, "color": INK, "subtitleColor": GREY, "offset": 10},
    "axis": {
        "labelColor": INK,
        "labelFontSize": 11,
        "labelLimit": 220,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": FAINT,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "axisQuantitative": {"tickCount": 6},
    "legend": {"labelFontSize": 11, "titleFontWeight": "normal", "orient": "bottom", "labelLimit": 260},
    "header": {"labelFontSize": 12, "labelColor": INK},
    "mark": {"color": BLUE},
    "range": {"category": PALETTE, "heatmap": {"scheme": "blues"}, "diverging": [LOWERS, "#F5F7FA", RAISES]},
}


def plot(frame: pd.DataFrame) -> Chart:
    """An Altair chart of `frame`, with no row limit. Encodings must state their type, as in "value:Q"."""
    values = frame.to_json(orient="records", date_format="iso", double_precision=15)
    return alt.Chart(alt.InlineData(values=values, format=alt.DataFormat(type="json")))


def finish(chart: Chart, title: str, subtitle: str | list[str] = "") -> Chart:
    """Give a whole chart its title and the theme."""
    finished = chart.properties(title=alt.Title(title, subtitle=subtitle or alt.Undefined))
    finished.config = _THEME
    return finished
