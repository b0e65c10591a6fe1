"""Partial-derivative (PaD) importance and profiles."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from glasswork.audit.findings import Check
from glasswork.audit.rows import numbers_in, risk_at, with_columns
from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.parallel import one_thread
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.explain.question import Question

#: In standard deviations. A black box may round, so its step is the longer.
_ENCODER_STEP, _BLACK_BOX_STEP = 1e-5, 1e-3


@dataclass(frozen=True, repr=False, eq=False)
class Slopes(Check):
    """Each column's `share` of the summed squared slopes, its mean `slope`, and the share of rows where it is `rising`.

    Attributes:
        derivatives: Rows × columns: the change in the prediction for one of the column's own units.
        data: The rows' values. Plotted against these, the derivatives are the profiles.
    """

    derivatives: pd.DataFrame = field(default_factory=pd.DataFrame)
    data: pd.DataFrame = field(default_factory=pd.DataFrame)


def slopes(
    model: Any,
    X: Table,
    *,
    output: Any = None,
    rows: int = 2000,
    confidence: float = 0.95,
    seed: int = 0,
) -> Slopes:
    """The prediction's partial derivatives at up to `rows` rows, for each column of numbers.

    Networks, Gaussian processes, and linear and spline models give all columns' slopes in one pass. Any other
    model takes two predictions a column, and had better be smooth. For the shares, each slope is per standard
    deviation of its column, so units do not matter.

    Args:
        output: The class or output. By default the positive class, each row's likeliest, or the only output.
    """
    check_count("rows", rows, least=2)
    risk = risk_at(confidence)
    whole = Question.of(model, X)
    if any(hasattr(term.engine, "trees") for term in whole.structure.terms):
        raise GlassworkError(
            "Trees are flat between their splits, so they have no slopes. Use explain.dependence."
        )
    chosen = np.sort(generator(seed, "slopes").permutation(len(whole.frame))[:rows])
    question = Question(whole.model, whole.structure, whole.frame.iloc[chosen], None)
    frame, numbers = question.frame, numbers_in(question.frame)
    if not numbers:
        raise GlassworkError("Slopes need several rows, and a column of numbers that varies among them.")
    spreads = {name: float(np.nanstd(values)) for name, values in numbers.items()}
    explained = question.choose(output, question.count_outputs())
    exact = all(hasattr(term.engine, "gradient") for term in question.structure.terms)
    with one_thread():
        found = (_by_gradients if exact else _by_differences)(question, numbers, spreads, explained)
    data = pd.DataFrame(numbers, frame.index)
    derivatives = pd.DataFrame(found, frame.index, list(numbers)).mask(data.isna().to_numpy())

    squares = np.nan_to_num(derivatives.to_numpy() * list(spreads.values())) ** 2
    total = squares.sum(axis=1, keepdims=True)
    scale = total.mean() or 1.0
    share = squares.mean(axis=0) / scale
    margin = (
        stdtrit(len(frame) - 1, 1 - risk / 2)
        * (squares - share * total).std(axis=0)
        / scale
        / len(frame) ** 0.5
    )
    table = pd.DataFrame(
        {
            "column": list(numbers),
            "share": share,
            "low": (share - margin).clip(0),
            "high": (share + margin).clip(max=1),
            "slope": derivatives.mean().to_numpy(),
            "rising": ((derivatives > 0).sum() / derivatives.count()).to_numpy(),
        }
    ).sort_values("share", ascending=False, kind="stable", ignore_index=True)
    top = table["column"].head(6).tolist()
    notes = ["The slopes are finite differences, which mean little if the model has steps."] * (not exact)
    if np.ptp(explained):
        notes.append(
            "Each row's slopes are of its likeliest class, so signs mix. For one class, give output= (--of)."
        )
    return Slopes(
        f"The prediction is steepest along {top[0]!r}, which has {table['share'][0]:.0%} of the squared slopes.",
        table,
        notes=tuple(notes),
        draw=lambda charts: [
            charts.bars(
                table, "column", "share", "Share of the squared slopes", "Where the prediction is steep"
            ),
            charts.profiles(data[top], derivatives[top]),
        ],
        derivatives=derivatives,
        data=data,
    )


def _by_gradients(
    question: Question, numbers: dict[str, Array], spreads: dict[str, float], explained: Array
) -> Array:
    """The chain rule through link, engine and encoder.

    An encoded column depends on one of the user's alone, so nudging them all at once gives the encoder's slopes.
    """
    frame = question.frame
    steps = np.array([_ENCODER_STEP * spreads.get(name, 1.0) for name in frame.columns])
    nudged = [
        with_columns(
            frame, {name: values + sign * _ENCODER_STEP * spreads[name] for name, values in numbers.items()}
        )
        for sign in (1, -1)
    ]
    outer, total = _link_slopes(question, explained), np.zeros(frame.shape)
    for term in question.structure.terms:
        matrix = term.encode(frame)
        ahead, behind = term.encode(nudged[0]) - matrix, matrix - term.encode(nudged[1])
        # The gentler side, so that a row beside a step in the encoding does not count it as a slope.
        inner = np.nan_to_num(np.where(np.abs(ahead) < np.abs(behind), ahead, behind)) / steps[term.source]
        mix = outer if term.weight is None else outer @ term.weight.T
        for at in np.flatnonzero(mix.any(axis=0)).tolist():
            np.add.at(total.T, term.source, (mix[:, [at]] * term.engine.gradient(matrix, at) * inner).T)
    return total[:, frame.columns.get_indexer(pd.Index(list(numbers)))]


def _link_slopes(question: Question, explained: Array) -> Array:
    """Rows × raw outputs: the slope of each row's explained output."""
    link, prediction = question.structure.link, question.model.function(question.frame)
    chosen = np.eye(prediction.shape[1])[explained]
    own = (chosen * prediction).sum(axis=1, keepdims=True)
    if link == "logistic":
        return np.asarray(chosen * own * (1 - own))
    if link in ("identity", "log"):
        return np.asarray(chosen * (own if link == "log" else 1))
    return np.asarray((own * (chosen - prediction))[:, int(link == "logit") :])


def _by_differences(
    question: Question, numbers: dict[str, Array], spreads: dict[str, float], explained: Array
) -> Array:
    def at(name: str, values: Array) -> Array:
        prediction = question.model.function(with_columns(question.frame, {name: values}))
        return np.asarray(prediction[np.arange(len(values)), explained])

    found = []
    for name, values in numbers.items():
        step, ends = _BLACK_BOX_STEP * spreads[name], (np.nanmin(values), np.nanmax(values))
        above, below = np.clip(values + step, *ends), np.clip(values - step, *ends)
        found.append((at(name, above) - at(name, below)) / (above - below))
    return np.column_stack(found)
