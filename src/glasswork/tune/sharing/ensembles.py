"""Ensembles, every tree count as the first trees of the largest. A seeded ensemble grows the same trees in order."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array

from glasswork.core.estimators import fit
from glasswork.tune.estimators import Params, with_params
from glasswork.tune.sharing.parts import Fitted, Rows

_METHODS = ("predict", "predict_proba", "decision_function")
#: LightGBM settings under which a later tree changes earlier ones, or another name sets the count.
_LIGHTGBM_OVERRIDES = {
    *("boosting", "boost", "num_iterations", "num_iteration", "n_iter", "max_iter", "nrounds"),
    *("num_tree", "num_trees", "num_round", "num_rounds", "num_boost_round"),
}
Served = Iterator[Fitted | None]


def _prefixes(
    estimator: Any, variants: list[Params], rows: Rows, cut: Callable[[Any, list[int]], dict[int, Fitted]]
) -> Served:
    """Fits the largest count; `cut(model, counts)` gives what each count would have been."""
    (name,) = variants[0]
    wanted = [variant[name] if isinstance(variant[name], Integral) else 0 for variant in variants]
    counts = sorted({count for count in wanted if count >= 1})
    served = cut(fit(with_params(estimator, {name: counts[-1]}), *rows[:3]), counts) if counts else {}
    return (served.get(count) for count in wanted)


def forest(estimator: Any, variants: list[Params], rows: Rows) -> Served:
    def cut(model: Any, counts: list[int]) -> dict[int, Fitted]:
        test = check_array(rows.test, dtype=np.float32, accept_sparse="csr", ensure_all_finite="allow-nan")
        classes, total, served = getattr(model, "classes_", None), 0.0, {}
        for count, tree in enumerate(model.estimators_, 1):
            total = total + (tree.predict if classes is None else tree.predict_proba)(test, check_input=False)
            if count in counts:
                mean = np.asarray(total / count)
                outputs = {"predict": mean}
                if classes is not None:
                    outputs = {"predict": classes[mean.argmax(axis=1)], "predict_proba": mean}
                served[count] = Fitted(outputs=outputs, classes=classes)
        return served

    if rows.y.ndim == 1 or not hasattr(estimator, "predict_proba"):
        yield from _prefixes(estimator, variants, rows, cut)


def boosting(estimator: Any, variants: list[Params], rows: Rows) -> Served:
    def shortened(model: Any, count: int) -> Fitted:
        short = copy.copy(model)
        short.estimators_ = model.estimators_[:count]
        if hasattr(model, "estimator_weights_"):
            short.estimator_weights_ = model.estimator_weights_[:count]
        return Fitted(short, rows.test)

    yield from _prefixes(
        estimator, variants, rows, lambda model, counts: {n: shortened(model, n) for n in counts}
    )


def histogram_boosting(estimator: Any, variants: list[Params], rows: Rows) -> Served:
    def cut(model: Any, counts: list[int]) -> dict[int, Fitted]:
        # Early stopping ends every larger count at the same stage.
        stages: dict[int, Any] = {min(count, model.n_iter_): {} for count in counts}
        classes = getattr(model, "classes_", None)
        for stage, values in enumerate(
            (model.staged_predict if classes is None else model.staged_predict_proba)(rows.test), 1
        ):
            if stage in stages and classes is None:
                stages[stage] = {"predict": values.copy()}
            elif stage in stages and classes is not None:
                stages[stage] = {"predict": classes[values.argmax(axis=1)], "predict_proba": values.copy()}
        return {count: Fitted(outputs=stages[min(count, model.n_iter_)], classes=classes) for count in counts}

    yield from _prefixes(estimator, variants, rows, cut)


class _Limited:
    """A booster whose predictions take an option that limits its trees."""

    def __init__(self, model: Any, **limit: Any) -> None:
        self.classes_ = getattr(model, "classes_", None)
        for method in _METHODS:
            if hasattr(model, method):
                setattr(self, method, partial(getattr(model, method), **limit))


def lightgbm(estimator: Any, variants: list[Params], rows: Rows) -> Served:
    def cut(model: Any, counts: list[int]) -> dict[int, Fitted]:
        return {count: Fitted(_Limited(model, num_iteration=count), rows.test) for count in counts}

    if estimator.boosting_type in ("gbdt", "goss") and not _LIGHTGBM_OVERRIDES & set(estimator.get_params()):
        yield from _prefixes(estimator, variants, rows, cut)


def xgboost(estimator: Any, variants: list[Params], rows: Rows) -> Served:
    def cut(model: Any, counts: list[int]) -> dict[int, Fitted]:
        return {count: Fitted(_Limited(model, iteration_range=(0, count)), rows.test) for count in counts}

    drops_trees = {"rate_drop", "one_drop"} & set(estimator.get_params())
    if estimator.booster in (None, "gbtree") and not drops_trees and not estimator.callbacks:
        yield from _prefixes(estimator, variants, rows, cut)
