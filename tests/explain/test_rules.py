import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from glasswork import as_model, explain
from tests.explain.local_cases import claims, normal

ROW = {"age": 25, "amount": 6600.0, "region": "north", "noise": 0.0}


def planted(rows):
    return (rows.age <= 35) & (rows.amount > 6000) & (rows.region == "north")


def fitted_models(table):
    encode = make_column_transformer((OneHotEncoder(), ["region"]), remainder=StandardScaler())
    forest = make_pipeline(encode, RandomForestClassifier(30, max_features=None, random_state=0))
    booster = HistGradientBoostingClassifier(max_iter=30, categorical_features=["region"], min_samples_leaf=5)
    return {"forest": forest, "booster": booster}


@pytest.mark.parametrize("kind", ["function", "forest", "booster"])
def test_a_planted_rule_is_recovered_in_the_users_units(kind):
    table = claims(4000)[list(ROW)]
    if kind == "function":
        model = as_model(lambda rows: 1.0 * planted(rows), classes=[False, True])
    else:
        model = fitted_models(table)[kind].fit(table, planted(table))
    found = explain.rules(model, ROW, table)
    best = {condition.feature: condition for condition in found[0].conditions}
    assert found.own_trees == (kind != "function")
    assert set(best) == {"age", "amount", "region"}
    # Fitted trees know the border only as well as their few rows near it show it.
    assert best["age"].high == pytest.approx(35, abs=found.own_trees * 1.0)
    assert best["amount"].low == pytest.approx(6000, abs=found.own_trees * 150.0)
    assert str(best["region"]) == "region is north"
    assert found[0].precision > 0.97 and found[0].data_precision > 0.9 and found[0].importance > 0.9
    assert all(rule.holds(pd.DataFrame([ROW])).all() for rule in found)
    assert "predicts True" in repr(found)


def test_two_ways_to_one_decision_give_two_rules():
    X = normal(columns=5)
    either = as_model(
        lambda rows: 1.0 * ((rows[:, 0] > 1) | (rows[:, 1] > 1) & (rows[:, 2] <= 0)), classes=[0, 1]
    )
    found = explain.rules(either, [1.2, 1.4, -0.3, 0, 0], X, width=1)
    assert {frozenset(map(str, rule.conditions)) for rule in found} == {
        frozenset({"x0 > 1"}),
        frozenset({"x1 > 1", "x2 ≤ 0"}),
    }
    assert sum(rule.importance for rule in found) == pytest.approx(1)
    assert found.chart().to_dict()


def test_gaps_words_and_regression():
    table = claims()
    row = table[table.income.isna() & table.note.str.contains("cash")].iloc[[0]]
    found = explain.rules(
        lambda rows: 5.0 * (rows.income.isna() & rows.note.str.contains("cash")), row, table
    )
    assert "above 0" in found.outcome
    assert set(map(str, found[0].conditions)) == {"income is missing", 'note contains "cash"'}


def test_a_model_that_never_changes_needs_no_rule():
    found = explain.rules(lambda rows: np.ones(len(rows)), np.zeros(4), normal())
    assert len(found) == 0 and "no rule is needed" in repr(found)
    assert found.chart().to_dict()


@pytest.mark.parametrize("rows", [4, pytest.param(60, marks=pytest.mark.slow)])
def test_rules_keep_their_stated_precision_on_fresh_rows(rows):
    X = normal(1500, 6)
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * normal(1500, 1, seed=1)[:, 0] > 0
    model = as_model(RandomForestClassifier(20, max_depth=7, random_state=0).fit(X, y))
    errors, covered = [], []
    for at in range(rows):
        found = explain.rules(model, X[at], X, samples=2000, seed=at)
        fresh = X[at] + found.width * X.std(axis=0) * normal(30_000, 6, seed=at + 2)
        same = model.predict(fresh).argmax(axis=1) == model.predict(X[at]).argmax()
        for rule in found:
            precision = same[rule.holds(fresh)].mean()
            assert precision > found.base_rate and rule.holds(X[at]).all()
            errors.append(rule.precision - precision)
            covered.append(rule.precision_interval[0] <= precision <= rule.precision_interval[1])
    assert abs(np.mean(errors)) < 0.04 / np.sqrt(len(errors))
    assert np.mean(covered) > (0.9 if rows > 10 else 0.7)
