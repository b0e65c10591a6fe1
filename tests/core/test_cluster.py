import os
import socket
import threading
import time

import pytest

from glasswork.core import cluster
from glasswork.core.cluster import Workers, connect
from glasswork.core.errors import GlassworkError


def where(shared, task):
    time.sleep(task)
    return shared, os.getpid()


@pytest.mark.parametrize("threads", [False, True])
def test_every_task_runs_once_and_none_starts_after_a_stop(threads):
    with Workers(10, n_jobs=2, threads=threads) as workers:
        assert dict(workers.map(int.__add__, range(5))) == {task: 10 + task for task in range(5)}
        seen = []
        for position, _ in workers.map(int.__add__, range(50), stop=lambda: bool(seen)):
            seen.append(position)
        assert sorted(seen) in ([0], [0, 1])


@pytest.mark.slow
def test_a_long_first_task_calls_in_processes(monkeypatch):
    monkeypatch.setattr(cluster, "_START_SECONDS", 0.05)
    with Workers("data", n_jobs=2) as workers:
        results = dict(workers.map(where, [1.0, 0, 0]))
    assert results[0] == ("data", os.getpid())
    assert results[1][0] == "data" and results[1][1] != os.getpid()


@pytest.mark.slow
def test_a_crashed_process_is_a_clear_error_and_the_next_job_runs(monkeypatch):
    monkeypatch.setattr(cluster, "_START_SECONDS", 0)
    with Workers(None, n_jobs=2) as workers, pytest.raises(GlassworkError, match="killed its worker"):
        list(workers.map(lambda shared, task: os._exit(1), [0, 1]))
    with Workers(1, n_jobs=2) as workers:
        assert dict(workers.map(lambda shared, task: shared + task, [0, 1])) == {0: 1, 1: 2}


@pytest.mark.slow
def test_data_reaches_each_dask_worker_once():
    distributed = pytest.importorskip("distributed")

    class Stamped:
        """Gets a new stamp each time that it is sent."""

        def __reduce__(self):
            return os.urandom, (8,)

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options) as local,
        Workers(Stamped(), cluster=local.scheduler_address) as workers,
    ):
        seen = {result for _ in range(3) for _, result in workers.map(where, [0.02] * 8)}
    assert len(seen) == len({pid for _, pid in seen}) == 2


@pytest.mark.slow
def test_an_address_with_no_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with (
            pytest.raises(GlassworkError, match="Cannot reach"),
            connect(f"tcp://127.0.0.1:{ours.getsockname()[1]}"),
        ):
            pass


def test_work_that_cannot_be_sent_stays_here(monkeypatch):
    monkeypatch.setattr(cluster, "_START_SECONDS", 0)
    with Workers(threading.Lock(), n_jobs=2) as workers:
        assert [pid for _, (_, pid) in workers.map(where, [0, 0, 0])] == [os.getpid()] * 3
