"""How a prediction, or a contribution, moves as a feature does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, unknown
from glasswork.core.results import Result
from glasswork.core.types import Array, Table
from glasswork.explain.attribute import Method, contributions
from glasswork.explain.attributions import quantity
from glasswork.explain.columns import as_numbers, is_ordered, kind_of
from glasswork.explain.question import Question, usable_structure
from glasswork.explain.sweeping import grid_table, spread_over, sweep, with_cells

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

#: A column's name or position; in `dependence`, also a pair of them.
Features = Sequence[Any] | str | None
_TITLES = {
    "ice": "Partial dependence",
    "ale": "Accumulated local effects",
    "contribution": "Contribution curves",
}
_POINTS, _PAIR_POINTS = 50, 20


@dataclass(frozen=True, repr=False, eq=False)
class Dependence(Result):
    """Curves for some features. Each mapping is keyed by a feature's name, or by a pair of names.

    Attributes:
        grid: The feature's values, in the user's units; for a pair, the two grids.
        ice: Rows × points, a curve for each row; for a pair, rows × points × points. Empty for accumulated effects.
        average: The mean curve.
        kind: "ice", "ale" or "contribution".
        scale: What the curves are measured in.
        output: The class or output that they show.
        data: The rows.
        prediction: Each row's own prediction, where the curves are predictions.
        sampled: What had to be sampled, in words.
    """

    grid: dict[Any, Any]
    ice: dict[Any, Array]
    average: dict[Any, Array]
    kind: Literal["ice", "ale", "contribution"]
    scale: str
    output: Any
    data: pd.DataFrame
    prediction: Array | None = None
    sampled: str = ""

    @property
    def title(self) -> str:
        return "ICE curves" if self.kind == "ice" and len(self.data) == 1 else _TITLES[self.kind]

    @property
    def quantity(self) -> str:
        return quantity(self.scale, self.output)

    def ranked(self) -> list[Any]:
        """The keys, by how far their mean curve moves."""
        return sorted(self.average, key=lambda key: -np.ptp(self.average[key]))

    def frame(self) -> pd.DataFrame:
        """The mean curves, a line for each point. A pair fills in `other` and `other value` too."""
        parts = []
        for key, average in self.average.items():
            if isinstance(key, tuple):
                first, second = (np.asarray(grid, dtype=object) for grid in self.grid[key])
                cells = {"feature": key[0], "value": np.repeat(first, len(second))}
                cells |= {"other": key[1], "other value": np.tile(second, len(first))}
            else:
                cells = {"feature": key, "value": pd.Series(self.grid[key]).astype(object)}
            parts.append(pd.DataFrame(cells).assign(average=average.ravel()))
        return pd.concat(parts, ignore_index=True).infer_objects()

    def summary(self) -> pd.DataFrame:
        lines = [
            (
                " × ".join(key) if isinstance(key, tuple) else key,
                self.average[key].min(),
                self.average[key].max(),
            )
            for key in self.ranked()
        ]
        return pd.DataFrame(lines, columns=["feature", "lowest", "highest"])

    def headline(self) -> str:
        rows = len(self.data)
        return f"{self.title} over {rows:,} row{'s' * (rows > 1)}, in the {self.quantity}."

    def remarks(self) -> list[str]:
        return [f"Sampled: {self.sampled}."] if self.sampled else []

    def chart(self, *, top: int = 6, lines: int = 60, centered: bool = False) -> "Chart":
        """A panel for each of the `top` features that matter most, with the curves of up to `lines` rows.

        `centered` starts every curve at zero, which shows where rows respond differently.
        """
        from glasswork.explain.curve_charts import curves

        check_count("top", top)
        check_count("lines", lines, least=0)
        return curves(self, top, lines, centered)


def dependence(
    model: Any,
    X: Table,
    *,
    features: Features = None,
    points: int | None = None,
    grid: Mapping[str, Any] | None = None,
    background: Table = None,
    output: Any = None,
    n_jobs: int = -1,
) -> Dependence:
    """ICE curves and partial dependence: the prediction for each row as one feature, or a pair, takes other values.

    Args:
        features: Names, or tuples of two names. By default every column but free text.
        points: The most values for a feature: by default 50, or 20 in a pair.
        grid: Your own values for some features.
        background: Rows to take the features' values from. By default `X`, or a study's sample if that has more.
        output: The class or output; by default the positive class of two, else the one most often predicted.
    """
    setting = _Setting(model, X, background, output, points, grid)
    question, keys = setting.question, setting.keys(features, pairs=True)
    frame, prediction = question.frame, None
    grids: dict[Any, Any] = {}
    ice: dict[Any, Array] = {}

    def run(rows: pd.DataFrame, cells: dict[str, pd.Series]) -> tuple[dict[str, Array], Array]:
        table, sizes = grid_table(rows, cells), {name: len(values) for name, values in cells.items()}
        asked = replace(question, frame=rows, structure=usable_structure(question.model, rows, table))
        return sweep(asked, table, sizes, setting.position, setting.count, n_jobs)

    if single := {key: setting.grid(key) for key in keys if not isinstance(key, tuple)}:
        ice, prediction = run(frame, single)
        grids = {name: cells.to_numpy() for name, cells in single.items()}
    for key in (key for key in keys if isinstance(key, tuple)):
        first, second = (setting.grid(name, _PAIR_POINTS) for name in key)
        surface = np.empty((len(frame), len(first), len(second)))
        for point in range(len(second)):
            rows = with_cells(frame, key[1], second, np.full(len(frame), point))
            surface[..., point] = run(rows, {key[0]: first})[0][key[0]]
        grids[key], ice[key] = (first.to_numpy(), second.to_numpy()), surface
    average = {key: ice[key].mean(axis=0) for key in keys}
    return Dependence(grids, ice, average, "ice", setting.scale, setting.label, frame, prediction)


def accumulated_effects(
    model: Any, X: Table, *, features: Features = None, points: int = 20, output: Any = None
) -> Dependence:
    """Accumulated local effects: like partial dependence, but each row moves only between its two nearest points.

    So the model is never asked about unlikely mixtures of correlated features. The mean changes between points are
    summed, and centred so that the rows' mean effect is zero. It takes numbers and dates, and leaves out gaps.
    """
    setting = _Setting(model, X, None, output, points, None)
    frame, function = setting.question.frame, setting.question.model.function
    grids, effects = {}, {}
    for name in setting.keys(features):
        cells, ordered = frame[name], is_ordered(frame[name].dtype)
        numbers = as_numbers(cells) if ordered else np.zeros(0)
        known = np.flatnonzero(np.isfinite(numbers))
        known = known[np.argsort(numbers[known], kind="stable")]
        if len(known) == 0 or np.ptp(numbers[known]) == 0:
            if features is None:
                continue
            raise GlassworkError(
                f"Column {name!r} has no range of numbers or dates to move along. Use dependence."
            )
        chosen = known[np.linspace(0, len(known) - 1, points).round().astype(int)]
        edges, first = np.unique(numbers[chosen], return_index=True)
        values, rows = cells.iloc[chosen[first]], frame.iloc[known]
        below = np.maximum(np.searchsorted(edges, numbers[known]) - 1, 0)
        low, high = (
            function(with_cells(rows, name, values, at))[:, setting.position] for at in (below, below + 1)
        )
        curve = np.append(0, np.cumsum(np.bincount(below, high - low) / np.bincount(below)))
        grids[name], effects[name] = values.to_numpy(), curve - np.interp(numbers[known], edges, curve).mean()
    if not effects:
        raise GlassworkError(
            "Accumulated effects need several rows and a column of numbers or dates that varies."
        )
    return Dependence(grids, {}, effects, "ale", setting.scale, setting.label, frame)


def contribution_curves(
    model: Any,
    X: Table,
    *,
    features: Features = None,
    points: int = 20,
    grid: Mapping[str, Any] | None = None,
    span: Table = None,
    method: Method = "shap",
    background: Table = None,
    output: Any = None,
    samples: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Dependence:
    """Contribution-value curves: a feature's own contribution to each row, as it takes other values.

    Each point is a whole explanation of the changed row. The values come from the rows of `span`, if that is
    given. Other options are as in `dependence` and `contributions`.
    """
    setting = _Setting(model, X, background if span is None else span, output, points, grid)
    frame, grids, curves = setting.question.frame, {}, {}
    options: dict[str, Any] = {"method": method, "background": background, "samples": samples, "seed": seed}
    for name in setting.keys(features):
        cells = setting.grid(name)
        row, point = np.divmod(np.arange(len(frame) * len(cells)), len(cells))
        changed = with_cells(frame.iloc[row].reset_index(drop=True), name, cells, point)
        found = contributions(setting.question.model, changed, output=setting.label, n_jobs=n_jobs, **options)
        grids[name] = cells.to_numpy()
        curves[name] = found.values[:, frame.columns.get_loc(name)].reshape(len(frame), -1).copy()
    average = {name: curve.mean(axis=0) for name, curve in curves.items()}
    return Dependence(
        grids, curves, average, "contribution", found.scale, setting.label, frame, sampled=found.sampled
    )


class _Setting:
    """The one output that curves show, and where their grids come from."""

    def __init__(
        self,
        model: Any,
        X: Table,
        background: Table,
        output: Any,
        points: int | None,
        grid: Mapping[str, Any] | None,
    ) -> None:
        if points is not None:
            check_count("points", points, least=2)
        self.question = question = Question.of(model, X, background)
        self.points, self.count = points, question.count_outputs()
        self.position = int(np.bincount(question.choose(output, self.count)).argmax())
        self.label = question.model.output_names(self.count)[self.position]
        self.scale = "prediction" if question.model.classes is None else "probability"
        if question.model.scores_only:
            self.scale = "uncalibrated score"
        self.source, self.names = question.frame, question.frame.columns.tolist()
        if question.background is not None and (
            background is not None or len(question.background) > len(self.source)
        ):
            self.source = question.background
        self.given = {self.name(feature): pd.Series(values) for feature, values in (grid or {}).items()}

    def name(self, feature: Any) -> str:
        if str(feature) in self.names:
            return str(feature)
        if isinstance(feature, int | np.integer) and 0 <= feature < len(self.names):
            return str(self.names[feature])
        raise unknown("feature", feature, self.names)

    def keys(self, features: Features, pairs: bool = False) -> list[Any]:
        keys: list[Any] = list(self.given)
        if features is not None:
            keys = [
                tuple(map(self.name, item)) if isinstance(item, tuple | list) else self.name(item)
                for item in ([features] if isinstance(features, str | int | np.integer) else features)
            ]
        elif not keys:
            keys = [name for name, cells in self.source.items() if kind_of(cells) != "text" and cells.count()]
        for key in keys:
            if isinstance(key, tuple) and not (pairs and len(key) == len(set(key)) == 2):
                raise GlassworkError(
                    f"Only dependence takes pairs, each of two different features; got {key}."
                )
        if not keys:
            raise GlassworkError("There are no features to sweep. Name some with features=.")
        return list(dict.fromkeys(keys))

    def grid(self, name: str, default: int = _POINTS) -> pd.Series:
        if name not in self.given and len(self.source) == 1:
            raise GlassworkError(
                "One row gives no range to sweep. Pass typical rows as background=, or grid=."
            )
        cells = (
            self.given[name] if name in self.given else spread_over(self.source[name], self.points or default)
        )
        if not len(cells):
            raise GlassworkError(f"Column {name!r} has no values to sweep. Give some with grid=.")
        return cells
