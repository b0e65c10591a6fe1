"""One way to call anything that is analysed."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.fingerprint import fingerprint
from glasswork.core.model import Model
from glasswork.core.types import Array
from glasswork.sensitivity.command import Command, RunFailed
from glasswork.sensitivity.inputs import Inputs, as_inputs, refuse_bare_ranges
from glasswork.sensitivity.runs import read_outputs


class Outcome(NamedTuple):
    """Runs × outputs with their names; or None, with the reason."""

    outputs: Array | None
    names: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class Simulator:
    """`call` takes runs × inputs: many runs if `vectorized`, and else one."""

    call: Callable[[Array], Outcome]
    inputs: Inputs
    vectorized: bool
    #: Changes when the simulator's code does. None where that cannot be told.
    version: Callable[[], str | None] = lambda: None
    #: The output that is analysed unless another is asked for.
    default_output: int | None = None
    #: Whether a run only waits for another process, so that threads are enough to run many.
    waits: bool = False


def as_simulator(source: Any, inputs: Any, vectorized: bool | None) -> Simulator:
    if isinstance(source, Simulator):
        return source
    if isinstance(source, Model) or any(
        hasattr(source, name) for name in ("predict", "predict_proba", "to_model")
    ):
        own = getattr(source, "inputs", None)  # An emulator knows its inputs.
        return _of_model(source, own if inputs is None and isinstance(own, Inputs) else inputs)
    if not callable(source):
        raise GlassworkError(
            f"Cannot run a {type(source).__name__}. Give a function, a Command or a fitted model. For results that "
            "you already have, use analyze, first_order, delta, pawn, regional, hdmr or fit_emulator."
        )
    if inputs is None:
        raise GlassworkError('Describe the inputs too, as in {"angle": (0, 1), "mass": (2, 5)}.')
    described = as_inputs(inputs)
    if isinstance(source, Command):
        return Simulator(
            partial(_call_once, source, described, "dict"),
            described,
            False,
            partial(_version, source),
            waits=True,
        )
    by_name = _takes_names(source, described.names)
    if vectorized is None:
        vectorized = not by_name or len(described) == 1
    # With one input, f(x) gets the array like any other function unless it is said to take one run.
    form = "keywords" if by_name and (len(described) > 1 or not vectorized) else "array"
    call = partial(_call_many if vectorized else _call_once, source, described, form)
    return Simulator(call, described, vectorized, partial(_version, source))


def _of_model(source: Any, inputs: Any) -> Simulator:
    from glasswork.models import as_model

    model = as_model(source)
    if inputs is None and (inputs := model.background) is None:
        raise GlassworkError(
            "This model has no rows of its own. Give a table of typical rows, or describe its inputs."
        )
    if not isinstance(inputs, Inputs | Mapping | str | Path):
        refuse_bare_ranges(inputs)
        inputs = model.prepare(inputs)
    described = as_inputs(inputs)
    return Simulator(partial(_call_model, model, described), described, True, default_output=model.positive)


def _takes_names(function: Any, names: tuple[str, ...]) -> bool:
    # The usual f(X) needs no slow look at its signature.
    code = function.__code__ if isinstance(function, FunctionType) and not vars(function) else None
    if code and not code.co_flags & inspect.CO_VARKEYWORDS and names[0] not in code.co_varnames:
        return False
    try:
        signature = inspect.signature(function)
        signature.bind(**dict.fromkeys(names))
    except (TypeError, ValueError):
        return False
    # A wrapper's (*args, **kwargs) says nothing about what is inside.
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    return inspect.Parameter.VAR_POSITIONAL not in kinds


def _call_model(model: Model, inputs: Inputs, values: Array) -> Outcome:
    outputs = model.predict(inputs.frame(values))
    return Outcome(outputs, tuple(map(str, model.output_names(outputs.shape[1]))))


def _call_many(function: Any, inputs: Inputs, form: str, values: Array) -> Outcome:
    if form == "keywords":
        results = function(
            **{name: column.to_numpy(copy=True) for name, column in inputs.frame(values).items()}
        )
    else:
        try:
            results = function(inputs.decode(values))
        except (TypeError, ValueError, IndexError) as error:
            error.add_note(
                f"The function was given {len(values):,} runs × {len(inputs)} inputs at once. "
                "If it makes one run at a time, pass vectorized=False."
            )
            raise
    outputs, names = read_outputs(results)
    if len(values) == 1 < len(outputs):  # The function squeezed away the axis of runs.
        outputs, names = read_outputs([results])
    if len(outputs) != len(values):
        raise GlassworkError(
            f"The function was given {len(values):,} runs and returned {len(outputs):,} results. It must return a "
            "value or a row for each run. If it makes one run at a time, pass vectorized=False."
        )
    return Outcome(outputs, names)


def _call_once(function: Any, inputs: Inputs, form: str, values: Array) -> Outcome:
    row = {
        name: each.decode_one(value)
        for name, each, value in zip(inputs.names, inputs.marginals, values[0].tolist(), strict=True)
    }
    try:
        if form == "keywords":
            result = function(**row)
        else:
            result = function(values[0].copy() if form == "array" and not inputs.has_levels else row)
    except GlassworkError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, RunFailed) else f"{type(error).__name__}: {error}"
        return Outcome(None, reason=f"{cause.rstrip('.')}.")
    try:
        outputs, names = _read_one(result)
    except GlassworkError as error:  # Such as "diverged": that must not cost the runs made so far.
        return Outcome(None, reason=str(error))
    return Outcome(None, reason="it gave no number.") if np.isnan(outputs).all() else Outcome(outputs, names)


def _read_one(result: Any) -> tuple[Array, tuple[str, ...]]:
    if isinstance(result, Mapping | pd.Series):
        named = dict(result)
        outputs, names = read_outputs([list(named.values())])[0], tuple(map(str, named))
        if outputs.shape[1] != len(names):
            raise GlassworkError(
                "Each named result must be one number. Return a series as a plain list instead."
            )
        return outputs, names
    return read_outputs(result[None] if isinstance(result, np.ndarray) else [result])


def _version(source: Any) -> str | None:
    """A digest of a function's code and the plain values that it reads, or of a command and the files it names."""
    if isinstance(source, Command):
        paths = [Path(source.cwd or ".", word) for word in source.words if len(word) < 200]
        return fingerprint(
            source.words, [(path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file()]
        )
    function = source.func if isinstance(source, partial) else source
    return fingerprint(source, _globals_read(function)) if isinstance(function, FunctionType) else None


def _globals_read(function: FunctionType) -> list[Any]:
    """The plain values that a function reads from its module, and the functions there that it calls."""
    read = [function.__globals__.get(name) for name in function.__code__.co_names]
    return [
        item
        for item in read
        if isinstance(item, int | float | str | tuple | np.ndarray)
        or (isinstance(item, FunctionType) and item.__module__ == function.__module__)
    ]
