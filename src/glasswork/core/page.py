"""Self-contained HTML pages, with no script. Text is escaped unless it is `Markup`."""

from importlib.resources import files
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd
from markupsafe import Markup

if TYPE_CHECKING:
    from collections.abc import Iterable

    from glasswork.core.charts import Chart


def format_cell(value: Any) -> str:
    """A number to about four significant digits; a gap as nothing; anything else as it is."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None or value is pd.NA or value is pd.NaT else str(value)
    number = float(value)
    if isinstance(value, Integral) or 1000 <= abs(number) < 1e12:
        return f"{number:,.0f}"
    return "" if number != number else f"{number:.4g}"


def join(parts: "Iterable[str]") -> Markup:
    return Markup("\n").join(parts)


def tag(name: str, *content: str, kind: str = "") -> Markup:
    """An element around its content; `kind` is its class in page.css."""
    attribute = Markup(' class="{}"').format(kind) if kind else ""
    return Markup("<{0}{1}>{2}</{0}>").format(name, attribute, join(content))


def bullets(items: "Iterable[str]") -> Markup:
    return tag("ul", *(tag("li", item) for item in items))


def table(frame: pd.DataFrame, limit: int = 200) -> Markup:
    """The frame's columns, without its index, and at most `limit` rows."""
    kinds = ["number" if pd.api.types.is_numeric_dtype(dtype) else "" for dtype in frame.dtypes]
    head = tag(
        "tr", *(tag("th", str(name), kind=kind) for name, kind in zip(frame.columns, kinds, strict=True))
    )
    rows = [
        tag("tr", *(tag("td", format_cell(cell), kind=kind) for cell, kind in zip(row, kinds, strict=True)))
        for row in frame.head(limit).itertuples(index=False)
    ]
    rest = (
        tag("p", f"{len(frame) - limit:,} more rows are not shown.", kind="note")
        if len(frame) > limit
        else ""
    )
    return tag("div", tag("table", tag("thead", head), tag("tbody", *rows)), rest, kind="table")


def figure(chart: "Chart", caption: str = "") -> Markup:
    """A chart drawn as inline SVG."""
    import vl_convert

    drawing = Markup(vl_convert.vegalite_to_svg(chart.to_dict(validate=False), allowed_base_urls=[]))
    return tag("figure", drawing, tag("figcaption", caption) if caption else "")


def section(title: str, *content: str) -> Markup:
    return tag("section", tag("h2", title), *content)


def page(title: str, *content: str) -> str:
    """A whole document. Its policy forbids scripts and requests, whatever the content holds."""
    return str(
        Markup(
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
            "<title>{}</title><style>{}</style></head>\n<body><main>{}</main></body></html>\n"
        ).format(title, Markup(files(__package__).joinpath("page.css").read_text("utf-8")), join(content))
    )
