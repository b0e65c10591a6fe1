"""Each reader predicts what its library predicts, also on the thresholds themselves."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree

from glasswork import as_model, trees

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)) * [1, 1e-3, 1e6, 1]
X[:, 3] = rng.integers(-2, 3, 300)
GAPPY = np.where(rng.random(X.shape) < 0.15, np.nan, X)
VALUE = np.exp(X[:, 0] / 2) + (X[:, 1] > 0) * X[:, 3] ** 2 + np.isnan(GAPPY[:, 2])
TARGETS = {"value": VALUE, "two": (VALUE > 2) * 1, "three": np.digitize(VALUE, [1.2, 3])}
TARGETS["pair"] = np.c_[VALUE, X[:, 0]]
TABLE = pd.DataFrame(
    {
        "list price": GAPPY[:, 0],
        "city": pd.Categorical(rng.choice([*(f"c{n}" for n in range(40)), None], 300)),
        "floor": pd.Categorical(rng.choice([11, 5, 7], 300)),
    }
)
BY_LEVEL = (TABLE["city"].cat.codes % 3 == 0) * 2.0 + (TABLE["floor"] == 7) + X[:, 0]
SMALL = {"n_estimators": 6, "random_state": 0}


def on_thresholds(forest, rows):
    """Rows whose cells lie on, and a hair either side of, thresholds in both precisions."""
    inner = rng.choice(np.flatnonzero(np.abs(forest.threshold) < 1e30), 200)
    edge = forest.threshold[inner]
    single = edge.astype(np.float32)
    near = [np.nextafter(cells, way * np.inf) for cells in (edge, single) for way in (-1, 1)]
    probes = np.tile(rows[:200], (6, 1))
    probes[np.arange(1200), np.tile(forest.feature[inner], 6)] = np.concatenate([edge, single, *near])
    return np.vstack([rows, probes])


def own(estimator, rows):
    predicted = getattr(estimator, "predict_proba", estimator.predict)(rows)
    return np.hstack(predicted) if isinstance(predicted, list) else predicted.reshape(len(rows), -1)


def check(estimator, rows, tolerance=1e-9):
    forest = trees.Forest.from_arrays(trees.read(estimator).to_arrays())
    if isinstance(rows, np.ndarray):
        rows = on_thresholds(forest, rows)
    model = as_model(estimator)
    assert all(isinstance(term.engine, trees.Forest) for term in model.structure.terms)
    np.testing.assert_allclose(model.predict(rows), own(estimator, rows), rtol=tolerance, atol=tolerance)


def forest_pair(kind):
    return [("a", kind(**SMALL)), ("gone", "drop"), ("b", kind(max_depth=2, **SMALL))]


@pytest.mark.parametrize(
    ("estimator", "target", "gaps"),
    [
        (tree.DecisionTreeRegressor(), "value", True),
        (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), "value", False),
        (tree.ExtraTreeClassifier(), "three", True),
        (ensemble.RandomForestClassifier(class_weight="balanced", **SMALL), "two", True),
        (ensemble.RandomForestRegressor(**SMALL), "pair", True),
        (ensemble.ExtraTreesRegressor(**SMALL), "value", True),
        (ensemble.GradientBoostingRegressor(loss="huber", **SMALL), "value", False),
        (ensemble.GradientBoostingRegressor(init="zero", **SMALL), "value", False),
        (ensemble.GradientBoostingClassifier(**SMALL), "two", False),
        (ensemble.GradientBoostingClassifier(loss="exponential", **SMALL), "two", False),
        (ensemble.GradientBoostingClassifier(**SMALL), "three", False),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=5), "value", True),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), "two", True),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), "three", False),
        (ensemble.BaggingClassifier(max_features=3, bootstrap_features=True, **SMALL), "three", True),
        (
            ensemble.BaggingRegressor(ensemble.RandomForestRegressor(2), max_features=3, **SMALL),
            "value",
            True,
        ),
        (ensemble.VotingClassifier(forest_pair(ensemble.RandomForestClassifier), voting="soft"), "two", True),
        (
            ensemble.VotingRegressor(forest_pair(ensemble.GradientBoostingRegressor), weights=[1, 5, 3]),
            "value",
            False,
        ),
        (lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, **SMALL), "value", True),
        (
            lightgbm.LGBMRegressor(objective="tweedie", zero_as_missing=True, verbose=-1, n_jobs=1, **SMALL),
            "value",
            True,
        ),
        (lightgbm.LGBMClassifier(sigmoid=0.7, verbose=-1, n_jobs=1, **SMALL), "two", False),
        (lightgbm.LGBMClassifier(boosting_type="dart", verbose=-1, n_jobs=1, **SMALL), "three", True),
        (
            lightgbm.LGBMClassifier(
                boosting_type="rf", subsample=0.7, subsample_freq=1, verbose=-1, n_jobs=1, **SMALL
            ),
            "three",
            True,
        ),
    ],
    ids=lambda item: type(item).__name__ if hasattr(item, "fit") else str(item),
)
def test_numeric_columns(estimator, target, gaps):
    rows = GAPPY if gaps else X
    check(estimator.fit(rows, TARGETS[target]), rows)
    if estimator.__sklearn_tags__().input_tags.allow_nan:
        check(estimator, GAPPY)


def test_several_class_targets():
    check(ensemble.RandomForestClassifier(**SMALL).fit(X, np.c_[TARGETS["two"], TARGETS["three"]]), X)


def check_categories(estimator, tolerance=1e-9):
    check(estimator.fit(TABLE, BY_LEVEL), TABLE, tolerance)
    assert np.isnan(trees.read(estimator).threshold).any()
    # As text, in another order and with fewer levels, the same rows give the same predictions.
    plain = TABLE.astype({"city": object, "floor": int}).iloc[:9, ::-1]
    np.testing.assert_allclose(as_model(estimator).predict(plain), own(estimator, TABLE[:9]), rtol=tolerance)


def test_native_categories():
    check_categories(
        lightgbm.LGBMRegressor(min_data_per_group=3, cat_smooth=1, verbose=-1, n_jobs=1, **SMALL)
    )
    check_categories(ensemble.HistGradientBoostingRegressor(max_iter=5))


def test_lightgbm_early_stopping_and_trees_with_no_split():
    data = lightgbm.Dataset(X[:150], TARGETS["two"][:150])
    booster = lightgbm.train(
        {
            "objective": "binary",
            "learning_rate": 1,
            "verbose": -1,
            "num_threads": 1,
            "early_stopping_round": 5,
        },
        data,
        valid_sets=[data.create_valid(X[150:], TARGETS["two"][150:])],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    np.testing.assert_allclose(as_model(booster).predict(X)[:, 1], booster.predict(X))
    stump = lightgbm.LGBMRegressor(min_child_samples=999, verbose=-1, n_jobs=1).fit(X, VALUE)
    np.testing.assert_allclose(as_model(stump).predict(X), own(stump, X))


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({}, "value"),
        ({"objective": "reg:gamma", "missing": 0.0}, "value"),
        ({"booster": "dart", "rate_drop": 0.5}, "value"),
        ({}, "pair"),
        ({"multi_strategy": "multi_output_tree"}, "pair"),
        ({"num_parallel_tree": 2, "tree_method": "exact", "gamma": 1}, "two"),
        ({}, "three"),
    ],
)
def test_xgboost(options, target):
    xgboost = pytest.importorskip("xgboost")
    kind = xgboost.XGBClassifier if target in ("two", "three") else xgboost.XGBRegressor
    check(kind(n_jobs=1, **SMALL, **options).fit(GAPPY, TARGETS[target]), GAPPY, 1e-5)


def test_xgboost_categories_and_early_stopping():
    xgboost = pytest.importorskip("xgboost")
    check_categories(xgboost.XGBRegressor(enable_categorical=True, **SMALL), 1e-5)
    accented = TABLE.assign(floor=TABLE["floor"].cat.rename_categories(["Zürich", "Bern", "Genève"]))
    check(xgboost.XGBRegressor(enable_categorical=True, **SMALL).fit(accented, BY_LEVEL), accented, 1e-5)
    stopped = xgboost.XGBClassifier(learning_rate=1, early_stopping_rounds=3)
    stopped.fit(X[:150], TARGETS["three"][:150], eval_set=[(X[150:], TARGETS["three"][150:])], verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    check(stopped, X, 1e-5)
    whole = stopped.get_booster()
    np.testing.assert_allclose(as_model(whole).predict(X), whole.inplace_predict(X), atol=1e-5)


CATBOOST = {"iterations": 8, "depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({"nan_mode": "Max"}, "value"),
        ({"loss_function": "Poisson"}, "value"),
        ({"loss_function": "MultiRMSE"}, "pair"),
        ({}, "two"),
        ({}, "three"),
        ({"grow_policy": "Lossguide"}, "three"),
    ],
)
def test_catboost(options, target):
    catboost = pytest.importorskip("catboost")
    kind = catboost.CatBoostClassifier if target in ("two", "three") else catboost.CatBoostRegressor
    check(kind(**CATBOOST, **options).fit(GAPPY, TARGETS[target]), GAPPY)


def test_catboost_categories():
    catboost = pytest.importorskip("catboost")
    table = TABLE.assign(city=TABLE["city"].astype(object).fillna("none"))
    estimator = catboost.CatBoostRegressor(cat_features=["city", "floor"], one_hot_max_size=3, **CATBOOST)
    check(estimator.fit(table, BY_LEVEL), table)
    assert set(as_model(estimator).structure.terms[0].source[3:]) == {1, 2}
