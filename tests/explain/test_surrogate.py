import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

from glasswork import GlassworkError, as_model, explain
from glasswork.explain.neighbourhood import KERNELS
from tests.explain.local_cases import claims, normal


def wavy(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.5 * X[:, 2]


@pytest.mark.parametrize("width", [0.01, 0.5, 4, "auto"])
def test_a_linear_model_is_recovered_in_the_users_units(width):
    X, slopes = normal() * [1, 100, 0.01, 5], np.array([2, -0.03, 50, 0])
    found = explain.surrogate(lambda rows: rows @ slopes + 7, X[0], X, width=width)
    assert found.weights == pytest.approx(slopes, rel=1e-3, abs=1e-4)
    assert found.effects == pytest.approx(found.weights * X.std(axis=0))
    assert found.r2 > 0.9999
    assert found.predict(X[:1]) == pytest.approx(X[:1] @ slopes + 7, abs=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_radii_follow_the_kernel(kernel):
    X = normal(columns=3)
    region = explain.surrogate(wavy, X[0], X, samples=20).region
    radii = np.linalg.norm(region.draw(40_000, np.random.default_rng(0), 0.5, kernel).design, axis=1)
    grid = np.linspace(0, region.reach(0.5, kernel), 2001)
    inside = 1 - (grid / grid[-1]) ** 2
    height = {"gaussian": np.exp(-2 * grid**2), "uniform": 1, "epanechnikov": inside, "biweight": inside**2}[
        kernel
    ]
    expected = np.cumsum(height * grid**2) / np.sum(height * grid**2)
    assert np.abs(np.searchsorted(np.sort(radii), grid) / len(radii) - expected).max() < 0.012
    assert radii.max() <= grid[-1]
    assert np.mean(radii**2) / 3 == pytest.approx(0.25, rel=0.03)


def test_faithfulness_is_that_of_fresh_draws_and_lemon_beats_lime():
    X = normal(columns=20)
    fresh = X[0] + 0.3 * X.std(axis=0) * normal(20_000, 20, seed=1)
    errors = {}
    for sampler in ("lemon", "lime"):
        found = explain.surrogate(wavy, X[0], X, sampler=sampler, width=0.3)
        errors[sampler] = np.sqrt(np.mean((found.predict(fresh) - wavy(fresh)) ** 2))
        assert found.rmse == pytest.approx(errors[sampler], rel=0.15)
    assert errors["lemon"] < errors["lime"] / 2


def test_categories_gaps_dates_and_counts():
    table = claims()

    def risk(rows):
        assert rows.age.dtype.kind == "i" and rows.urban.dtype == bool
        days = (rows.filed - pd.Timestamp("2024-01-01")) / pd.Timedelta(days=1)
        return (
            0.1 * rows.age + 2 * (rows.region == "north") + 3 * rows.income.isna() + 0.01 * days - rows.urban
        )

    row = table[(table.region == "north") & table.income.isna() & table.urban].iloc[0]
    found = explain.surrogate(risk, row, table, width=0.3)
    assert found.weights == pytest.approx([0.1, 0, 3, 2, 0.01, -1, 0, 0], rel=0.02, abs=0.01)
    others = table[table.income.isna()].head(50)
    assert found.predict(others) == pytest.approx(risk(others).to_numpy(), abs=0.06)
    assert found.frame().feature[0] == "income"
    assert found.chart().to_dict()


def test_sparse_and_tree_surrogates():
    X = normal(columns=8)
    sparse = explain.surrogate(
        lambda rows: rows @ [0, 3, 0, 0.1, -2, 0, 0, 0], X[0], X, kind="sparse", size=2
    )
    assert np.flatnonzero(sparse.weights).tolist() == [1, 4]
    tree = explain.surrogate(
        lambda rows: 1.0 * (rows[:, 2] > 0.25), np.full(8, 0.5), X, kind="tree", size=1, width=1
    )
    assert [(str(rule), value) for rule, value in tree.leaves] == [("x2 ≤ 0.25", 0), ("x2 > 0.25", 1)]
    assert tree.r2 > 0.99 and np.flatnonzero(tree.weights).tolist() == [2]


def test_only_chosen_features_move_and_codes_stay_codes():
    table = pd.DataFrame(normal(), columns=list("abcd")).assign(code=np.arange(1000) % 3 * 10.0)

    def model(rows):
        assert set(rows.code) <= {0, 10, 20} and rows.c.nunique() == 1
        return rows.a + rows.c + (rows.code == 10)

    found = explain.surrogate(model, table.iloc[[1]], table, features=["a", "code"], categorical=["code"])
    assert found.weights == pytest.approx([1, 0, 0, 0, 1], abs=0.01)


def test_the_automatic_width_follows_the_model():
    X, row = normal(), np.zeros(4)
    assert explain.surrogate(lambda rows: rows[:, 0], row, X).width == 1
    assert explain.surrogate(lambda rows: np.sin(6 * rows[:, 0]), row, X).width == 0.125
    assert not explain.surrogate(lambda rows: 1.0 * (rows[:, 0] > 1), row, X).flat


def test_a_poor_or_empty_fit_says_so():
    X, row = normal(), np.zeros(4)
    poor = explain.surrogate(lambda rows: rows[:, 0] * rows[:, 1], row, X, width=1)
    assert not poor.trusted and "Too poor" in repr(poor) and "R²" in repr(poor)
    assert "does not change" in repr(
        explain.surrogate(lambda rows: 0.3 + (rows[:, 0] > 9), row, X, width=0.1)
    )


def test_the_same_seed_gives_the_same_surrogate_for_any_n_jobs():
    X, y = load_wine(return_X_y=True, as_frame=True)
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    first, second = (explain.surrogate(forest, X.iloc[100], X, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert (first.weights == second.weights).all() and first.r2 == second.r2
    assert first.output == forest.predict(X.iloc[[100]])[0]
    assert explain.surrogate(as_model(forest, background=X), X.iloc[100], output=2).output == 2


def test_samples_outside_the_models_domain_are_left_out():
    X = np.exp(normal())
    assert explain.surrogate(lambda rows: np.sqrt(rows[:, 0]), np.ones(4), X, width=0.5).weights[0] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0}, "width must"),
        ({"sampler": "lemmon"}, "Did you mean 'lemon'"),
        ({"row": np.zeros((2, 4))}, "one row"),
        ({"data": None}, "Pass data"),
        ({"data": np.ones((5, 4))}, "No feature varies"),
        ({"features": ["x9"]}, "no column 'x9'"),
        ({"sampler": "lime", "kernel": "uniform", "width": 0.001}, "No LIME sample"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(GlassworkError, match=message):
        explain.surrogate(wavy, **{"row": np.zeros(4), "data": normal(), **options})


@pytest.mark.slow
def test_intervals_cover():
    X, row = normal(), np.full(4, 0.3)
    truth = explain.surrogate(wavy, row, X, width=0.5, samples=1_000_000, seed=999)
    found = [explain.surrogate(wavy, row, X, width=0.5, samples=2000, seed=seed) for seed in range(300)]
    assert 0.92 < np.mean([(one.low <= truth.effects) & (truth.effects <= one.high) for one in found]) < 0.98
    assert 0.91 < np.mean([one.r2_interval[0] <= truth.r2 <= one.r2_interval[1] for one in found]) < 0.99


@pytest.mark.slow
def test_lemon_is_no_worse_than_published():
    from examples.lemon_table import lemon_table

    table = lemon_table(rows=15, fresh=2000, samplers=("lemon",), n_jobs=1)
    assert (table.lemon <= table.lemon_published + 2 * table.lemon_noise + 0.002).all(), table
