"""Putting searches and plain estimators on the same folds, so that their scores can be ranked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, unknown
from glasswork.core.fingerprint import fingerprint
from glasswork.core.frames import select
from glasswork.core.parallel import one_thread
from glasswork.core.protocols import Fold
from glasswork.core.space import Fixed
from glasswork.core.types import Array, Table
from glasswork.tune.estimators import Params, is_estimator
from glasswork.tune.result import Search
from glasswork.tune.run import search
from glasswork.tune.trial import Trial


@dataclass(frozen=True, eq=False)
class Contender:
    """One setting of one model: its cross-validation on the common folds, and its fit on all training rows."""

    found: Search
    trial: Trial
    overrides: Params
    fold_scores: Array
    _folds: dict[str, Fold] = field(default_factory=dict)

    @property
    def params(self) -> Params:
        return self.trial.params | self.overrides

    @cached_property
    def model(self) -> Any:
        ready = self.trial is self.found.best and not self.overrides and self.found.best_estimator is not None
        return self.found.best_estimator if ready else self.found.fit(self.trial, **self.overrides)

    def on(self, rows: str, test: tuple[Table, Array]) -> Fold:
        """The "train" or "test" rows with the fitted model. Each of its methods runs once on them."""
        if rows not in self._folds:
            problem = self.found.problem
            X, y = test if rows == "test" else (problem.X, problem.y)
            if isinstance(problem.X, pd.DataFrame) and isinstance(X, pd.DataFrame):
                X = select(X, list(problem.X.columns))
            weight = None if rows == "test" else problem.weight
            fold = Fold(y, X, self.model, weight, problem.classes)
            try:
                with one_thread():
                    fold.output("predict")
            except (ValueError, TypeError) as error:
                raise GlassworkError(
                    f"The {rows} rows cannot be predicted. Give them as the training rows were given. {error}"
                ) from error
            self._folds[rows] = fold
        return self._folds[rows]


def line_up(
    models: Any, train: Any, top: int, overrides: Mapping[str, Params], options: dict[str, Any]
) -> tuple[dict[str, Contender], Search]:
    """The contenders by name, best first, and the search whose rows, folds and objective they share."""
    check_count("top", top)
    named = _named(models)
    for name in overrides:
        if name not in named:
            raise unknown("model", name, named)
    reference = next((model for model in named.values() if isinstance(model, Search)), None)
    if reference is None:
        if train is None:
            raise GlassworkError("None of the models is a search, so give the training rows as train=(X, y).")
        first = next(iter(named))
        reference = named[first] = search(named[first], {}, *train, refit=False, **options)
    elif train is not None:
        raise GlassworkError("The first search supplies the training rows: leave out train=.")
    common, objective = reference.problem, options["objective"]

    def on_common_folds(estimator: Any, params: Params, X: Table, **changes: Any) -> Search:
        terms: dict[str, Any] = {
            "cv": common.splits,
            "objective": common.objective,
            "sample_weight": common.weight,
        }
        space = {name: Fixed(value) for name, value in params.items()}
        return search(estimator, space, X, common.y, refit=False, **(options | terms | changes))

    if objective is None and getattr(common.objective, "needs", None) == "probability":
        estimators = (
            model.problem.configured(model.best_params) if isinstance(model, Search) else model
            for model in named.values()
        )
        objective = None if all(hasattr(one, "predict_proba") for one in estimators) else "accuracy"
    if objective is not None:
        settings, positive = (
            common.defaults | reference.best_params,
            getattr(common.objective, "positive", None),
        )
        again = on_common_folds(common.estimator, settings, common.X, objective=objective, positive=positive)
        reference, common = replace(again, output_names=reference.output_names), again.problem

    contenders = {}
    for name, model in named.items():
        try:
            found = model if isinstance(model, Search) else on_common_folds(model, {}, common.X)
        except GlassworkError as error:
            raise GlassworkError(f"{name}: {error}") from error
        own, changes = found.problem, dict(overrides.get(name, {}))
        if not np.array_equal(own.y, common.y):
            raise GlassworkError(
                f"{name!r} was tuned on other rows than the first search, so they cannot be ranked."
            )
        known = own.configured(found.best_params).get_params(deep=True)
        for key in changes:
            if key not in known:
                raise unknown(f"{name} parameter", key, known)
        digests = [
            fingerprint(problem.splits, problem.objective, problem.weight) for problem in (own, common)
        ]
        for place, trial in enumerate(found.top(top), 1):
            scored = trial
            if digests[0] != digests[1]:
                scored = on_common_folds(own.estimator, own.defaults | trial.params, own.X).best
            contenders[name if place == 1 else f"{name} #{place}"] = Contender(
                found, trial, changes, scored.fold_scores
            )
    sign = -1 if common.objective.greater_is_better else 1
    return dict(sorted(contenders.items(), key=lambda item: sign * item[1].fold_scores.mean())), reference


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        named = {}
        for model in models if isinstance(models, list | tuple) else [models]:
            estimator = model.problem.estimator if isinstance(model, Search) else model
            name = type(getattr(estimator, "model", estimator)).__name__
            named[f"{name} ({len(named) + 1})" if name in named else name] = model
    if not named or not all(isinstance(model, Search) or is_estimator(model) for model in named.values()):
        raise GlassworkError('models must hold searches or estimators by name, such as {"ridge": found}.')
    return named
