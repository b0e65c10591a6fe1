"""Learning curves: the score against the number of training rows, or against the length of history."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasswork import tables
from glasswork.audit.findings import Check, Finding, p_above_zero
from glasswork.audit.rows import Rows, Tested, per_row, predict, risk_at
from glasswork.audit.stand_in import Encoder
from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import Metric
from glasswork.core.model import apply_link
from glasswork.core.page import format_cell
from glasswork.core.progress import progress
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.models import as_model
from glasswork.models.calling import feed
from glasswork.models.targets import Target
from glasswork.tables.infer import type_table

SHARES = (0.125, 0.25, 0.5, 1.0)
MOST_ROWS = 20_000
#: The error above its limit falls as rows to the minus this: 1 for a fixed number of parameters, less for trees.
_EXPONENTS = (0.25, 1.0)
#: Older rows do harm if they raise the squared error by more than this factor.
_STALE = 1.03
_FEWEST_ROWS, _TEST_ROWS, _RESAMPLES = 80, 5000, 200


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Check):
    """The test score at each size, its `spread` between draws of training rows, and an interval that counts both.

    Attributes:
        gain: The share of the squared error that twice the data would probably remove, with low and high ends.
        stand_in: Whether a spline model was fitted in place of the model itself.
    """

    gain: tuple[float, float, float] = (np.nan, np.nan, np.nan)
    stand_in: bool = False


def learning_curve(
    model: Any,
    X: Table,
    y: Any,
    *,
    train: tuple[Table, Any],
    time: Any = None,
    refit: Any = None,
    repeats: int = 3,
    most_rows: int = MOST_ROWS,
    metric: str | Metric | None = None,
    groups: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> LearningCurve:
    """Refit on an eighth, a quarter, half and all of `train`, and score each fit on `X` and `y`.

    Args:
        time: When each training row occurred, or the name of that column. Each part is then the latest rows.
        refit: An estimator to clone, or a function from (X, y) to a fitted model. By default the model itself if
            it is an estimator. A study, PMML, a booster or a function gets a stand-in, and the result says so.
        repeats: How many random draws of each part.
        most_rows: More training rows than this are sampled.
    """
    check_count("repeats", repeats)
    check_count("most_rows", most_rows, least=_FEWEST_ROWS)
    risk, rows = risk_at(confidence), Tested.of(model, X, y, groups, metric, n_jobs)
    learned = read_train(rows, train)
    moments, refit = read_time(train, time, learned), refit_for(model, refit)
    return of_learning(rows, learned, moments, refit, confidence, risk, seed, repeats, most_rows)


def read_train(rows: Tested, train: Any, groups: Any = None) -> Rows:
    if not isinstance(train, tuple | list) or len(train) != 2:
        raise GlassworkError("train must be the pair (X, y) that the model learned from.")
    learned = Rows.read(rows.model, train[0], train[1], groups)
    if learned.frame.shape[1] != rows.frame.shape[1] or learned.truth.shape[1:] != rows.truth.shape[1:]:
        raise GlassworkError("The training and test rows must have the same columns and targets.")
    names = rows.frame.columns
    frame = (
        learned.frame[names] if set(names) == set(learned.frame) else learned.frame.set_axis(names, axis=1)
    )
    return Rows(**vars(learned) | {"frame": frame})


def read_time(train: tuple[Table, Any], time: Any, learned: Rows) -> pd.Series | None:
    if time is None:
        return None
    moments = type_table(pd.DataFrame({"time": per_row(train[0], time, "time")[learned.position]}))["time"]
    if moments.dtype.kind not in "iufM" or moments.hasnans:
        raise GlassworkError("time must hold a date or a number for every training row.")
    return moments


def refit_for(model: Any, refit: Any) -> Any:
    """What to refit: None for the stand-in."""
    if refit is not None and not (callable(refit) or hasattr(refit, "fit")):
        raise GlassworkError("refit must be an estimator, or a function from (X, y) to a fitted model.")
    if refit is not None:
        return refit
    model = getattr(model, "best_estimator_", model)
    # These two have a fit that learns nothing.
    frozen = type(model).__name__ == "FrozenEstimator" or type(model).__module__.startswith("glasswork.pmml")
    return model if hasattr(model, "fit") and hasattr(model, "get_params") and not frozen else None


def of_learning(
    every: Tested,
    whole: Rows,
    moments: pd.Series | None,
    refit: Any,
    confidence: float,
    risk: float,
    seed: int,
    repeats: int = 3,
    most_rows: int = MOST_ROWS,
) -> LearningCurve:
    if len(whole) < _FEWEST_ROWS:
        raise GlassworkError(f"A learning curve needs {_FEWEST_ROWS} training rows; there are {len(whole)}.")
    rows, train = every.sample(_TEST_ROWS, seed), whole.sample(most_rows, seed)
    if moments is None:
        orders = [_stratified(train, generator(seed, "learning", repeat)) for repeat in range(repeats)]
    else:
        moments = moments.iloc[np.searchsorted(whole.position, train.position)]
        orders = [np.argsort(moments.to_numpy(), kind="stable")[::-1]]
    sizes = [round(share * len(train)) for share in SHARES]
    parts = [np.sort(order[:size]) for size in sizes[:-1] for order in orders] + [np.arange(len(train))]
    fits = _stand_ins(train, parts, rows) if refit is None else _refits(refit, train, parts, rows, seed)
    by_size = {
        size: found
        for size in sizes
        if (
            found := [
                fit for part, fit in zip(parts, fits, strict=True) if len(part) == size and fit is not None
            ]
        )
    }
    if len(by_size) < 3 or sizes[-1] not in by_size:
        raise GlassworkError("The model could not be refitted on parts of the training rows. Pass refit=.")
    table = pd.DataFrame(
        [(size, *_line(rows, found, confidence)) for size, found in by_size.items()],
        columns=["rows", "score", "spread", "low", "high"],
    )
    losses = {size: np.array([rows.losses(fit) for fit in found]) for size, found in by_size.items()}
    gain = _gain(losses, rows.units, len(whole), confidence, seed)
    verdict = "Twice the {} would probably cut the squared error by {:.1%} ({:.1%} to {:.1%}).".format(
        "data" if moments is None else "history", *gain
    )
    notes = [f"The curve stops at a sample of {len(train):,} of the {len(whole):,} rows."] * (
        train is not whole
    )
    if refit is None:
        verdict = f"For a stand-in: {verdict[0].lower()}{verdict[1:]}"
        notes.append(
            "This model cannot be refitted, so an additive spline model stood in. It learns no interactions, so a "
            "richer model may gain more. Pass refit= for the model's own curve."
        )
    findings = []
    if moments is not None:
        table.insert(1, "since", [moments.iloc[orders[0][size - 1]] for size in by_size])
        findings = _stale(losses, table, rows.units, risk)
    if not findings and gain[1] > 0 and gain[0] >= 0.02:
        findings = [
            Finding("more-data", "note", verdict, dict(zip(("gain", "low", "high"), gain, strict=True)))
        ]
    return LearningCurve(
        verdict,
        table,
        tuple(findings),
        tuple(notes),
        lambda charts: [charts.learning(table, rows.metric.name, refit is None)],
        gain,
        refit is None,
    )


def _stratified(train: Rows, stream: np.random.Generator) -> Array:
    """A random order in which every beginning has its share of each class, and a row of each."""
    order = stream.permutation(len(train))
    if train.classes is None:
        return order
    labels = pd.Series(train.truth[order])
    place = labels.groupby(labels).cumcount().to_numpy() / np.bincount(labels)[labels]
    return order[np.argsort(place, kind="stable")]


def _stand_ins(train: Rows, parts: list[Array], rows: Tested) -> list[Array | None]:
    from glasswork.linear.splines import fit_splines

    encoder, target = Encoder.of(train.frame), Target(train.targets, train.truth, train.classes)
    matrix, tested = encoder.encode(train.frame), encoder.encode(rows.frame)
    link: Any = "identity" if train.classes is None else target.loss
    fits: list[Array | None] = []
    # Parts of one size are fitted together, on only the rows that any of them holds.
    for size in dict.fromkeys(map(len, parts)):
        alike = [part for part in parts if len(part) == size]
        used = np.unique(np.concatenate(alike))
        weights = np.column_stack([np.isin(used, part) for part in alike]).astype(float)
        models = fit_splines(matrix[used], target.truth[used], weights, kinds=encoder.kinds, loss=target.loss)
        fits += [apply_link(link, model.raw(tested)) for model in models]
    return fits


def _refits(refit: Any, train: Rows, parts: list[Array], rows: Tested, seed: int) -> list[Array | None]:
    """Each part's predictions for the test rows. None where it was too small to fit, or lacks a level that they hold."""
    from sklearn.base import clone

    def fit(part: Rows) -> Any:
        if not hasattr(refit, "fit"):
            return refit(part.frame, part.y)
        copy = clone(refit)
        unseeded = [
            key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unseeded, seed)).fit(feed(refit, part.frame), part.y)

    fits: list[Array | None] = []
    with progress("Refitting", len(parts)) as advance, warnings.catch_warnings(action="ignore"):
        for part in parts:
            try:
                fitted = as_model(fit(train.take(part)))
                fits.append(
                    _aligned(predict(fitted, fitted.prepare(rows.frame), rows.n_jobs), fitted.classes, rows)
                )
            except Exception as error:  # Each library has its own errors.
                if len(part) == len(train):
                    cause = str(error).strip().partition("\n")[0][:200]
                    raise GlassworkError(f"Refitting the model failed: {cause} Pass refit=.") from error
                fits.append(None)
            advance()
    return fits


def _aligned(prediction: Array, classes: Array | None, rows: Tested) -> Array:
    if rows.classes is None:
        return prediction
    if classes is None:
        return np.hstack([1 - prediction, prediction]) if prediction.shape[1] == 1 else prediction
    aligned = np.zeros(rows.prediction.shape)
    aligned[:, encode_labels(tables.match_labels(classes, rows.classes), rows.classes)[0]] = prediction
    return aligned


def _line(rows: Tested, fits: list[Array], confidence: float) -> tuple[float, float, float, float]:
    scores = np.array([rows.score(fit) for fit in fits])
    first, low, high = rows.interval(rows.metric, confidence, fits[0])
    spread = float(scores.std(ddof=1)) if len(fits) > 1 else np.nan
    mean, between = float(scores.mean()), ndtri((1 + confidence) / 2) * np.nan_to_num(spread)
    return mean, spread, mean - np.hypot(first - low, between), mean + np.hypot(high - first, between)


def _gain(
    losses: dict[int, Array], units: Array, total: int, confidence: float, seed: int
) -> tuple[float, float, float]:
    """Fit error = limit + excess · rows^-exponent, and read it at twice the rows.

    Four sizes cannot settle the exponent, so each resample of the test rows and of the draws takes a random one.
    The ends also allow for the luck of the new rows, from the scatter between draws.
    """
    stream, codes = generator(seed, "gain"), pd.factorize(units)[0]
    weights = stream.standard_exponential((_RESAMPLES, codes.max() + 1))[:, codes]
    weights /= weights.sum(axis=1, keepdims=True)
    sizes = np.array(list(losses)) / total
    means = np.column_stack([weights @ own.mean(axis=0) for own in losses.values()])
    # A fit's luck shrinks about as fast as its rows grow.
    scatter = [
        own.mean(axis=1).std(ddof=1) * size
        for size, own in zip(sizes, losses.values(), strict=True)
        if len(own) > 1
    ]
    luck = float(np.sqrt(np.mean(np.square(scatter)))) if scatter else 0.0
    means += luck / sizes / np.sqrt([len(own) for own in losses.values()]) * stream.normal(size=means.shape)
    exponent = stream.uniform(*_EXPONENTS, _RESAMPLES)
    falling, trust = sizes ** -exponent[:, None], sizes**2 / (sizes**2).sum()
    centred = falling - (falling @ trust)[:, None]
    excess = (centred * means) @ trust / (centred**2 @ trust)
    now = np.maximum(means[:, -1] - excess * (falling[:, -1] - 1), 1e-12)
    # Where the limit is near zero the line overshoots; no more than all of the error can be excess.
    gains = np.minimum(excess / now, 1) * (1 - 2**-exponent)
    lucky = gains + np.minimum(luck / now, 0.5) * stream.normal(size=_RESAMPLES)
    low, high = np.quantile(lucky, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(np.median(gains)), float(low), float(min(high, 1))


def _stale(losses: dict[int, Array], table: pd.DataFrame, units: Array, risk: float) -> list[Finding]:
    *shorter, whole = (own[0] for own in losses.values())
    p_values = [len(shorter) * p_above_zero(whole - _STALE * own, units) for own in shorter]
    if min(p_values) > risk:
        return []
    best = min(
        (at for at, p_value in enumerate(p_values) if p_value <= risk), key=lambda at: shorter[at].mean()
    )
    saved, since = float(1 - shorter[best].mean() / whole.mean()), table["since"][best]
    message = (
        f"Training on only the latest {table['rows'][best]:,} rows, from {format_cell(since)} on, "
        f"gives {saved:.0%} less squared error than training on all."
    )
    return [
        Finding(
            "stale-history", "warning", message, {"since": since, "saved": saved, "p_value": p_values[best]}
        )
    ]
