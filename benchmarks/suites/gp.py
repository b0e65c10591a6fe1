"""The Gaussian process"""

import warnings

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from benchmarks.harness import Row, race
from glasswork import gp


def case_regression():
    """Friedman's first function of ten inputs, with noise. Both fit a Matérn-5/2 kernel with a length scale an input.

    Both choose hyperparameters on at most 350 rows, then condition on all.
    """
    warnings.simplefilter("ignore")
    new, truth = make_friedman1(20_000, random_state=1)
    for rows in (50, 3000):
        X, y = make_friedman1(rows, noise=0.5, random_state=0)

        def theirs(X=X, y=y):
            kernel = ConstantKernel() * Matern(np.ones(10), nu=2.5) + WhiteKernel(0.01)
            tuned = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:350], y[:350])
            return GaussianProcessRegressor(tuned.kernel_, normalize_y=True, optimizer=None).fit(X, y)

        ours, rival = gp.GPRegressor().fit(X, y), theirs()
        yield race(f"Fit {rows:,} rows", lambda X=X, y=y: gp.fit(X, y), {"scikit-learn": theirs}, 2)
        predictions = [lambda model=model: model.predict(new) for model in (ours, rival)]
        yield race(f"Predict 20,000 rows from {rows:,}", predictions[0], {"scikit-learn": predictions[1]}, 2)
        errors = [np.sqrt(np.mean((predict() - truth) ** 2)) for predict in predictions]
        yield Row(f"RMSE from {rows:,} rows", errors[0], "scikit-learn", errors[1], unit="")
