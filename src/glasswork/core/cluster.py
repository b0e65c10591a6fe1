"""Running many tasks on the same data: here, in threads, in processes or on a Dask cluster.

The data goes to each worker once, and each task has one thread.
"""

import pickle
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Timer
from typing import Any, Self

from glasswork.core.errors import GlassworkError, import_extra
from glasswork.core.parallel import count_workers, one_thread

#: A function of the shared data and one task.
Work = Callable[[Any, Any], Any]
#: About what it costs to start processes and import libraries in them.
_START_SECONDS = 2.0
_IDLE_SECONDS = 20
_CONNECT_SECONDS = 10


@contextmanager
def connect(cluster: Any) -> Iterator[Any]:
    """A Dask client, from a scheduler's address, a cluster or an open client (which stays open)."""
    distributed = import_extra("distributed", "dask", "Running on a cluster")
    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    try:
        client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise GlassworkError(
            f"Cannot reach a Dask scheduler at {cluster!r}: {error}. Give its address, as tcp://HOST:8786."
        ) from error
    with client:
        yield client


class Workers:
    """A context in which `map(work, tasks)` calls `work(shared, task)` wherever there is room.

    With a `cluster`, tasks run there, and those of a lost worker run again. Otherwise they run in `n_jobs`
    threads if `threads`, or else in processes, which start only once the work proves long enough to repay
    them. At most `most` tasks run at once.
    """

    def __init__(
        self,
        shared: Any,
        *,
        n_jobs: int | None = -1,
        cluster: Any = None,
        threads: bool = False,
        most: int | None = None,
    ) -> None:
        self._shared, self._cluster, self._threads = shared, cluster, threads
        self._most = most or 2**31
        self._count = min(count_workers(n_jobs), self._most)
        self._stack = ExitStack()
        self._submit: Callable[[Work, Any], Future[Any]] | None = None
        self._running: dict[Future[Any], int] = {}
        self._client: Any = None
        self._seconds_here, self._tasks_here = 0.0, 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stack = stack
            stack.enter_context(one_thread())
            if self._cluster is not None:
                self._join_cluster()
            elif self._threads and self._count > 1:
                self._start_threads()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        for future in self._running:
            future.cancel()
        self._stack.close()

    def map(
        self, work: Work, tasks: Iterable[Any], stop: Callable[[], bool] = lambda: False
    ) -> Iterator[tuple[int, Any]]:
        """Each task's position and result, as they finish. Tasks start in order, and none starts once `stop()`."""
        queue = deque(enumerate(tasks))

        def fill(spare: int = 0) -> None:
            room = self._room() - spare
            while queue and self._submit is not None and len(self._running) < room and not stop():
                self._running[self._submit(work, queue[0][1])] = queue[0][0]
                queue.popleft()

        def call_for_help() -> None:
            self._start_processes()
            fill(spare=1)

        while queue and self._submit is None and not stop():
            if self._repays_processes(len(queue)):
                self._start_processes()
            else:
                position, task = queue.popleft()
                yield position, self._run_here(work, task, call_for_help if queue else None)
        while True:
            fill()
            if not self._running:
                return
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                yield self._running.pop(future), _result(future)

    def _room(self) -> int:
        if self._client is None:
            return self._count
        # Twice the threads, so that none waits for the network.
        return min(self._most, max(2, 2 * sum(self._client.nthreads().values())))

    def _repays_processes(self, waiting: int) -> bool:
        if self._count == 1 or waiting == 1:
            return False
        ahead = waiting * self._seconds_here / max(self._tasks_here, 1)
        return ahead >= 2 * _START_SECONDS or self._seconds_here >= 4 * _START_SECONDS

    def _run_here(self, work: Work, task: Any, call_for_help: Callable[[], None] | None) -> Any:
        if self._count == 1 or call_for_help is None:
            return work(self._shared, task)
        started, timer = time.monotonic(), Timer(_START_SECONDS, call_for_help)
        timer.start()
        try:
            return work(self._shared, task)
        finally:
            timer.cancel()
            timer.join()
            self._seconds_here += time.monotonic() - started
            self._tasks_here += 1

    def _start_threads(self) -> None:
        # OpenMP's limit belongs to each thread.
        pool = ThreadPoolExecutor(self._count, initializer=one_thread)
        self._stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        self._submit = lambda work, task: pool.submit(work, self._shared, task)

    def _start_processes(self) -> None:
        from joblib.externals.loky.backend.reduction import dump

        path = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="glasswork-"))) / "shared"
        try:
            with path.open("wb") as file:
                dump(self._shared, file)
        except (pickle.PicklingError, TypeError, OSError):  # It cannot be sent, so the work stays here.
            self._count = 1
            return
        try:
            _process_pool(self._count).submit(int)
        except BrokenExecutor:  # Ctrl-C reaches idle processes too.
            _process_pool.cache_clear()
        pool = _process_pool(self._count)

        def abandon() -> None:
            if self._running:
                _process_pool.cache_clear()
                pool.shutdown(kill_workers=True)

        self._stack.callback(abandon)
        self._submit = lambda work, task: pool.submit(_in_process, path, work, task)

    def _join_cluster(self) -> None:
        self._client = client = self._stack.enter_context(connect(self._cluster))
        from distributed import WorkerPlugin

        # Unlike scattered data, a plugin outlives any worker, and reaches those that join later.
        class Holder(WorkerPlugin):
            def __init__(self, shared: Any) -> None:
                self.shared = shared

        name = f"glasswork-{uuid.uuid4().hex}"
        client.register_plugin(Holder(self._shared), name=name)
        self._stack.callback(client.unregister_worker_plugin, name)
        pool = client.get_executor(pure=False)
        # Dask would look inside a bare task for keys and calls of its own.
        self._submit = lambda work, task: pool.submit(_on_cluster, name, work, _Parcel(task))


class _Parcel:
    def __init__(self, content: Any) -> None:
        self.content = content


def _result(future: Future[Any]) -> Any:
    try:
        return future.result()
    except Exception as error:
        if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
            raise
        _process_pool.cache_clear()
        raise GlassworkError(
            "A task killed its worker, by crashing or by taking too much memory. Try fewer jobs at once."
        ) from error


@lru_cache(maxsize=1)
def _process_pool(count: int) -> Any:
    # loky, because LightGBM hangs after a fork. The pool is kept for the next job until it has been idle.
    from joblib.externals.loky import ProcessPoolExecutor

    limits = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, env=limits)


@lru_cache(maxsize=1)
def _load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def _in_process(path: Path, work: Work, task: Any) -> Any:
    return work(_load(path), task)


def _on_cluster(name: str, work: Work, task: _Parcel) -> Any:
    from distributed import get_worker

    with one_thread():
        return work(get_worker().plugins[name].shared, task.content)
