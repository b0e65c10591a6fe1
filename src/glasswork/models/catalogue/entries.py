"""The learners and their spaces. Each imports its library only when it is asked for."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from sklearn.preprocessing import StandardScaler

from glasswork.core.errors import unknown
from glasswork.core.space import Choice, Float, Int
from glasswork.models.catalogue.learner import Learner

#: From "Regressor" or "Classifier" to a learner.
Entry = Callable[[str], Learner]


def _sklearn(module: str, name: str, **params: Any) -> Any:
    return getattr(import_module(f"sklearn.{module}"), name)(**params)


def _standardised(model: Any, kind: str, **space: Any) -> Learner:
    """With standard inputs and outputs, one range of penalties suits data in any units."""
    return Learner(model, StandardScaler(), StandardScaler() if kind == "Regressor" else None, space)


def _plain(model: Any, **space: Any) -> Learner:
    return Learner(model, space=space)


def _linear(kind: str) -> Learner:
    return Learner(_sklearn("linear_model", "LinearRegression"), StandardScaler(), space={})


def _ridge(kind: str) -> Learner:
    model = _sklearn("linear_model", "Ridge" if kind == "Regressor" else "RidgeClassifier")
    return Learner(model, StandardScaler(), space={"alpha": Float(1e-4, 1e4, log=True)})


def _lasso(kind: str) -> Learner:
    model = _sklearn("linear_model", "Lasso", alpha=0.01, max_iter=10_000)
    return _standardised(model, kind, alpha=Float(1e-5, 1, log=True))


def _elastic_net(kind: str) -> Learner:
    model = _sklearn("linear_model", "ElasticNet", alpha=0.01, max_iter=10_000)
    return _standardised(model, kind, alpha=Float(1e-5, 1, log=True), l1_ratio=Float(0.05, 1))


def _logistic(kind: str) -> Learner:
    model = _sklearn("linear_model", "LogisticRegression", max_iter=1000)
    return _standardised(model, kind, C=Float(1e-4, 1e3, log=True))


def _naive_bayes(kind: str) -> Learner:
    return _standardised(_sklearn("naive_bayes", "GaussianNB"), kind, var_smoothing=Float(1e-9, 10, log=True))


def _svm(kind: str) -> Learner:
    space = {"C": Float(0.03, 300, log=True), "gamma": Float(1e-4, 3, log=True)}
    if kind == "Classifier":
        return _standardised(_sklearn("svm", "SVC"), kind, **space)
    return _standardised(_sklearn("svm", "SVR"), kind, **space, epsilon=Float(3e-3, 0.5, log=True))


def _decision_tree(kind: str) -> Learner:
    model = _sklearn("tree", f"DecisionTree{kind}")
    return _plain(model, max_depth=Int(2, 30, log=True), min_samples_leaf=Int(1, 50, log=True))


def _forest(name: str) -> Entry:
    return lambda kind: _plain(
        _sklearn("ensemble", name + kind), max_features=Float(0.1, 1.0), min_samples_leaf=Int(1, 20, log=True)
    )


def _adaboost(kind: str) -> Learner:
    return _plain(
        _sklearn(
            "ensemble", f"AdaBoost{kind}", estimator=_sklearn("tree", f"DecisionTree{kind}", max_depth=3)
        ),
        n_estimators=Int(20, 300, log=True),
        learning_rate=Float(0.02, 2, log=True),
        estimator__max_depth=Int(1, 10),
    )


def _gradient_boosting(kind: str) -> Learner:
    return _plain(
        _sklearn("ensemble", f"GradientBoosting{kind}"),
        n_estimators=Int(50, 500, log=True),
        learning_rate=Float(0.01, 0.3, log=True),
        max_depth=Int(2, 7),
        min_samples_leaf=Int(1, 50, log=True),
        subsample=Float(0.5, 1.0),
    )


def _lightgbm(kind: str) -> Learner:
    return _plain(
        getattr(import_module("lightgbm"), f"LGBM{kind}")(verbose=-1),
        n_estimators=Int(50, 800, log=True),
        learning_rate=Float(0.01, 0.3, log=True),
        num_leaves=Int(3, 100, log=True),
        min_child_samples=Int(2, 100, log=True),
        colsample_bytree=Float(0.4, 1.0),
        reg_lambda=Float(1e-3, 30, log=True),
    )


def _neighbours(kind: str) -> Learner:
    space = {
        "n_neighbors": Int(1, 40, log=True),
        "weights": Choice(["uniform", "distance"]),
        "p": Choice([1, 2]),
    }
    return Learner(_sklearn("neighbors", f"KNeighbors{kind}"), StandardScaler(), space=space)


def _gaussian_process(kind: str) -> Learner:
    if kind == "Regressor":
        from glasswork.gp import GPRegressor

        return _plain(GPRegressor(), kernel=["matern52", "rbf"])
    from sklearn.gaussian_process.kernels import Matern

    model = _sklearn("gaussian_process", "GaussianProcessClassifier", kernel=1.0 * Matern(3.0, nu=2.5))
    return _standardised(model, kind, kernel__k2__nu=[1.5, 2.5])


def _stacking(kind: str) -> Learner:
    regression = kind == "Regressor"
    members = [
        (name, _ENTRIES[name](kind).model)
        for name in ("ridge" if regression else "logistic", "svm", "extra_trees")
    ]
    judge = _sklearn("linear_model", "Ridge" if regression else "LogisticRegression")
    model = _sklearn("ensemble", f"Stacking{kind}", estimators=members, final_estimator=judge, cv=3)
    strength = "final_estimator__alpha" if regression else "final_estimator__C"
    space = {"svm__C": Float(0.1, 100, log=True), strength: Float(0.01, 100, log=True)}
    return _standardised(model, kind, **space)


_ENTRIES: dict[str, Entry] = {
    "linear": _linear,
    "ridge": _ridge,
    "lasso": _lasso,
    "elastic_net": _elastic_net,
    "logistic": _logistic,
    "naive_bayes": _naive_bayes,
    "svm": _svm,
    "decision_tree": _decision_tree,
    "random_forest": _forest("RandomForest"),
    "extra_trees": _forest("ExtraTrees"),
    "adaboost": _adaboost,
    "gradient_boosting": _gradient_boosting,
    "lightgbm": _lightgbm,
    "neighbours": _neighbours,
    "gaussian_process": _gaussian_process,
    "stacking": _stacking,
}
_NAMES = {
    "Regressor": [name for name in _ENTRIES if name not in ("logistic", "naive_bayes")],
    "Classifier": [name for name in _ENTRIES if name not in ("linear", "lasso", "elastic_net")],
}


def _learner(kind: str, name: str, params: dict[str, Any]) -> Learner:
    if name not in _NAMES[kind]:
        raise unknown(kind.lower(), name, _NAMES[kind])
    learner = _ENTRIES[name](kind)
    known = learner.get_params()
    for key in params:
        if key not in known and name != "lightgbm":  # It takes many more than it lists.
            raise unknown(f"{name} parameter", key, known)
    space = {key: values for key, values in learner.space.items() if key not in params}
    return learner.set_params(**({"space": space} | params))


def regressor(name: str, /, **params: Any) -> Learner:
    """The regressor of that name. Parameters given here are fixed, and leave its space."""
    return _learner("Regressor", name, params)


def classifier(name: str, /, **params: Any) -> Learner:
    """The classifier of that name. Parameters given here are fixed, and leave its space."""
    return _learner("Classifier", name, params)


def regressors(*names: str) -> dict[str, Learner]:
    """The named regressors, or all of them."""
    return {name: regressor(name) for name in names or _NAMES["Regressor"]}


def classifiers(*names: str) -> dict[str, Learner]:
    """The named classifiers, or all of them."""
    return {name: classifier(name) for name in names or _NAMES["Classifier"]}
