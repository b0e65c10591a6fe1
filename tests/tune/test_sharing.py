"""Shared work must give GridSearchCV's scores, and must really be shared."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

from glasswork import tune
from tests.tune.helpers import Looks, TwoStage, classification, regression

SCORING = {
    "rmse": "neg_root_mean_squared_error",
    "log_loss": "neg_log_loss",
    "accuracy": "accuracy",
    "auc": "roc_auc",
}
ALPHAS = {"alpha": np.logspace(-3, 2, 12)}


def assert_same(estimator, grid, X, y, objectives=("rmse",), tolerance=1e-9, **weights):
    cv = KFold(2, shuffle=True, random_state=0)
    ours = tune.search(estimator, grid, X, y, objective=objectives, cv=cv, refit=False, n_jobs=1, **weights)
    scoring = {name: SCORING[name] for name in objectives}
    theirs = (
        GridSearchCV(estimator, grid, scoring=scoring, cv=cv, refit=False).fit(X, y, **weights).cv_results_
    )
    assert [trial.params for trial in ours.trials] == theirs["params"]
    for name in objectives:
        scores = [trial.scores[name] for trial in ours.trials]
        np.testing.assert_allclose(scores, np.abs(theirs[f"mean_test_{name}"]), rtol=tolerance)


def count_fits(monkeypatch, kind):
    fits, original = [], kind.fit

    def fit(self, X, y=None, sample_weight=None, **options):
        fits.append(self)
        return original(self, X, y, **options)

    monkeypatch.setattr(kind, "fit", fit)
    return fits


@pytest.mark.parametrize(
    "estimator", [Ridge(), Lasso(), ElasticNet(positive=True, fit_intercept=False)], ids=str
)
@pytest.mark.parametrize("shape", ["tall", "wide", "outputs", "weighted", "collinear", "unscaled"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_linear_paths(estimator, shape):
    X, y = regression(60, 40 if shape == "wide" else 6, 3 if shape == "outputs" else None)
    if shape == "collinear":
        X = np.column_stack([X, X[:, :3] + 1e-3 * X[::-1, 3:], np.ones(60)])
    if shape == "unscaled":
        X = pd.DataFrame(X * np.logspace(-2, 6, 6))
    weights = {"sample_weight": np.linspace(0, 3, 60)} if shape == "weighted" else {}
    assert_same(estimator, ALPHAS, X, y, tolerance=1e-7, **weights)


def test_linear_settings_with_no_shortcut_are_fitted_alone():
    X, y = regression()
    assert_same(Ridge(), {"alpha": [0.0, 1.0], "solver": ["lsqr", "svd"], "positive": [False]}, X, y)
    assert_same(Ridge(), {"alpha": [0.1, 1.0]}, sparse.csr_array(X), y)
    assert_same(ElasticNet(random_state=0), {"l1_ratio": [0.2, 1], "selection": ["random", "cyclic"]}, X, y)


@pytest.mark.parametrize("columns", [3, 20])
@pytest.mark.parametrize("step", [None, 1.0, 0.7], ids=["smooth", "whole", "tenths"])
def test_neighbours_even_where_distances_tie(columns, step):
    X, y = regression(100, columns, 2)
    X = X if step is None else np.round(X / 3) * step
    grid = {"n_neighbors": [1, 2, 7, 30], "weights": ["uniform", "distance"]}
    assert_same(KNeighborsRegressor(), grid, X, y)
    labels = np.array(["a", "b", "c"])[np.digitize(y[:, 0], np.quantile(y[:, 0], [0.3, 0.6]))]
    assert_same(KNeighborsClassifier(), grid, X, labels, ("accuracy", "log_loss"))


@pytest.mark.parametrize(
    "name", ["RandomForest", "ExtraTrees", "GradientBoosting", "AdaBoost", "HistGradientBoosting"]
)
def test_tree_counts(name, monkeypatch):
    grid = {"max_iter" if name.startswith("Hist") else "n_estimators": [3, 1, 6]}
    options = {"subsample": 0.7} if name == "GradientBoosting" else {}
    regressor = getattr(ensemble, f"{name}Regressor")(random_state=1, **options)
    assert_same(regressor, grid, *regression())
    classifier = getattr(ensemble, f"{name}Classifier")(random_state=1, **options)
    assert_same(classifier, grid, *classification(), ("log_loss", "accuracy"))
    fits = count_fits(monkeypatch, type(regressor))
    tune.search(regressor, grid, *regression(), cv=2, refit=False, n_jobs=1)
    assert len(fits) == 2


def test_tree_counts_with_early_stopping():
    for model, count in (
        (ensemble.GradientBoostingRegressor(), "n_estimators"),
        (ensemble.HistGradientBoostingRegressor(early_stopping=True), "max_iter"),
    ):
        model.set_params(random_state=0, n_iter_no_change=1, learning_rate=0.9)
        assert_same(model, {count: [1, 20, 40]}, *regression())


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(("library", "prefix"), [("lightgbm", "LGBM"), ("xgboost", "XGB")])
def test_booster_tree_counts(library, prefix):
    module = pytest.importorskip(library)
    options = {"random_state": 0, "n_jobs": 1, "colsample_bytree": 0.6}
    grid = {"n_estimators": [2, 9]}
    if library == "lightgbm":
        options, grid = options | {"verbose": -1}, grid | {"boosting_type": ["gbdt", "dart"]}
    X, y = regression()
    assert_same(getattr(module, f"{prefix}Regressor")(**options), grid, X, y, tolerance=1e-6)
    labels = (y > np.median(y)).astype(int)
    assert_same(getattr(module, f"{prefix}Classifier")(**options), grid, X, labels, ("auc", "accuracy"))


@pytest.mark.parametrize(("kind", "fits"), [(Ridge, 0), (Lasso, 0), (KNeighborsRegressor, 5)])
def test_a_path_does_not_fit_each_candidate(kind, fits, monkeypatch):
    seen = count_fits(monkeypatch, kind)
    grid = {"n_neighbors": range(1, 20)} if fits else ALPHAS
    tune.search(kind(), grid, *regression(), refit=False, n_jobs=1)
    assert len(seen) == fits


def test_pipelines_with_swapped_and_searched_steps():
    pipeline = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("model", Ridge())])
    grid = [
        {
            "scale": ["passthrough", MinMaxScaler()],
            "reduce__n_components": [2, 4],
            "model__alpha": [0.1, 9.0],
        },
        {"model": [SVR()], "model__C": [1, 10]},
        {"model": [KNeighborsRegressor()], "model__n_neighbors": [2, 5]},
    ]
    assert_same(pipeline, grid, *regression())


@pytest.mark.parametrize("objective", ["log_loss", Looks()], ids=["outputs", "estimator"])
def test_unchanged_steps_are_fitted_once_a_fold(objective, monkeypatch):
    fits = count_fits(monkeypatch, StandardScaler)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    space = {"logisticregression__C": tune.Float(0.01, 10, log=True)}
    tune.search(
        pipeline, space, *classification(), objective=objective, trials=7, cv=3, refit=False, n_jobs=1
    )
    assert len(fits) == 3


def test_steps_that_overwrite_their_input_do_not_spoil_shared_rows():
    def doubled(X):
        X *= 2
        return X

    pipeline = make_pipeline(MinMaxScaler(), FunctionTransformer(doubled), Ridge(copy_X=False, solver="lsqr"))
    assert_same(
        pipeline, {"functiontransformer__validate": [False, True], "ridge__tol": [1e-4, 1e-6]}, *regression()
    )


def test_late_parameters_do_not_refit(calls):
    grid, (X, y) = {"column": [0, 1], "cutoff": [-1.0, 0.0, 1.0]}, classification()
    found = tune.search(TwoStage(), grid, X, y, objective=Looks(), cv=3, refit=False, n_jobs=1)
    assert len(calls) == 2 * 3
    theirs = GridSearchCV(TwoStage(), grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose([trial.score for trial in found.trials], theirs)


@pytest.mark.parametrize("keep", [False, True])
def test_scaling_happens_inside_the_folds_and_scores_keep_their_units(keep):
    X, y = regression(outputs=2)
    y = y * [1000, 0.1]
    scalers = {"scale_inputs": MinMaxScaler(), "scale_outputs": StandardScaler()}
    found = tune.search(SVR(), {"C": [1, 10]}, X, y, cv=3, keep_estimators=keep, n_jobs=1, **scalers)
    plain = make_pipeline(
        MinMaxScaler(), TransformedTargetRegressor(MultiOutputRegressor(SVR()), transformer=StandardScaler())
    )
    grid = {"transformedtargetregressor__regressor__estimator__C": [1, 10]}
    theirs = GridSearchCV(plain, grid, cv=3, scoring=SCORING["rmse"]).fit(X, y)
    np.testing.assert_allclose(
        [trial.score for trial in found.trials], -theirs.cv_results_["mean_test_score"]
    )
    np.testing.assert_allclose(found.best_estimator.predict(X), theirs.predict(X))


def test_a_precomputed_kernel_is_cut_on_both_sides():
    X, y = classification()
    assert_same(SVC(kernel="precomputed"), {"C": [0.1, 1]}, X @ X.T, y, ("auc",))
