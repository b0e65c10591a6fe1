"""A digest of data, settings and code that is the same in every process, to recognise work done before."""

import dataclasses
import hashlib
from collections.abc import Mapping
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.frames import is_sparse

SCALARS = (type(None), bool, int, float, complex, str, bytes)
# These change how work is done, never its result.
_INCIDENTAL = {"n_jobs", "verbose"}


def fingerprint(*things: Any) -> str:
    """32 hex digits for arrays, frames, containers, estimators and functions.

    A function counts by its name, code, defaults and closure; the globals that it reads do not count.
    """
    digest = hashlib.sha256()
    _feed(digest, things, ())
    return digest.hexdigest()[:32]


def _feed(digest: Any, thing: Any, parents: tuple[int, ...]) -> None:
    if isinstance(thing, np.generic):
        thing = thing.item()
    if isinstance(thing, SCALARS):
        digest.update(f"{thing!r},".encode())
    elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        digest.update(f"{thing.dtype.str}{thing.shape}".encode())
        digest.update(np.ascontiguousarray(thing).reshape(-1).view(np.uint8))
    elif id(thing) not in parents:
        digest.update(f"{type(thing).__qualname__}(".encode())
        for part in _parts(thing):
            _feed(digest, part, (*parents, id(thing)))
        digest.update(b")")


def _parts(thing: Any) -> Any:
    if isinstance(thing, list | tuple):
        return thing
    if isinstance(thing, Mapping):
        return sorted(thing.items(), key=lambda item: str(item[0]))
    if isinstance(thing, set | frozenset):
        return sorted(fingerprint(item) for item in thing)
    if isinstance(thing, np.ndarray):
        return thing.shape, repr(thing.tolist())
    if isinstance(thing, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(thing)
        return str(list(frame.dtypes.items())), _hash_rows(frame)
    if isinstance(thing, type | BuiltinFunctionType | ModuleType | np.ufunc):
        return [getattr(thing, "__qualname__", thing.__name__)]
    if is_sparse(thing):
        rows = thing.tocsr()
        return rows.shape, rows.data, rows.indices, rows.indptr
    return _code_parts(thing) or _state(thing)


def _hash_rows(frame: pd.DataFrame) -> Any:
    """One 64-bit number a row, equal for equal rows."""
    try:
        return pd.util.hash_pandas_object(frame, index=False).to_numpy()
    except TypeError:  # Cells such as lists.
        return _hash_rows(frame.map(repr))


def _code_parts(thing: Any) -> Any:
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, FunctionType):
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        return thing.__qualname__, thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_consts, thing.co_names
    return getattr(thing, "py_func", None) and [thing.py_func]  # A function that numba compiled.


def _state(thing: Any) -> Any:
    if dataclasses.is_dataclass(thing):
        state = {part.name: getattr(thing, part.name) for part in dataclasses.fields(thing) if part.compare}
    elif hasattr(thing, "__dict__"):
        state = vars(thing)
    else:
        try:
            return [part for part in thing.__reduce_ex__(4)[1:3] if part is not None]
        except TypeError:  # A lock or an open file has no content to count.
            return []
    return [{name: value for name, value in state.items() if name not in _INCIDENTAL}]
