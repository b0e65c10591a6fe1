"""Each kind of model, against values worked out from the specification's formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

from tests.pmml.helpers import assert_same, load, model, outputs, simple, table

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.pmml.NoPredictionWarning")
FIELDS = {"a": "double", "b": "double", "c": "string", "y": "double"}
TWO, THREE = FIELDS | {"y": ["no", "yes"]}, FIELDS | {"y": list("pqr")}
SQUASHES = {
    "logit": expit(0.3),
    "probit": stats.norm.cdf(0.3),
    "cloglog": 1 - np.exp(-np.exp(0.3)),
    "loglog": np.exp(-np.exp(-0.3)),
    "cauchit": stats.cauchy.cdf(0.3),
}


def test_regression_terms_and_gaps():
    more = (
        '<NumericPredictor name="a" exponent="2" coefficient="0.5"/>'
        '<CategoricalPredictor name="c" value="x" coefficient="10"/>'
        '<PredictorTerm coefficient="-1"><FieldRef field="a"/><FieldRef field="b"/></PredictorTerm>'
    )
    rows = pd.DataFrame({"a": [2, 2, None], "b": 3, "c": ["x", None, "x"]})
    assert_same(
        load(model("RegressionModel", table(1, None, more, a=3), "abc"), FIELDS).predict(rows), [13, 3, None]
    )


@pytest.mark.parametrize(("method", "share"), [*SQUASHES.items(), ("none", 0.3), ("softmax", expit(0.3 - 1))])
def test_binary_regression(method, share):
    body = table(0, "yes", a=1) + table(1, "no")
    classifier = load(model("RegressionModel", body, "a", f'normalizationMethod="{method}"', True), TWO)
    np.testing.assert_allclose(classifier.predict_proba([[0.3]]), [[1 - share, share]])


def test_regression_with_three_classes():
    def shares(method, fields=THREE):
        body = table(0.1, "p") + table(0.3, "q") + table(0.4, "r")
        return load(
            model("RegressionModel", body, "a", f'normalizationMethod="{method}"', True), fields
        ).predict_proba([[0]])[0]

    np.testing.assert_allclose(shares("softmax"), softmax([0.1, 0.3, 0.4]))
    np.testing.assert_allclose(shares("simplemax"), [1 / 8, 3 / 8, 4 / 8])
    np.testing.assert_allclose(shares("none"), [0.1, 0.3, 0.6])
    ordinal = FIELDS | {"y": '<DataField name="y" optype="ordinal" dataType="string"/>'}
    np.testing.assert_allclose(shares("logit", ordinal), np.diff([0, expit(0.1), expit(0.3), 1]))


def test_spark_keeps_its_threshold_in_the_second_table():
    svm = model("RegressionModel", table(0, "yes", a=1) + table(0.1, "no"), "a", classify=True)
    assert load(svm, TWO, producer="Apache Spark MLlib").predict([[0.2], [0.1]]).tolist() == ["yes", "no"]


def general(attributes, betas, fields=FIELDS, more="", factor="", inputs="ac"):
    """The parameters are an intercept, a, and c = x. `betas` holds (class, parameter, beta)."""
    cells = "".join(
        f'<PCell parameterName="p{at}" beta="{beta}"' + (f' targetCategory="{label}"/>' if label else "/>")
        for label, at, beta in betas
    )
    body = (
        '<ParameterList><Parameter name="p0"/><Parameter name="p1" referencePoint="1"/>'
        '<Parameter name="p2"/></ParameterList>'
        f'<FactorList><Predictor name="c">{factor}</Predictor>'
        '</FactorList><CovariateList><Predictor name="a"/></CovariateList>'
        '<PPMatrix><PPCell value="1" predictorName="a" parameterName="p1"/>'
        '<PPCell value="x" predictorName="c" parameterName="p2"/>'
        f"</PPMatrix><ParamMatrix>{cells}</ParamMatrix>{more}"
    )
    return load(model("GeneralRegressionModel", body, inputs, attributes, fields is not FIELDS), fields)


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        *((f'"{name}"', value) for name, value in SQUASHES.items() if name != "cauchit"),
        ('"identity" trialsValue="10"', 3),
        ('"log"', np.exp(0.3)),
        ('"logc"', 1 - np.exp(0.3)),
        ('"power" linkParameter="-1"', 1 / 0.3),
        ('"oddspower" linkParameter="2"', 1 / (1 + 1.6**-0.5)),
        ('"negbin" distParameter="2"', 1 / (2 * (np.exp(-0.3) - 1))),
    ],
)
def test_generalised_linear_links(link, expected):
    glm = general(
        f'modelType="generalizedLinear" offsetValue="0.1" linkFunction={link}',
        [("", 0, -1), ("", 1, 0.1), ("", 2, 1)],
    )
    assert_same(glm.predict([[2, "x"], [2, None]]), [expected, None])


def test_general_classifiers():
    row = [[2, "z"]]
    binomial = general('modelType="generalizedLinear" linkFunction="probit"', [("no", 1, 0.15)], TWO)
    np.testing.assert_allclose(binomial.predict_proba(row)[0, 0], SQUASHES["probit"])
    multinomial = general('modelType="multinomialLogistic"', [("p", 0, 1), ("r", 1, 1), ("r", 2, 5)], THREE)
    np.testing.assert_allclose(multinomial.predict_proba(row)[0], softmax([1, 0, 2]))
    ordinal = general(
        'modelType="ordinalMultinomial" cumulativeLink="logit"',
        [("p", 0, -1), ("q", 0, 1), ("", 1, 0.1)],
        THREE,
    )
    np.testing.assert_allclose(ordinal.predict_proba(row)[0], np.diff([0, expit(-0.8), expit(1.2), 1]))


def test_contrasts_and_cox():
    contrast = (
        '<Categories><Category value="x"/><Category value="z"/></Categories>'
        '<Matrix><Array type="real">0.5</Array><Array type="real">-0.5</Array></Matrix>'
    )
    assert general('modelType="generalLinear"', [("", 2, 4)], factor=contrast).predict(
        [[0, "x"], [0, "z"]]
    ).tolist() == [2, -2]
    baseline = (
        '<BaseCumHazardTables maxTime="9"><BaselineCell time="2" cumHazard="0.1"/>'
        '<BaselineCell time="5" cumHazard="0.4"/></BaseCumHazardTables>'
    )
    cox = general(
        'modelType="CoxRegression" endTimeVariable="b"', [("", 1, 0.5)], more=baseline, inputs="abc"
    )
    assert_same(cox.predict([[3, time, "z"] for time in (1, 2, 7, 10)]), [0, 0.1 * np.e, 0.4 * np.e, None])


def test_naive_bayes():
    def counts(no, yes):
        return (
            f'<TargetValueCounts><TargetValueCount value="no" count="{no}"/>'
            f'<TargetValueCount value="yes" count="{yes}"/></TargetValueCounts>'
        )

    normals = "".join(
        f'<TargetValueStat value="{label}"><GaussianDistribution mean="{mean}" variance="4"/></TargetValueStat>'
        for label, mean in [("no", 0), ("yes", 2)]
    )
    # Old R exports hide their Gaussian inputs in an Extension.
    body = (
        '<BayesInputs><Extension><BayesInput fieldName="a">'
        f"<TargetValueStats>{normals}</TargetValueStats></BayesInput></Extension>"
        f'<BayesInput fieldName="c"><PairCounts value="x">{counts(2, 0)}</PairCounts>'
        f'<PairCounts value="z">{counts(4, 4)}</PairCounts>'
        f'</BayesInput></BayesInputs><BayesOutput fieldName="y">{counts(6, 4)}</BayesOutput>'
    )
    bayes = load(model("NaiveBayesModel", body, "ac", 'threshold="0.01"', True), TWO)
    weights = np.array(
        [[6 * 2 / 6 * stats.norm.pdf(3, 0, 2), 4 * 0.01 * stats.norm.pdf(3, 2, 2)], [6, 4], [6, 4]]
    )
    found = bayes.predict_proba([[3, "x"], [None, None], [99, "new"]])
    np.testing.assert_allclose(found, weights / weights.sum(axis=1, keepdims=True))


def svm(kernel, machines, attributes="", fields=FIELDS):
    body = (
        f'{kernel}<VectorDictionary><VectorFields><FieldRef field="a"/><FieldRef field="b"/></VectorFields>'
        '<VectorInstance id="1"><Array type="real">1 2</Array></VectorInstance><VectorInstance id="2">'
        '<REAL-SparseArray n="2"><Indices>2</Indices><REAL-Entries>1</REAL-Entries>'
        "</REAL-SparseArray></VectorInstance></VectorDictionary>"
    )
    for own, bias in machines:
        body += (
            f'<SupportVectorMachine {own}><SupportVectors><SupportVector vectorId="1"/>'
            '<SupportVector vectorId="2"/></SupportVectors>'
            f'<Coefficients absoluteValue="{bias}"><Coefficient value="2"/>'
            '<Coefficient value="-1"/></Coefficients></SupportVectorMachine>'
        )
    return load(model("SupportVectorMachineModel", body, "ab", attributes, fields is not FIELDS), fields)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("<LinearKernelType/>", 2 * 3 - 1),
        ('<PolynomialKernelType gamma="2" degree="2"/>', 2 * 49 - 9),
        ('<RadialBasisKernelType gamma="0.5"/>', np.exp(-0.5)),
        ('<SigmoidKernelType gamma="0.1" coef0="0"/>', 2 * np.tanh(0.3) - np.tanh(0.1)),
    ],
)
def test_svm_kernels(kernel, expected):
    assert_same(svm(kernel, [("", 0.5)]).predict([[1, 1], [1, None]]), [expected + 0.5, None])


def test_svm_classes():
    linear, pair = "<LinearKernelType/>", 'targetCategory="{}" alternateTargetCategory="{}"'
    assert svm(linear, [(pair.format("no", "yes"), -4)], "", TWO).predict([[0, 0], [1, 1]]).tolist() == [
        "no",
        "yes",
    ]
    duels = [(pair.format(*names), bias) for names, bias in [("pq", 1), ("pr", -1), ("qr", -1)]]
    np.testing.assert_allclose(svm(linear, duels, "", THREE).predict_proba([[0, 0]]), [[1 / 3, 2 / 3, 0]])
    singles = [(f'targetCategory="{name}"', bias) for name, bias in zip("pqr", [0, -1, 1], strict=True)]
    assert [svm(linear, singles, own, THREE).predict([[0, 0]])[0] for own in ("", 'maxWins="true"')] == [
        "q",
        "r",
    ]
    assert svm(linear, [("", 0)], 'svmRepresentation="Coefficients"').predict([[3, 1]]).item() == 5


def neighbours(measure, attributes, fields=FIELDS, kind="distance"):
    points = zip(
        [0, 1, 1], [0, 0, 1], [10, 20, 60] if fields is FIELDS else ["no", "yes", "yes"], strict=True
    )
    body = (
        outputs('near:feature="entityId" rank="2"', 'far:feature="affinity" rank="2"')
        + "<TrainingInstances><InstanceFields>"
        + "".join(f'<InstanceField field="{name}" column="{name}"/>' for name in "aby")
        + "</InstanceFields><InlineTable>"
        + "".join(f"<row><a>{a}</a><b>{b}</b><y>{y}</y></row>" for a, b, y in points)
        + f'</InlineTable></TrainingInstances><ComparisonMeasure kind="{kind}">{measure}</ComparisonMeasure>'
        + '<KNNInputs><KNNInput field="a"/><KNNInput field="b"/></KNNInputs>'
    )
    return load(
        model(
            "NearestNeighborModel", body, "ab", f'numberOfNeighbors="2" {attributes}', fields is not FIELDS
        ),
        fields,
    )


@pytest.mark.parametrize(
    ("measure", "second"),
    [
        ("<euclidean/>", 5**0.5),
        ("<squaredEuclidean/>", 5),
        ("<cityBlock/>", 3),
        ("<chebychev/>", 2),
        ('<minkowski p-parameter="3"/>', 9 ** (1 / 3)),
    ],
)
def test_neighbours_distances(measure, second):
    results = neighbours(measure, "").transform([[-1, -1]])
    assert results.iloc[0].tolist() == [15, "2", pytest.approx(second)]


def test_neighbours_scoring():
    weighted = neighbours("<cityBlock/>", 'continuousScoringMethod="weightedAverage" threshold="0"')
    assert_same(
        weighted.predict([[-1, -1], [0, 0], [None, 3]]),
        [(10 / 2 + 20 / 3) / (5 / 6), 10, (60 / 4 + 10 / 6) / (5 / 12)],
    )
    assert (
        neighbours("<cityBlock/>", "", TWO).predict([[0, 0]]).item() == "yes"
    )  # A tie goes to the larger class.
    assert neighbours("<jaccard/>", "", kind="similarity").transform([[1, 1]]).iloc[0].tolist() == [
        40,
        "2",
        0.5,
    ]


@pytest.mark.parametrize(
    ("activation", "hidden"),
    [
        ('"logistic"', expit(0.7)),
        ('"Elliott"', 0.7 / 1.7),
        ('"arctan"', 2 * np.arctan(0.7) / np.pi),
        ('"Gauss"', np.exp(-0.49)),
        ('"threshold" threshold="0.8"', 0),
        ('"radialBasis" width="2"', np.exp(-(0.5**2 + 0.8**2) / 8)),
    ],
)
def test_network(activation, hidden):
    def line(field, top):
        return (
            f'<DerivedField><NormContinuous field="{field}"><LinearNorm orig="0" norm="0"/>'
            f'<LinearNorm orig="{top}" norm="1"/></NormContinuous></DerivedField>'
        )

    body = (
        f'<NeuralInputs><NeuralInput id="i">{line("a", 4)}</NeuralInput>'
        '<NeuralInput id="j"><DerivedField><NormDiscrete field="c" value="x"/>'
        "</DerivedField></NeuralInput></NeuralInputs><NeuralLayer>"
        '<Neuron id="h"><Con from="i" weight="1"/><Con from="j" weight="0.2"/>'
        '</Neuron></NeuralLayer><NeuralLayer activationFunction="identity">'
        '<Neuron id="o" bias="1"><Con from="h" weight="2"/>'
        '<Con from="i" weight="1"/></Neuron></NeuralLayer><NeuralOutputs>'
        f'<NeuralOutput outputNeuron="o">{line("y", 10)}</NeuralOutput></NeuralOutputs>'
    )
    network = load(model("NeuralNetwork", body, "ac", f"activationFunction={activation}"), FIELDS)
    assert_same(network.predict([[2, "x"], [None, "x"]]), [10 * (1.5 + 2 * hidden), None])


def test_scorecard_and_reason_codes():
    formula = (
        '<ComplexPartialScore><Apply function="*"><FieldRef field="b"/>'
        "<Constant>2</Constant></Apply></ComplexPartialScore>"
    )
    body = outputs(*(f'r{rank}:feature="reasonCode" rank="{rank}"' for rank in (1, 2, 3))) + (
        '<Characteristics><Characteristic reasonCode="young" baselineScore="20">'
        f'<Attribute partialScore="0" reasonCode="no age">{simple("a", "isMissing")}</Attribute>'
        f'<Attribute partialScore="15">{simple("a", "lessThan", 30)}</Attribute>'
        '<Attribute partialScore="25"><True/></Attribute>'
        f'</Characteristic><Characteristic reasonCode="poor"><Attribute>{simple("b", "greaterThan", 0)}{formula}</Attribute>'
        "</Characteristic></Characteristics>"
    )
    card = load(model("Scorecard", body, "ab", 'initialScore="100" baselineScore="10"'), FIELDS)
    results = card.transform([[20, 1], [None, 1], [40, 4], [40, 0]])
    assert_same(results["y"], [117, 102, 133, None])
    assert_same(results["r1"], ["poor", "no age", "poor", None])
    assert_same(results["r2"], ["young", "poor", None, None])
    assert results["r3"].isna().all()
    assert card.to_model().structure.raw(pd.DataFrame({"a": [20], "b": [1]})).item() == 117


@pytest.mark.parametrize(
    ("criterion", "label", "confidence"),
    [("firstHit", "p", 0.9), ("weightedMax", "r", 1), ("weightedSum", "q", 0.25)],
)
def test_rule_sets(criterion, label, confidence):
    def rule(score, weight, more=""):
        return f'<SimpleRule score="{score}" weight="{weight}" {more}>{simple("a", "greaterThan", 0)}</SimpleRule>'

    rules = (
        rule("p", 0.1, 'confidence="0.9"')
        + f"<CompoundRule>{simple('b', 'equal', 1)}{rule('q', 0.5) * 2}</CompoundRule>"
        + rule("r", 0.7)
    )
    body = (
        '<RuleSet defaultScore="r" defaultConfidence="0.2">'
        f'<RuleSelectionMethod criterion="{criterion}"/>{rules}</RuleSet>'
    )
    rule_set = load(
        model("RuleSetModel", outputs('sure:feature="confidence"') + body, "ab", classify=True), THREE
    )
    assert rule_set.transform([[1, 1], [None, 1]]).to_numpy().tolist() == [[label, confidence], ["r", 0.2]]
