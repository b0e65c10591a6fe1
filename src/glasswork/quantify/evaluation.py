"""Measuring a quantifier on many samples of a labelled pool, and doing so as the objective of a search."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.frames import native, take
from glasswork.core.protocols import Fold
from glasswork.core.results import Result
from glasswork.core.types import Array, Table
from glasswork.quantify.base import Quantifier
from glasswork.quantify.batches import Resampled
from glasswork.quantify.errors import ERRORS, error_name, sample_errors
from glasswork.quantify.protocols import UPP, Protocol
from glasswork.quantify.scorer import ROWS_FOR_ALL_MODELS, Scorer, one_hot, read_labels

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

CHARTS = ("diagonal", "bias", "shift")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """A quantifier's estimates for samples whose prevalences are known.

    `true` and `estimated` are samples × classes; `training` is the classes' shares of the training rows.
    """

    method: str
    classes: Array
    true: Array
    estimated: Array
    training: Array
    sample_size: int

    def errors(self, name: str = "ae") -> Array:
        """Each sample's error; see `sample_errors` for the names."""
        return sample_errors(name, self.true, self.estimated, sample_size=self.sample_size)

    def error(self, name: str = "mae") -> Any:
        """The mean error. "bias" is the second of two classes' mean signed error, or with more, one a class."""
        mean = self.errors(name).mean(axis=0)
        return mean if mean.size > 2 else float(mean.ravel()[-1])

    @property
    def shift(self) -> Array:
        """How far each sample's prevalences are from the training rows', as an absolute error."""
        return np.abs(self.true - self.training).mean(axis=1)

    def frame(self) -> pd.DataFrame:
        """One row for each sample and class."""
        samples, classes = self.true.shape
        return pd.DataFrame(
            {
                "sample": np.arange(samples).repeat(classes),
                "class": np.tile(self.classes, samples),
                "true": self.true.ravel(),
                "estimated": self.estimated.ravel(),
            }
        )

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([{name: self.error(name) for name in ERRORS[:-1]}], index=[self.method])

    def headline(self) -> str:
        return f"Mean errors of {self.method} on {len(self.true):,} samples of {self.sample_size:,} rows."

    def chart(self, kind: str = "diagonal", *, label: Any = None, error: str = "ae") -> "Chart":
        """See `Comparison.chart`."""
        return Comparison({self.method: self}).chart(kind, label=label, error=error)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Several quantifiers' evaluations on the same samples, by name."""

    evaluations: dict[str, Evaluation]

    def __getitem__(self, name: str) -> Evaluation:
        return self.evaluations[name]

    def frame(self) -> pd.DataFrame:
        """Mean errors, the least absolute error first."""
        table = pd.concat([one.summary() for one in self.evaluations.values()])
        return table.set_axis(pd.Index(self.evaluations, name="method")).sort_values("ae")

    def headline(self) -> str:
        return f"Of {len(self.evaluations)} quantifiers, {self.frame().index[0]} has the least mean absolute error."

    def chart(self, kind: str = "diagonal", *, label: Any = None, error: str = "ae") -> "Chart":
        """Estimated against true prevalence ("diagonal"), signed errors ("bias"), or `error` against "shift".

        `label` picks the class for the first two: by default the second of two, or all of more.
        """
        from glasswork.quantify import charts

        check_choice("chart", kind, CHARTS)
        if kind == "shift":
            return charts.shift_chart(self.evaluations, _unsigned(error))
        return (charts.diagonal_chart if kind == "diagonal" else charts.bias_chart)(self.evaluations, label)


def evaluate(quantifier: Quantifier, X: Table, y: Any, *, protocol: Any = None, seed: int = 0) -> Evaluation:
    """Estimate the prevalences of many samples of labelled rows that the fitted `quantifier` has not seen.

    `protocol` draws the samples (by default `UPP()`), or is their row positions, samples × rows. Rows are
    classified once, however many samples they are in, and all samples are solved together.
    """
    if not isinstance(quantifier, Quantifier):
        raise GlassworkError(
            f"Expected a quantifier, such as PACC(classifier); got a {type(quantifier).__name__}."
        )
    scorers, X = quantifier.scorers(), native(X)
    codes, classes = read_labels(X, y, quantifier.classes_)
    if not len(codes):
        raise GlassworkError("There are no rows to draw samples from.")
    true, estimated = [], []
    scores: dict[Scorer, Array] = {}
    for shares, index in _samples(UPP() if protocol is None else protocol, codes, len(classes), seed):
        pool, turns = X, None if len(codes) <= ROWS_FOR_ALL_MODELS else 0
        if index.size < len(codes):
            pool, index, scores = take(X, index.ravel()), np.arange(index.size).reshape(index.shape), {}
        scores = scores or {scorer: scorer.read(pool, in_turn_from=turns) for scorer in scorers}
        true.append(shares)
        estimated.append(quantifier.solve({scorer: Resampled(scores[scorer], index) for scorer in scorers}))
    name, prior = type(quantifier).__name__, quantifier.scorer_.prior
    return Evaluation(name, classes, np.concatenate(true), np.concatenate(estimated), prior, index.shape[1])


def compare(quantifiers: Any, X: Table, y: Any, *, protocol: Any = None, seed: int = 0) -> Comparison:
    """`evaluate` each of a list of fitted quantifiers, or of a dict of them by name, on the same samples."""
    if not isinstance(quantifiers, dict):
        quantifiers = list(quantifiers) if isinstance(quantifiers, Iterable) else [quantifiers]
    named = quantifiers if isinstance(quantifiers, dict) else {type(one).__name__: one for one in quantifiers}
    if not named or len(named) < len(quantifiers):
        raise GlassworkError("Pass quantifiers of different kinds, or a dict that gives each its own name.")
    return Comparison(
        {name: evaluate(one, X, y, protocol=protocol, seed=seed) for name, one in named.items()}
    )


def _samples(protocol: Any, codes: Array, classes: int, seed: int) -> Iterable[tuple[Array, Array]]:
    if isinstance(protocol, Protocol):
        return protocol.draw(codes, classes, seed)
    index = np.asarray(protocol)
    if (
        index.ndim != 2
        or index.dtype.kind not in "iu"
        or not index.size
        or index.min() < 0
        or index.max() >= len(codes)
    ):
        raise GlassworkError(
            f"protocol must be APP, UPP, NPP or Dirichlet, or samples × rows of positions below {len(codes):,}."
        )
    return [(Resampled(codes[:, None, None], index).mean(lambda rows: one_hot(rows[:, 0], classes)), index)]


def _unsigned(error: str) -> str:
    if error_name(error) == "bias":
        raise GlassworkError('Bias has a sign, so less of it is not better. Use an error such as "mae".')
    return error


@dataclass(frozen=True)
class ShiftError:
    """A search objective: the quantifier's mean `error` on samples that `protocol` draws from the held-out rows.

    Every candidate meets the same samples.
    """

    error: str = "mae"
    protocol: Protocol = field(default_factory=UPP)
    seed: int = 0

    def __post_init__(self) -> None:
        _unsigned(self.error)

    @property
    def name(self) -> str:
        return self.error

    @property
    def greater_is_better(self) -> bool:
        return False

    def score(self, fold: Fold) -> float:
        quantifier, X = fold.estimator, fold.X
        if hasattr(quantifier, "steps"):  # A pipeline that ends in a quantifier.
            quantifier, X = quantifier[-1], quantifier[:-1].transform(X) if len(quantifier) > 1 else X
        return float(
            evaluate(quantifier, X, fold.y, protocol=self.protocol, seed=self.seed).error(self.error)
        )
