"""Permutation importance: how much worse a model scores when a column is shuffled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, check_share, listing
from glasswork.core.frames import as_vector, count_rows, native, select, take
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import Metric, get_metric
from glasswork.core.model import Model, Structure, Term, apply_link
from glasswork.core.parallel import blocks, map_blocks, one_thread
from glasswork.core.progress import progress
from glasswork.core.results import Result
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.models.door import as_model
from glasswork.trees import Forest

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_BATCHES, _LEAST_ROWS, _MOST_REPEATS = 10, 10, 64
#: A batch of this many rows is scored alone; smaller ones are left out in turn, which costs more.
_LARGE_BATCH = 200
#: The most shuffled predictions that are held at once.
_MOST_CELLS = 8_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Result):
    """How much worse the score gets when each column, or group of columns, is shuffled.

    Attributes:
        features: The columns and groups, in the table's order.
        values: The loss of score, in the metric's units. Positive means that the model relies on it.
        low: The interval's lower ends. It counts both the choice of rows and the shuffles.
        high: Its upper ends.
        metric: The metric's name.
        score: Its value with nothing shuffled.
    """

    features: tuple[str, ...]
    values: Array
    low: Array
    high: Array
    metric: str
    score: float
    confidence: float

    def frame(self) -> pd.DataFrame:
        table = {"feature": self.features, "importance": self.values, "low": self.low, "high": self.high}
        return pd.DataFrame(table).sort_values(
            "importance", ascending=False, kind="stable", ignore_index=True
        )

    def headline(self) -> str:
        return (
            f"How much worse {self.metric} gets, from {self.score:.4g}, when a column is shuffled "
            f"({self.confidence:.0%} intervals)."
        )

    def chart(self, top: int = 15) -> "Chart":
        from glasswork.core.charts import BLUE, INK, alt, finish, plot

        base = plot(self.frame().head(top)).encode(y=alt.Y("feature:N", sort=None, title=None))
        bars = base.mark_bar(color=BLUE, opacity=0.75).encode(
            x=alt.X("importance:Q", title=f"Worsening of {self.metric}")
        )
        whiskers = base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q")
        return finish(bars + whiskers, "What the model relies on", self.headline())


def permutation_importance(
    model: Any,
    X: Table,
    y: Any,
    *,
    metric: str | Metric | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    repeats: int = 5,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Importance:
    """How much worse the model scores on `X` and `y` when each column is shuffled. Use rows it was not fitted on.

    Args:
        metric: A name or a `Metric`; by default the Brier score for classes and RMSE for values.
        groups: Names for sets of columns that are shuffled together, such as correlated or one-hot ones.
            Every other column stands alone.
        repeats: How many other rows lend each row their value.

    Rows are dealt at random into batches and shuffled within them. The batches are then independent, and their
    spread gives the interval.
    """
    from scipy.special import stdtrit

    model, X = as_model(model), native(X)
    check_count("repeats", repeats)
    if repeats > _MOST_REPEATS:
        raise GlassworkError(
            f"repeats must be at most {_MOST_REPEATS}. For narrower intervals, pass more rows."
        )
    check_share("confidence", confidence)
    rows = count_rows(X)
    if rows != count_rows(y := native(y)):
        raise GlassworkError(f"X has {rows:,} rows and y has {count_rows(y):,}.")
    if rows < _LEAST_ROWS:
        raise GlassworkError(f"Permutation importance needs at least {_LEAST_ROWS} rows; got {rows}.")
    order = generator(seed, "importance").permutation(rows)
    frame = take(model.prepare(X), order).reset_index(drop=True)
    names, group_of = _name_groups(frame, groups or {})
    metric = get_metric(metric or ("rmse" if model.classes is None else "brier"))
    intact = model.function(frame)
    score = _scorer(model, metric, _truth(model, y, intact)[order])

    batches = np.array_split(np.arange(rows), min(_BATCHES, rows // 5))
    shifts = np.arange(repeats)
    donors = np.concatenate(
        [
            batch[(np.arange(len(batch))[:, None] + 1 + shifts % (len(batch) - 1)) % len(batch)]
            for batch in batches
        ]
    )
    parts: list[Any] = [slice(batch[0], batch[-1] + 1) for batch in batches]
    before = (
        np.array([score(intact[:, None], part) for part in parts])
        if rows >= _BATCHES * _LARGE_BATCH
        else None
    )
    # A batch that lacks a class has no AUC, and a user's metric may not be a mean: the jackknife suits both.
    alone = metric.coded and before is not None and bool(np.isfinite(before).all())
    if not alone:
        parts = [np.delete(np.arange(rows), batch) for batch in batches]
    parts.append(slice(None))
    before = np.array([score(intact[:, None], part) for part in parts])

    if model.structure is None or (model.structure.holds is not None and not model.structure.holds(frame)):
        shuffled = _predict_shuffled(model, frame, group_of, donors)
    else:
        shuffled = _update_shuffled(model.structure, frame, group_of, donors, n_jobs)
    after = []
    with progress("Shuffling columns", len(names)) as advance:
        for prediction in shuffled:
            after.append([score(prediction, part) for part in parts])
            advance()
    losses = (np.array(after) - before) * (-1 if metric.greater_is_better else 1)
    # A column that is never read changes nothing, though sums in another order round differently.
    losses[np.abs(losses) <= 1e-13 * np.abs(before)] = 0
    count = len(batches)
    error = losses[:, :-1].std(axis=1, ddof=1) / np.sqrt(count) * (1 if alone else count - 1)
    margin, values = stdtrit(count - 1, (1 + confidence) / 2) * error, losses[:, -1]
    return Importance(
        names, values, values - margin, values + margin, metric.name, float(before[-1]), confidence
    )


def _name_groups(frame: pd.DataFrame, groups: Mapping[str, Sequence[str]]) -> tuple[tuple[str, ...], Array]:
    """The groups' names, and each column's group."""
    named: dict[str, str] = {}
    for group, members in groups.items():
        columns = select(frame, [members] if isinstance(members, str) else list(members)).columns
        if twice := [column for column in columns if column in named]:
            raise GlassworkError(f"{listing(twice)} cannot be in two groups. Keep each column in one.")
        named |= dict.fromkeys(columns, str(group))
    if taken := [group for group in groups if group in frame.columns and group not in named]:
        raise GlassworkError(
            f"The group {listing(taken)} has the name of a column outside it. Rename the group."
        )
    codes, names = pd.factorize(
        np.array([named.get(column, column) for column in frame.columns], dtype=object)
    )
    return tuple(names), codes


def _truth(model: Model, y: Any, prediction: Array) -> Array:
    if model.classes is not None:
        return encode_labels(y, model.classes)[0]
    try:
        truth = np.asarray(y if prediction.shape[1] > 1 else as_vector(y), dtype=float)
    except (TypeError, ValueError) as error:
        raise GlassworkError(
            "This model predicts one number an output, so y must hold those numbers."
        ) from error
    if truth.size != prediction.size or not np.isfinite(truth).all():
        raise GlassworkError(f"y must hold {prediction.shape[1]} number(s) a row, with no gaps.")
    return truth


def _scorer(model: Model, metric: Metric, truth: Array) -> Callable[[Array, Any], float]:
    """A function from predictions (rows × repeats × outputs) and some rows to the score there."""
    classes = model.classes
    if metric.coded and (metric.needs == "value") != (classes is None):
        kind = "numbers" if classes is None else "classes"
        raise GlassworkError(f"The metric {metric.name} does not suit a model that predicts {kind}.")
    if classes is not None:
        truth = classes[truth]
        if metric.positive is None and model.positive is not None:
            metric = metric.for_class(classes[model.positive])

    def once(y: Array, prediction: Array) -> float:
        if classes is None:
            prediction = prediction.reshape(y.shape)
        elif metric.needs in ("label", "value"):
            prediction = classes[decisions(model, prediction)]
        return metric(y, prediction, classes=classes)

    def score(predictions: Array, rows: Any) -> float:
        y, chosen = truth[rows], predictions[rows]
        if metric.coded:
            return once(np.repeat(y, chosen.shape[1], axis=0), chosen.reshape(-1, chosen.shape[2]))
        return float(np.mean([once(y, prediction) for prediction in chosen.swapaxes(0, 1)]))

    return score


def decisions(model: Model, probabilities: Array) -> Array:
    """The position of each row's predicted class, by the model's own cut-off if it has one."""
    if model.threshold is None or model.positive is None:
        return probabilities.argmax(axis=1)
    return np.where(probabilities[:, model.positive] >= model.threshold, model.positive, 1 - model.positive)


def _predict_shuffled(model: Model, frame: pd.DataFrame, group_of: Array, donors: Array) -> Iterator[Array]:
    """For each group, rows × repeats × outputs, by calling the model."""
    for group in range(group_of.max() + 1):
        columns = np.flatnonzero(group_of == group)
        yield np.stack([model.function(_shuffle(frame, columns, lenders)) for lenders in donors.T], axis=1)


def _shuffle(table: Any, columns: Array, lenders: Array) -> Any:
    if isinstance(table, pd.DataFrame):
        shuffled = table.copy(deep=False)
        for name in table.columns[columns]:
            shuffled[name] = table[name].array.take(lenders)
        return shuffled
    shuffled = table.copy()
    shuffled[:, columns] = table[np.ix_(lenders, columns)]
    return shuffled


def _update_shuffled(
    structure: Structure, frame: pd.DataFrame, group_of: Array, donors: Array, n_jobs: int
) -> Iterator[Array]:
    """The same, by encoding the table once and finding each term's change."""
    matrices = [term.encode(frame) for term in structure.terms]
    raws = [
        term.weigh(term.engine.raw(matrix)) for term, matrix in zip(structure.terms, matrices, strict=True)
    ]
    raw = np.asarray(sum(raws) + structure.offset)
    for chunk in blocks(group_of.max() + 1, max(1, _MOST_CELLS // (donors.size * raw.shape[1]))):
        total = np.zeros((len(frame), chunk.stop - chunk.start, donors.shape[1], raw.shape[1]))
        within = np.where(
            (chunk.start <= group_of) & (group_of < chunk.stop), group_of - chunk.start, total.shape[1]
        )
        for term, matrix, before in zip(structure.terms, matrices, raws, strict=True):
            if isinstance(term.engine, Forest):
                _add_forest_changes(term, matrix, within[term.source], donors, total, n_jobs)
            else:
                _add_engine_changes(term, matrix, within[term.source], donors, total, before)
        for change in total.swapaxes(0, 1):
            yield apply_link(structure.link, raw[:, None] + change)


def _add_forest_changes(
    term: Term, matrix: Array, group_of: Array, donors: Array, total: Array, n_jobs: int
) -> None:
    from glasswork.models.importance_kernel import add_shuffled_changes

    forest = term.engine
    shared = forest.splits, forest.value, forest.output, forest.depth, forest.cells(matrix)
    indices = group_of.astype(np.uint32), donors.astype(np.uint32)

    def fill(rows: slice) -> None:
        change = np.zeros((*total[rows].shape[:3], forest.outputs))
        add_shuffled_changes(*shared, *indices, rows.start, change)
        total[rows] += term.weigh(change.reshape(-1, forest.outputs)).reshape(total[rows].shape)

    with one_thread():
        map_blocks(fill, len(total), n_jobs, max(1024, len(total) // 16))


def _add_engine_changes(
    term: Term, matrix: Array, group_of: Array, donors: Array, total: Array, before: Array
) -> None:
    parts = term.engine.parts(matrix) if hasattr(term.engine, "parts") else None
    for group in np.unique(group_of[group_of < total.shape[1]]):
        columns = np.flatnonzero(group_of == group)
        if parts is not None:
            own = term.weigh(parts[:, columns].sum(axis=1))
            total[:, group] += own[donors] - own[:, None]
            continue
        for repeat, lenders in enumerate(donors.T):
            total[:, group, repeat] += (
                term.weigh(term.engine.raw(_shuffle(matrix, columns, lenders))) - before
            )
