"""Fresh exports and random trees, against jpmml-evaluator and the reader behind pypmml."""

import shutil

import pytest

from glasswork import pmml
from tests.pmml import java
from tests.pmml.helpers import assert_same
from tests.pmml.random_trees import STRATEGIES, random_forest, random_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
# pmml4s cannot read the first, and differs from jpmml-evaluator on the others.
ONE_ORACLE = ("pair", "forest", "forest-gaps", "derived", "hard-voting", "xgboost-three")


@pytest.fixture(autouse=True)
def _needs_java():
    for package in ("sklearn2pmml", "jpmml_evaluator", "pypmml", "xgboost"):
        pytest.importorskip(package)
    if not shutil.which("java"):
        pytest.skip("needs Java")


def test_fresh_exports_on_gaps_and_unseen_categories(tmp_path):
    from tests.pmml.exports import make_table, pipelines

    (training, targets), (rows, _) = make_table(400, 0), make_table(300, 1, unseen=True)
    for name, (pipeline, target) in pipelines().items():
        path = tmp_path / f"{name}.pmml"
        try:
            java.export(pipeline.fit(training, targets[target]), path)
        except Exception as error:
            if "Scikit-Learn version" in str(error):
                pytest.skip(f"sklearn2pmml says: {error}")
            raise
        results = pmml.load(path).transform(rows)
        for column, expected in java.jpmml(path)(rows).items():
            assert_same(results[column], expected)
        if name not in ONE_ORACLE:
            second = java.pmml4s(path)(rows)
            for column in second.columns.intersection(results.columns):
                assert_same(results[column], second[column])


def test_random_forests(tmp_path):
    for seed in range(80):
        # jpmml-evaluator has the first four strategies.
        (tmp_path / "forest.pmml").write_bytes(random_forest(seed, STRATEGIES[:4]))
        results = pmml.load(tmp_path / "forest.pmml").transform(random_rows(seed))
        for column, expected in java.jpmml(tmp_path / "forest.pmml")(random_rows(seed)).items():
            assert_same(results[column], expected)
