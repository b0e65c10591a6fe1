"""Charts of ICE curves, partial dependence and their kin."""

from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.charts import BLUE, GREY, INK, ORANGE, Chart, alt, finish, plot
from glasswork.core.seeds import generator
from glasswork.explain.attributions import in_words
from glasswork.explain.charts import along, axis_of
from glasswork.explain.columns import is_ordered
from glasswork.explain.curves import Dependence

_WIDTH, _HEIGHT, _MOST_LEVELS = 220, 170, 10
_AXES = {"ice": "", "ale": "Effect", "contribution": "Contribution"}


def curves(result: Dependence, top: int, lines: int, centered: bool) -> Chart:
    keys, count = result.ranked()[:top], len(result.data)
    rows = generator(0, "lines").permutation(count)[: lines if count > 1 and result.ice else 0]
    panels = [
        _surface(result, key) if isinstance(key, tuple) else _panel(result, key, rows, centered)
        for key in keys
    ]
    lined = [panel for key, panel in zip(keys, panels, strict=True) if not isinstance(key, tuple)]
    groups = [alt.concat(*lined, columns=3).resolve_scale(y="shared")] if lined else []
    if surfaces := [panel for key, panel in zip(keys, panels, strict=True) if isinstance(key, tuple)]:
        groups.append(alt.concat(*surfaces, columns=2))
    notes = [result.headline(), *result.remarks()]
    if lined and len(rows):
        notes.append(f"The thick line is the mean; the thin ones are {len(rows)} single rows.")
    elif count == 1 and result.prediction is not None and not centered:
        notes.append("The orange dot is the row as it stands.")
    if len(keys) < len(result.average):
        notes.append(f"The {len(keys)} of {len(result.average)} curves that move most.")
    return finish(alt.vconcat(*groups), result.title, notes)


def _panel(result: Dependence, name: str, rows: Any, centered: bool) -> Chart:
    grid = pd.Series(result.grid[name])
    ordered = is_ordered(result.data[name].dtype)
    kept = np.flatnonzero(grid.notna()) if ordered else np.arange(min(len(grid), _MOST_LEVELS))
    cells, kind = axis_of(grid.iloc[kept] if ordered else grid.iloc[kept].astype(object))
    levels = np.vstack([result.average[name], *(result.ice[name][rows] if len(rows) else ())])[:, kept]
    if centered:
        levels = levels - levels[:, :1]
    table = pd.DataFrame({"line": np.repeat(np.arange(len(levels)), len(kept)), "level": levels.ravel()})
    table["value"] = cells.array.take(np.tile(np.arange(len(kept)), len(levels)))
    if kind == "N":
        x = alt.X(
            "value:N",
            title=name,
            scale=alt.Scale(domain=cells.tolist()),
            axis={"labelAngle": -35, "labelLimit": 90},
        )
    else:
        x = along(kind, name, ticks=4)
    title = "Change" if centered else _AXES[result.kind] or result.scale.capitalize()
    y = alt.Y("level:Q", title=title, scale=alt.Scale(zero=False))
    mean = plot(table[table["line"] == 0]).encode(x=x, y=y)
    layers = [
        plot(table[table["line"] > 0])
        .mark_line(color=GREY, opacity=0.25, strokeWidth=0.8)
        .encode(x=x, y=y, detail="line:N"),
        mean.mark_circle(color=BLUE, size=70, opacity=1)
        if kind == "N"
        else mean.mark_line(color=BLUE, strokeWidth=2.5),
    ]
    if len(result.data) == 1 and result.prediction is not None and not centered:
        own = pd.DataFrame({"value": axis_of(result.data[name])[0], "level": result.prediction})
        own = own[own["value"].isin(cells)] if kind == "N" else own.dropna()
        layers.append(plot(own).mark_circle(color=ORANGE, stroke=INK, size=70, opacity=1).encode(x=x, y=y))
    return alt.layer(*layers).properties(width=_WIDTH, height=_HEIGHT)


def _surface(result: Dependence, key: tuple[str, str]) -> Chart:
    """A cell for each two points. The points lie evenly by rank, so the cells are all one size."""
    across, up = (_ticks(pd.Series(grid)) for grid in result.grid[key])
    first, second = np.indices(result.average[key].shape).reshape(2, -1)
    table = pd.DataFrame({"across": across[first], "up": up[second], "level": result.average[key].ravel()})
    chart = plot(table).mark_rect()
    return chart.encode(
        x=alt.X("across:O", title=key[0], sort=list(across), axis={"labelAngle": -45, "labelOverlap": True}),
        y=alt.Y("up:O", title=key[1], sort=list(up)[::-1], axis={"labelOverlap": True}),
        color=alt.Color("level:Q", title=result.scale.capitalize()),
        tooltip=[alt.Tooltip("level:Q", format=".3g")],
    ).properties(width=300, height=260)


def _ticks(grid: pd.Series) -> Any:
    """Labels for the points, with three digits if that keeps them apart."""
    if grid.dtype.kind == "f" and (short := grid.map(lambda cell: float(f"{cell:.3g}"))).is_unique:
        grid = short
    words = in_words(grid)
    return words if len(set(words)) == len(words) else grid.astype(str).to_numpy()
