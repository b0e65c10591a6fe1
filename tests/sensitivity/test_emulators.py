import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glasswork as gw
from glasswork import GlassworkError, sensitivity
from glasswork.sensitivity import Experiment, Inputs, emulate, fit_emulator
from tests.sensitivity.helpers import (
    ISHIGAMI,
    STEPS,
    Counted,
    G,
    correlated_sum,
    covers,
    cube,
    ishigami,
    total,
)

MIXED = Inputs(
    {
        "a": (0, 2),
        "b": stats.norm(1, 0.5),
        "c": stats.lognorm(0.8),
        "kind": gw.Choice(["p", "q", "r"]),
        "count": gw.Int(1, 4),
        "fixed": 2.0,
    },
    groups={"ac": ["a", "c"]},
)


def mixed(runs):
    gain = runs["kind"].map({"p": 1, "q": 2, "r": 0.5})
    return (
        1000 + gain * np.sin(runs["a"]) + runs["b"] * (runs["count"] / 3 + runs["a"]) + np.log(runs["c"]) / 2
    )


def test_a_hundred_runs_settle_ishigami():
    counted = Counted(ishigami)
    emulator = emulate(counted, ISHIGAMI.inputs, runs=100)
    found = emulator.sobol(second_order=True)
    assert counted.runs == found.runs == 100 and list(emulator.errors) == ["gp", "chaos", "forest"]
    assert emulator.error == emulator.errors.min(axis=None) and "leave-one-out error" in repr(found)
    np.testing.assert_allclose([found.first, found.total], [ISHIGAMI.first, ISHIGAMI.total], atol=0.002)
    assert found.second[0, 2] == pytest.approx(0.243684, abs=0.002)
    curve = emulator.main_effects().curves["x2"]
    np.testing.assert_allclose(curve["mean"], 7 * np.sin(curve["value"]) ** 2, atol=0.02)


@pytest.mark.parametrize("kind", ["gp", "chaos", "forest"])
def test_integrals_equal_sampling_the_emulator(kind):
    emulator = emulate(mixed, MIXED, runs=50, kind=kind)
    exact, sampled = emulator.sobol(second_order=True), sensitivity.sobol(emulator, n=4096, second_order=True)
    for measure in ("first", "total", "second"):
        np.testing.assert_allclose(getattr(exact, measure), getattr(sampled, measure), atol=0.012)
    runs = sensitivity.sample(MIXED, "even", n=2048).X
    expected = [emulator.predict(runs.assign(kind=level)).mean() for level in "pqr"]
    np.testing.assert_allclose(emulator.main_effects().curves["kind"]["mean"], expected, atol=0.02)
    truth = sensitivity.sobol(mixed, MIXED, n=4096)
    assert covers(exact.total_interval, truth.total, slack=0.002).all()


def test_closed_forms_do_not_cancel_on_many_noiseless_runs():
    X = sensitivity.sample(cube(3), "even", n=600).X
    found = fit_emulator(X, X @ [1, 2, 3] + X[:, 0] ** 2, inputs=cube(3), kind="gp").sobol()
    variances = np.array([61 / 180, 4 / 12, 9 / 12])
    np.testing.assert_allclose([found.first, found.total], [variances / variances.sum()] * 2, atol=1e-3)


def test_the_kind_suits_the_response():
    assert emulate(STEPS.function, STEPS.inputs, runs=80).kinds == ("forest",)
    assert emulate(lambda X: np.exp(-((X - 0.4) ** 2) @ [6, 4, 2]), cube(3), runs=40).kinds == ("gp",)


def test_noise_is_not_mistaken_for_a_fit():
    rng = np.random.default_rng(0)
    emulator = fit_emulator(rng.random((40, 8)), rng.normal(size=40))
    assert emulator.error > 0.7 and "rough emulator" in repr(emulator.sobol())
    assert np.ptp(emulator.sobol().total_interval, axis=1).min() > 0.4


@pytest.mark.parametrize("steps", [3, 30])
def test_many_outputs(steps):
    times = np.linspace(0, 2, steps)
    emulator = emulate(lambda X: np.outer(X[:, 0], times) + np.outer(X[:, 1], times**2), cube(2), runs=12)
    found = emulator.sobol()
    assert np.isnan(found.total[0]).all() and emulator.predict([[0.5, 0.5]]).shape == (1, steps)
    np.testing.assert_allclose(found.total[1:, 0], 1 / (1 + times[1:] ** 2), atol=1e-3)
    assert found.aggregated.first[0] == pytest.approx(
        (times**2).sum() / (times**2 + times**4).sum(), abs=1e-3
    )
    assert emulator.main_effects(-1).curves["x2"]["mean"].iloc[-1] == pytest.approx(5, abs=1e-3)


def test_dependent_inputs_get_shapley_effects():
    inputs, effects = correlated_sum(0.7)
    emulator = emulate(total, inputs, runs=30)
    with pytest.raises(GlassworkError, match="shapley"):
        emulator.sobol()
    assert covers(emulator.indices().effects_interval, effects).all()


def test_existing_runs_with_a_gap_are_refused_by_name():
    table = pd.DataFrame({"a": [1, 2, np.nan, 4, 5], "y": range(5)})
    with pytest.raises(GlassworkError, match="'a' is missing in row 3"):
        fit_emulator(table, "y")


@pytest.mark.parametrize("criterion", ["variance_reduction", "largest_variance"])
def test_ask_goes_where_nothing_is_known(criterion):
    experiment = Experiment(cube(2), criterion=criterion)
    X = sensitivity.sample({"x1": (0, 0.5), "x2": (0, 1)}, "even", n=16).X
    experiment.tell(X, np.sin(6 * X[:, 0]) + np.cos(5 * X[:, 1]))
    first, second = experiment.ask(), experiment.ask()
    assert min(first["x1"][0], second["x1"][0]) > 0.6 and np.abs(first - second).max(axis=None) > 0.1


def test_ask_and_tell_survive_a_failed_run():
    experiment = Experiment(MIXED)
    for count in (6, 10, 10):
        runs = experiment.ask(count)
        experiment.tell(runs, mixed(runs).mask(runs.index == 0))
    assert len(experiment.data) == 26 and experiment.emulator("gp").error < 0.3


def test_a_sequential_budget_is_spent_exactly():
    counted = Counted(G.function)
    emulator = emulate(counted, G.inputs, runs=40, sequential="variance_reduction", kind="gp")
    assert counted.runs == emulator.runs == 40 and len(counted.batches) > 5
    assert emulator.sobol().total.argmax() == 0
