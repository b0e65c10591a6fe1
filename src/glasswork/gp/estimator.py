"""The Gaussian process as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from glasswork.core.errors import check_count
from glasswork.core.model import Model, Structure, Term
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.gp.fitting import fit


class GPRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Gaussian process regression with a length scale for each input. It scales inputs and outputs itself.

    The options are those of `gp.fit`. Past `max_rows`, it is conditioned on a random sample of that many rows.

    Attributes:
        process_: The fitted `GaussianProcess`.
    """

    def __init__(
        self,
        kernel: str = "matern52",
        *,
        shared: bool = False,
        noise: float | None = None,
        subsample: int = 350,
        max_rows: int = 4000,
        steps: int = 60,
        restarts: int = 0,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
    ) -> None:
        self.kernel = kernel
        self.shared = shared
        self.noise = noise
        self.subsample = subsample
        self.max_rows = max_rows
        self.steps = steps
        self.restarts = restarts
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, ensure_all_finite="allow-nan")
        options = self.get_params()
        seed, most = options.pop("random_state"), options.pop("max_rows")
        check_count("max_rows", most)
        if len(X) > most:
            rows = generator(seed, "gp sample").choice(len(X), most, replace=False)
            X, y = X[rows], y[rows]
        self.process_ = fit(X, y, seed=seed, **options)
        return self

    def predict(self, X: Table, return_std: bool = False) -> Any:
        """The posterior mean; with `return_std`, also the standard deviation of a new observation."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        if return_std:
            return self.process_.predict(X, noise=True)
        values = self.process_.raw(X, n_jobs=self.n_jobs)
        return values[:, 0] if self.process_.flat else values

    def to_model(self) -> Model:
        """Itself, for `as_model`."""
        check_is_fitted(self)
        structure = Structure((Term(self.process_, _numbers, np.arange(self.n_features_in_)),))
        names = getattr(self, "feature_names_in_", None)
        return Model(structure.raw, None if names is None else tuple(names), structure=structure)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _numbers(frame: pd.DataFrame) -> Array:
    return frame.to_numpy(dtype=float, na_value=np.nan)
