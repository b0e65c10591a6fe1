"""Targets with several columns of classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from glasswork import tune
from glasswork.core.errors import GlassworkError
from tests.tune.helpers import regression

X, LEVELS = regression(90, 3, outputs=2)
FLAGS = (np.median(LEVELS, axis=0) < LEVELS).astype(int)
GRADES = np.array(["low", "mid", "high"])[np.digitize(LEVELS[:, 1], np.quantile(LEVELS[:, 1], [0.3, 0.7]))]
MIXED = pd.DataFrame({"failed": FLAGS[:, 0], "grade": GRADES})
OPTIONS = {"cv": KFold(3), "n_jobs": 1}


@pytest.mark.parametrize(
    ("model", "objective"),
    [
        (LogisticRegression(), "log_loss"),
        (SVC(), "auc"),
        (RidgeClassifier(), "f1"),
        (KNeighborsClassifier(), "brier"),
    ],
    ids=str,
)
@pytest.mark.parametrize("y", [MIXED, pd.DataFrame(FLAGS), MIXED.astype(str)], ids=["mixed", "flags", "text"])
def test_the_score_is_the_mean_of_searches_on_each_column(model, objective, y):
    found = tune.search(model, {}, X, y, objective=objective, **OPTIONS)
    alone = [tune.search(model, {}, X, y[name], objective=objective, **OPTIONS) for name in y]
    assert found.best_score == pytest.approx(np.mean([one.best_score for one in alone]))
    for column, one in zip(found.best_estimator.predict(X).T, alone, strict=True):
        assert column.tolist() == one.best_estimator.predict(X).tolist()


def test_models_that_take_many_outputs_are_left_whole():
    train, test = np.arange(60), np.arange(60, 90)
    forest = RandomForestClassifier(5, min_samples_leaf=9, random_state=0)
    found = tune.search(forest, {}, X, FLAGS, cv=[(train, test)])
    assert type(found.best_estimator) is RandomForestClassifier
    parts = forest.fit(X[train], FLAGS[train]).predict_proba(X[test])
    assert found.best_score == pytest.approx(np.mean(list(map(log_loss, FLAGS[test].T, parts))))

    each = OneVsRestClassifier(LogisticRegression())
    found = tune.search(each, {}, X, FLAGS, objective="auc", cv=[(train, test)])
    chances = each.fit(X[train], FLAGS[train]).predict_proba(X[test])
    assert found.best_score == pytest.approx(roc_auc_score(FLAGS[test], chances))


def test_a_comparison_by_output():
    found = tune.search(LogisticRegression(), {"C": [0.1, 1]}, X[:60], MIXED[:60], **OPTIONS)
    table = tune.compare({"logistic": found}, X[60:], MIXED[60:])
    right = (table.predictions() == MIXED[60:].to_numpy()).mean(axis=0)
    np.testing.assert_allclose(table.per_output()["test accuracy"], right)
    assert table.frame()["test accuracy"].item() == pytest.approx(right.mean())
    assert table.differences(output="grade")["test accuracy"].item() == pytest.approx(right[1])
    assert "grade" in table.chart("confusion", output="grade").to_json()


def test_one_hot_labels_are_not_taken_for_several_outputs():
    with pytest.raises(GlassworkError, match="looks one-hot"):
        tune.search(LogisticRegression(), {}, X, pd.get_dummies(GRADES))
