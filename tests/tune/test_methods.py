"""One contract for every method, then what is particular to each."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import StandardScaler

from glasswork import tune
from glasswork.tune import engine, run
from glasswork.tune.pruning import Race
from tests.tune.helpers import CALLS, Bowl, Descent, Together, bowl_data, regression, trace

METHODS = ["grid", "random", "bayes", "tpe", "hyperband", "stagewise"]
STEPS = {"a": tune.Float(0, 1, step=0.05), "b": tune.Float(0, 1, step=0.1)}
SMOOTH = {"a": tune.Float(0, 1), "b": tune.Float(0, 1)}


def search(method, estimator=None, space=STEPS, **options):
    method = tune.Hyperband(least=5) if method == "hyperband" else method
    options = {"trials": 16, "cv": 3, "refit": False, "prune": True, "n_jobs": 1} | options
    return tune.search(estimator or Bowl(), space, *bowl_data(), method=method, **options)


@pytest.mark.parametrize("method", METHODS)
def test_the_same_for_any_n_jobs_and_a_shorter_search_is_a_prefix(method):
    whole = trace(search(method))
    assert len(whole) == 16
    assert trace(search(method, n_jobs=3, threads=True)) == whole
    assert trace(search(method, trials=13)) == whole[:13]


@pytest.mark.parametrize("method", METHODS)
def test_a_budget_cuts_the_sequence_and_trials_repeats_it(method, monkeypatch, calls):
    clock = SimpleNamespace(monotonic=lambda: len(calls))
    for module in engine, run:
        monkeypatch.setattr(module, "time", clock)
    found = search(method, trials=None, budget=14)
    assert found.stopped == "budget"
    assert len(calls) == 14
    assert f"trials={len(found.trials)} repeats" in repr(found)
    assert trace(search(method, trials=len(found.trials))) == trace(found)


def test_the_first_workable_trial_outlasts_any_budget():
    found = search("grid", space={"a": [-1.0, 0.5, 0.3]}, budget=0)
    assert [trial.complete for trial in found.trials] == [False, True]


def interrupt_after(monkeypatch, fits):
    original, count = Bowl.fit, itertools.count()

    def fit(self, X, y):
        if next(count) == fits:
            raise KeyboardInterrupt
        return original(self, X, y)

    monkeypatch.setattr(Bowl, "fit", fit)


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_gives_the_best_so_far_and_the_journal_finishes_the_job(method, monkeypatch, tmp_path, calls):
    whole, fits = trace(search(method)), len(calls)
    calls.clear()
    interrupt_after(monkeypatch, 20)
    cut = search(method, journal=tmp_path)
    assert cut.stopped == "interrupt"
    assert 0 < len(cut.trials) < 16
    assert trace(search(method, journal=tmp_path)) == whole
    assert len(calls) == fits


def test_ctrl_c_with_nothing_finished_is_passed_on(monkeypatch):
    interrupt_after(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        search("grid")


@pytest.mark.parametrize("method", ["random", "bayes", "tpe"])
def test_a_small_space_is_exhausted_without_repeats(method, calls):
    found = search(
        method, space={"a": [-1.0, 0.3, 0.5], "kind": ["bad", "good", "worse"]}, trials=40, prune=False
    )
    assert len(found.trials) == 9
    assert len(calls) == 27
    assert found.best_params == {"a": 0.3, "kind": "good"}


def test_bayes_beats_random():
    space = SMOOTH | {"kind": ["bad", "good", "worse"]}
    scores = {
        method: np.mean([search(method, space=space, trials=24, seed=seed).best_score for seed in range(3)])
        for method in ("bayes", "random")
    }
    assert scores["bayes"] < 0.16 < scores["random"]


def test_pruning_saves_fits_and_keeps_the_winner(calls):
    pruned = search("random", space=SMOOTH, trials=40, cv=5)
    assert len(calls) < 0.5 * 40 * 5
    assert pruned.best_params == search("random", space=SMOOTH, trials=40, cv=5, prune=False).best_params
    assert all(len(trial.fold_scores) <= 2 for trial in pruned.trials if trial.pruned)


def test_stages_start_from_the_best_so_far(calls):
    stages = [{"a": [0.0, 0.3, 0.9], "kind": ["bad", "good"]}, {"b": [0.1, 0.7, 0.8]}]
    found = search("stagewise", space=stages, prune=False)
    assert [trial.params for trial in found.trials[6:]] == [
        {"a": 0.3, "kind": "good", "b": b} for b in (0.1, 0.8)
    ]
    assert found.best_params == {"a": 0.3, "kind": "good", "b": 0.7}
    assert len(calls) == 8 * 3


class Embedded(Bowl):
    def search_space(self):
        return {name: value for name, value in self.get_params().items() if isinstance(value, tune.Choice)}

    def inactive(self, params):
        return {"b"} if params["kind"] == "bad" else set()


@pytest.mark.parametrize("method", ["grid", "random", "bayes"])
def test_embedded_dimensions_and_inactive_ones(method):
    estimator = Embedded(a=0.3, b=tune.Choice([0.1, 0.7, 0.9]), kind=tune.Choice(["bad", "good"]))
    found = search(method, estimator, None, refit=True)
    assert len(found.trials) == 4
    assert {"kind": "bad"} in [trial.params for trial in found.trials]
    assert found.best_estimator.get_params() == {"a": 0.3, "b": 0.7, "kind": "good"}


def test_max_parallel_caps_running_trials():
    import time

    class Capped(Bowl):
        def max_parallel(self):
            return 2

        def fit(self, X, y):
            CALLS.append(1)
            time.sleep(0.002)
            CALLS.append(-1)
            return self

    CALLS.clear()
    search("grid", Capped(), n_jobs=8)
    assert np.cumsum(CALLS).max() <= 2


@pytest.mark.parametrize("kind", [Descent, Together])
@pytest.mark.parametrize("scaler", [None, StandardScaler()])
def test_hyperband_continues_promoted_candidates(kind, scaler, calls):
    X, y = regression()
    options = {"cv": 2, "refit": False, "scale_inputs": scaler, "n_jobs": 1}
    space = {"rate": tune.Float(1e-4, 0.03, log=True)}
    found = tune.search(kind(), space, X, y, method="hyperband", keep_estimators=True, **options)
    epochs = [trial.params["epochs"] for trial in found.trials]
    assert epochs == [1] * 9 + [3] * 3 + [9] + [3] * 5 + [9] + [9] * 3
    assert calls.count("epoch") == 2 * (9 + 3 * 2 + 6 + 5 * 3 + 6 + 3 * 9)
    assert ("resume_folds" in calls) == (kind is Together)
    leaders = sorted(found.trials[:9], key=lambda trial: trial.score)[:3]
    assert [trial.params["rate"] for trial in found.trials[9:12]] == [
        trial.params["rate"] for trial in leaders
    ]
    assert leaders[0].estimators[0].get_params()["epochs"] == 1
    assert found.trials[12].score == pytest.approx(
        tune.search(kind(), found.trials[12].params, X, y, **options).best_score
    )
    assert found.best_params["epochs"] == 9


def test_hyperband_resumes_from_a_journal_in_the_middle_of_a_ladder(tmp_path):
    def go(**options):
        space = {"rate": tune.Float(1e-4, 0.03)}
        return trace(tune.search(Descent(), space, *regression(), method="hyperband", cv=2, **options))

    go(trials=12, journal=tmp_path)
    assert go(journal=tmp_path) == go()


def test_hyperband_counts_trees_where_there_are_trees():
    found = tune.search(
        ExtraTreesRegressor(3), {"max_depth": tune.Int(1, 9)}, *regression(), method="hyperband", cv=2
    )
    assert {trial.params["n_estimators"] for trial in found.trials} == {1, 3}
    assert found.best_estimator.n_estimators == 3


def test_equal_leaders_do_not_switch_pruning_off():
    race = Race(np.array([[1.0, 2, 3]] * 5 + [[1.3, 2, 3.1], [1.1, 2.4, 3]]))
    assert race.is_lost(np.array([5.0]))
    assert not race.is_lost(np.array([1.05]))
