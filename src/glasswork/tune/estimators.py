"""Copying, seeding and questioning estimators. Nothing here imports scikit-learn, which takes a second."""

import copy
from collections.abc import Mapping
from typing import Any

from glasswork.core.fingerprint import SCALARS, fingerprint

Params = dict[str, Any]


def params_key(params: Mapping[str, Any]) -> str:
    """Equal for equal settings, in any process. 1 and 1.0 differ, as they do to many estimators."""
    return ",".join(
        f"{name}={repr(value) if type(value) in SCALARS else fingerprint(value)}"
        for name, value in sorted(params.items())
    )


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def fresh(value: Any) -> Any:
    """An unfitted copy of an estimator, or a copy of any other value."""
    if isinstance(value, (*SCALARS, type)):
        return value
    return value.__sklearn_clone__() if hasattr(value, "__sklearn_clone__") else copy.deepcopy(value)


def with_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    """An unfitted copy with other parameters."""
    changed = fresh(estimator)
    if params:
        changed.set_params(**{name: fresh(value) for name, value in params.items()})
    return changed


def pin(estimator: Any, seed: int, single_threaded: bool) -> None:
    """Seed every part that has no seed, and keep those that would take every core to one."""
    params, pinned = estimator.get_params(deep=True), {}
    for key, value in params.items():
        owner, _, name = key.rpartition("__")
        if name == "random_state" and value is None:
            pinned[key] = seed
        elif name == "n_jobs" and single_threaded:
            # None is one thread in scikit-learn, and every core in the boosters.
            part = params.get(owner, estimator)
            greedy = library_of(getattr(part, "model", part)) != "sklearn" if value is None else value < 0
            if greedy:
                pinned[key] = 1
    if pinned:
        estimator.set_params(**pinned)


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def class_name(estimator: Any) -> str:
    """Such as "sklearn.Ridge". A subclass has a name of its own, since it may fit in its own way."""
    return f"{library_of(estimator)}.{type(estimator).__name__}"


def tags_of(estimator: Any) -> Any:
    """scikit-learn's tags, or None for an estimator without them."""
    try:
        return estimator.__sklearn_tags__()
    except AttributeError:
        return None
