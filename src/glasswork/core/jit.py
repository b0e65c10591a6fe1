"""Compiling kernels. Importing this loads numba, so keep one-off cheap jobs in NumPy.

Kernels are serial and release the GIL; `parallel.map_blocks` threads them. numba's own `parallel=True`
aborts under fork and under threads.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Lets sums vectorise, and keeps the meaning of NaN and infinity.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package nor the home folder is writable.
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile with exact floating-point order."""
    return _compile(function)


def fast_kernel(function: Function) -> Function:
    """Compile with leave to reorder arithmetic."""
    return _compile(function, fastmath=_REORDER)


def inline(function: Function) -> Function:
    """A small helper, compiled into each kernel that calls it."""
    return _compile(function, inline="always")


def helper(function: Function) -> Function:
    """The same without reference counts, which cost an atomic operation for each array of a tuple at each call.

    It cannot allocate, and only kernels can call it.
    """
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
