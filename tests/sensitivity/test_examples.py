import runpy
from pathlib import Path

import numpy as np
import pytest

from glasswork import datasets, sensitivity
from tests.sensitivity.helpers import ISHIGAMI, covers

pytestmark = pytest.mark.slow


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, *arguments: runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py")[
        "main"
    ](*arguments)


def test_ishigami(example):
    expected = np.tile(np.column_stack([ISHIGAMI.first, ISHIGAMI.total]), 3)
    np.testing.assert_allclose(example("ishigami"), expected, atol=0.03)


def test_catapult(example):
    found, truth = example("catapult")
    assert found.runs == 15 and found.total.argmax() == truth.total.argmax()
    assert covers(found.total_interval, truth.total).all()


def test_epidemic(example):
    found = example("epidemic")
    assert found.first[0, found.names.index("first_cases")] == pytest.approx(1, abs=0.01)
    assert found.names[found.aggregated.total.argmax()] == "contact_rate"


def test_reactor(example, shared):
    emulator, found = example("reactor_sensitivity", shared / "reactor")
    assert emulator.error.max() < 0.02
    direct = sensitivity.first_order(*datasets.load("mit_reactor", folder=shared / "reactor"))
    np.testing.assert_allclose(found.aggregated.first, direct.aggregated.first, atol=0.04)
