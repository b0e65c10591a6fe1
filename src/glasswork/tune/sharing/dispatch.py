"""Finds the work that an estimator's variants share, looking inside pipelines and wrappers."""

import copy
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np

from glasswork.core.estimators import fit
from glasswork.core.fingerprint import fingerprint
from glasswork.tune.estimators import Params, class_name, fresh, with_params
from glasswork.tune.sharing.parts import Fitted, Rows

_FORESTS = ("RandomForest", "ExtraTrees")
_KINDS = ("Regressor", "Classifier")
#: For each estimator, the module and function that serve its variants, and the parameters in which they may differ.
#: A function yields, for each variant in turn, its outputs, or None where it cannot promise the same ones.
PATHS: dict[str, tuple[str, str, set[str]]] = {
    "sklearn.Ridge": ("linear", "ridge", {"alpha"}),
    "sklearn.Lasso": ("linear", "elastic_net", {"alpha"}),
    "sklearn.ElasticNet": ("linear", "elastic_net", {"alpha", "l1_ratio"}),
    **{
        f"sklearn.KNeighbors{kind}": ("neighbours", "neighbours", {"n_neighbors", "weights"})
        for kind in _KINDS
    },
    **{
        f"sklearn.{name}{kind}": ("ensembles", "forest", {"n_estimators"})
        for name in _FORESTS
        for kind in _KINDS
    },
    **{f"sklearn.GradientBoosting{kind}": ("ensembles", "boosting", {"n_estimators"}) for kind in _KINDS},
    **{f"sklearn.AdaBoost{kind}": ("ensembles", "boosting", {"n_estimators"}) for kind in _KINDS},
    **{
        f"sklearn.HistGradientBoosting{kind}": ("ensembles", "histogram_boosting", {"max_iter"})
        for kind in _KINDS
    },
    **{f"lightgbm.LGBM{kind}": ("ensembles", "lightgbm", {"n_estimators"}) for kind in _KINDS},
    **{f"xgboost.XGB{kind}": ("ensembles", "xgboost", {"n_estimators"}) for kind in _KINDS},
}
#: The most bytes of transformed rows that a worker keeps for one step of one fold.
_CACHE_BYTES = 2**27

Results = Iterator[Fitted | Exception]
Cache = dict[Any, Any]


def cheap_params(estimator: Any, outputs_suffice: bool) -> set[str]:
    """The parameters in which candidates may differ and still share a fit."""
    if hasattr(estimator, "late_params"):
        return set(estimator.late_params())
    name = class_name(estimator)
    if hasattr(estimator, "fit_folds"):
        return set()
    if name == "sklearn.Pipeline":
        step, last = estimator.steps[-1]
        return {f"{step}__{key}" for key in cheap_params(last, outputs_suffice)}
    if name == "glasswork.Learner":
        return cheap_params(estimator.model, outputs_suffice)
    return PATHS[name][2] if outputs_suffice and name in PATHS else set()


def fit_variants(
    estimator: Any, variants: list[Params], rows: Rows, outputs_suffice: bool, cache: Cache
) -> Results:
    """For each variant of an unfitted estimator, its fit or its failure. `cache` lasts as long as the rows do."""
    name = class_name(estimator)
    # Weights are the only further input that a fit gets, so only they could need transforming.
    if name == "sklearn.Pipeline" and "sample_weight" not in (estimator.transform_input or ()):
        return _pipeline(estimator, variants, rows, outputs_suffice, cache)
    if name == "glasswork.Learner":
        return _learner(estimator, variants, rows, outputs_suffice, cache)
    if hasattr(estimator, "late_params"):
        return _staged(estimator, variants, rows, cache)
    if outputs_suffice and name in PATHS and len(variants) > 1:
        return _path(estimator, variants, rows)
    return (_alone(estimator, variant, rows, len(variants) == 1) for variant in variants)


def restaged(estimator: Any, variants: list[Params], train: Callable[[Any], list[Any]]) -> Iterator[Any]:
    """For each variant, the estimators that `train` would give, or its failure. Only one variant is trained."""
    own = estimator.get_params(deep=True) if any(variants) else {}
    unchanged = {name: own.get(name) for variant in variants for name in variant}
    trained = None
    for variant in variants:
        try:
            if trained is None:
                yield (trained := train(with_params(estimator, variant)))
            else:
                yield [model.restage(**(unchanged | variant)) for model in trained]
        except Exception as error:
            yield error


def _alone(estimator: Any, variant: Params, rows: Rows, only: bool = False) -> Fitted | Exception:
    try:
        changed = estimator if only else fresh(estimator)
        if variant:
            changed.set_params(**{name: fresh(value) for name, value in variant.items()})
        return Fitted(fit(changed, *_own(rows, estimator)[:3]), rows.test)
    except Exception as error:
        return error


def _own(rows: Rows, estimator: Any) -> Rows:
    """A copy of the rows for an estimator that says it may overwrite them."""
    in_place = any(getattr(estimator, flag, True) is False for flag in ("copy", "copy_X", "copy_x"))
    return copy.deepcopy(rows) if in_place else rows


def _staged(estimator: Any, variants: list[Params], rows: Rows, cache: Cache) -> Results:
    key = fingerprint(estimator)

    def train(variant: Any) -> list[Any]:
        earlier = cache.get("staged")
        if earlier is not None and earlier[0] == key:
            params = variant.get_params(deep=True)
            return [
                earlier[1].restage(**{name: params[name] for name in variant.late_params() & set(params)})
            ]
        cache["staged"] = key, fit(variant, *rows[:3])
        return [variant]

    for models in restaged(estimator, variants, train):
        yield models if isinstance(models, Exception) else Fitted(models[0], rows.test)


def _path(estimator: Any, variants: list[Params], rows: Rows) -> Results:
    module, function, names = PATHS[class_name(estimator)]
    own = {name: getattr(estimator, name) for name in names}
    serve = getattr(import_module(f"{__package__}.{module}"), function)
    results = serve(estimator, [own | variant for variant in variants], rows)
    for variant in variants:
        try:
            fitted = next(results, None)
        except Exception:  # Fitted alone, each variant succeeds or fails on its own account.
            fitted = None
        yield fitted or _alone(estimator, variant, rows)


def _remembered(
    cache: Cache, step: Any, rows: Rows, transform: Callable[[Any, Rows], Rows]
) -> tuple[Any, Rows, Cache]:
    """The step, fitted; the rows after it; and the cache of what follows. Only the latest fit is kept."""
    key, earlier = fingerprint(step), cache.get("step")
    if earlier is not None and earlier[0] == key:
        return earlier[1]
    step = fresh(step)
    result: tuple[Any, Rows, Cache] = (
        step,
        transform(step, copy.deepcopy(rows) if _may_overwrite(step) else rows),
        {},
    )
    cache["step"] = (key, result) if _size(result[1].X) <= _CACHE_BYTES else None
    return result


def _may_overwrite(step: Any) -> bool:
    # A user's function may well assign to its argument.
    return any(
        (name == "func" and value is not None) or (name.startswith("copy") and value is False)
        for key, value in step.get_params(deep=True).items()
        for name in [key.rpartition("__")[2]]
    ) or not class_name(step).startswith(("sklearn.", "glasswork."))


def _size(table: Any) -> int:
    return 8 * int(getattr(table, "size", 0))


def _transform(step: Any, rows: Rows) -> Rows:
    X, y = rows.X, rows.y
    train = step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
    return rows._replace(X=train, test=step.transform(rows.test))


def _pipeline(
    pipeline: Any, variants: list[Params], rows: Rows, outputs_suffice: bool, cache: Cache
) -> Results:
    *steps, (last_name, last) = pipeline.steps
    test, fitted_steps = rows.test, []
    for name, step in steps:
        if step is not None and not isinstance(step, str):
            step, rows, cache = _remembered(cache, step, rows, _transform)
        fitted_steps.append((name, step))
    inner = [
        {key.removeprefix(f"{last_name}__"): value for key, value in variant.items()} for variant in variants
    ]
    for fitted in fit_variants(last, inner, rows, outputs_suffice, cache):
        if outputs_suffice or isinstance(fitted, Exception):
            yield fitted
        else:
            whole = copy.copy(pipeline)
            whole.steps = [*fitted_steps, (last_name, fitted.estimator)]
            yield Fitted(whole, test)


def _scale(scales: Any, rows: Rows) -> Rows:
    scales.fit(*rows[:3])
    return Rows(scales.inputs_of(rows.X), scales.outputs_of(rows.y), rows.weight, scales.inputs_of(rows.test))


def _learner(
    learner: Any, variants: list[Params], rows: Rows, outputs_suffice: bool, cache: Cache
) -> Results:
    test = rows.test
    scales, rows, cache = _remembered(cache, learner.scales(), rows, _scale)
    apart = learner.fits_outputs_apart(rows.y)
    parts = [rows._replace(y=column) for column in learner.columns_of(rows.y)] if apart else [rows]
    streams = [
        fit_variants(fresh(learner.model), variants, part, outputs_suffice, cache.setdefault(column, {}))
        for column, part in enumerate(parts)
    ]
    for results in zip(*streams, strict=True):
        fits = [result for result in results if isinstance(result, Fitted)]
        if len(fits) < len(results):
            yield next(result for result in results if isinstance(result, Exception))
        elif not outputs_suffice:
            yield Fitted(learner.assembled(scales, [fitted.estimator for fitted in fits], apart), test)
        elif not apart and scales.outputs is None:
            yield fits[0]
        else:
            try:
                scaled = (
                    np.column_stack([fitted.predict() for fitted in fits]) if apart else fits[0].predict()
                )
                yield Fitted(outputs={"predict": scales.in_original_units(scaled)})
            except Exception as error:
                yield error
