"""Small data, and estimators that report what was asked of them."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone

#: What the estimators below have done in this process. Tests clear it.
CALLS = []


def regression(rows=120, columns=5, outputs=None, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) * random.uniform(0.5, 3, columns) + 2
    y = (
        X @ random.normal(size=(columns, outputs or 1))
        + np.sin(X[:, :1])
        + random.normal(size=(rows, outputs or 1))
    )
    return X, y if outputs else y[:, 0]


def classification(rows=150, columns=5, labels=("No", "Yes"), seed=0):
    X, y = regression(rows, columns, len(labels), seed)
    return X, np.array(labels)[((y - y.mean(axis=0)) / y.std(axis=0)).argmax(axis=1)]


def trace(found):
    return [(trial.params, trial.fold_scores.tolist(), trial.pruned) for trial in found.trials]


class Bowl(RegressorMixin, BaseEstimator):
    """Its error is least at a = 0.3, b = 0.7 and kind "good"; a negative `a` raises."""

    def __init__(self, a=0.0, b=0.7, kind="good"):
        self.a, self.b, self.kind = a, b, kind

    def fit(self, X, y, sample_weight=None):
        CALLS.append(("fit", self.a, self.b, self.kind))
        if self.a < 0:
            raise RuntimeError("a is negative")
        return self

    def predict(self, X):
        miss = np.hypot(self.a - 0.3, self.b - 0.7) + 0.5 * (self.kind != "good")
        return X[:, 0] + miss + 0.01 * np.sin(40 * self.a * X[:, 0]) + 0.1


def bowl_data():
    X = np.random.default_rng(0).normal(size=(40, 1))
    return X, X[:, 0]


class Descent(RegressorMixin, BaseEstimator):
    """Linear regression by gradient steps: resumable and storable."""

    def __init__(self, rate=0.01, epochs=9):
        self.rate, self.epochs = rate, epochs

    def fit(self, X, y, sample_weight=None):
        self.weights_, self.done_ = np.zeros(X.shape[1]), 0
        return self.resume(X, y, self.epochs)

    def resource_param(self):
        return "epochs"

    def resume(self, X, y, total, sample_weight=None):
        for _ in range(total - self.done_):
            CALLS.append("epoch")
            self.weights_ = self.weights_ - self.rate * X.T @ (X @ self.weights_ - y) / len(y)
        self.done_ = self.epochs = total
        return self

    def predict(self, X):
        return X @ self.weights_

    def state(self):
        return {"weights": self.weights_, "done": np.array(self.done_)}

    def restore(self, state):
        self.weights_, self.done_ = state["weights"], int(state["done"])
        return self


class Together(Descent):
    def fit_folds(self, X, y, splits, sample_weight=None):
        CALLS.append("fit_folds")
        return [clone(self).fit(X[train], y[train]) for train, _ in splits]

    def resume_folds(self, fitted, X, y, splits, total, sample_weight=None):
        CALLS.append("resume_folds")
        return [
            model.resume(X[train], y[train], total) for model, (train, _) in zip(fitted, splits, strict=True)
        ]


class TwoStage(ClassifierMixin, BaseEstimator):
    """Thresholds one column; the cut-off is a late parameter."""

    def __init__(self, column=0, cutoff=0.0):
        self.column, self.cutoff = column, cutoff

    def fit(self, X, y):
        CALLS.append("fit")
        self.classes_, self.centre_ = np.unique(y), X[:, self.column].mean()
        return self

    def late_params(self):
        return {"cutoff"}

    def restage(self, **params):
        other = clone(self).set_params(**params)
        other.classes_, other.centre_ = self.classes_, self.centre_
        return other

    def predict(self, X):
        return self.classes_[(X[:, self.column] - self.centre_ > self.cutoff).astype(int)]


class Looks:
    """An objective that uses the fold's estimator."""

    name, greater_is_better = "looks", True

    def score(self, fold):
        return fold.estimator.score(fold.X, fold.y)
