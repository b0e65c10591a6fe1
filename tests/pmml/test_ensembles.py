import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.pmml.helpers import assert_same, load, model, node, outputs, segmentation, simple, table

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.pmml.NoPredictionWarning")
NUMBERS = dict.fromkeys("abcy", "double")
ROWS = pd.DataFrame({"a": [4, None], "b": [1, 1], "c": [2, 2]})
ECHOES = [model("RegressionModel", table(**{name: 1}), name) for name in "abc"]


@pytest.mark.parametrize(
    ("method", "whole", "skipping"),
    [
        ("sum", 7, 3),
        ("weightedSum", 4 + 5 + 4, 5 + 4),
        ("average", 7 / 3, 1.5),
        ("weightedAverage", 13 / 8, 9 / 7),
        ("median", 2, 1.5),
        ("weightedMedian", 1, 1),
        ("max", 4, 2),
        ("selectFirst", 4, 1),
    ],
)
def test_pooling_numbers(method, whole, skipping):
    for treatment, expected in [("continue", None), ("returnMissing", None), ("skipSegment", skipping)]:
        body = segmentation(method, ECHOES, f'missingPredictionTreatment="{treatment}"', weights=[1, 5, 2])
        assert_same(load(model("MiningModel", body, "abc"), NUMBERS).predict(ROWS), [whole, expected])


@pytest.mark.parametrize(
    ("method", "label", "shares"),
    [
        ("majorityVote", "q", [1 / 3, 1 / 3, 1 / 3]),
        ("weightedMajorityVote", "p", [0.5, 0.25, 0.25]),
        ("average", "q", [0.3, 11 / 30, 10 / 30]),
        ("weightedAverage", "p", [0.375, 0.3, 0.325]),
        ("median", "r", [0.6, 0.1, 0.3]),
        ("max", "q", [0.1, 0.7, 0.2]),
    ],
)
def test_pooling_classes(method, label, shares):
    counts = [{"p": 1, "q": 7, "r": 2}, {"r": 3, "q": 1, "p": 6}, {"p": 2, "q": 3, "r": 5}]
    if method == "median":
        counts[2] = {"p": 2, "q": 2, "r": 6}
    trees = [model("TreeModel", node("<True/>", counts=own), "a", classify=True) for own in counts]
    body = segmentation(method, trees, weights=[1, 2, 1])
    ensemble = load(model("MiningModel", body, "a", classify=True), NUMBERS | {"y": list("pqr")})
    assert ensemble.predict([[0]]).tolist() == [label]
    np.testing.assert_allclose(ensemble.predict_proba([[0]])[0], shares)


def test_a_segment_counts_only_where_its_predicate_holds():
    predicates = [simple("a", "isNotMissing"), "<True/>", simple("a", "isMissing")]
    for method, expected in [("average", [2.5, 1.5]), ("selectFirst", [4, 1]), ("modelChain", [1, 2])]:
        ensemble = load(
            model("MiningModel", segmentation(method, ECHOES, predicates=predicates), "abc"), NUMBERS
        )
        assert ensemble.predict(ROWS).tolist() == expected


def test_a_nested_chain_keeps_its_structure():
    stumps = [
        model(
            "TreeModel",
            node("<True/>", node(simple(name, "lessThan", 3), score=-1), node("<True/>", score=2)),
            name,
            target="",
        )
        for name in "ab"
    ]
    scaled = '<Targets><Target rescaleFactor="0.5" rescaleConstant="1"/></Targets>'
    margin = model(
        "MiningModel",
        outputs('m:isFinalResult="false"') + scaled + segmentation("sum", stumps),
        "ab",
        target="",
    )
    tables = outputs('p:feature="probability" value="1"') + table(0, 1, m=2, c=-1) + table(0, 0)
    link = model("RegressionModel", tables, "mc", 'normalizationMethod="logit"', classify=True)
    chain = load(
        model("MiningModel", segmentation("modelChain", [margin, link]), "abc", classify=True),
        NUMBERS | {"y": "integer"},
    )
    results = chain.transform(ROWS[:1])
    assert results.to_dict("list") == {"y": [1], "p": [pytest.approx(expit(2 * 1.5 - 2))]}
    structure = chain.to_model().structure
    assert structure.link == "logit"
    assert [type(term.engine).__name__ for term in structure.terms] == ["Forest", "Additive"]
    assert structure.raw(ROWS[:1]).item() == 1


def test_float32_sums_follow_the_producer():
    trees = [
        model("TreeModel", node("<True/>", score=score), "a", 'x-mathContext="float"')
        for score in (2**24, 1, 1)
    ]
    forest = load(model("MiningModel", segmentation("sum", trees), "a", 'x-mathContext="float"'), NUMBERS)
    assert forest.predict([[0]]).item() == forest._numbers([[0]], flat=False).item() == 2**24


def test_several_targets_and_outputs_of_a_segment():
    links = [
        model("RegressionModel", table(a=1), "a", target="y"),
        model("RegressionModel", table(a=2), "a", target="z"),
    ]
    body = outputs('second:segmentId="2"') + segmentation("x-multiModelChain", links)
    both = model("MiningModel", body, ["a", 'z:usageType="target"'])
    estimator = load(both, NUMBERS | {"z": "double"})
    assert estimator.target_names_ == ["z", "y"]
    assert estimator.predict([[3]]).tolist() == [[6, 3]]
    assert estimator.transform([[3]])["second"].item() == 6


def test_a_weight_that_varies_by_row():
    body = segmentation("weightedAverage", ECHOES[1:]).replace(
        "</Segment>", '<VariableWeight field="a"/></Segment>', 1
    )
    assert load(model("MiningModel", body, "abc"), NUMBERS).predict(ROWS[:1]).item() == (4 * 1 + 2) / 5
