"""Searches beside GridSearchCV, Optuna and scikit-optimize"""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_regression
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

from benchmarks.harness import DATA, Row, seconds
from glasswork import tune
from glasswork.tune import Float, Int

FOLDS = KFold(5, shuffle=True, random_state=0)
SCORING = {"rmse": "neg_root_mean_squared_error", "log_loss": "neg_log_loss", "accuracy": "accuracy"}


def made_up(rows: int, columns: int, rank: int | None = None) -> tuple[Any, Any]:
    X, y = make_regression(rows, columns, effective_rank=rank, tail_strength=0.01, random_state=0)
    return scale(X), scale(y) + np.random.default_rng(0).normal(0, 0.3, rows)


def grid_race(job: str, estimator: Any, grid: Any, data: Any, target: float, objective: str = "rmse") -> Row:
    scores = {}

    def ours() -> None:
        found = tune.search(estimator, grid, *data, objective=objective, cv=FOLDS, n_jobs=1)
        scores["ours"] = [trial.score for trial in found.trials]

    def theirs() -> None:
        found = GridSearchCV(estimator, grid, scoring=SCORING[objective], cv=FOLDS).fit(*data)
        scores["theirs"] = np.abs(found.cv_results_["mean_test_score"])

    warnings.simplefilter("ignore")
    rival = seconds(theirs, patience=0.5)
    row = Row(
        f"{job}, {len(data[1]):,} × {data[0].shape[1]}",
        seconds(ours, patience=0.5),
        "GridSearchCV",
        rival,
        target,
    )
    np.testing.assert_allclose(scores["ours"], scores["theirs"], rtol=1e-6)
    return row


def case_linear() -> Iterator[Row]:
    """Grids of 50 penalties, five folds and a refit. Every score is checked against GridSearchCV's.

    The collinear table has an effective rank of 5.
    """
    ridge, lasso = {"alpha": np.logspace(-3, 3, 50)}, {"alpha": np.logspace(-4, 0, 50)}
    for data in made_up(500, 10), made_up(10_000, 50):
        yield grid_race("Ridge", Ridge(), ridge, data, 20)
        yield grid_race("Lasso", Lasso(), lasso, data, 20)
    yield grid_race("Lasso, collinear", Lasso(), lasso, made_up(2000, 40, rank=5), 5)


def case_neighbours() -> Iterator[Row]:
    """Counts from 1 to 50, five folds and a refit, with equal scores. The digits' distances often tie,
    and rows where that could change the vote are queried again."""
    grid = {"n_neighbors": list(range(1, 51))}
    yield grid_race("Regression", KNeighborsRegressor(), grid, made_up(500, 6), 20)
    yield grid_race("Regression", KNeighborsRegressor(), grid, made_up(4000, 30), 20)
    yield grid_race("Digits", KNeighborsClassifier(), grid, load_digits(return_X_y=True), 20, "accuracy")


def case_trees() -> Iterator[Row]:
    """Five evenly spaced tree counts, five folds and a refit, with equal scores."""
    grid = {"n_estimators": [10, 20, 30, 40, 50]}
    yield grid_race("Random forest", RandomForestRegressor(random_state=0), grid, made_up(500, 10), 2)
    yield grid_race("Gradient boosting", GradientBoostingRegressor(random_state=0), grid, made_up(500, 10), 2)
    yield grid_race(
        "LightGBM", LGBMRegressor(random_state=0, n_jobs=1, verbose=-1), grid, made_up(5000, 20), 2
    )


def case_other() -> Iterator[Row]:
    """Grids with little or nothing to share, five folds and a refit, with equal scores."""
    X, y = load_breast_cancer(return_X_y=True)
    strengths = np.logspace(-2, 1, 6)
    yield grid_race("One candidate", Ridge(), {"alpha": [1.0]}, made_up(500, 10), 1)
    yield grid_race("Logistic", LogisticRegression(), {"C": strengths}, (scale(X), y), 1, "log_loss")
    yield grid_race(
        "Tree depths", DecisionTreeRegressor(random_state=0), {"max_depth": [2, 4, 8]}, made_up(3000, 10), 1
    )
    yield grid_race("SVR", SVR(), {"C": strengths[:4]}, made_up(800, 10), 1)
    pipeline = make_pipeline(StandardScaler(), PCA(10, random_state=0), LogisticRegression())
    yield grid_race("Pipeline", pipeline, {"logisticregression__C": strengths}, (X, y), 1, "log_loss")


def tuning_tasks() -> Iterator[tuple[str, Any, dict[str, Any], Any, str]]:
    booster = {
        "learning_rate": Float(0.01, 0.5, log=True),
        "num_leaves": Int(2, 64, log=True),
        "min_child_samples": Int(2, 100, log=True),
        "colsample_bytree": Float(0.3, 1.0),
        "reg_lambda": Float(1e-3, 30, log=True),
    }
    kernel = {"C": Float(0.01, 300, log=True), "gamma": Float(1e-4, 3, log=True)}
    options = {"n_estimators": 40, "max_bin": 31, "n_jobs": 1, "verbose": -1, "random_state": 0}
    X, y = load_diabetes(return_X_y=True)
    yield (
        "SVR on diabetes",
        SVR(),
        kernel | {"epsilon": Float(0.01, 1, log=True)},
        (scale(X), scale(y)),
        "rmse",
    )
    X, y = load_digits(return_X_y=True)
    yield "SVC on 400 digits", SVC(), kernel, (X[::4][:400] / 16, y[::4][:400]), "accuracy"
    X, y = load_breast_cancer(return_X_y=True)
    yield "LightGBM on breast cancer", LGBMClassifier(**options), booster, (X[:, :10], y), "log_loss"
    heat = pd.read_csv(DATA / "reactor" / "heat.csv").to_numpy()[:600]
    yield (
        "LightGBM on heat conduction",
        LGBMRegressor(**options),
        booster,
        (heat[:, :-1], heat[:, -1]),
        "rmse",
    )

    yield (
        "Kernel ridge on heat conduction",
        KernelRidge(kernel="rbf"),
        {"alpha": Float(1e-8, 10, log=True), "gamma": Float(1e-5, 3, log=True)},
        (scale(heat[:400, :-1]), scale(heat[:400, -1])),
        "rmse",
    )

    flux = pd.read_csv(DATA / "reactor" / "chf_train_synth.csv").to_numpy()
    tree = {
        "max_depth": Int(2, 30, log=True),
        "min_samples_leaf": Int(1, 50, log=True),
        "max_features": Float(0.2, 1),
    }
    yield (
        "A tree on critical heat flux",
        DecisionTreeRegressor(random_state=0),
        tree,
        (flux[:, :-1], flux[:, -1]),
        "rmse",
    )


def as_loss(score: float, objective: str) -> float:
    return 1 - score if objective == "accuracy" else abs(score)


def optuna_loss(estimator: Any, space: dict[str, Any], data: Any, objective: str, seed: int) -> float:
    import optuna

    def loss(trial: Any) -> float:
        params = {
            name: (trial.suggest_int if isinstance(span, Int) else trial.suggest_float)(
                name, span.low, span.high, log=span.log
            )
            for name, span in space.items()
        }
        scores = cross_val_score(
            clone(estimator).set_params(**params), *data, cv=FOLDS, scoring=SCORING[objective]
        )
        return as_loss(scores.mean(), objective)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(loss, n_trials=40)
    return study.best_value


def case_bayes() -> Iterator[Row]:
    """Optuna's default sampler makes 40 five-fold trials. Our default Bayesian search, which prunes, then gets a
    budget of 48% of the time that took. Each figure is a mean over five seeds; a loss is the best
    cross-validated one found (for the digits, the error rate). The method's constants were tried
    on these tasks, with other seeds, except for kernel ridge.
    """
    warnings.simplefilter("ignore")
    for job, estimator, space, data, objective in tuning_tasks():
        options = {"objective": objective, "cv": FOLDS, "refit": False, "n_jobs": 1}
        tune.search(estimator, space, *data, trials=1, **options)
        import optuna  # noqa: F401

        runs = []
        for seed in range(5):
            started = time.monotonic()
            theirs = optuna_loss(estimator, space, data, objective, seed)
            spent = time.monotonic() - started
            found = tune.search(estimator, space, *data, budget=0.48 * spent, seed=seed, **options)
            runs.append((as_loss(found.best_score, objective), theirs, found.seconds, spent))
        loss, their_loss, spent, their_time = np.mean(runs, axis=0)
        yield Row(f"{job}: loss", loss, "Optuna", their_loss, 1, unit="")
        yield Row(f"{job}: time", spent, "Optuna", their_time, 2)


class Free(DummyRegressor):
    """Costs nothing to fit, so that a search's time is all overhead."""

    def __init__(self, a: float = 0, b: float = 0, c: float = 0, d: float = 0) -> None:
        self.a, self.b, self.c, self.d = a, b, c, d

    def fit(self, X: Any, y: Any) -> "Free":
        return self

    def predict(self, X: Any) -> Any:
        return np.full(len(X), 1 + (self.a - 0.3) ** 2 + np.sin(5 * self.b) * self.c + 0.1 * self.d)


def case_overhead() -> Iterator[Row]:
    """Time a trial of a 40-trial Bayesian search in four dimensions, on one fold of an estimator that does nothing."""
    from skopt import BayesSearchCV

    warnings.simplefilter("ignore")
    X, y, cv = np.arange(20.0)[:, None], np.zeros(20), [(np.arange(10), np.arange(10, 20))]
    options: dict[str, Any] = {"cv": cv, "refit": False, "n_jobs": 1}
    rival = BayesSearchCV(
        Free(),
        dict.fromkeys("abcd", (0.0, 1.0)),
        n_iter=40,
        scoring=SCORING["rmse"],
        random_state=0,
        **options,
    )
    theirs = seconds(lambda: rival.fit(X, y), repeats=1) * 25

    def ours(trials: int) -> Callable[[], object]:
        return lambda: tune.search(Free(), dict.fromkeys("abcd", Float(0, 1)), X, y, trials=trials, **options)

    yield Row("40 trials", seconds(ours(40)) * 25, "scikit-optimize", theirs, 100, unit="ms")
    yield Row("400 trials", seconds(ours(400), repeats=1) * 2.5, unit="ms")
