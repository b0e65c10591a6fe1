"""PMML"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import glasswork as gw
from benchmarks.harness import Row, race, seconds
from tests.pmml import java
from tests.pmml.helpers import document, model, node, outputs, segmentation, simple, table

NAMES = [f"x{index}" for index in range(20)]
FIELDS = dict.fromkeys(NAMES, "double")


def make_rows(count, seed):
    rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, len(NAMES))).round(4), columns=NAMES)
    return rows, rows["x0"] * rows["x1"] + np.sin(2 * rows["x2"]) + rows.iloc[:, 3:].sum(axis=1) / 5


def write_tree(tree, classify):
    """As R and KNIME write one: two opposite predicates at each split, with record counts."""
    left, right, feature, threshold, value, count = (
        array.tolist()
        for array in (
            tree.children_left,
            tree.children_right,
            tree.feature,
            tree.threshold,
            tree.value[:, 0],
            tree.n_node_samples,
        )
    )

    def write(at, predicate):
        if left[at] >= 0:
            low, high = (
                simple(NAMES[feature[at]], test, f"{threshold[at]:.6g}")
                for test in ("lessOrEqual", "greaterThan")
            )
            return node(predicate, write(left[at], low), write(right[at], high))
        if not classify:
            return node(predicate, score=f"{value[at][0]:.6g}", recordCount=count[at])
        counts = {
            label: round(share * count[at]) for label, share in zip(("no", "yes"), value[at], strict=True)
        }
        return node(predicate, counts=counts, score=max(counts, key=counts.get), recordCount=count[at])

    return model("TreeModel", write(0, "<True/>"), NAMES, classify=classify)


def write_forest(trees, classify):
    body = outputs('p:feature="probability" value="yes" dataType="double"') * classify + segmentation(
        "average", trees
    )
    return document(
        model("MiningModel", body, NAMES, classify=classify),
        FIELDS | {"y": ["no", "yes"] if classify else "double"},
    )


def grow(count, rows, classify):
    X, y = make_rows(rows, 0)
    forest = (RandomForestClassifier if classify else RandomForestRegressor)(
        count, max_features="sqrt", random_state=0
    )
    return [write_tree(tree.tree_, classify) for tree in forest.fit(X, y > 0 if classify else y).estimators_]


def races(job, content):
    rows = make_rows(10_000, 1)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pmml"
        path.write_bytes(content)
        ours, rivals = (
            gw.pmml.load(path, n_jobs=1),
            {"jpmml-evaluator": java.jpmml(path), "pypmml": java.pmml4s(path)},
        )
    for predict in (ours.transform, *rivals.values()):
        for _ in range(3):
            predict(rows[:2000])
    for part, target in [(rows, 10), (rows[:100], None)]:
        works = {name: lambda predict=predict, part=part: predict(part) for name, predict in rivals.items()}
        yield race(f"{job}, {len(part):,} rows", lambda part=part: ours.transform(part), works, target)


def case_predict():
    """Every output for a DataFrame of 20 numeric columns, on one thread a side.

    The JVM runs inside the process, which is the faster way for both rivals. Its start, the loading of the
    file and three calls on 2,000 rows are left out for all three.
    """
    yield from races("Forest of 100 full trees", write_forest(grow(100, 2000, True), True))
    yield from races(
        "Linear regression",
        document(
            model("RegressionModel", table(1, **dict.fromkeys(NAMES, 0.5)), NAMES), FIELDS | {"y": "double"}
        ),
    )


_LOAD = """
import sys, time
from pathlib import Path
from glasswork import pmml
started = time.perf_counter()
model = pmml.load(sys.argv[1], n_jobs=1)
loaded = time.perf_counter()
model.predict([[0.0] * model.n_features_in_])
peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
print(loaded - started, time.perf_counter() - loaded, int(peak) / 1000)
"""


def case_load():
    """A fresh process loads a file with no indentation, which packs the most nodes into its size.

    Memory is the whole process's peak on Linux, imports and first prediction included. The first prediction lays
    the trees out on the flat forest and loads the compiled kernels.
    """
    for classify in (False, True):
        trees = grow(10, 4000, classify)
        content = write_forest(trees * -(-50_000_000 // sum(map(len, trees))), classify)
        job = f"{len(content) / 1e6:.0f} MB {'classification' if classify else 'regression'} forest"
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "model.pmml").write_bytes(content)
            printed = subprocess.check_output([sys.executable, "-c", _LOAD, str(Path(folder) / "model.pmml")])
        load, first, memory = map(float, printed.split())
        yield Row(f"{job} of {content.count(b'<Node'):,} nodes: load", load, target=5)
        yield Row(f"{job}: first prediction", first)
        yield Row(f"{job}: peak memory", memory, target=1000, unit="MB")
    small = write_forest(grow(10, 200, True), True)
    yield Row(f"{len(small) / 1e3:.0f} kB forest: load", seconds(lambda: gw.pmml.load(small)))
