"""Models that sit inside wrappers, or whose library says little about them."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import svm
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from glasswork import GlassworkError, as_model, explain

X = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)), columns=["list price", "age", "rooms"])
Y = 2 * X["list price"] - X["rooms"]
SHUFFLED = X[["rooms", "list price", "age"]].assign(note="other")


def test_a_booster_with_linear_leaves_finds_its_columns_by_name():
    booster = lightgbm.train(
        {"linear_tree": True, "verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, Y), 3
    )
    np.testing.assert_allclose(as_model(booster).predict(SHUFFLED)[:, 0], booster.predict(X))


def test_xgboosts_linear_booster():
    xgboost = pytest.importorskip("xgboost")
    booster = xgboost.train({"booster": "gblinear", "nthread": 1}, xgboost.DMatrix(X, Y), 3)
    found = explain.contributions(booster, SHUFFLED[:3], background=X[:5])
    np.testing.assert_allclose(found.total, booster.predict(xgboost.DMatrix(X[:3])), atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("library", ["xgboost", "sklearn"])
def test_each_label_of_a_multi_label_classifier_is_an_output(library):
    if library == "xgboost":
        estimator = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, n_jobs=1)
    else:
        estimator = MLPClassifier(hidden_layer_sizes=(2,), max_iter=2, random_state=0)
    estimator.fit(X, np.c_[Y > 0, Y > 1, Y > -1])
    with pytest.raises(GlassworkError, match="3 outputs"):
        explain.contributions(estimator, X[:2], background=X[:5])
    found = explain.contributions(estimator, X[:2], background=X[:5], output=2)
    np.testing.assert_allclose(found.total, estimator.predict_proba(X[:2])[:, 2], atol=1e-6)


def test_a_boosted_regressor_of_shares_stays_a_regressor():
    estimator = lightgbm.LGBMRegressor(objective="cross_entropy", n_estimators=5, verbose=-1, n_jobs=1)
    model = as_model(estimator.fit(X, expit(Y)))
    assert model.classes is None
    np.testing.assert_allclose(model.predict(X)[:, 0], estimator.predict(X))
    found = explain.contributions(model, X)
    assert found.scale == "log-odds"
    np.testing.assert_allclose(expit(found.total), estimator.predict(X))
    assert explain.permutation_importance(model, X, expit(Y)).values.max() > 0


def test_trees_are_found_behind_feature_elimination_and_a_threshold():
    narrowed = RFE(RandomForestRegressor(3, random_state=0), n_features_to_select=2).fit(X, Y)
    found = explain.contributions(narrowed, X)
    np.testing.assert_allclose(found.total, narrowed.predict(X))
    assert not found.values[:, ~narrowed.support_].any()
    cut = FixedThresholdClassifier(RandomForestClassifier(3, random_state=0), threshold=0.2).fit(X, Y > 0)
    np.testing.assert_allclose(explain.contributions(cut, X).total, cut.predict_proba(X)[:, 1], atol=1e-12)


@pytest.mark.parametrize(("kind", "y"), [(svm.SVR, Y), (svm.SVC, Y > 0)])
def test_a_linear_kernel_has_a_closed_form(kind, y):
    estimator = kind(kernel="linear").fit(X, y)
    assert hasattr(as_model(estimator).structure.terms[0].engine, "parts")
    found = explain.contributions(estimator, X, background=X)
    np.testing.assert_allclose(found.total, getattr(estimator, "decision_function", estimator.predict)(X))
    curved = as_model(kind().fit(X, y)).structure
    assert curved is None or not hasattr(curved.terms[0].engine, "parts")


def test_rows_that_a_model_does_not_take_get_a_message():
    pipeline = make_pipeline(SimpleImputer(), Ridge()).fit(X, Y)
    with pytest.raises(GlassworkError, match="does not take these rows"):
        explain.contributions(pipeline, X.assign(age="old"), background=X)
    forest = RandomForestRegressor(2, random_state=0).fit(X, Y)
    with pytest.raises(GlassworkError, match=r"'age'.*dates"):
        explain.contributions(forest, X.assign(age=pd.Timestamp("2020-01-01")))


def test_a_feature_by_its_numpy_position():
    assert list(explain.dependence(Ridge().fit(X, Y), X, features=np.int64(1)).grid) == ["age"]
