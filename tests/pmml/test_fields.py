"""The data dictionary, the mining schema, derived fields, targets and outputs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from glasswork.core.errors import GlassworkError
from glasswork.pmml import NoPredictionWarning
from tests.pmml.helpers import assert_same, load, model, node, outputs, table

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.pmml.NoPredictionWarning")
RANGED = (
    '<DataField name="a" optype="continuous" dataType="integer">'
    '<Interval closure="closedOpen" leftMargin="0" rightMargin="10"/>'
    '<Value value="-9" property="missing"/><Value value="NA" property="missing"/></DataField>'
)


@pytest.mark.parametrize(
    ("treatment", "expected"),
    [
        ("", [1, 8, None, None, None, None, None]),
        ('missingValueReplacement="5"', [1, 8, None, None, 5, 5, None]),
        ('invalidValueTreatment="asIs"', [1, 8, 10, 1.5, None, None, None]),
        ('invalidValueTreatment="asMissing" missingValueReplacement="5"', [1, 8, 5, 5, 5, 5, 5]),
        ('invalidValueTreatment="asValue" invalidValueReplacement="7"', [1, 8, 7, 7, None, None, 7]),
        ('outliers="asExtremeValues" lowValue="2" highValue="6"', [2, 6, None, None, None, None, None]),
        (
            'outliers="asMissingValues" highValue="6" missingValueReplacement="0"',
            [1, 0, None, None, 0, 0, None],
        ),
    ],
)
def test_mining_schema(treatment, expected):
    echo = load(model("RegressionModel", table(a=1), [f"a:{treatment}"]), {"a": RANGED, "y": "double"})
    assert_same(echo.predict(pd.DataFrame({"a": ["1", " 8", "10", "1.5", "-9", "NA", "junk"]})), expected)


def test_a_rejected_row_is_named():
    effect = '<CategoricalPredictor name="c" value="x" coefficient="1"/>'
    regression = load(model("RegressionModel", table(0, None, effect), "c"), {"c": ["x", "z"], "y": "double"})
    with pytest.warns(NoPredictionWarning, match="1 of 2 rows: in row 1, column 'c' has 'new'"):
        assert_same(regression.predict([["x"], ["new"]]), [1, None])
    with pytest.raises(GlassworkError, match="in row 1, column 'c' has 'new'"):
        regression.to_model().predict([["x"], ["new"]])


@pytest.mark.parametrize(
    ("level", "cell"), [("1", 1.0), ("007", 7), ("2.0", 2), ("TRUE", True), (" male", "male")]
)
def test_a_level_is_found_however_the_table_typed_it(level, cell):
    effect = f'<CategoricalPredictor name="c" value="{level}" coefficient="1"/>'
    regression = load(
        model("RegressionModel", table(0, None, effect), "c"), {"c": [level, "other"], "y": "double"}
    )
    assert regression.predict(pd.DataFrame({"c": [cell]})).item() == 1
    assert regression.to_model().prepare(pd.DataFrame({"c": [cell]}))["c"].item() == level.strip()


def call(name, *arguments, options=""):
    """A one-letter argument is a field, and any other that is not XML is a constant."""
    parts = [
        f'<FieldRef field="{one}"/>'
        if one in ("a", "b", "t", "d")
        else one
        if str(one).startswith("<")
        else f"<Constant>{one}</Constant>"
        for one in arguments
    ]
    return f'<Apply function="{name}" {options}>{"".join(parts)}</Apply>'


ROWS = pd.DataFrame(
    {
        "a": [2.5, -1, None],
        "b": 2,
        "t": [" Big cat, big", "dog", None],
        "d": ["1960-01-03T00:00:05", None, None],
    }
)
LINE = '<LinearNorm orig="0" norm="0"/><LinearNorm orig="1" norm="10"/><LinearNorm orig="2" norm="12"/>'
BINS = '<DiscretizeBin binValue="low"><Interval closure="openClosed" rightMargin="-1"/></DiscretizeBin>'
LOOKUP = (
    '<FieldColumnPair field="t" column="k"/><FieldColumnPair field="b" column="n"/>'
    "<InlineTable><row><k>dog</k><n>2</n><v>7</v></row></InlineTable>"
)
# SAS's habit: the parameter WIDTH is written as a constant.
DEFINED = (
    '<DefineFunction name="start" dataType="string"><ParameterField name="WIDTH"/><ParameterField name="t"/>'
    f"{call('uppercase', call('substring', 't', 1, 'WIDTH'))}</DefineFunction>"
    '<DerivedField name="unused" dataType="double"><Lag field="a"/></DerivedField>'
)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("/", 1, 2), [0.5] * 3),
        (call("pow", "a", "b"), [6.25, 1, None]),
        (call("modulo", "a", "b"), [0.5, 1, None]),
        (call("round", "a"), [3, -1, None]),
        (call("x-rint", "a"), [2, -1, None]),
        (call("threshold", "a", 0), [1, 0, None]),
        (call("avg", "a", "b"), [2.25, 0.5, 2]),
        (call("median", "a", "b", 0), [2, 0, 1]),
        (call("min", "a", "b", options='mapMissingTo="9"'), [2, -1, 9]),
        (call("sqrt", "a"), [2.5**0.5, None, None]),
        (call("sqrt", "a", options='invalidValueTreatment="asMissing" defaultValue="0"'), [2.5**0.5, 0, 0]),
        (call("normalCDF", "a", 1, 2), [*stats.norm.cdf([2.5, -1], 1, 2), None]),
        (
            call(
                "if",
                call("greaterThan", "a", 0),
                call("ln", "a"),
                call("if", call("isIn", "t", "dog", "ox"), 5),
            ),
            [np.log(2.5), 5, None],
        ),
        (call("or", call("lessThan", "a", 0), call("not", call("isMissing", "t"))), [True, True, None]),
        (
            call("concat", call("trimBlanks", call("lowercase", "t")), "-", "b"),
            ["big cat, big-2", "dog-2", "-2"],
        ),
        (call("replace", "t", r"(o)(\p{Alpha})", "$2$1"), [" Big cat, big", "dgo", None]),
        (call("matches", "t", "c.t"), [True, False, None]),
        (call("stringLength", "t"), [13, 3, None]),
        (call("formatNumber", "a", "%.2f%%"), ["2.50%", "-1.00%", None]),
        (call("formatDatetime", "d", "%d/%m/%y"), ["03/01/60", None, None]),
        (call("dateDaysSinceYear", "d", 1960), [2, None, None]),
        (call("dateSecondsSinceMidnight", "d"), [5, None, None]),
        (call("start", 2, "t"), [" B", "DO", None]),
        (call("SAS-EM-String-Normalize", 4, "t"), ["BIG", "DOG", None]),
        (call("SAS-FORMAT-BESTw", 12, "a"), ["2.5", "-1", None]),
        ('<FieldRef field="a" mapMissingTo="4"/>', [2.5, -1, 4]),
        (f'<NormContinuous field="a" mapMissingTo="1">{LINE}</NormContinuous>', [13, -10, 1]),
        (f'<NormContinuous field="a" outliers="asExtremeValues">{LINE}</NormContinuous>', [12, 0, None]),
        ('<NormDiscrete field="t" value="dog"/>', [0, 1, None]),
        (
            f'<Discretize field="a" defaultValue="high" mapMissingTo="gap">{BINS}</Discretize>',
            ["high", "low", "gap"],
        ),
        (
            f'<MapValues outputColumn="v" dataType="double" defaultValue="0">{LOOKUP}</MapValues>',
            [0, 7, None],
        ),
        ('<TextIndex textField="t"><Constant>big</Constant></TextIndex>', [2, 0, None]),
        (
            r'<TextIndex textField="t" wordRE="\w+" isCaseSensitive="true"><Constant>cat big</Constant></TextIndex>',
            [1, 0, None],
        ),
    ],
    ids=lambda value: value[:34] if isinstance(value, str) else "",
)
def test_expressions(expression, expected):
    body = f'<Output><OutputField name="out" feature="transformedValue">{expression}</OutputField></Output>{table()}'
    fields = {"a": "double", "b": "integer", "t": "string", "d": "dateTime", "y": "double"}
    assert_same(
        load(model("RegressionModel", body, "abtd"), fields, DEFINED).transform(ROWS)["out"], expected
    )


def test_targets_and_residuals_of_a_number():
    target = (
        '<Target field="y" max="5" rescaleFactor="2" rescaleConstant="0.3" castInteger="ceiling">'
        '<TargetValue defaultValue="-1"/></Target>'
    )
    body = outputs('miss:feature="residual"') + f"<Targets>{target}</Targets>" + table(a=1)
    regression = load(model("RegressionModel", body, "a"), {"a": "double", "y": "double"})
    rows = pd.DataFrame({"a": [1, 9, None], "y": 4}, index=[7, 8, 9])
    assert regression.transform(rows).to_dict() == {"y": {7: 3, 8: 11, 9: -1}, "miss": {7: 1, 8: -7, 9: 5}}
    assert regression.transform(rows[["a"]])["miss"].isna().all()


def test_priors_and_display_values_of_classes():
    values = (
        '<TargetValue value="1" displayValue="bad" priorProbability="0.2"/>'
        '<TargetValue value="0" priorProbability="0.8"/>'
    )
    shown = outputs(
        'text:dataType="string"', 'shown:feature="predictedDisplayValue"', 'p:feature="probability"'
    )
    body = f'{shown}<Targets><Target field="y">{values}</Target></Targets>{table(0, 1, a=1)}{table(0, 0)}'
    fields = {"a": "double", "y": '<DataField name="y" optype="categorical" dataType="double"/>'}
    results = load(model("RegressionModel", body, "a", classify=True), fields).transform([[0.9], [None]])
    assert results.to_numpy().tolist() == [[1.0, "1", "bad", 0.9], [0.0, "0", "0", 0.8]]


def test_an_output_that_is_not_computed_is_refused_when_asked_for():
    tree = load(
        model("TreeModel", outputs('se:feature="standardError"') + node("<True/>", score=1), "a"),
        {"a": "double"},
    )
    assert tree.predict([[0]]).item() == 1
    with pytest.raises(GlassworkError, match=r"<OutputField> with feature=\"standardError\".* line 5"):
        tree.transform([[0]])
