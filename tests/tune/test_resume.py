"""Journals across calls and kills, and searches in other processes."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from glasswork import tune
from glasswork.core import cluster
from tests.tune.helpers import Bowl, Together, bowl_data, regression, trace

SPACE = {"a": tune.Float(0, 1), "b": tune.Float(0, 1)}
KEEP = {"keep_predictions": True, "keep_estimators": True, "refit": False, "n_jobs": 1}


def test_a_journal_cut_at_any_byte_resumes_to_the_same_result(tmp_path):
    path = tmp_path / "search.journal"

    def go():
        return trace(tune.search(Bowl(), SPACE, *bowl_data(), trials=10, cv=3, journal=path, n_jobs=1))

    whole, content = go(), path.read_bytes()
    for size in [0, 7, 30, *np.random.default_rng(0).integers(len(content), size=10)]:
        path.write_bytes(content[:size])
        assert go() == whole


def test_predictions_and_storable_estimators_come_back_without_a_fit(tmp_path, calls):
    X, y = regression()
    first = tune.search(Together(), {"rate": [0.001, 0.01]}, X, y, journal=tmp_path / "folder", **KEEP)
    calls.clear()
    again = tune.search(Together(), {"rate": [0.001, 0.01]}, X, y, journal=tmp_path / "folder", **KEEP)
    np.testing.assert_array_equal(again.best.predictions, first.best.predictions)
    np.testing.assert_array_equal(again.best.estimators[3].predict(X), first.best.estimators[3].predict(X))
    assert not calls


def test_other_estimators_are_fitted_again_only_when_asked_for(tmp_path, calls):
    for _ in range(2):
        calls.clear()
        found = tune.search(Bowl(), {"a": [0.1, 0.3]}, *bowl_data(), journal=tmp_path, **KEEP)
    assert not calls
    assert [model.a for model in found.best.estimators] == [0.3] * 5
    assert len(calls) == 5


def test_searches_that_share_a_file_never_get_each_others_scores(tmp_path):
    X, y = regression()
    usual = {"estimator": Ridge(), "space": {"alpha": [1.0]}, "X": X, "y": y}
    changes = [
        {},
        {"y": y * 2},
        {"X": X[:, :2]},
        {"cv": 3},
        {"objective": "mae"},
        {"estimator": Ridge(fit_intercept=False)},
        {"sample_weight": np.arange(120)},
        {"keep_predictions": True},
    ]
    for change in changes:
        found = tune.search(**(usual | change), journal=tmp_path / "all.journal")
        assert trace(found) == trace(tune.search(**(usual | change)))
    assert found.best.predictions is not None


VICTIM = """
import os, sys
from glasswork import tune
from tests.tune import helpers

class Fuse(list):
    def append(self, call):
        super().append(call)
        if len(self) == 25:
            os.kill(os.getpid(), 9)

helpers.CALLS = Fuse()
space = {"a": tune.Float(0, 1), "b": tune.Float(0, 1)}
tune.search(helpers.Bowl(), space, *helpers.bowl_data(), trials=16, journal=sys.argv[1], n_jobs=1)
"""


@pytest.mark.slow
def test_a_killed_process_resumes(tmp_path, calls):
    killed = subprocess.run([sys.executable, "-c", VICTIM, tmp_path], cwd=Path(__file__).parents[2])
    assert killed.returncode != 0
    whole, fits = trace(tune.search(Bowl(), SPACE, *bowl_data(), trials=16, n_jobs=1)), len(calls)
    calls.clear()
    assert trace(tune.search(Bowl(), SPACE, *bowl_data(), trials=16, journal=tmp_path, n_jobs=1)) == whole
    assert len(calls) == fits - 24


@pytest.mark.slow
def test_processes_give_the_same_result(monkeypatch, calls):
    options = {"trials": 12, "refit": False, "keep_estimators": True}
    alone = tune.search(Bowl(), SPACE, *bowl_data(), n_jobs=1, **options)
    calls.clear()
    monkeypatch.setattr(cluster, "_START_SECONDS", 0)
    spread = tune.search(Bowl(), SPACE, *bowl_data(), n_jobs=2, **options)
    assert trace(spread) == trace(alone)
    assert len(spread.best.estimators) == 5
    assert not calls


class Fatal(Bowl):
    """Kills the first worker that fits a = 0.5."""

    def __init__(self, a=0.0, b=0.7, kind="good", folder=None):
        super().__init__(a, b, kind)
        self.folder = folder

    def fit(self, X, y):
        import os

        time.sleep(0.02)
        if self.a == 0.5 and self.folder is not None:
            try:
                (Path(self.folder) / "killed").touch(exist_ok=False)
            except FileExistsError:
                return self
            os.kill(os.getpid(), 9)
        return self


@pytest.mark.slow
def test_a_dask_cluster_with_a_worker_killed_midway(tmp_path):
    distributed = pytest.importorskip("distributed")
    grid, (X, y) = {"a": [0.1, 0.2, 0.3, 0.5, 0.7, 0.9]}, bowl_data()
    expected = trace(tune.search(Bowl(), grid, X, y, n_jobs=1))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as local, distributed.Client(local) as client:
        found = tune.search(Fatal(folder=str(tmp_path)), grid, X, y, cluster=client, refit=False)
        assert (tmp_path / "killed").exists()
        assert trace(found) == expected
        assert trace(tune.search(Bowl(), grid, X, y, cluster=local.scheduler_address)) == expected
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert not any(name.startswith("glasswork") for names in plugins.values() for name in names)
