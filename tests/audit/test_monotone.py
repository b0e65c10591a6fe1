from itertools import product

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import glasswork as gw
from glasswork import audit
from glasswork.audit.proofs import Search
from glasswork.trees import Forest, Tree
from tests.audit.helpers import rows, signal
from tests.pmml import helpers as xml

X, LABELS, VALUES = rows(600)
NUMBERS = X[list("abcd")]


def full_tree(feature, threshold, leaves, **more):
    splits = np.arange(len(feature))
    blank = np.full(len(leaves), -1)
    return Tree(
        np.append(2 * splits + 1, blank),
        np.append(2 * splits + 2, blank),
        np.append(feature, 0 * blank),
        np.append(threshold, 0.0 * blank),
        np.append(0.0 * splits, leaves)[:, None],
        **more,
    )


def test_the_search_agrees_with_trying_every_cell():
    cells = np.array(list(product([0, 1, 2], [0, 1, 2, np.nan], [0, 1, 2, 3])), dtype=float)
    outcomes = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        trees = [full_tree([0], [cut], [0, 5]) for cut in (0.5, 1.5)]
        for _ in range(4):
            feature = rng.integers(3, size=7)
            sets = {int(node): rng.choice(3, 2, replace=False) for node in np.flatnonzero(feature == 2)}
            cuts, gaps = rng.choice([0.5, 1.5], 7), rng.random(15) < 0.5
            trees.append(
                full_tree(feature, cuts, rng.integers(5, size=8), missing_left=gaps, categories=sets)
            )
        forest = Forest.from_trees(trees, columns=3)
        falls = (np.diff(forest.raw(cells).reshape(3, -1), axis=0) < 0).any(axis=1)
        drops = list(Search(forest, np.array([False, True, False]), 10**6).drops(0))
        assert sorted(drop.below for drop in drops) == np.array([0.5, 1.5])[falls].tolist()
        for drop in drops:
            others = [drop.others.get(at, [0])[0] for at in (1, 2)]
            assert np.diff(forest.raw(np.array([[drop.below, *others], [drop.above, *others]]))[:, 0]) < 0
        outcomes.append(falls.any())
    assert 0.15 < np.mean(outcomes) < 0.85


def test_a_constrained_booster_is_proved_and_a_free_one_refuted():
    table = X.astype({"kind": "category"}).assign(d=X["d"].mask(X["d"] > 1))
    options = {"n_estimators": 30, "verbose": -1, "n_jobs": 1}
    bound = lightgbm.LGBMClassifier(monotone_constraints=[1, -1, 0, 0, 0], **options).fit(table, LABELS)
    assert audit.monotonicity(bound, table, {"a": 1, "b": -1}).table["verdict"].tolist() == ["proved"] * 2
    assert audit.monotonicity(bound, table, {"a": -1}, output=False).table["verdict"].tolist() == ["proved"]
    free = lightgbm.LGBMClassifier(**options).fit(table, LABELS)
    found = audit.monotonicity(free, table, {"a": 1})
    pair = found.pairs["a", 1]
    assert found.findings[0].code == "not-monotone" and pair["a"][0] < pair["a"][1]
    assert len(pair.drop(columns="a").drop_duplicates()) == 1 and np.diff(free.predict_proba(pair)[:, 1]) < 0


def test_a_fall_where_no_row_lies_is_found_unless_effort_runs_out():
    dent = full_tree([1, 0, 0], [50, 0, 0.25], [0, 0, 0, -1e-6])
    forest = Forest.from_trees([full_tree([0], [0], [0, 1]), dent], columns=4)
    pair = audit.monotonicity(forest, NUMBERS, {"a": 1}).pairs["a", 1]
    assert pair["b"][0] > 50 and np.diff(forest.raw(pair.to_numpy())[:, 0]) < 0
    tired = audit.monotonicity(forest, NUMBERS, {"a": 1}, effort=3)
    assert tired.table["verdict"][0] == "sampled" and "within 3 steps" in tired.table["basis"][0]


def test_a_narrow_dip_behind_a_scaler_is_given_in_the_users_units():
    line = pd.DataFrame({"price": 1000.0 + 10 * np.arange(1000)})
    y = (line["price"] > 5000) - 0.1 * (line["price"] == 8010)
    model = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(line, y)
    pair = audit.monotonicity(model, line, {"price": 1}).pairs["price", 1]
    assert pair["price"].between(7990, 8020).all() and np.diff(model.predict(pair)) < 0


def test_linear_models_are_proved_and_functions_only_sampled():
    linear = make_pipeline(StandardScaler(), LogisticRegression()).fit(NUMBERS, LABELS)
    assert audit.monotonicity(linear, NUMBERS, ["b"]).table["verdict"].tolist() == ["refuted", "proved"]
    found = audit.monotonicity(signal, X, {"a": 1, "b": 1})
    assert found.table["verdict"].tolist() == ["sampled", "refuted"] and "no proof" in found.notes[0]


@pytest.mark.parametrize("claims", [{"kind": 1}, {"a": 2}, {"nowhere": 1}])
def test_bad_claims_are_refused(claims):
    with pytest.raises(gw.GlassworkError, match=next(iter(claims))):
        audit.check(signal, X, VALUES, monotone=claims)


@pytest.mark.parametrize(
    "step", [FunctionTransformer(np.square), KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")]
)
def test_preprocessing_that_turns_past_the_rows_is_no_proof(step):
    line = pd.DataFrame({"a": np.linspace(-4, 4, 200)})
    model = make_pipeline(step, LinearRegression()).fit(line, line["a"] ** 2)
    assert np.diff(model.predict(pd.DataFrame({"a": [-3.0, 1.0]}))) < 0
    assert audit.monotonicity(model, line[line["a"] > 0.1], {"a": 1}).table["verdict"][0] == "sampled"


def test_a_proof_behind_a_curve_says_how_far_it_goes():
    line = pd.DataFrame({"a": np.arange(1.0, 31)})
    for step, end in (
        (FunctionTransformer(np.log), "30 values of this one"),
        (StandardScaler(), "other columns"),
    ):
        model = make_pipeline(step, LinearRegression()).fit(line, line["a"])
        verdict, basis = audit.monotonicity(model, line, {"a": 1}).table.loc[0, ["verdict", "basis"]]
        assert verdict == "proved" and basis.endswith(end)


@pytest.mark.parametrize(("dip", "verdict"), [(1, "proved"), (0.9, "refuted")])
def test_pmml_trees_get_a_proof_or_a_pair(dip, verdict):
    steps = [
        xml.node(xml.simple("a", "lessOrEqual", cut), score=score)
        for cut, score in ((0, 0), (1, 1), (1.0001, dip))
    ]
    tree = xml.node("<True/>", *steps, xml.node("<True/>", score=1))
    model = xml.load(xml.model("TreeModel", tree, "ab"), dict.fromkeys("aby", "double"))
    assert audit.monotonicity(model, NUMBERS, {"a": 1}).table["verdict"][0] == verdict
