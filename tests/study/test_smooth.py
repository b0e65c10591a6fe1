"""The main job on tables with little noise."""

import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from benchmarks.reactors import PUBLISHED, reactor_error
from glasswork.core.metrics import get_metric
from glasswork.study.portfolio.jumps import _step_costs, find_jumps


def simulated(response, rows, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (rows, 4)), columns=list("abcd"))
    return table.assign(y=response(table))


def switching(table):
    return np.sin(2 * table["a"]) + table["b"] * table["c"] + (table["b"] > 0.3) * (2 + table["a"])


def learners_of(study):
    return " ".join(map(str, study.leaderboard().to_numpy().ravel()))


def test_step_costs_match_one_product_for_each_cut():
    random = np.random.default_rng(0)
    root, order = random.normal(size=(12, 12)), random.permutation(12)
    steps = [np.isin(np.arange(12), order[: count + 1]) for count in range(12)]
    np.testing.assert_allclose(
        _step_costs(root @ root.T, order), [step @ root @ root.T @ step for step in steps]
    )


def test_a_jump_is_placed_between_its_two_nearest_rows():
    table = simulated(switching, 300)
    column, cut = find_jumps(table[list("abcd")].to_numpy(), table[["y"]].to_numpy(), seed=0)[0]
    assert column == 1
    assert ((table["b"] > cut) == (table["b"] > 0.3)).all()


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_constants_have_no_jumps(seed):
    table = simulated(lambda table: np.sin(2 * table["a"]), 300, seed)
    noisy = table["y"] + 0.2 * np.random.default_rng(seed + 9).normal(size=300)
    assert find_jumps(table[list("abcd")].to_numpy(), np.column_stack([noisy, np.ones(300)]), seed) == []


def test_a_response_that_jumps_is_learned_stored_and_explained(tmp_path):
    new = simulated(switching, 200, seed=1)
    new = new[(new["b"] - 0.3).abs() > 0.02]  # Nothing says where between two training rows the jump lies.
    gw.run(simulated(switching, 300), "y", n_jobs=1).save(tmp_path / "model.study")
    study = gw.load(tmp_path / "model.study")
    assert "with jumps" in learners_of(study)
    assert get_metric("r2")(new["y"], study.predict(new)) > 0.998
    why = study.explain(new.head(3))
    np.testing.assert_allclose(why.values.sum(axis=1) + why.base, study.predict(new.head(3)), atol=1e-6)


def test_a_power_law_gets_a_network_on_log_scales(tmp_path):
    def power_law(rows, seed):
        table = simulated(lambda table: 0, rows, seed)
        table[["a", "b"]] = 10 ** (3 * table[["a", "b"]])
        noise = 0.1 * np.random.default_rng(seed + 7).normal(size=rows)
        return table.assign(y=np.tanh(np.log10(table["a"] / table["b"])) * (2 + table["c"]) + noise)

    new = power_law(200, seed=1)
    gw.run(power_law(400, seed=0), "y", n_jobs=1).save(tmp_path / "model.study")
    study = gw.load(tmp_path / "model.study")
    assert "log scales" in study.leaderboard()["model"].iloc[0]
    assert get_metric("r2")(new["y"], study.predict(new)) > 0.99
    odd = new.head(3).assign(a=[0, -1e-3, np.nan])
    why = study.explain(odd)
    np.testing.assert_allclose(why.values.sum(axis=1) + why.base, study.predict(odd), atol=1e-6)
    assert np.abs(study.predict(odd)).max() < 6


def test_a_noisy_table_pays_for_no_more_than_one_process():
    noise = np.random.default_rng(5).normal(size=200)
    tried = learners_of(gw.run(simulated(lambda table: table["a"] + noise, 200), "y", n_jobs=1))
    assert tried.count("Gaussian process") == 1
    assert "Neural" not in tried


@pytest.mark.slow
def test_a_network_beats_trees_where_there_are_too_many_rows_for_a_process(tmp_path):
    def tangled(table):
        return np.sin(3 * table["a"] * table["b"] + table["c"]) + table["c"] * table["d"]

    new = simulated(tangled, 500, seed=1)
    gw.run(simulated(tangled, 6000), "y", n_jobs=1).save(tmp_path / "model.study")
    study = gw.load(tmp_path / "model.study")
    assert any(isinstance(part.engine, gw.nets.Network) for part in study.predictor.parts)
    assert get_metric("r2")(new["y"], study.predict(new)) > 0.9995


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_reactor_scores_are_beaten(name, shared):
    train, test = gw.datasets.load(name, folder=shared / "reactor").split(seed=0)
    assert reactor_error(train, test) < 1 - PUBLISHED[name]
