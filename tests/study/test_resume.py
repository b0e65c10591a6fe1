"""`glasswork run` after a kill, and on a cluster."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import glasswork as gw
from glasswork.core.journal import Journal
from tests.study.helpers import two_classes

pytestmark = pytest.mark.slow

# The command itself, killed just after its seventh record, in the middle of a trial.
VICTIM = """
import os, signal, sys
from glasswork.cli import main
from glasswork.core.journal import Journal

put = Journal.put

def put_and_die(self, *record):
    put(self, *record)
    if len(self) == 7:
        os.kill(os.getpid(), signal.SIGKILL)

Journal.put = put_and_die
main(sys.argv[1:])
"""


@pytest.fixture
def command(tmp_path):
    two_classes(300).to_csv(tmp_path / "rows.csv", index=False)
    return ["run", str(tmp_path / "rows.csv"), "--target", "y", "--trials", "4", "--jobs", "1", "--out"]


def outcome(folder):
    study = gw.load(folder / "model.study")
    return study.trials, study.threshold, np.asarray(study.predict_proba(two_classes(50, seed=1))).tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_study(cli, command, tmp_path, monkeypatch):
    stored, put = [], Journal.put
    monkeypatch.setattr(Journal, "put", lambda self, key, *rest: (stored.append(key), put(self, key, *rest)))
    assert cli(*command, tmp_path / "whole")[0] == 0
    whole = len(stored)
    stored.clear()

    killed = subprocess.run([sys.executable, "-c", VICTIM, *command, tmp_path / "cut"])
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "cut" / "model.study").exists()
    assert cli(*command, tmp_path / "cut")[0] == 0
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")
    assert 0 < len(stored) < whole
    assert not (tmp_path / "cut" / "run.journal").exists()


def test_a_cluster_gives_the_same_study(cli, command, tmp_path):
    distributed = pytest.importorskip("distributed")
    assert cli(*command, tmp_path / "here")[0] == 0
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as local:
        status, _, errors = cli(*command, tmp_path / "there", "--cluster", local.scheduler_address)
        assert status == 0, errors
        with distributed.Client(local) as client:
            assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
    assert outcome(tmp_path / "there") == outcome(tmp_path / "here")
