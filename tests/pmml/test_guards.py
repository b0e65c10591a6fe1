"""Files that must be refused, and seeded mutations of valid ones."""

import copy
import warnings

import numpy as np
import pytest
from lxml import etree

from glasswork import pmml
from glasswork.core.errors import GlassworkError
from tests.pmml import test_fields, test_kinds, test_trees
from tests.pmml.helpers import document, load, model, node, segmentation, simple, table
from tests.pmml.random_trees import random_forest
from tests.pmml.test_fields import call

FIELDS = {"a": "double", "y": "double"}
PLAIN = model("RegressionModel", table(a=1), "a")


def derived(expression):
    local = (
        f'<LocalTransformations><DerivedField name="z" dataType="double">{expression}</DerivedField>'
        "</LocalTransformations>"
    )
    return model("RegressionModel", local + table(z=1), "a")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('\n<ClusteringModel functionName="clustering"/>', "<ClusteringModel>"),
        (
            model(
                "MiningModel", segmentation("sum", ['<GaussianProcessModel functionName="regression"/>']), "a"
            ),
            "<GaussianProcessModel>",
        ),
        (
            model("MiningModel", segmentation("selectAll", [PLAIN]), "a"),
            '<Segmentation> with multipleModelMethod="selectAll"',
        ),
        (model("RegressionModel", table(more="<SplinePredictor/>"), "a"), "<SplinePredictor>"),
        (
            model("RegressionModel", table().replace("intercept", 'x-clip="1" intercept'), "a"),
            "<RegressionTable> with the attribute x-clip",
        ),
        (model("TreeModel", node("<True/><Shrinkage/>", score=1), "a"), "<Shrinkage>"),
        (
            model("TreeModel", node(simple("a", "near", 1), score=1), "a"),
            '<SimplePredicate> with operator="near"',
        ),
        (derived('<Lag field="a"/>'), "<Lag>"),
        (derived(call("+", "a", "a", '<Aggregate field="a"/>')), "<Aggregate>"),
        (derived(call("gamma", "a")), '<Apply> with function="gamma"'),
        (derived(call("matches", "a", "(?=1)")), "<Apply> with the pattern '(?=1)'"),
        (
            derived(
                '<MapValues outputColumn="o"><FieldColumnPair field="a" column="a"/><TableLocator/></MapValues>'
            ),
            "<TableLocator>",
        ),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_what_is_not_supported_is_refused_by_name_and_line(text, name):
    with pytest.raises(GlassworkError) as refusal:
        load(text, FIELDS)
    assert str(refusal.value).startswith(f"{name} on line 5 ")


@pytest.mark.parametrize("odd", ["<Odd/>\n\n", "<Odd>\n<More/>\n</Odd>\n"])
def test_lines_are_right_in_a_long_file(odd):
    with pytest.raises(GlassworkError, match="<Odd> on line 70005 "):
        load(model("RegressionModel", table() + "\n" * 70_000 + odd, "a"), FIELDS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_and_other_files_are_never_read(tmp_path, encoding):
    secret = tmp_path / "secret.txt"
    secret.write_text("12345")
    laughs = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(9))
    for declaration in (
        f'[<!ENTITY e9 SYSTEM "{secret.as_uri()}">]',
        f'SYSTEM "{secret.as_uri()}"',
        f'[<!ENTITY e0 "1">{laughs}]',
    ):
        text = (
            f"<!DOCTYPE PMML {declaration}>" + document(derived("<Constant>&e9;</Constant>"), FIELDS).decode()
        )
        with pytest.raises(GlassworkError, match="DOCTYPE") as refusal:
            pmml.load(text.encode(encoding))
        assert "12345" not in str(refusal.value)
    with pytest.raises(GlassworkError, match="<include>"):
        load(
            derived(
                f'<include xmlns="http://www.w3.org/2001/XInclude" href="{secret.as_uri()}" parse="text"/>'
            ),
            FIELDS,
        )


def test_size_limit(tmp_path):
    with (tmp_path / "huge.pmml").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(GlassworkError, match="limit of 1,024 MiB"):
        pmml.load(tmp_path / "huge.pmml")


def test_nesting_limits():
    def tree(depth):
        opening = "".join(f'<Node score="{at}">{simple("a", "greaterThan", at)}' for at in range(depth))
        root = node("<True/>", opening + "</Node>" * depth, score=-1)
        return model(
            "MiningModel",
            segmentation(
                "sum", [model("TreeModel", root, "a", 'noTrueChildStrategy="returnLastPrediction"')]
            ),
            "a",
        )

    def negations(depth):
        return derived('<Apply function="not">' * depth + '<FieldRef field="a"/>' + "</Apply>" * depth)

    assert load(tree(2000), FIELDS).predict([[1500.5]]).item() == 1500
    assert load(negations(140), FIELDS).predict([[1]]).item() == 1
    with pytest.raises(GlassworkError, match="limit of 2,048 levels"):
        load(tree(3000), FIELDS)
    with pytest.raises(GlassworkError, match="limit of 150 levels"):
        load(negations(160), FIELDS)


def test_definitions_that_never_end(monkeypatch):
    def define(name, body):
        return f'<DefineFunction name="{name}"><ParameterField name="a"/>{body}</DefineFunction>'

    with pytest.raises(GlassworkError, match="depends on itself"):
        load(derived(call("f", "a")), FIELDS, define("f", call("f", "a")))
    with pytest.raises(GlassworkError, match="'z', which is not defined"):
        load(derived('<FieldRef field="z"/>'), FIELDS)
    monkeypatch.setattr("glasswork.pmml.expressions.MAX_EXPANSION", 1000)
    doubling = define("f0", call("abs", "a")) + "".join(
        define(f"f{n + 1}", call("+", *[call(f"f{n}", "a")] * 2)) for n in range(40)
    )
    with pytest.raises(GlassworkError, match="limit of 1,000 steps"):
        load(derived(call("f40", "a")), FIELDS, doubling)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "well-formed"), (b"<html/>", "not PMML"), (b"<PMML/>", "DataDictionary")]
)
def test_other_files(content, cause):
    with pytest.raises(GlassworkError, match=cause):
        pmml.load(content)


@pytest.fixture(scope="module")
def valid_files():
    """The documents that the other tests write, and some random forests."""
    files, original = [random_forest(seed) for seed in range(4)], pmml.load

    def keep(content):
        files.append(content)
        return original(content)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(pmml, "load", keep)
        for module in (test_fields, test_kinds, test_trees):
            for name, test in list(vars(module).items()):
                if name.startswith("test_") and "flat_forest" not in name:
                    cases = test.pytestmark[0].args[1] if hasattr(test, "pytestmark") else [()]
                    for case in cases if name == "test_expressions" else cases[:2]:
                        test(*case)
    return files


ODD_VALUES = [
    "",
    "0",
    "-1",
    "1e999",
    "-inf",
    "nan",
    "1e18",
    "2.5",
    "x",
    "a",
    "y",
    "true",
    "string",
    "date",
    "classification",
    "regression",
]


def mutate(content, random):
    if random.random() < 0.1:
        at = random.integers(len(content))
        return content[:at] + random.bytes(random.integers(3)) + content[at + random.integers(20) :]
    root = etree.fromstring(content)
    elements = list(root.iter(etree.Element))[1:]
    for _ in range(random.integers(1, 3)):
        element, other = (elements[at] for at in random.integers(len(elements), size=2))
        action, names, parent = random.integers(8), element.keys(), element.getparent()
        if action < 4 and names:
            name, choices = random.choice(names), ODD_VALUES if action < 2 else other.values() or [""]
            element.attrib.pop(name) if action == 3 else element.set(name, random.choice(choices))
        elif action == 4 and parent is not None:
            parent.remove(element)
        elif action == 5:
            element.tag = other.tag
        elif action == 6 and parent is not None:
            parent.append(copy.deepcopy(element if random.random() < 0.5 else other))
        else:
            element.text = random.choice(ODD_VALUES)
    return etree.tostring(root)


def fuzz(files, seeds):
    loaded = 0
    for seed in seeds:
        random = np.random.default_rng(seed)
        content = mutate(files[seed % len(files)], random)
        try:
            with warnings.catch_warnings(action="error"):
                warnings.simplefilter("ignore", pmml.NoPredictionWarning)
                estimator = pmml.load(content)
                rows = random.choice(
                    np.array([0, 1, 2.5, None, "x"], dtype=object), (8, estimator.n_features_in_)
                )
                loaded += len(estimator.predict(rows)) == 8
                estimator.to_model()
                getattr(estimator, "predict_proba", estimator.predict)(rows)
                estimator.transform(rows)
        except GlassworkError:
            continue
        except Exception as error:
            error.add_note(f"Seed {seed}")
            raise
    return loaded / len(seeds)


def test_a_mutated_file_works_or_is_refused(valid_files):
    assert 0.1 < fuzz(valid_files, range(800)) < 0.9


@pytest.mark.slow
def test_many_mutations(valid_files):
    assert 0.1 < fuzz(valid_files, range(800, 8000)) < 0.9


@pytest.mark.slow
def test_mutations_of_real_files(shared):
    files = [
        path.read_bytes() for path in sorted(shared.glob("pmml/*/*.*ml")) if path.stat().st_size < 20_000
    ]
    assert 0.1 < fuzz(files, range(2000)) < 0.9
