"""Writing small PMML documents, and comparing results."""

import numpy as np
import pandas as pd

from glasswork import pmml


def document(model, fields, dictionary="", producer="Tests"):
    """`fields` maps each name to "double", a list of levels, or the DataField's own XML."""
    declared = []
    for name, kind in fields.items():
        if isinstance(kind, list):
            values = "".join(f'<Value value="{level}"/>' for level in kind)
            kind = f'<DataField name="{name}" optype="categorical" dataType="string">{values}</DataField>'
        elif not kind.startswith("<"):
            optype = "categorical" if kind in ("string", "boolean") else "continuous"
            kind = f'<DataField name="{name}" optype="{optype}" dataType="{kind}"/>'
        declared.append(kind)
    return (
        f'<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header><Application name="{producer}"/></Header>\n'
        f"<DataDictionary>{''.join(declared)}</DataDictionary>\n"
        f"<TransformationDictionary>{dictionary}</TransformationDictionary>\n{model}</PMML>"
    ).encode()


def model(tag, body, inputs, attributes="", classify=False, target="y"):
    """`inputs` holds names, each perhaps followed by a colon and the attributes of its MiningField."""
    schema = "".join('<MiningField name="{}" {}/>'.format(*item.partition(":")[::2]) for item in inputs)
    schema += f'<MiningField name="{target}" usageType="target"/>' * bool(target)
    function = "classification" if classify else "regression"
    return (
        f'<{tag} functionName="{function}" {attributes}><MiningSchema>{schema}</MiningSchema>\n{body}</{tag}>'
    )


def load(*arguments, **options):
    return pmml.load(document(*arguments, **options))


def simple(field, operator, value=""):
    return f'<SimplePredicate field="{field}" operator="{operator}"' + (
        f' value="{value}"/>' if value != "" else "/>"
    )


def among(field, members, operator="isIn"):
    return (
        f'<SimpleSetPredicate field="{field}" booleanOperator="{operator}">'
        f'<Array type="string">{members}</Array></SimpleSetPredicate>'
    )


def compound(operator, *parts):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(parts)}</CompoundPredicate>'


def node(predicate, *children, counts=None, **attributes):
    shares = "".join(f'<ScoreDistribution value="{k}" recordCount="{v}"/>' for k, v in (counts or {}).items())
    listed = "".join(f' {name}="{value}"' for name, value in attributes.items() if value is not None)
    return f"<Node{listed}>{predicate}{shares}\n{''.join(children)}</Node>"


def table(intercept=0, category=None, more="", **slopes):
    terms = "".join(
        f'<NumericPredictor name="{name}" coefficient="{slope}"/>' for name, slope in slopes.items()
    )
    named = "" if category is None else f' targetCategory="{category}"'
    return f'<RegressionTable intercept="{intercept}"{named}>{terms}{more}</RegressionTable>'


def segmentation(method, models, attributes="", predicates=None, weights=None):
    segments = [
        f'<Segment id="{at + 1}" weight="{weights[at] if weights else 1}">'
        f"{predicates[at] if predicates else '<True/>'}{one}</Segment>\n"
        for at, one in enumerate(models)
    ]
    return f'<Segmentation multipleModelMethod="{method}" {attributes}>{"".join(segments)}</Segmentation>'


def outputs(*fields):
    """Each field is `name:attributes`."""
    listed = "".join('<OutputField name="{}" {}/>'.format(*item.partition(":")[::2]) for item in fields)
    return f"<Output>{listed}</Output>"


def assert_same(found, expected, tolerance=1e-6):
    """Two columns agree, as numbers if they can be read as such and as text otherwise, and in their gaps."""
    found, expected = pd.Series(list(found)), pd.Series(list(expected))
    assert found.isna().tolist() == expected.isna().tolist()
    found, expected = found.dropna(), expected.dropna()
    try:
        numbers = found.astype(float), expected.astype(float)
    except ValueError:
        assert found.astype(str).tolist() == expected.astype(str).tolist()
    else:
        np.testing.assert_allclose(*numbers, rtol=tolerance, atol=tolerance)
