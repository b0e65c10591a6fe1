from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import inspection
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glasswork import GlassworkError, Metric, as_model
from glasswork.models import importance
from glasswork.models.importance import permutation_importance

SLOPES = np.array([2.0, 1.0, 0.3, 0.0])


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, X @ SLOPES + rng.normal(size=rows)


def line(X):
    return X @ SLOPES


def assert_matches_brute_force(fitted, X, y, **options):
    model = as_model(fitted)
    assert model.structure is not None
    fast, slow = (
        permutation_importance(one, X, y, **options) for one in (model, replace(model, structure=None))
    )
    assert fast.values == pytest.approx(slow.values, abs=1e-10)
    assert fast.high == pytest.approx(slow.high, abs=1e-10)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 4), st.booleans())
def test_forests_match_brute_force(seed, depth, repeats, gaps):
    X, y = sample(300, seed)
    X[:: 7 if gaps else 1000, 1] = np.nan if gaps else 0
    targets = np.column_stack([y, -(y**2)])
    forest = RandomForestRegressor(3, max_depth=depth, random_state=seed).fit(X, targets)
    assert_matches_brute_force(forest, X, targets, repeats=repeats, groups={"pair": ["x0", "x2"]}, seed=seed)


def test_categories_many_classes_and_chunks_match_brute_force(monkeypatch):
    X, y = sample(1200)
    table = (
        pd.DataFrame(X, columns=list("abcd"))
        .assign(kind=pd.cut(y, 6).astype(str))
        .astype({"kind": "category"})
    )
    labels = np.array(["low", "mid", "high"])[np.digitize(y + X[:, 3], [-1, 1])]
    monkeypatch.setattr(importance, "_MOST_CELLS", 1200 * 5 * 3 * 2)
    assert_matches_brute_force(HistGradientBoostingClassifier(max_iter=5).fit(table, labels), table, labels)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y > 0)
    assert_matches_brute_force(pipeline, X, y > 0, metric="log_loss")


def test_it_agrees_with_scikit_learn_and_the_closed_form():
    X, y = sample(5000)
    found = permutation_importance(line, X, y, metric="mse")
    assert found.values == pytest.approx(2 * SLOPES**2, rel=0.08, abs=0.03)
    assert found.values[3] == found.low[3] == found.high[3] == 0
    fitted = LogisticRegression().fit(X, y > 0)
    for ours, theirs in (("auc", "roc_auc"), ("accuracy", "accuracy")):
        expected = inspection.permutation_importance(fitted, X, y > 0, scoring=theirs, random_state=0)
        assert permutation_importance(fitted, X, y > 0, metric=ours).values == pytest.approx(
            expected.importances_mean, abs=0.015
        )
    assert list(found.frame().feature) == ["x0", "x1", "x2", "x3"]
    assert found.chart().to_dict()


def test_a_group_is_shuffled_as_one():
    X, _ = sample(500)
    X[:, 1] = X[:, 0]
    found = permutation_importance(
        lambda rows: rows[:, 0] - rows[:, 1] + rows[:, 2], X, X[:, 2], groups={"twins": ["x0", "x1"]}
    )
    assert found.features == ("twins", "x2", "x3")
    assert found.values[0] == pytest.approx(0) and found.low[1] > 1


def test_a_users_metric_sees_one_prediction_a_row():
    X, y = sample(200)
    total = Metric(
        "total", lambda truth, prediction: np.abs(truth - prediction).sum(), greater_is_better=False
    )
    mean = permutation_importance(line, X, y, metric="mae")
    assert permutation_importance(line, X, y, metric=total).values == pytest.approx(200 * mean.values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.zeros(3)}, "50 rows and y has 3"),
        ({"y": np.full(50, np.nan)}, "no gaps"),
        ({"metric": "auc"}, "does not suit"),
        ({"groups": {"a": ["x0"], "b": ["x0"]}}, "two groups"),
        ({"groups": {"x1": ["x0"]}}, "Rename the group"),
        ({"groups": {"a": ["x7"]}}, "no column 'x7'"),
    ],
)
def test_bad_input(options, message):
    X, y = sample(50)
    with pytest.raises(GlassworkError, match=message):
        permutation_importance(line, X, **{"y": y, **options})


@pytest.mark.slow
@pytest.mark.parametrize("rows", [300, 4000])
def test_intervals_cover(rows):
    truth = 2 * SLOPES[:3] ** 2
    found = [
        permutation_importance(line, *sample(rows, seed), metric="mse", seed=seed) for seed in range(300)
    ]
    assert 0.92 < np.mean([(one.low[:3] <= truth) & (truth <= one.high[:3]) for one in found]) < 0.98
