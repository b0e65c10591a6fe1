import numpy as np
import pandas as pd
import pytest

from glasswork import pmml
from tests.pmml.helpers import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.pmml.NoPredictionWarning")
# Each is one machine with no classificationMethod. jpmml-evaluator 0.16, which wrote the expected files, gives
# such a model's first class for every row, even for the four corners of the specification's XOR example.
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
