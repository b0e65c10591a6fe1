"""Habits of R, SAS, KNIME and RapidMiner exports, each in a small document."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from glasswork import explain, pmml
from glasswork.core.errors import GlassworkError
from tests.pmml.helpers import (
    compound,
    document,
    load,
    model,
    node,
    outputs,
    segmentation,
    simple,
    table,
)

ROWS = pd.DataFrame({"a": [-2.0, 0.25, 0.5, 3.0], "b": [1.0, 0.0, 2.0, -1.0]})
NUMBERS = {"a": "double", "b": "double", "y": "double"}


def stump(low, high, target="y"):
    """As KNIME writes one: a gap joins one side by `or`, and statistics stand in extensions."""
    note = '<Extension name="totalSum" value="3"/>'
    below = compound("or", simple("a", "lessOrEqual", 0.3), simple("a", "isMissing"))
    root = node(
        note + "<True/>",
        node(note + below, score=low),
        node(simple("a", "greaterThan", 0.3), score=high),
        score=0,
    )
    return model("TreeModel", root, "ab", 'noTrueChildStrategy="returnLastPrediction"', target=target)


def machine(body, attributes=""):
    vectors = (
        '<LinearKernelType/><VectorDictionary><VectorFields><FieldRef field="a"/></VectorFields>'
        '<VectorInstance id="v"><Array>1</Array></VectorInstance></VectorDictionary>'
        f'<SupportVectorMachine {body}><SupportVectors><SupportVector vectorId="v"/></SupportVectors>'
        '<Coefficients><Coefficient value="1"/></Coefficients></SupportVectorMachine>'
    )
    fields = {"a": "double", "y": ["no", "yes"]}
    return load(model("SupportVectorMachineModel", vectors, "a", attributes, classify=True), fields)


def test_a_pmml_3_machine_rounds_its_score_to_a_class():
    found = machine('targetCategory="yes"', 'alternateBinaryTargetCategory="no"').predict(ROWS)
    assert found.tolist() == ["no", "no", "yes", "yes"]


def test_one_machine_with_two_classes_needs_no_classification_method():
    found = machine('targetCategory="no" alternateTargetCategory="yes"').predict(ROWS)
    assert found.tolist() == ["no", "yes", "yes", "yes"]


@pytest.mark.parametrize(("link", "inverse"), [("logit", expit), ("probit", ndtr)])
@pytest.mark.parametrize("place", ["Target", "MiningField"])
def test_sas_calls_a_target_ordinal_outside_the_data_dictionary(link, inverse, place):
    body = '<Targets><Target field="y" optype="ordinal"/></Targets>' * (place == "Target")
    body += table(-1, "3", a=1) + table(1, "2", a=1) + table(120, "1")
    text = model("RegressionModel", body, "a", f'normalizationMethod="{link}"', classify=True)
    if place == "MiningField":
        text = text.replace('usageType="target"', 'usageType="predicted" optype="ordinal"')
    fields = {"a": "double", "y": '<DataField name="y" optype="categorical" dataType="double"/>'}
    high, upper = inverse(ROWS["a"] - 1), inverse(ROWS["a"] + 1)
    np.testing.assert_allclose(load(text, fields).predict_proba(ROWS), np.c_[1 - upper, upper - high, high])


def test_sas_binary_logit_with_priors_is_explained_exactly():
    priors = '<TargetValue value="1" priorProbability="0.2"/><TargetValue value="0" priorProbability="0.8"/>'
    body = f'<Targets><Target field="y" optype="ordinal">{priors}</Target></Targets>'
    body += table(-1, "1", a=2, b=1) + table(120, "0")
    estimator = load(
        model("RegressionModel", body, "ab", 'normalizationMethod="logit"', classify=True), NUMBERS
    )
    found = explain.contributions(estimator, ROWS, background=ROWS)
    assert found.scale == "log-odds"
    np.testing.assert_allclose(found.values, (ROWS - ROWS.mean()) * [2, 1], atol=1e-12)
    np.testing.assert_allclose(expit(found.total), estimator.predict_proba(ROWS)[:, 1])


GLM = (
    '<ParameterList><Parameter name="p0"/><Parameter name="p1"/><Parameter name="p2"/></ParameterList><FactorList/>'
    '<CovariateList><Predictor name="a"/><Predictor name="b"/></CovariateList><PPMatrix>'
    '<PPCell value="1" predictorName="a" parameterName="p1"/><PPCell value="1" predictorName="b" parameterName="p2"/>'
    '</PPMatrix><ParamMatrix><PCell parameterName="p0" beta="-1"/><PCell parameterName="p1" beta="2"/>'
    '<PCell parameterName="p2" beta="1"/></ParamMatrix>'
)


@pytest.mark.parametrize(
    "text",
    [
        model("GeneralRegressionModel", GLM, "ab", 'modelType="generalizedLinear" linkFunction="logit"'),
        model("RegressionModel", table(-1, a=2, b=1), "ab", 'normalizationMethod="logit"'),
    ],
    ids=["general", "plain"],
)
def test_a_logit_regression_of_a_share_is_explained_exactly(text):
    estimator = load(text, NUMBERS)
    found = explain.contributions(estimator, ROWS, background=ROWS)
    assert found.scale == "log-odds"
    np.testing.assert_allclose(found.values, (ROWS - ROWS.mean()) * [2, 1], atol=1e-12)
    np.testing.assert_allclose(expit(found.total), estimator.predict(ROWS))
    curves = explain.dependence(estimator, ROWS, grid={"a": [0.0, 1.0]})
    np.testing.assert_allclose(curves.ice["a"], expit(ROWS[["b"]].to_numpy() + np.array([-1, 1])))


def test_r_gbm_keeps_its_intercept_in_an_output_that_can_be_the_target():
    shown = (
        '<Output><OutputField name="Predicted_y" feature="predictedValue"/>'
        '<OutputField name="GaussianPrediction" feature="transformedValue"><Apply function="+">'
        '<FieldRef field="Predicted_y"/><Constant>20.5</Constant></Apply></OutputField></Output>'
    )
    content = document(model("MiningModel", shown + segmentation("sum", [stump(-1, 1)] * 2), "ab"), NUMBERS)
    assert pmml.load(content).predict(ROWS).tolist() == [-2, -2, 2, 2]
    estimator = pmml.load(content, target="GaussianPrediction")
    assert estimator.predict(ROWS).tolist() == [18.5, 18.5, 22.5, 22.5]
    found = explain.contributions(estimator, ROWS, method="path", background=ROWS)
    np.testing.assert_allclose(found.total, estimator.predict(ROWS))
    with pytest.raises(GlassworkError, match="GaussianPrediction"):
        pmml.load(content, target="Gaussian")


def test_knime_boosts_each_class_under_the_name_of_the_categorical_target():
    def booster(label, low, high):
        body = outputs(f'gbt_{label}:feature="predictedValue" dataType="double" optype="continuous"')
        body += '<Targets><Target field="y" rescaleConstant="0.5"/></Targets>'
        return model("MiningModel", body + segmentation("sum", [stump(low, high)]), "ab")

    tables = table(0, "p", gbt_p=1) + table(0, "q", gbt_q=1)
    last = model(
        "RegressionModel", tables, ["gbt_p", "gbt_q"], 'normalizationMethod="softmax"', classify=True
    )
    chain = segmentation("modelChain", [booster("p", 1, -1), booster("q", 0, 2), last])
    estimator = load(model("MiningModel", chain, "ab", classify=True), {**NUMBERS, "y": ["p", "q"]})
    rows = ROWS.assign(a=[np.nan, 0, 1, 2])
    np.testing.assert_allclose(estimator.predict_proba(rows)[:, 1], expit([-1, -1, 3, 3]))
    found = explain.contributions(estimator, rows, method="path", background=rows)
    np.testing.assert_allclose(found.total, [-1, -1, 3, 3])


def test_rapidminer_bounds_on_every_field_clip_nothing():
    habits = 'highValue="1.0" lowValue="0.0" importance="1.0" invalidValueTreatment="asIs" missingValueTreatment="asValue"'
    body = '<Targets><Target field="y" optype="continuous"/></Targets>' + table(1, a=2)
    estimator = load(model("RegressionModel", body, [f"a:{habits}"], 'modelType="linearRegression"'), NUMBERS)
    np.testing.assert_allclose(estimator.predict(ROWS), 1 + 2 * ROWS["a"])
