"""Inputs and simulators on which a plain implementation is quietly wrong, or loses runs."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

import glasswork as gw
from glasswork import GlassworkError, sensitivity
from tests.sensitivity.helpers import ISHIGAMI, Counted, G, covers, cube, ishigami


def line(X):
    return X[:, 0] + 2 * X[:, 1]


@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_repeated_runs_do_not_flatter_an_emulator(jitter):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (20, 3))
    once = sensitivity.fit_emulator(X, ishigami(X), inputs=ISHIGAMI.inputs, kind="chaos")
    X = np.tile(X, (3, 1)) + jitter * rng.normal(size=(60, 3))
    thrice = sensitivity.fit_emulator(X, ishigami(X), inputs=ISHIGAMI.inputs, kind="chaos")
    assert thrice.error == pytest.approx(once.error, rel=0.01) and thrice.leave_one_out().shape == (60,)
    assert covers(thrice.sobol().total_interval, ISHIGAMI.total).all()


def test_repeats_are_no_flattery_when_every_combination_was_run():
    inputs = {"a": gw.Choice(["x", "y"]), "b": gw.Choice(list("pqrs"))}
    emulator = sensitivity.emulate(lambda runs: 1.0 * (runs.a == "x") + (runs.b == "q"), inputs, runs=24)
    np.testing.assert_allclose(emulator.sobol().total_interval, [[4 / 7] * 2, [3 / 7] * 2], atol=1e-3)


def test_an_emulator_is_unsure_where_no_run_lies():
    X = np.random.default_rng(0).random((40, 2)) * [0.5, 1]
    emulator = sensitivity.fit_emulator(
        X, X[:, 1] + 9 * np.maximum(X[:, 0] - 0.5, 0), inputs=cube(2), kind="chaos"
    )
    assert "of 'x1', so the emulator guesses" in repr(emulator.sobol()) and list(emulator.holes) == ["x1"]
    assert emulator.sobol().total_interval[0, 1] > 0.5
    assert not sensitivity.emulate(line, cube(2), runs=8, kind="chaos").holes


def test_a_list_of_ranges_is_not_taken_for_a_table():
    for ranges in ([(0, 1), (2, 5)], np.array([[0, 1], [0, 1], [0, 9]])):
        with pytest.raises(GlassworkError, match="list of ranges"):
            sensitivity.sobol(line, ranges)
    X = np.random.default_rng(0).random((50, 2)) + np.array([0, 5])
    assert sensitivity.first_order(X, X[:, 0]).first[0] == pytest.approx(1)


def test_masked_and_worded_results_are_failed_runs():
    assert "failed" in repr(sensitivity.sobol(lambda X: np.ma.masked_greater(line(X), 2.9), cube(2)))
    found = sensitivity.sobol(lambda x1, x2: "diverged" if x1 > 0.99 else x1 + x2, cube(2), n=128)
    assert "diverged" in repr(found)
    with pytest.raises(GlassworkError, match="No run has a value for '1'"):
        sensitivity.sobol(lambda X: X * [1, np.nan], cube(2), components=1)


def test_too_many_failures_lose_no_run():
    made = Counted(lambda X: np.where(X[:, 0] > 0.8, np.nan, line(X)))
    with pytest.raises(sensitivity.FailedRuns) as caught:
        sensitivity.emulate(made, cube(2), runs=30)
    mended = Counted(line)
    sensitivity.emulate(mended, cube(2), runs=30, kind="chaos", reuse=caught.value)
    assert mended.runs == 6
    assert sensitivity.analyze(caught.value, method="emulate", kind="chaos", max_failed=0.5).runs == 30


def test_a_function_of_one_run_gets_a_hint():
    with pytest.raises(TypeError, match="vectorized=False"):
        sensitivity.sobol(lambda x: math.sin(x[0]), cube(2))


def test_results_are_told_by_name_and_one_at_a_time():
    experiment = sensitivity.Experiment(cube(2))
    experiment.tell({"x1": 0.1, "x2": 0.2}, {"range": 1, "height": 2})
    experiment.tell(pd.DataFrame({"x1": [0.3], "x2": [0.4]}), pd.DataFrame({"height": [4], "range": [3]}))
    assert experiment.data.frame()["range"].tolist() == [1, 3]


def test_morris_on_levels_and_switches():
    inputs = {"level": gw.Choice(list("pqrs")), "switch": gw.Int(0, 1), "size": (0, 1)}
    found = sensitivity.morris(
        lambda runs: runs["level"].isin(["p", "r"]) + runs["switch"] + runs["size"], inputs, n=400
    )
    np.testing.assert_allclose(found.mu_star, [2 / 3, 1, 1], atol=0.07)


def test_dgsm_does_not_clear_an_input_that_acts_by_a_jump():
    found = sensitivity.dgsm(lambda X: (X[:, 0] > 0.5) + 0.1 * X[:, 1], cube(2))
    assert found.bound_interval[0, 1] > 0.99 and "the output jumps" in repr(found)


@pytest.mark.parametrize("method", ["morris", "efast", "dgsm"])
@pytest.mark.parametrize("problem", [ISHIGAMI, G], ids=["few", "many"])
def test_shuffled_results_are_refused_for_other_designs_too(method, problem):
    for seed in range(5):
        design = sensitivity.sample(problem.inputs, method, seed=seed)
        y = problem.function(design.X)
        assert sensitivity.analyze(design, y).runs == len(y)
        with pytest.raises(GlassworkError, match="another order"):
            sensitivity.analyze(design, np.random.default_rng(seed).permutation(y))


def test_notes_and_other_results_do_not_hide_a_design():
    table = sensitivity.sample(cube(2), n=64).frame()
    table = table.assign(lift=table["x1"] * table["x2"], drag=table["x1"] + 2 * table["x2"], notes="")
    np.testing.assert_allclose(sensitivity.analyze(table, output="drag").total, [0.2, 0.8], atol=0.03)


def test_data_with_no_design_may_lack_run_numbers():
    table = sensitivity.sample(cube(2), "random", n=100).frame().drop(index=[0, 7])
    assert sensitivity.analyze(table.assign(result=table["x1"]), method="delta").runs == 98


@pytest.mark.parametrize("width", [1, 5, 32, 33, 130])
def test_factorial_designs_of_any_width(width):
    weights = np.arange(width) + 1.0
    found = sensitivity.factorial(lambda X: X @ weights + X[:, 0] * X[:, -1], cube(width, -1, 1))
    signs = hadamard(found.runs // 2)[:, :width]
    np.testing.assert_array_equal(found.data.X, np.vstack([signs, -signs]))
    np.testing.assert_allclose(found.main, weights)
