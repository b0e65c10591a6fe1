"""The loaded model as a scikit-learn estimator, and under the analyses and commands."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

import glasswork as gw
from glasswork.study import open_model
from tests.pmml.helpers import among, document, load, model, node, segmentation, simple, table

FIELDS = {"a": "double", "c": ["x", "z"], "y": "double"}
LOGISTIC = document(
    model(
        "RegressionModel",
        table(0, "yes", '<CategoricalPredictor name="c" value="x" coefficient="3"/>', a=2) + table(0, "no"),
        "ca",
        'normalizationMethod="logit"',
        True,
    ),
    FIELDS | {"y": ["yes", "no", "MISSING_VALUE"]},
)
ROWS = pd.DataFrame({"c": ["x", "z", "z", "x"], "extra": 0, "a": [1.0, -1.0, 2.0, -2.0]})


def forest(method, counted=True):
    def stump(test, low, high):
        return model(
            "TreeModel",
            node(
                "<True/>",
                node(test, score=low, recordCount=1 if counted else None),
                node("<True/>", score=high, recordCount=3 if counted else None),
            ),
            "ac",
        )

    return load(
        model(
            "MiningModel",
            segmentation(method, [stump(simple("a", "lessThan", 0), 0, 4), stump(among("c", "x"), 8, 0)]),
            "ac",
        ),
        FIELDS,
    )


def test_it_is_a_fitted_estimator():
    classifier = gw.pmml.load(io.BytesIO(LOGISTIC))
    assert is_classifier(classifier)
    assert classifier.classes_.tolist() == ["no", "yes"]
    assert classifier.feature_names_in_.tolist() == ["a", "c"]
    labels = ["yes", "no", "yes", "no"]
    for rows in (
        ROWS,
        pl.from_pandas(ROWS),
        ROWS[["a", "c"]].to_numpy(),
        ROWS.astype({"c": "category", "a": "Int64"}),
    ):
        assert classifier.predict(rows).tolist() == labels
    assert pickle.loads(pickle.dumps(clone(classifier))).score(ROWS, labels) == 1
    assert cross_val_score(classifier, ROWS, labels, cv=2, scoring="roc_auc").tolist() == [1, 1]
    assert classifier.predict_proba(ROWS[:0]).shape == (0, 2)
    assert forest("sum").predict(ROWS[:0]).shape == (0,)
    with pytest.raises(gw.GlassworkError, match="no column 'a'"):
        classifier.predict(ROWS[["c"]])


def test_its_structure_survives_a_trip_to_another_process():
    copy = pickle.loads(pickle.dumps(forest("sum").to_model()))
    assert copy.structure.raw(ROWS).tolist() == copy.predict(ROWS).tolist() == [[12], [0], [4], [8]]


def test_choosing_among_models():
    models = [
        model("RegressionModel", table(at), "a", f'modelName="m{at}" isScorable="{str(at > 0).lower()}"')
        for at in range(3)
    ]
    content = document("".join(models), FIELDS)
    assert [gw.pmml.load(content, model=name).predict([[0]]).item() for name in (None, "m2")] == [1, 2]


def test_a_column_that_the_mining_schema_leaves_out_is_still_read():
    assert load(model("RegressionModel", table(a=2), "c"), FIELDS).predict(ROWS).tolist() == [2, -2, 4, -4]


def test_contributions_of_trees_use_the_record_counts():
    found = gw.explain.contributions(forest("sum"), ROWS[:2])
    assert not found.sampled
    np.testing.assert_allclose(found.values, [[4 - 3, 8 - 2], [0 - 3, 0 - 2]])


def test_contributions_with_no_counts_ask_for_a_background():
    with pytest.raises(gw.GlassworkError, match="background"):
        gw.explain.contributions(forest("sum", counted=False), ROWS)
    found = gw.explain.contributions(forest("sum", counted=False), ROWS[:1], background=ROWS)
    np.testing.assert_allclose(found.values, [[2, 4]])


def test_contributions_of_a_linear_model_and_of_a_median():
    found = gw.explain.contributions(gw.pmml.load(LOGISTIC), ROWS[:1], background=ROWS)
    np.testing.assert_allclose(found.values, [[2, 1.5]])
    assert forest("median").to_model().structure is None
    np.testing.assert_allclose(
        gw.explain.contributions(forest("median"), ROWS[:1], background=ROWS).values, [[1, 2]]
    )


def test_analyses_may_probe_outside_the_declared_range():
    whole = (
        '<DataField name="a" optype="continuous" dataType="integer">'
        '<Interval closure="closedClosed" leftMargin="0" rightMargin="1"/></DataField>'
    )
    regression = load(model("RegressionModel", table(a=2), "a"), FIELDS | {"a": whole})
    assert regression.to_model().predict([[2.5]]).item() == 5


def test_analyses_treat_numeric_codes_as_levels():
    coded = '<DataField name="c" optype="categorical" dataType="integer"/>'
    effect = '<CategoricalPredictor name="c" value="7" coefficient="3"/>'
    regression = load(model("RegressionModel", table(0, None, effect, a=1), "ac"), FIELDS | {"c": coded})
    rows = pd.DataFrame({"a": np.linspace(0, 1, 30), "c": [1, 7, 20] * 10})
    curve = gw.explain.dependence(regression, rows, features=["c"])
    assert dict(zip(curve.grid["c"], curve.average["c"].round(9), strict=True)) == {1: 0.5, 7: 3.5, 20: 0.5}
    assert gw.explain.surrogate(regression, rows.iloc[1], rows, samples=500).r2 > 0.99


def test_the_command_takes_it(cli, tmp_path):
    (tmp_path / "model.xml").write_text(LOGISTIC.decode(), encoding="utf-16")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    assert open_model(tmp_path / "model.xml", allow_code=False).predict(ROWS)[0] == "yes"
    status, printed, errors = cli("explain", tmp_path / "model.xml", tmp_path / "rows.csv", "--row", 1)
    assert status == 0, errors
    assert "yes" in printed
