import numpy as np
import pandas as pd
import pytest

from glasswork.core.errors import GlassworkError
from glasswork.core.model import apply_link
from glasswork.pmml import load as load_bytes
from tests.pmml.helpers import among, assert_same, compound, load, model, node, outputs, simple, table
from tests.pmml.random_trees import random_forest, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.pmml.NoPredictionWarning")
FIELDS = {"a": "double", "b": "double", "y": ["no", "yes"]}
GAP = pd.DataFrame({"a": [np.nan], "b": [0.0]})


def two_levels(attributes):
    low = node(
        simple("a", "lessThan", 1),
        node(simple("b", "lessThan", 1), score="yes", counts={"no": 2, "yes": 8}),
        node(simple("b", "greaterOrEqual", 1), score="no", counts={"no": 20, "yes": 0}),
        id="low",
        counts={"no": 22, "yes": 8},
    )
    high = node(simple("a", "greaterOrEqual", 1), score="no", counts={"no": 10, "yes": 0})
    root = node("<True/>", low, high, score="no", defaultChild="low", counts={"no": 32, "yes": 8})
    shown = outputs('sure:feature="confidence" value="yes"')
    return load(model("TreeModel", shown + root, "ab", attributes, classify=True), FIELDS)


@pytest.mark.parametrize(
    ("attributes", "label", "probability", "confidence"),
    [
        ("", None, None, None),
        ('noTrueChildStrategy="returnLastPrediction"', "no", 0.2, 0.2),
        ('missingValueStrategy="lastPrediction"', "no", 0.2, 0.2),
        (
            'missingValueStrategy="nullPrediction" noTrueChildStrategy="returnLastPrediction"',
            None,
            None,
            None,
        ),
        ('missingValueStrategy="defaultChild" missingValuePenalty="0.5"', "yes", 0.8, 0.4),
        ('missingValueStrategy="weightedConfidence"', "yes", 30 / 40 * 0.8, 30 / 40 * 0.8),
        ('missingValueStrategy="aggregateNodes"', "no", 8 / 20, 8 / 20),
    ],
)
def test_missing_value_strategies(attributes, label, probability, confidence):
    tree = two_levels(attributes)
    assert_same(tree.predict(GAP), [label])
    assert_same(tree.predict_proba(GAP)[:, 1], [probability])
    assert_same(tree.transform(GAP)["sure"], [confidence])


@pytest.mark.parametrize(
    ("operator", "expected"),
    # a and b are: true true, true unknown, false unknown, unknown true, unknown unknown, false false.
    [("and", "T?F??F"), ("or", "TT?T?F"), ("xor", "F????F"), ("surrogate", "TTFT?F")],
)
def test_three_valued_logic(operator, expected):
    test = compound(operator, simple("a", "greaterThan", 0), simple("b", "greaterThan", 0))
    root = node("<True/>", node(test, score="T"), node("<True/>", score="F"), score="?")
    tree = load(
        model("TreeModel", root, "ab", 'missingValueStrategy="lastPrediction"', True),
        FIELDS | {"y": "string"},
    )
    rows = pd.DataFrame({"a": [1, 1, 0, None, None, 0], "b": [1, None, None, 1, None, 0]})
    assert "".join(tree.predict(rows)) == expected


def test_sets_with_quotes_and_ordinal_levels():
    size = '<DataField name="s" optype="ordinal" dataType="string"><Value value="small"/><Value value="large"/></DataField>'
    root = node(
        "<True/>",
        node(among("c", r'plain "two words" "a \"b\""'), score=1),
        node(simple("s", "greaterThan", "small"), score=2),
        node("<True/>", score=3),
    )
    tree = load(model("TreeModel", root, "cs"), {"c": "string", "s": size, "y": "double"})
    rows = pd.DataFrame(
        {"c": ["two words", 'a "b"', "two", "two"], "s": ["small", "small", "large", "small"]}
    )
    assert tree.predict(rows).tolist() == [1, 1, 2, 3]


def test_a_float_field_meets_its_threshold_in_float32():
    root = node("<True/>", node(simple("a", "lessThan", 0.1), score=1), node("<True/>", score=2))
    tree = load(model("TreeModel", root, "a"), {"a": "float", "y": "double"})
    assert tree.predict([[0.1 - 1e-12], [0.09999999]]).tolist() == [2, 1]


def test_a_regression_in_a_leaf():
    leaf = node(
        simple("a", "lessThan", 1), f'<Regression functionName="regression">{table(1, b=2)}</Regression>'
    )
    tree = load(
        model("TreeModel", node("<True/>", leaf, node("<True/>", score=9)), "ab"), FIELDS | {"y": "double"}
    )
    assert tree.predict([[0, 3], [2, 3]]).tolist() == [7, 9]


@pytest.mark.parametrize("seed", range(60))
def test_the_flat_forest_agrees_with_the_walk(seed):
    forest, rows = load_bytes(random_forest(seed)), random_rows(seed)
    walked = forest._numbers(rows, flat=False)
    np.testing.assert_allclose(forest._numbers(rows), walked, atol=1e-12)
    structure = forest.to_model().structure
    scored = rows[~np.isnan(walked[:, 0])]
    if not structure.holds(scored):
        scored = scored.loc[[row for row in scored.index[:25] if structure.holds(scored.loc[[row]])]]
    assert len(scored) > 0
    np.testing.assert_allclose(
        apply_link(structure.link, structure.raw(scored)), walked[scored.index], atol=1e-12
    )


def test_the_structure_refuses_rows_that_it_would_get_wrong():
    surrogate = compound("surrogate", simple("a", "lessThan", 1), simple("b", "lessThan", 1))
    root = node("<True/>", node(surrogate, score=1), node("<True/>", score=2))
    structure = load(model("TreeModel", root, "ab"), FIELDS | {"y": "double"}).to_model().structure
    assert structure.holds(GAP.fillna(0))
    assert not structure.holds(GAP)
    with pytest.raises(GlassworkError, match="settles some gaps with other columns"):
        structure.raw(GAP)
    with pytest.raises(GlassworkError, match="in row 0, there is a gap in 'a'"):
        two_levels("").to_model().structure.raw(GAP)
