import numpy as np
import pandas as pd
import pytest

from glasswork import pmml
from tests.pmml import java
from tests.pmml.helpers import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.pmml.NoPredictionWarning")
# Each is one machine with no classificationMethod. jpmml-evaluator 0.16, which wrote the expected files, takes that
# as one against all, ignores alternateTargetCategory, and picks the best of one class, whatever the row.
CONSTANT = ("dmg_svm_classification_cat_predictors", "dmg_svm_classification_cont_predictors")


def test_expected_outputs(shared):
    compared = 0
    for path in sorted(shared.glob("pmml/*/*.*ml")):
        if path.with_suffix(".expected.csv").exists() and path.stem not in CONSTANT:
            estimator, rows = pmml.load(path), pd.read_csv(path.with_suffix(".input.csv"))
            results, expected = estimator.transform(rows), pd.read_csv(path.with_suffix(".expected.csv"))
            for name in expected:
                assert_same(results[name], expected[name])
            np.testing.assert_allclose(
                estimator._numbers(rows), estimator._numbers(rows, flat=False), atol=1e-12
            )
            compared += 1
    assert compared == 48


def test_the_specifications_xor_machine(shared):
    machine = pmml.load(shared / "pmml" / "pmml4s" / f"{CONSTANT[1]}.xml")
    assert machine.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == ["no", "yes", "yes", "no"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CONSTANT)
def test_jpmml_agrees_once_a_binary_machine_states_its_method(shared, tmp_path, name):
    pytest.importorskip("jpmml_evaluator")
    pytest.importorskip("sklearn2pmml")
    pytest.importorskip("pypmml")
    path = shared / "pmml" / "pmml4s" / f"{name}.xml"
    stated, rows = tmp_path / "stated.xml", pd.read_csv(path.with_suffix(".input.csv"))
    stated.write_text(path.read_text().replace(" svmRep", ' classificationMethod="OneAgainstOne" svmRep'))
    assert_same(pmml.load(path).predict(rows), java.jpmml(stated)(rows).iloc[:, 0])
