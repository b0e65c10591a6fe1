import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glasswork as gw
from glasswork import GlassworkError, sensitivity
from glasswork.sensitivity import Inputs, sobol
from tests.sensitivity.helpers import EXPONENTIAL, ISHIGAMI, Counted, G, covers, cube, ishigami, total

INPUTS = ISHIGAMI.inputs


@pytest.mark.parametrize("problem", [ISHIGAMI, G, EXPONENTIAL])
def test_indices_match_closed_forms(problem):
    found = sobol(problem.function, problem.inputs, n=8192)
    assert found.runs == 8192 * (len(problem.inputs) + 2)
    assert found.first_interval.shape == (len(problem.inputs), 2)
    np.testing.assert_allclose(found.first, problem.first, atol=0.015)
    np.testing.assert_allclose(found.total, problem.total, atol=0.015)
    assert (
        covers(found.first_interval, problem.first).all()
        and covers(found.total_interval, problem.total).all()
    )
    assert not any("out of order" in remark for remark in found.remarks())


def test_intervals_agree_with_a_plain_bootstrap():
    found = sobol(ishigami, INPUTS, n=2048)
    blocks = found.data.y.reshape(-1, 5) - found.data.y.mean()
    drawn = blocks[np.random.default_rng(0).integers(2048, size=(400, 2048))]
    first = (drawn[..., 4] * (drawn[..., 1] - drawn[..., 0])).mean(axis=1) / drawn[..., [0, 4]].var(
        axis=(1, 2)
    )
    assert np.ptp(found.first_interval[0]) / 2 == pytest.approx(1.96 * first.std(), rel=0.1)


def test_second_order_finds_the_one_interaction():
    found = sobol(ishigami, INPUTS, n=4096, second_order=True)
    assert found.runs == 4096 * 8
    pairs = found.interactions().frame()
    assert tuple(pairs.loc[0, ["input", "with"]]) == ("x1", "x3")
    np.testing.assert_allclose(pairs["second"], [0.243684, 0, 0], atol=0.02)
    assert found.second[2, 0] == found.second[0, 2]
    with pytest.raises(GlassworkError, match="second_order=True"):
        sobol(ishigami, INPUTS, n=16).interactions()


def test_groups_and_levels():
    grouped = sobol(ishigami, Inputs(INPUTS, groups={"odd": ["x1", "x3"]}), n=4096)
    assert grouped.names == ("odd", "x2")
    np.testing.assert_allclose([grouped.first, grouped.total], [[0.557589, 0.442411]] * 2, atol=0.01)

    def spring(runs):
        return runs["angle"] + runs["mass"] + (runs["spring"] == "hard")

    inputs = {"angle": [0, 1], "mass": stats.norm(5, 1), "spring": gw.Choice(["soft", "hard"])}
    np.testing.assert_allclose(sobol(spring, inputs).total, np.array([1, 12, 3]) / 16, atol=0.01)


def test_tolerance_runs_until_tight_and_repeats_nothing():
    counted = Counted(ishigami)
    found = sobol(counted, INPUTS, tolerance=0.02)
    assert counted.runs == found.runs
    assert np.abs(found.total_interval - found.total[:, None]).max() <= 0.02
    np.testing.assert_array_equal(found.data.y, ishigami(found.data.X))
    assert "was not reached" in repr(sobol(G.function, G.inputs, tolerance=0.0001, n=512))


@pytest.mark.parametrize("options", [{}, {"output": 1}, {"components": 2}])
def test_tolerance_with_many_outputs_groups_and_failures(options):
    def pair(X):
        outputs = np.column_stack([1e6 + ishigami(X), np.abs(X[:, 0]) * X[:, 1] + X[:, 2], np.ones(len(X))])
        return np.where((X[:, :1] * 1e4 % 1 < 0.001), np.nan, outputs)

    inputs = Inputs(INPUTS, groups={"even": ["x2"]})
    found, many = (
        sobol(pair, inputs, second_order=True, **options, **size)
        for size in ({"tolerance": 0.01}, {"n": 2**15})
    )
    assert found.runs < 20_000
    for measure in ("first", "total", "second"):
        np.testing.assert_allclose(
            *(getattr(each.aggregated or each, measure) for each in (found, many)), atol=0.015
        )


def test_one_failed_run_costs_its_block():
    def flawed(X):
        return np.where(np.arange(len(X)) == 77, np.nan, ishigami(X))

    found = sobol(flawed, INPUTS)
    np.testing.assert_allclose(found.total, sobol(ishigami, INPUTS).total, atol=0.005)
    assert "1 of 5,120 runs failed" in repr(found) and "1 of 1,024 blocks" in repr(found)


def test_many_failures_say_where_they_cluster():
    with pytest.raises(GlassworkError, match=r"cluster where 'x2' > (2\.[45]\d*): 100% fail there, and 0%"):
        sobol(lambda X: np.where(X[:, 1] > 2.5, np.inf, ishigami(X)), INPUTS)
    inputs = {"a": (0, 1), "gear": gw.Choice(["low", "high", "reverse"])}
    with pytest.raises(GlassworkError, match="'gear' is 'high'"):
        sobol(lambda runs: runs["a"].where(runs["gear"] != "high"), inputs)


@pytest.mark.parametrize(("shift", "scale"), [(100, 1), (1e8, 1), (0, 1e-30), (5, -3)])
def test_indices_do_not_depend_on_the_outputs_units(shift, scale):
    plain, moved = sobol(ishigami, INPUTS), sobol(lambda X: shift + scale * ishigami(X), INPUTS)
    np.testing.assert_allclose(moved.frame(), plain.frame(), atol=1e-6)


def test_a_time_series_gives_indices_by_step_and_aggregated():
    steps = np.linspace(0, 1, 11)

    def series(X):
        return pd.DataFrame(np.outer(X[:, 0], steps) + np.outer(X[:, 1], steps**2), columns=steps.round(1))

    found = sobol(series, cube(2))
    assert found.first.shape == (11, 2) and found.first_interval.shape == (11, 2, 2)
    assert np.isnan(found.first[0]).all() and "never vary: '0.0'" in repr(found)
    np.testing.assert_allclose(found.total[1:, 0], 1 / (1 + steps[1:] ** 2), atol=0.01)
    assert found.aggregated.total[0] == pytest.approx(
        (steps**2).sum() / (steps**2 + steps**4).sum(), abs=0.01
    )
    np.testing.assert_allclose(sobol(series, cube(2), output="0.5").total, found.total[5])

    components = sobol(series, cube(2), components=5)
    assert components.outputs == ("PC1", "PC2")
    np.testing.assert_allclose(components.aggregated.total, found.aggregated.total)
    np.testing.assert_allclose(sensitivity.analyze(found, components=0.9).total[0], components.total[0])


def test_a_large_design_is_streamed():
    counted = Counted(total)
    sobol(total, cube(2), n=8)
    tracemalloc.start()
    found = sobol(counted, cube(100), n=2048)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < found.runs * 100 * 8 / 8 and max(counted.batches) < found.runs / 50
    np.testing.assert_allclose(found.total, 0.01, atol=0.002)


def test_a_negative_estimate_is_shown_as_indistinguishable_from_zero():
    found = next(
        found for seed in range(20) if (found := sobol(ishigami, INPUTS, n=64, seed=seed)).first[2] < -0.01
    )
    assert covers(found.first_interval[2], 0) and "indistinguishable from zero: first of 'x3'" in repr(found)


def test_seed_zero_is_a_seed_and_global_state_is_untouched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    frames = [sobol(ishigami, INPUTS, n=100, seed=seed).frame() for seed in (0, 0, 1)]
    assert frames[0].equals(frames[1]) and not frames[0].equals(frames[2])
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_convergence_ends_at_the_result_and_begins_at_its_first_runs():
    steps = sobol(ishigami, INPUTS, n=256).convergence().steps
    assert [step.runs for step in steps] == [80, 160, 320, 640, 1280]
    np.testing.assert_allclose(steps[2].first, sobol(ishigami, INPUTS, n=64).first)


def test_dependence_is_refused_unless_it_stays_in_a_group():
    normal, correlation = dict.fromkeys("abc", stats.norm()), {("a", "b"): 0.5}
    with pytest.raises(GlassworkError, match=r"'a' and 'b' move together.*shapley"):
        sobol(total, Inputs(normal, correlation=correlation))
    found = sobol(total, Inputs(normal, correlation=correlation, groups={"ab": ["a", "b"]}))
    np.testing.assert_allclose(found.first, [0.75, 0.25], atol=0.01)


def test_bad_input_is_named():
    for function, options, message in [
        (lambda X: np.ones(len(X)), {}, "same in every run"),
        (lambda X: 1e-100 * X[:, 0], {}, "Rescale"),
        (lambda x: x[0] + x[1], {}, "vectorized=False"),
        (lambda X: ["a"] * len(X), {}, "real numbers"),
        (ishigami, {"n": 0}, "n must be"),
        (ishigami, {"confidence": 95}, "confidence must be"),
        (ishigami, {"jurnal": "x"}, "Did you mean 'journal'"),
        (np.zeros((9, 3)), {}, "first_order"),
    ]:
        with pytest.raises(GlassworkError, match=message):
            sobol(function, INPUTS, **options)
