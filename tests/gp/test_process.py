import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.utils.estimator_checks import check_estimator

from glasswork import GlassworkError, gp
from glasswork.gp.likelihood import Likelihood


def smooth(rows, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (rows, 3)) * [1, 1000, 1] + [0, 5000, 0]
    y = np.column_stack([np.sin(5 * X[:, 0]) + X[:, 1] / 1000, 1e4 + 100 * X[:, 0] * X[:, 2]])
    return X, y + noise * rng.normal(size=y.shape)


@pytest.mark.parametrize("name", ["matern52", "rbf"])
def test_posterior_equals_scikit_learns(name):
    (X, y), (new, _) = smooth(40), smooth(15, seed=1)
    process = gp.fit(X, y[:, 0], kernel=name)
    scales = process.kernels[0].scales * process.spread
    oracle = GaussianProcessRegressor(
        Matern(scales, nu=2.5) if name == "matern52" else RBF(scales),
        alpha=process.kernels[0].noise,
        optimizer=None,
    ).fit(X, y[:, 0] - y[:, 0].mean())
    expected, covariance = oracle.predict(new, return_cov=True)
    mean, std = process.predict(new)
    np.testing.assert_allclose(mean, expected + y[:, 0].mean(), rtol=1e-7)
    np.testing.assert_allclose(process.raw(new)[:, 0], mean)
    np.testing.assert_allclose(process.covariance(new), covariance * process.amplitude, atol=1e-9)
    np.testing.assert_allclose(std**2, covariance.diagonal() * process.amplitude, atol=1e-9)


@pytest.mark.parametrize("name", gp.KERNELS)
def test_gradients_equal_finite_differences(name):
    X, y = smooth(25, noise=0.3)
    rng = np.random.default_rng(0)
    inputs, coded = rng.normal(size=(25, 3)), np.array([False, False, name.startswith("product")])
    inputs[:, 2] = inputs[:, 2].round()
    likelihood = Likelihood(name, inputs, (y - y.mean(axis=0)) / y.std(axis=0), coded, None)
    vector = rng.normal(0, 0.7, len(likelihood.centre))
    expected = approx_fprime(vector, lambda at: likelihood(at)[0], 1e-7)
    np.testing.assert_allclose(likelihood(vector)[1], expected, rtol=1e-3, atol=1e-4)

    process, row = gp.fit(X, y, kernel=name), X[:1] + 0.01
    steps = np.diag(1e-4 * process.spread)
    slopes = (process.raw(row + steps) - process.raw(row - steps))[:, 0] / (2 * steps.diagonal())
    np.testing.assert_allclose(process.gradient(row, 0)[0], slopes, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("shared", [False, True])
def test_learns_from_a_subsample_and_ignores_an_idle_input(shared):
    (X, y), (new, truth) = smooth(600), smooth(300, seed=1, noise=0)
    process = gp.fit(X, y, subsample=100, shared=shared)
    assert len(process.kernels) == 2 - shared
    assert (np.abs(process.raw(new) - truth).mean(axis=0) / truth.std(axis=0) < 0.05).all()
    np.testing.assert_array_equal(process.raw(new, n_jobs=2), process.raw(new))
    if not shared:
        assert process.kernels[0].scales[2] > 10 * process.kernels[0].scales[0]


def test_leave_one_out_equals_solving_without_the_row():
    X, y = smooth(20)
    process = gp.fit(X, y[:, 0], kernel="product_matern52")
    kernel = process.kernels[0]
    matrix = kernel(process.inputs, process.inputs) + kernel.noise * np.eye(20)
    solved = np.linalg.solve(matrix[1:, 1:], matrix[0, 1:])
    mean, std = process.leave_one_out()
    assert mean[0] == pytest.approx(process.mean[0] + solved @ (y[1:, 0] - process.mean[0]))
    assert std[0] ** 2 == pytest.approx(process.amplitude[0] * (matrix[0, 0] - solved @ matrix[0, 1:]))


def test_a_warm_start_keeps_length_scales_in_the_users_units():
    X, y = smooth(40)
    first = gp.fit(X[:30], y[:30, 0])
    second = gp.fit(X, y[:, 0], start=first, steps=0)
    np.testing.assert_allclose(second.raw(X + 0.1), first.condition(X, y[:, 0]).raw(X + 0.1))


def test_gaps_constants_and_repeated_rows():
    X, y = smooth(30)
    X = np.column_stack([np.tile(X, (2, 1)), np.full(60, 0.1), np.full(60, np.nan)])
    X[3, 0] = np.nan
    process = gp.fit(X, np.column_stack([np.tile(y[:, 0], 2), np.full(60, 7.0)]))
    mean, std = process.predict(X)
    assert np.isfinite(std).all() and np.corrcoef(mean[:30, 0], y[:, 0])[0, 1] > 0.9
    np.testing.assert_allclose(mean[:, 1], 7.0)
    assert gp.fit([[1.0]], [2.0]).predict([[3.0]])[0] == pytest.approx(2.0)


def test_arrays_round_trip_and_damage_is_refused():
    X, y = smooth(20)
    process = gp.fit(X, y, kernel="product_rbf")
    arrays = process.to_arrays()
    np.testing.assert_array_equal(gp.GaussianProcess.from_arrays(arrays).predict(X), process.predict(X))
    for key, value in [("kernel_of", [0, 5]), ("kernel", -1), ("noise", [0.0, 1.0]), ("weights", [[1.0]])]:
        with pytest.raises(GlassworkError, match="damaged"):
            gp.GaussianProcess.from_arrays(arrays | {key: np.array(value)})


def test_bad_input_is_named():
    X, y = smooth(10)
    y[4, 1] = np.nan
    with pytest.raises(GlassworkError, match="row 4"):
        gp.fit(X, y)
    with pytest.raises(GlassworkError, match="at most 10,000 rows"):
        gp.fit(np.zeros((10_001, 1)), np.zeros(10_001))
    with pytest.raises(GlassworkError, match="takes no categories"):
        gp.fit(X, y[:, 0], categorical=[0])


def test_estimator_checks():
    check_estimator(gp.GPRegressor(subsample=40, steps=8), on_skip=None)


def test_the_engine_imports_no_heavy_library():
    code = "import sys, glasswork.gp; print({'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
