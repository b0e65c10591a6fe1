"""Each method against a closed form or a slow, obvious computation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import glasswork as gw
from glasswork import GlassworkError, sensitivity
from glasswork.sensitivity import Inputs
from glasswork.sensitivity.trajectories import most_spread
from tests.sensitivity.helpers import (
    ISHIGAMI,
    G,
    correlated_sum,
    covers,
    cube,
    gaussian_delta,
    ishigami,
    total,
)


@pytest.fixture(scope="module")
def data():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (4000, 3))
    return X, ishigami(X)


def test_morris_recovers_slopes_and_flags_interactions():
    found = sensitivity.morris(lambda X: 3 * X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3], cube(5, -1, 1), n=200)
    assert found.runs == 1200
    np.testing.assert_allclose(found.mu[[0, 1, 4]], [6, -2, 0])
    np.testing.assert_allclose(found.sigma, [0, 0, 2 * (5 / 9) ** 0.5, 2 * (5 / 9) ** 0.5, 0], atol=0.1)
    assert covers(found.mu_star_interval, [6, 2, 4 / 3, 4 / 3, 0]).all()


def test_morris_takes_groups_levels_and_unbounded_inputs():
    inputs = Inputs(
        {"a": stats.norm(), "b": (0, 1), "c": (0, 1), "kind": gw.Choice(list("pqrstuv"))},
        groups={"bc": ["b", "c"]},
    )
    found = sensitivity.morris(lambda runs: runs["a"] + (runs["kind"] == "s"), inputs, n=60)
    assert found.names == ("a", "bc", "kind") and found.mu_star[1] == 0 and found.mu_star[[0, 2]].min() > 0.1
    assert np.isnan(found.mu[1:]).all()


def test_optimised_trajectories_reach_the_best_subset():
    walks = np.random.default_rng(0).random((12, 4, 3))
    apart = np.array([[cdist(one, other).sum() for other in walks] for one in walks]) ** 2
    best = max(
        combinations(range(12), 4), key=lambda held: sum(apart[pair] for pair in combinations(held, 2))
    )
    assert tuple(most_spread(walks, 4)) == best
    assert sensitivity.morris(ishigami, ISHIGAMI.inputs, n=5, candidates=50).runs == 20


@pytest.mark.parametrize("problem", [ISHIGAMI, G])
def test_fourier_methods(problem):
    found = sensitivity.efast(problem.function, problem.inputs, n=1025)
    np.testing.assert_allclose([found.first, found.total], [problem.first, problem.total], atol=0.03)
    np.testing.assert_allclose(
        sensitivity.rbd_fast(problem.function, problem.inputs, n=8192).first, problem.first, atol=0.03
    )


def test_efast_bridges_a_failed_run():
    found = sensitivity.efast(
        lambda X: np.where(np.arange(len(X)) == 5, np.nan, ishigami(X)), ISHIGAMI.inputs
    )
    np.testing.assert_allclose(found.first, ISHIGAMI.first, atol=0.03)
    assert "interpolated" in repr(found)


def test_dgsm_bounds_are_sharp_where_poincare_is():
    found = sensitivity.dgsm(
        lambda X: np.cos(np.pi * X[:, 0] / 2) + X[:, 1], {"a": (0, 2), "b": stats.norm(3, 0.5)}, n=2048
    )
    np.testing.assert_allclose(found.nu, [np.pi**2 / 8, 1], rtol=0.01)
    np.testing.assert_allclose(found.bound, [2 / 3, 1 / 3], rtol=0.01)
    with pytest.raises(GlassworkError, match="Use morris"):
        sensitivity.dgsm(total, {"kind": gw.Choice([1, 2])})


def test_local_derivatives_stay_inside_the_ranges():
    def power(runs):
        assert runs["a"].max() <= 2
        return runs["a"] ** 3 * runs["b"] * (1 + (runs["gear"] == "high"))

    inputs = {"a": (0, 2), "b": stats.norm(5, 2), "gear": gw.Choice(["low", "high"])}
    found = sensitivity.local(power, inputs, at={"a": 2, "gear": "low"})
    assert found.names == ("a", "b") and found.runs == 5
    np.testing.assert_allclose([found.derivative, found.elasticity], [[60, 8], [3, 1]], rtol=1e-6)
    assert found.scaled[1] == pytest.approx(16, rel=1e-2)


def test_factorial_keeps_main_effects_clear_of_interactions():
    found = sensitivity.factorial(lambda X: X @ [1, 2, 0, -3, 0] + 5 * X[:, 0] * X[:, 1], cube(5, -1, 1))
    assert found.runs == 16
    np.testing.assert_allclose(found.main, [1, 2, 0, -3, 0], atol=1e-12)
    effects = found.interactions()["y"]
    assert effects[effects != 0].to_dict() == {"x1 × x2 + x3 × x4": 5}


@pytest.mark.parametrize("rho", [-0.7, 0.0, 0.9])
def test_shapley_effects_match_the_closed_form(rho):
    inputs, effects = correlated_sum(rho)
    np.testing.assert_allclose(sensitivity.shapley(total, inputs, n=16384).effects, effects, atol=0.015)


def test_shapley_splits_interactions_and_takes_groups():
    found = sensitivity.shapley(ishigami, ISHIGAMI.inputs, n=8192)
    np.testing.assert_allclose(found.effects, (ISHIGAMI.first + ISHIGAMI.total) / 2, atol=0.015)
    grouped = Inputs(
        dict.fromkeys("abc", stats.norm()), correlation={("a", "c"): 0.5}, groups={"ac": ["a", "c"]}
    )
    np.testing.assert_allclose(sensitivity.shapley(total, grouped).effects, [0.75, 0.25], atol=0.02)


def test_propagation_matches_a_lognormal():
    found = sensitivity.propagate(
        lambda X: np.exp(total(X)), {"a": stats.norm(0, 0.3), "b": stats.norm(0, 0.4)}
    )
    truth = stats.lognorm(0.5)
    expected = [truth.mean(), truth.std(), *truth.ppf(found.levels)]
    np.testing.assert_allclose(found.frame()["value"], expected, rtol=0.02)
    assert covers(found.frame()[["low", "high"]].to_numpy(), expected).all()
    density = found.density()
    assert np.abs(density["density"] - truth.pdf(density["value"])).max() < 0.07
    assert covers(np.array(found.exceedance(2.0)[1:]), truth.sf(2))


def test_propagation_of_a_table_uses_its_own_rows():
    x = np.linspace(-1, 1, 101)
    found = sensitivity.propagate(
        lambda X: X[:, 1] - X[:, 0] ** 2 + 3, pd.DataFrame({"x": x, "square": x**2})
    )
    assert found.runs == 101 and found.std < 1e-12


def test_first_order_from_any_data(data):
    found = sensitivity.first_order(*data)
    np.testing.assert_allclose(found.first, ISHIGAMI.first, atol=0.03)
    designed = sensitivity.sobol(ishigami, ISHIGAMI.inputs)
    assert covers(sensitivity.first_order(designed).first_interval, ISHIGAMI.first).all()
    with pytest.raises(GlassworkError, match="not fair draws"):
        sensitivity.delta(sensitivity.morris(ishigami, ISHIGAMI.inputs))


@pytest.mark.parametrize("method", ["first_order", "delta", "pawn", "regional", "hdmr", "rbd_fast"])
def test_any_data_methods_take_messy_columns(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "kind": rng.choice(["a", "b", "c"], 1000),
            "gappy": np.where(rng.random(1000) < 0.3, np.nan, rng.random(1000)),
            "flag": rng.random(1000) < 0.2,
            "idle": rng.lognormal(0, 3, 1000),
            "constant": 1.0,
            "name": [f"row {index}" for index in range(1000)],
        }
    )
    table["y"] = (
        2.0 * (table["kind"] == "b")
        + 2 * table["gappy"].isna()
        + 2 * table["flag"]
        + rng.normal(0, 0.3, 1000)
    )
    table = table.sort_values("y").assign(name=table["name"].to_numpy()[rng.permutation(1000)])
    table.iloc[5, -1] = np.nan
    found = sensitivity.analyze(table, output="y", method=method)
    values = found.frame()[found.CHARTED[-1]]
    assert values[["kind", "gappy", "flag"]].min() > values[["idle", "constant", "name"]].max()
    assert "1 of 1,000 runs" in repr(found)


def test_delta_matches_the_gaussian_case_and_ignores_a_rising_transform():
    X = np.random.default_rng(0).normal(size=(10_000, 4))
    y = X @ [0.8, 0.5, 0.33, 0]
    found = sensitivity.delta(X, y)
    np.testing.assert_allclose(found.delta, [*map(gaussian_delta, [0.8, 0.5, 0.33]), 0], atol=0.02)
    np.testing.assert_allclose(sensitivity.delta(X, np.exp(5 * y)).delta, found.delta, atol=1e-3)


def test_pawn_and_regional_equal_scipys_tests(data):
    X, y = data[0][:500], data[1][:500]
    slices = np.split(np.argsort(X[:, 0]), 10)
    distances = [stats.ks_2samp(y[rows].round(), y.round()).statistic for rows in slices]
    found = sensitivity.pawn(X, y.round())
    np.testing.assert_allclose([found.median[0], found.maximum[0]], [np.median(distances), max(distances)])

    found = sensitivity.regional(X, y, where=lambda y: y > 5)
    np.testing.assert_allclose(found.distance, [stats.ks_2samp(x[y > 5], x[y <= 5]).statistic for x in X.T])
    lowest = y <= np.quantile(y, 0.1)
    np.testing.assert_allclose(
        found.profile[:, 0], [stats.cramervonmises_2samp(x[lowest], x[~lowest]).statistic for x in X.T]
    )
    assert sensitivity.regional(X, y, where=y > 5).frame().equals(found.frame())


def test_hdmr_finds_the_pair_and_splits_off_correlation(data):
    found = sensitivity.hdmr(*data)
    assert found.names == ("x0", "x1", "x2", "x0 × x2") and found.explained > 0.99
    np.testing.assert_allclose(found.share, [*ISHIGAMI.first, 0.243684], atol=0.03)

    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 5000)
    found = sensitivity.hdmr(X, total(X))
    np.testing.assert_allclose([found.structural, found.correlative], [[1 / 3] * 2, [1 / 6] * 2], atol=0.02)
