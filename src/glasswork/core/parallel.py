"""Using many cores. `n_jobs=1` means one thread in all, and -1 every core."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from glasswork.core.errors import GlassworkError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def count_workers(n_jobs: int | None) -> int:
    """How many workers `n_jobs` stands for: -1 is every core, -2 all but one, None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise GlassworkError(f"n_jobs must be a number of workers, or -1 for every core; got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _count_cores() + 1 + int(n_jobs))


@lru_cache(maxsize=1)
def _count_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    # The scan of loaded libraries takes milliseconds, so repeat it only after an import.
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Keep BLAS and OpenMP to one thread inside the block, so that sums come out the same for any `n_jobs`."""
    return _controller(len(sys.modules)).limit(limits=1)


def map_threads(
    function: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int | None
) -> list[Outcome]:
    """`function` on each item, in order. For work that releases the GIL."""
    tasks = list(items)
    workers = min(count_workers(n_jobs), len(tasks))
    if workers <= 1:
        return [function(item) for item in tasks]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(function, tasks))
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def map_blocks(
    function: Callable[[slice], Outcome], rows: int, n_jobs: int | None, size: int = 4096
) -> list[Outcome]:
    """`function` on each block of rows, in threads. The blocks are the same for any `n_jobs`."""
    return map_threads(function, blocks(rows, size), n_jobs)


def map_processes(
    function: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Outcome]:
    """`function` on each item in fresh one-thread processes, yielded in order as they finish."""
    if count_workers(n_jobs) == 1:
        return map(function, items)
    from joblib import Parallel, delayed, parallel_config

    # loky, because LightGBM hangs after a fork.
    with parallel_config("loky", inner_max_num_threads=1):
        return iter(
            Parallel(count_workers(n_jobs), return_as="generator")(delayed(function)(item) for item in items)
        )
