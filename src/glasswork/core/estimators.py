"""Fitting an estimator that may be a pipeline."""

from typing import Any

from glasswork.core.types import Array, Table


def fit(estimator: Any, X: Table, y: Array, weight: Array | None) -> Any:
    """Fit in place. In a pipeline, the weights go to the last step."""
    route, last = "", estimator
    while weight is not None and hasattr(last, "steps"):
        name, last = last.steps[-1]
        route += f"{name}__"
    estimator.fit(X, y, **({} if weight is None else {f"{route}sample_weight": weight}))
    return estimator
