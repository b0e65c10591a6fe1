"""Several models side by side on training and test rows, ranked by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_share, unknown
from glasswork.core.frames import native, select, take
from glasswork.core.labels import encode_labels
from glasswork.core.metrics import Metric
from glasswork.core.protocols import Fold, Objective
from glasswork.core.results import Result
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.tune.contenders import Contender, line_up
from glasswork.tune.estimators import Params
from glasswork.tune.outputs import EachOutput
from glasswork.tune.problem import Problem, read_data, read_objectives, with_positive
from glasswork.tune.result import Search

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_REGRESSION = ("r2", "mae", "mape", "rmse", "rmspe")
_CLASSIFICATION = ("accuracy", "precision", "recall", "f1")
_RESAMPLES = 1000
_CHARTS = ("differences", "convergence", "predicted", "errors", "confusion")
ROWS = ("train", "test")


def compare(
    models: Any,
    X_test: Table,
    y_test: Any,
    *,
    metrics: Any = None,
    top: int = 1,
    overrides: Mapping[str, Params] | None = None,
    train: tuple[Table, Any] | None = None,
    objective: Any = None,
    positive: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> "Comparison":
    """Score several models on training and test rows. They are ranked by cross-validation, never by the test rows.

    Args:
        models: Searches or estimators, as a dict by name or as a list. The first search supplies the training
            rows, the folds and the objective; anything not yet scored on those is scored on them here.
        metrics: Names, `Metric`s or other objectives. By default R², MAE, MAPE, RMSE and RMSPE; or accuracy,
            precision, recall and F1.
        top: How many of each search's best settings take part.
        overrides: By model, parameters for the final fit only, such as `{"net": {"epochs": 300}}`.
        train: The training rows `(X, y)`, where no model is a search.
        objective: What to rank by; by default the first search's. Accuracy replaces an objective that needs
            probabilities if some model has none.
        positive: Of two classes, the one that precision, recall and F1 are about.
        confidence: Of the intervals on differences.
    """
    check_share("confidence", confidence)
    options = {"objective": objective, "seed": seed, "n_jobs": n_jobs}
    contenders, reference = line_up(models, train, top, overrides or {}, options)
    problem = reference.problem
    if reference.output_names and isinstance(y_test := native(y_test), pd.DataFrame):
        y_test = select(y_test.rename(columns=str), reference.output_names)
    X_test, y_test, _, _ = read_data(X_test, y_test, None, None)
    if y_test.shape[1:] != problem.y.shape[1:]:
        raise GlassworkError(f"y_test has shape {y_test.shape}, and the training targets {problem.y.shape}.")
    if problem.classes is not None:
        encode_labels(y_test, problem.classes)
    usual = _CLASSIFICATION if _classifies(problem) else _REGRESSION
    positive = getattr(problem.objective, "positive", None) if positive is None else positive
    named = with_positive(
        read_objectives(usual if metrics is None else metrics), problem.y, problem.classes, positive
    )
    test = X_test, y_test
    for contender in contenders.values():
        contender.on("test", test)
    return Comparison(contenders, reference, test, named, confidence, seed)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` found. Wherever a method takes a model's name, the default is the best model."""

    contenders: dict[str, Contender] = field(repr=False)
    reference: Search
    test: tuple[Table, Array]
    metrics: dict[str, Objective]
    confidence: float
    seed: int

    @property
    def names(self) -> list[str]:
        """The models, best first."""
        return list(self.contenders)

    @property
    def best(self) -> str:
        """The name of the model with the best cross-validated score."""
        return self.names[0]

    @property
    def outputs(self) -> list[str]:
        """The target's column names. A series of several signals has one output a signal."""
        y = self.test[1]
        count = y.shape[-1] if y.ndim > 1 else 1
        return self.reference.output_names or (
            ["y"] if count == 1 else [f"y{index}" for index in range(count)]
        )

    def _contender(self, name: str | None) -> Contender:
        if name is not None:
            check_choice("model", name, self.contenders)
        return self.contenders[name or self.best]

    def model(self, name: str | None = None) -> Any:
        """The model, fitted on all training rows."""
        return self._contender(name).model

    def params(self, name: str | None = None) -> Params:
        """The searched parameters of its final fit, with any overrides."""
        return self._contender(name).params

    def predictions(self, name: str | None = None, rows: str = "test") -> Array:
        """Its predictions for the "test" or "train" rows, in the original units."""
        return self.fold(name, rows).output("predict").copy()

    def fold(self, name: str | None = None, rows: str = "test", output: str | int | None = None) -> Fold:
        """The true values with the model's outputs, as an objective takes them; for one output if named."""
        check_choice("rows", rows, ROWS)
        fold = self._contender(name).on(rows, self.test)
        if output is None:
            return fold
        position = self.output_position(output)
        if fold.y.ndim == 1:
            return fold
        return replace(
            fold, y=fold.y[..., position], outputs={"predict": fold.output("predict")[..., position]}
        )

    def _for_output(self, metric: Objective, output: str | int | None) -> Objective:
        if output is None or not isinstance(metric, EachOutput):
            return metric
        return replace(metric, only=self.output_position(output))

    def output_position(self, output: str | int) -> int:
        if output in self.outputs:
            return self.outputs.index(str(output))
        if isinstance(output, int) and 0 <= output < len(self.outputs):
            return output
        raise unknown("output", output, self.outputs)

    def frame(
        self, *, output: str | int | None = None, models: Sequence[str] | None = None, sort: str | None = None
    ) -> pd.DataFrame:
        """One row a model: its rank and cross-validated score, then each metric on training and test rows.

        Args:
            output: One output's name or position; by default metrics are averaged over the outputs. The rank and
                the cross-validated score always cover all of them.
            models: The models to show.
            sort: A column to order the rows by, best first. The rank stays that of cross-validation.
        """
        objective = self.reference.objective
        better = {"rank": False, f"cv {objective.name}": objective.greater_is_better}
        better |= {
            f"{rows} {key}": metric.greater_is_better for key, metric in self.metrics.items() for rows in ROWS
        }
        lines = {
            name: [
                self._contender(name).fold_scores.mean(),
                *(
                    _score(self._for_output(metric, output), self.fold(name, rows, output))
                    for metric in self.metrics.values()
                    for rows in ROWS
                ),
            ]
            for name in ([models] if isinstance(models, str) else models or self.names)
        }
        table = pd.DataFrame.from_dict(lines, orient="index", columns=list(better)[1:]).rename_axis("model")
        table.insert(0, "rank", [self.names.index(name) + 1 for name in lines])
        check_choice("column", sort := sort or "rank", better)
        return table.sort_values(sort, ascending=not better[sort], kind="stable")

    def per_output(self, *, models: Sequence[str] | None = None) -> pd.DataFrame:
        """The metrics for each output and model."""
        tables = [self.frame(output=place, models=models).iloc[:, 2:] for place in range(len(self.outputs))]
        return pd.concat(tables, keys=self.outputs, names=["output"])

    def differences(
        self, metric: str | None = None, *, against: str | None = None, output: str | int | None = None
    ) -> pd.DataFrame:
        """Each model's test score minus the best model's, with an interval.

        All models are scored on the same resamples of the test rows, so that a hard row counts against none.
        The interval is about these fitted models on new rows, and takes the rows to be independent.

        Args:
            metric: One of the table's metrics; by default the first.
            against: The model to subtract.
            output: One output; by default the average.
        """
        check_choice("metric", key := metric or next(iter(self.metrics)), self.metrics)
        self._contender(against)
        scorer, base = self._for_output(self.metrics[key], output), self.names.index(against or self.best)
        folds = [self.fold(name, "test", output) for name in self.names]
        scores = np.array([_score(scorer, fold) for fold in folds])
        random, count = generator(self.seed, "compare"), len(self.test[1])
        resampled = np.empty((_RESAMPLES if len(folds) > 1 else 1, len(folds)))
        for draw in resampled:
            rows = random.integers(count, size=count)
            draw[:] = [_score(scorer, _resampled(fold, rows, scorer)) for fold in folds]
        tail = (1 - self.confidence) / 2
        gaps = pd.DataFrame(resampled - resampled[:, [base]])
        low, high = gaps.quantile([tail, 1 - tail]).to_numpy()
        columns = {f"test {key}": scores, "difference": scores - scores[base], "low": low, "high": high}
        return pd.DataFrame(columns, index=pd.Index(self.names, name="model"))

    @cached_property
    def _first_differences(self) -> pd.DataFrame:
        return self.differences()

    def headline(self) -> str:
        name, score = self.reference.objective.name, self._contender(None).fold_scores.mean()
        return f"{self.best} ranks first of {len(self.names)}, with a cross-validated {name} of {score:.4g}."

    def remarks(self) -> list[str]:
        remarks, (key, metric) = [], next(iter(self.metrics.items()))
        gaps = self._first_differences.iloc[1:]
        ahead = gaps["low"] > 0 if metric.greater_is_better else gaps["high"] < 0
        level = (gaps["low"] <= 0) & (gaps["high"] >= 0)
        for which, verdict in (level, "cannot be told from"), (ahead, "did better than"):
            if which.any():
                models = ", ".join(gaps.index[which])
                remarks.append(
                    f"On test {key}, at {self.confidence:.0%} confidence, {models} {verdict} {self.best}."
                )
        labels = {
            str(label)
            for item in self.metrics.values()
            if (label := getattr(item, "positive", None)) is not None
        }
        return remarks + [f"The positive class is {label!r}." for label in sorted(labels)]

    def chart(
        self, kind: str = "differences", *, model: str | None = None, output: str | int | None = None
    ) -> "Chart":
        """One of five charts.

        Args:
            kind: "differences" (test scores against the best model's), "convergence" (of each search), and for
                one model "predicted" (against actual), "errors" (by test row) or "confusion".
            model: The model, for the last three.
            output: One output. By default "predicted" and "errors" have a panel for each of the first twelve.
        """
        from glasswork.tune import charts

        check_choice("chart", kind, _CHARTS)
        if kind == "differences":
            table = self._first_differences if output is None else self.differences(output=output)
            return charts.differences(
                table, self.confidence, next(iter(self.metrics.values())).greater_is_better
            )
        if kind == "convergence":
            winners = {name: c.found for name, c in self.contenders.items() if c.trial is c.found.best}
            return charts.convergence(
                {name: found for name, found in winners.items() if len(found.trials) > 1} or winners
            )
        name, classes = model or self.best, self.reference.problem.classes
        if (kind == "confusion") != _classifies(self.reference.problem):
            raise GlassworkError(
                'A classifier has the chart "confusion"; a regressor has "predicted" and "errors".'
            )
        if classes is not None:
            return charts.confusion(name, self.fold(name), classes)
        if kind == "confusion":
            position = self.output_position(output or 0)
            classes = encode_labels(self.reference.problem.y[:, position])[1]
            title = f"{name}, {self.outputs[position]}"
            return charts.confusion(title, self.fold(name, output=position), classes)
        shown = self.outputs if output is None else [self.outputs[self.output_position(output)]]
        panels = {title: {rows: self.fold(name, rows, title) for rows in ROWS} for title in shown}
        return (charts.predicted if kind == "predicted" else charts.errors)(name, panels)


def _classifies(problem: Problem) -> bool:
    return problem.classes is not None or isinstance(problem.objective, EachOutput)


def _score(metric: Objective, fold: Fold) -> float:
    """NaN for a model that lacks what the metric needs, so that the others still get theirs."""
    needs = getattr(metric, "needs", None)
    return (
        np.nan if needs == "probability" and not fold.offers("predict_proba") else float(metric.score(fold))
    )


def _resampled(fold: Fold, rows: Array, metric: Objective) -> Fold:
    X = None if isinstance(metric, Metric) else take(fold.X, rows)
    outputs = {method: values[rows] for method, values in fold.outputs.items()}
    return Fold(fold.y[rows], X, fold.estimator, None, fold.classes, outputs)
