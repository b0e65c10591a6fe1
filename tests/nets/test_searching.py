import numpy as np
import pytest

import glasswork as gw
from glasswork.nets import GRU, LSTM, Adam, Dense, Dropout, Maybe, NetClassifier, NetRegressor, OneOf, Repeat
from glasswork.nets.compiled.trainer import CompiledTrainer
from glasswork.nets.space import unroll
from tests.nets.helpers import sequences, table


def searchable(**options):
    block = [Dense(gw.Choice([1, 24])), Maybe(Dropout(gw.Choice([0.05, 0.6])))]
    return NetRegressor([Repeat(block, gw.Int(1, 2))], learning_rate=gw.Choice([1e-6, 0.02]), **options)


def test_every_value_has_a_key_that_set_params_takes():
    net = searchable(optimizer=Adam(beta1=gw.Float(0.8, 0.9)))
    first, second = "layers__0__copies__0__", "layers__0__copies__1__"
    inside = ["0__units", "1__used", "1__block__rate"]
    chosen = {"layers__0__times": 1, "learning_rate": 0.01, "optimizer__beta1": 0.85}
    chosen |= {
        copy + key: value
        for copy in (first, second)
        for key, value in zip(inside, [24, False, 0.6], strict=True)
    }
    assert set(net.search_space()) == set(chosen)
    idle = net.inactive(chosen)
    assert idle == {first + inside[2], *(second + key for key in inside)}
    described = net.layers
    net.set_params(**{key: value for key, value in chosen.items() if key not in idle})
    assert (unroll(net.layers), net.optimizer) == ([Dense(24)], Adam(beta1=0.85))
    assert described == searchable().layers
    net.set_params(epochs=1).fit(*table())


def test_tied_blocks_and_alternatives():
    net = NetRegressor([Repeat(OneOf([LSTM(gw.Int(2, 9)), GRU(gw.Int(2, 9))]), gw.Int(0, 3), tied=True)])
    chosen = {
        "layers__0__times": 2,
        "layers__0__block__0__pick": 1,
        "layers__0__block__0__options__1__units": 5,
    }
    assert net.inactive(chosen) == {"layers__0__block__0__options__0__units"}
    assert unroll(net.set_params(**chosen).layers) == [GRU(5), GRU(5)]


def test_mistakes_in_a_space_are_named():
    with pytest.raises(gw.GlassworkError, match=r"search spaces.*'learning_rate'.*tune\.search"):
        searchable().fit(*table())
    with pytest.raises(gw.GlassworkError, match="Did you mean 'layers__0__units'"):
        NetRegressor().set_params(layers__0__unit=3)
    with pytest.raises(gw.GlassworkError, match="OneOf"):
        NetRegressor([gw.Choice([Dense(gw.Int(1, 3)), Dense(9)])]).search_space()


@pytest.mark.parametrize("method", ["grid", "random", "bayes", "hyperband"])
def test_each_method_finds_a_network_that_learns(method):
    X, y = table(200)
    options = {} if method == "grid" else {"trials": 24}
    found = gw.tune.search(
        searchable(epochs=18), None, X, y, method=method, objective="r2", cv=2, n_jobs=1, **options
    )
    assert found.best_params["learning_rate"] == 0.02
    assert found.best_score > 0.75
    assert found.best_estimator.score(X, y) > 0.8
    if method == "grid":  # Settings that differ only in layers that are left out are one trial.
        assert len(found.trials) == 2 * (6 + 6 * 6)


def test_hyperband_never_trains_an_epoch_twice(monkeypatch):
    seen, epoch = [], CompiledTrainer.epoch

    def recording(self, turns):
        seen.extend((turn.learning_rate, turn.run.training.inputs.sum(), turn.seed) for turn in turns)
        return epoch(self, turns)

    monkeypatch.setattr(CompiledTrainer, "epoch", recording)
    net = NetRegressor([Dense(4)], learning_rate=gw.Float(1e-4, 0.1, log=True), epochs=9)
    found = gw.tune.search(
        net, None, *table(), method="hyperband", objective="rmse", cv=2, refit=False, n_jobs=1
    )
    assert len(seen) == len(set(seen))
    assert len({rate for rate, _, _ in seen}) * 2 * 9 > len(seen) > 2 * 9
    assert np.isfinite(found.best_score)


def test_a_diverged_trial_is_recorded_and_the_search_goes_on():
    net = NetRegressor([Dense(8)], optimizer="sgd", learning_rate=gw.Choice([1e4, 0.05]), epochs=5)
    found = gw.tune.search(net, None, *table(), method="grid", objective="rmse", cv=2, n_jobs=1)
    assert found.best_params == {"learning_rate": 0.05}
    assert "diverged" in found.trials[0].error


def test_sequence_classifiers_are_tuned_for_f1_under_a_device_cap():
    pytest.importorskip("torch")
    X = sequences(120)[0]
    y = np.where(X[:, -1, 0] > 0.5, "yes", "no")
    layers = [OneOf([GRU(6), LSTM(6)])]
    net = NetClassifier(
        layers, learning_rate=gw.Choice([1e-6, 0.05]), epochs=10, device="cpu:0", per_device=2
    )
    found = gw.tune.search(net, None, X, y, method="grid", objective="f1", cv=2, n_jobs=2)
    assert found.best_params["learning_rate"] == 0.05
    assert found.best_score > 0.7


def test_a_journal_brings_back_promoted_networks(tmp_path):
    def search(**options):
        net = NetRegressor([Dense(gw.Int(2, 9))], optimizer=gw.Choice([Adam(), gw.nets.AdamW()]), epochs=9)
        options |= {"method": "hyperband", "objective": "rmse", "cv": 2, "n_jobs": 1}
        return [
            (trial.params, trial.score) for trial in gw.tune.search(net, None, *table(), **options).trials
        ]

    search(journal=tmp_path / "journal", trials=5)
    assert search(journal=tmp_path / "journal") == search()


@pytest.mark.slow
def test_processes_give_the_same_search_as_one_thread():
    options = {"method": "random", "trials": 6, "objective": "mae", "cv": 2}
    one, two = (
        gw.tune.search(searchable(epochs=5), None, *table(), n_jobs=count, **options) for count in (1, 2)
    )
    assert [trial.score for trial in one.trials] == [trial.score for trial in two.trials]
