"""Compiling without reference counts, which cost an atomic operation for each array of a tuple at each call."""

from glasswork.core.jit import Function, _compile


def helper(function: Function) -> Function:
    """A function that the compiler merges into each kernel that calls it. It cannot allocate."""
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
