import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

import glasswork as gw
from glasswork import tune
from glasswork.core.errors import GlassworkError
from tests.tune.helpers import Bowl, Together, bowl_data, classification, regression, trace


def test_the_winner_is_refitted_and_the_estimator_is_untouched():
    X, y = regression()
    ridge, grid = Ridge(), {"alpha": [0.01, 10.0, 1000.0]}
    found = tune.search(ridge, grid, X, y, method="grid", objective="rmse", cv=5, refit=True)
    theirs = GridSearchCV(Ridge(), grid, scoring="neg_root_mean_squared_error").fit(X, y)
    assert found.best_params == theirs.best_params_
    assert found.best_score == pytest.approx(-theirs.best_score_)
    np.testing.assert_allclose(found.best_estimator.predict(X), theirs.predict(X))
    assert vars(ridge) == vars(Ridge())
    assert [trial.score for trial in found.top(2)] == sorted(found.frame()["rmse"])[:2]
    assert found.fit(found.top(3)[2], fit_intercept=False).get_params()["alpha"] == 1000
    assert found.stopped is None


def test_a_repeat_is_not_fitted_twice_and_a_failure_is_recorded(calls):
    found = tune.search(
        Bowl(), [{"a": [0.3, -1.0]}, {"a": [np.float64(0.3), 0.9]}], *bowl_data(), cv=2, refit=False
    )
    assert sum(call[1] == 0.3 for call in calls) == 2
    assert [trial.error for trial in found.trials] == [None, "RuntimeError: a is negative", None]
    assert found.best_params == {"a": 0.3}
    assert "1 failed" in repr(found)
    with pytest.raises(tune.AllFailed, match="a is negative"):
        tune.search(Bowl(), {"a": [-1, -2]}, *bowl_data())


def test_one_bad_value_in_a_shared_path_fails_alone():
    found = tune.search(Ridge(), {"alpha": [1.0, -1.0, "much", 2.0]}, *regression())
    assert [trial.complete for trial in found.trials] == [True, False, False, True]


def test_a_wrong_key_is_named_with_its_near_match():
    with pytest.raises(GlassworkError, match=r"'C'.*Did you mean 'classifier__C'"):
        tune.search(Pipeline([("classifier", LogisticRegression())]), {"C": [1]}, *classification())


def test_a_booster_takes_unlisted_parameters_but_not_slips():
    from lightgbm import LGBMRegressor

    booster = LGBMRegressor(n_estimators=2, verbose=-1)
    assert tune.search(booster, {"extra_trees": [True]}, *regression(), cv=2).best_estimator.n_jobs == 1
    with pytest.raises(GlassworkError, match="num_leaves"):
        tune.search(booster, {"num_leafs": [4]}, *regression())


def test_r2_and_recall_are_maximised_with_arguments_in_order():
    X, y = regression()
    found = tune.search(Ridge(), {"alpha": [1e4, 1.0]}, X, y, objective="r2", keep_predictions=True)
    test = found.splits[0][1]
    assert found.best_params == {"alpha": 1.0}
    assert found.best.fold_scores[0] == pytest.approx(metrics.r2_score(y[test], found.best.predictions[test]))
    X, y = classification()
    grid = {"class_weight": [{"No": 20, "Yes": 1}, {"No": 1, "Yes": 20}]}
    found = tune.search(LogisticRegression(), grid, X, y, objective="recall", cv=2)
    assert found.best.number == 1
    assert "positive class is 'Yes'" in repr(found)
    assert (
        tune.search(LogisticRegression(), grid, X, y, objective="recall", positive="No", cv=2).best.number
        == 0
    )


def test_several_metrics_goals_and_a_custom_one():
    X, y = classification()
    misses = gw.Metric("misses", lambda truth, label: np.sum(truth != label), False, "label")
    objectives = ["accuracy", "cost(fn=5, fp=1)", "recall>=0.9", misses, "log_loss"]
    found = tune.search(
        LogisticRegression(), {"C": [1e-4, 1]}, X, y, objective=objectives, refit="log_loss", cv=3
    )
    assert found.best_score == found.best.scores["log_loss"] == found.frame()["log_loss"].min()
    assert found.best.scores["misses"] == pytest.approx(50 * (1 - found.best.scores["accuracy"]))
    assert 0 < found.best.scores["cost(fn=5, fp=1)"] < 1


def test_every_kind_of_dimension_is_drawn_within_its_range():
    from glasswork.tune.space import Space

    written = {
        "alpha": stats.loguniform(1e-3, 1),
        "max_iter": stats.randint(5, 8),
        "tol": tune.Float(0.1, 0.3, step=0.1),
        "random_state": tune.Int(1, 100, log=True),
        "positive": tune.Boolean(),
        "solver": tune.Fixed(["a", "list"]),
    }
    draws = Space(written, Ridge()).draws(0)
    table = pd.DataFrame([next(draws) for _ in range(400)])
    assert 0.02 < table["alpha"].median() < 0.05
    assert set(table["max_iter"]) == {5, 6, 7}
    assert set(table["tol"]) == {0.1, 0.2, 0.3}
    assert table["random_state"].min() == 1 and 80 < table["random_state"].max() <= 100
    assert 5 <= table["random_state"].median() <= 10
    assert set(table["positive"]) == {False, True}
    assert table["solver"][0] == ["a", "list"]


def test_kept_predictions_and_estimators():
    X, y = classification(labels=("a", "b", "c"))
    cv = KFold(3)
    found = tune.search(LogisticRegression(), {}, X, y, cv=cv, keep_predictions=True, keep_estimators=True)
    expected = cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")
    np.testing.assert_allclose(found.best.predictions, expected)
    np.testing.assert_allclose(found.best.estimators[0].predict_proba(X[:50]), expected[:50])


def test_rows_never_held_out_have_no_prediction():
    X, y = regression()
    found = tune.search(Ridge(), {}, X, y, cv=list(TimeSeriesSplit(3).split(X)), keep_predictions=True)
    assert np.isnan(found.best.predictions).tolist() == [True] * 30 + [False] * 90


def test_a_class_missing_from_a_folds_training_rows_keeps_its_column():
    X, y = classification(labels=("b", "c"))
    y[0] = "a"
    found = tune.search(LogisticRegression(), {}, X, y, cv=KFold(3), keep_predictions=True)
    assert found.best.predictions.shape == (150, 3)
    assert not found.best.predictions[:50, 0].any()


@pytest.mark.parametrize("cv", [3, 0.3, GroupKFold(3)], ids=str)
def test_groups_never_straddle(cv):
    groups = np.arange(120) % 15
    for train, test in tune.search(Ridge(), {}, *regression(), cv=cv, groups=groups).splits:
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_duplicate_rows_never_straddle(form):
    X, y = regression(50)
    for train, test in tune.search(Ridge(), {}, form(np.tile(X, (2, 1))), np.tile(y, 2)).splits:
        assert not set(train % 50) & set(test % 50)


def test_rows_sorted_by_the_target_are_shuffled():
    X, y = regression()
    order = np.argsort(y)
    assert tune.search(Ridge(), {}, X[order], y[order], objective="r2").best_score > 0.5


def test_a_share_is_stratified_for_an_estimator_that_only_has_classes():
    class Counter(BaseEstimator):
        def fit(self, X, y):
            self.classes_, counts = np.unique(y, return_counts=True)
            self.shares_ = counts / len(y)
            return self

    class Gap:
        name, greater_is_better = "gap", False

        def score(self, fold):
            return abs(fold.estimator.shares_[1] - fold.y.mean())

    X, y = regression(100)[0], np.arange(100) < 10
    found = tune.search(Counter(), None, X, y, objective=Gap(), cv=0.4)
    assert len(found.splits[0][1]) == 40
    assert found.best_score == pytest.approx(0)


def test_a_given_validation_set_scores_and_joins_the_final_fit():
    X, y = regression()
    frame = pd.DataFrame(X, columns=list("abcde"))
    found = tune.search(
        Ridge(), {}, frame[:80], y[:80], cv=tune.Validation(frame[80:][list("edcba")], y[80:])
    )
    expected = metrics.root_mean_squared_error(y[80:], Ridge().fit(X[:80], y[:80]).predict(X[80:]))
    assert found.best_score == pytest.approx(expected)
    np.testing.assert_allclose(found.best_estimator.coef_, Ridge().fit(X, y).coef_)


def test_weights_reach_a_pipelines_last_step():
    X, y = regression()
    weight = np.linspace(0.1, 5, 120)
    found = tune.search(make_pipeline(StandardScaler(), Ridge()), {}, X, y, sample_weight=weight)
    expected = make_pipeline(StandardScaler(), Ridge()).fit(X, y, ridge__sample_weight=weight)
    np.testing.assert_allclose(found.best_estimator.predict(X), expected.predict(X))


def test_polars_text_and_many_outputs():
    polars = pytest.importorskip("polars")
    X, y = regression(outputs=2)
    found = tune.search(SVR(), {"C": [1, 2]}, polars.DataFrame(X), polars.DataFrame(y, ["hot", "cold"]), cv=2)
    assert found.output_names == ["hot", "cold"]
    assert found.best_estimator.predict(polars.DataFrame(X)).shape == (120, 2)
    texts = [f"{word} thing {index}" for index, word in enumerate(["good", "bad"] * 10)]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert tune.search(pipeline, {}, texts, [1, 0] * 10, objective="accuracy", cv=2).best_score == 1


def test_an_estimator_that_fits_folds_together_is_scaled_fold_by_fold(calls):
    X, y = regression()
    scalers = {"scale_inputs": StandardScaler(), "scale_outputs": MinMaxScaler()}
    found = tune.search(Together(), {}, X, y, cv=3, keep_predictions=True, refit=False, **scalers)
    assert calls.count("fit_folds") == 1
    expected = cross_val_predict(gw.models.catalogue.Learner(Together(), **scalers), X, y, cv=3)
    np.testing.assert_allclose(found.best.predictions, expected)


def test_a_seed_fixes_unseeded_estimators_and_splitters_for_any_n_jobs():
    def run(**options):
        forest, cv = RandomForestRegressor(3), KFold(2, shuffle=True)
        return trace(tune.search(forest, {"max_depth": [2, 3]}, *regression(), cv=cv, refit=False, **options))

    assert run(n_jobs=1) == run(n_jobs=3, threads=True) != run(seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"alpha": tune.Float(1, 2)}, "method": "grid"}, "list or a step"),
        ({"space": {"max_iter": tune.Int(1, 10**9)}, "method": "grid"}, "1,000,000,000 points"),
        ({"space": {"alpha": []}}, "no values"),
        ({"space": "alpha"}, "must be a dict"),
        ({"method": "grd"}, "Did you mean 'grid'"),
        ({"objective": "rmsle"}, "Cannot read the goal"),
        ({"objective": metrics.r2_score}, "Wrap a function"),
        ({"refit": "mae"}, "objective to refit on"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 500}, "500 folds"),
        ({"cv": 1.5}, "between 0 and 1"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": [([0], [999])]}, "cv must be"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"y": np.zeros(7)}, "120 rows and y has 7"),
        ({"y": np.r_[np.nan, np.ones(119)]}, "row 0"),
        ({"sample_weight": -np.ones(120)}, "not negative"),
        ({"budget": "1h"}, "seconds"),
        ({"trials": 0}, "at least 1"),
        ({"estimator": "ridge"}, "not an estimator"),
        ({"scale_inputs": "minmax"}, "must be a scaler"),
        ({"positive": 1}, "two classes"),
    ],
)
def test_bad_input_is_named(options, message):
    X, y = regression()
    with pytest.raises(GlassworkError, match=message):
        tune.search(**({"estimator": Ridge(), "space": {}, "X": X, "y": y} | options))


def test_importing_is_light():
    code = "import sys, glasswork.tune; print({'sklearn', 'optuna', 'altair', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
