"""Designs whose runs are made elsewhere: `sample` first, and `analyze` when the results are in."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from inspect import signature
from os import PathLike
from typing import Any

import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_share, listing
from glasswork.core.frames import as_frame, default_names, native, select
from glasswork.core.types import Array
from glasswork.sensitivity.conditional_means import first_order
from glasswork.sensitivity.derivatives import DgsmDesign
from glasswork.sensitivity.designs import RUN, Design, EvenDesign, RandomDesign, no_design
from glasswork.sensitivity.distributions import delta, pawn, regional
from glasswork.sensitivity.emulators.emulator import fit_emulator
from glasswork.sensitivity.expansion import hdmr
from glasswork.sensitivity.fourier import EfastDesign, balanced_spectra
from glasswork.sensitivity.inputs import Inputs, as_inputs
from glasswork.sensitivity.order import OUT_OF_ORDER
from glasswork.sensitivity.pick_freeze import SobolDesign
from glasswork.sensitivity.propagation import describe
from glasswork.sensitivity.runs import MAX_FAILED, Runs, as_runs, read_outputs
from glasswork.sensitivity.shares import ShapleyDesign
from glasswork.sensitivity.sheets import RESULT, check_same, in_run_order, read_runs
from glasswork.sensitivity.trajectories import MorrisDesign
from glasswork.sensitivity.two_level import FactorialDesign

#: Each design with its default n, in the order in which they are tried on a table.
DESIGNS: dict[str, tuple[type[Design], int]] = {
    "sobol": (SobolDesign, 1024),
    "morris": (MorrisDesign, 20),
    "dgsm": (DgsmDesign, 256),
    "factorial": (FactorialDesign, 1),
    "efast": (EfastDesign, 513),
    "shapley": (ShapleyDesign, 4096),
    "even": (EvenDesign, 128),
    "random": (RandomDesign, 1024),
}
_MOST_EXTRAS = 12


def _emulated(
    data: Runs, confidence: float, kind: str = "auto", second_order: bool = False, seed: int = 0
) -> Any:
    return fit_emulator(data, kind=kind, seed=seed).indices(second_order=second_order, confidence=confidence)


ANY_DATA: dict[str, Callable[..., Any]] = {
    "first_order": first_order,
    "delta": delta,
    "pawn": pawn,
    "regional": regional,
    "hdmr": hdmr,
    "rbd_fast": balanced_spectra,
    "emulate": _emulated,
    "propagate": describe,
}


def sample(
    inputs: Any, method: str = "sobol", *, n: int | None = None, seed: int = 0, **options: Any
) -> Design:
    """The runs that a method needs, to be made elsewhere.

    Args:
        inputs: Anything that `Inputs` takes.
        method: "sobol", "morris", "efast", "dgsm", "factorial", or "shapley"; "even" for an emulator or for
            propagation; "random" for the other methods that take any data.
        n: As for the function of that name.
        options: That function's own, such as `second_order` or `candidates`.
    """
    check_choice("design", method, DESIGNS)
    kind, usual = DESIGNS[method]
    for name in options:
        check_choice(f"{method} option", name, [field.name for field in fields(kind)[1:]])
    design = kind(as_inputs(inputs), usual if n is None else n, seed, **options)
    design.check()
    return design


def analyze(
    runs: Any,
    results: Any = None,
    *,
    inputs: Any = None,
    method: str | None = None,
    output: str | Sequence[str] | None = None,
    components: int | float | None = None,
    max_failed: float = MAX_FAILED,
    confidence: float = 0.95,
    **options: Any,
) -> Any:
    """Analyse runs that were made elsewhere. A table's design, Glasswork's or SALib's, is recognised from its rows.

    Args:
        runs: A table or file of runs, with or without results; a `Design`; or an earlier result.
        results: A value or row for each run, in order, as an array, a table or a file. For a `Design` it is best
            its own `frame()` with the results added: the rows may then be in any order.
        inputs: Their description. It is needed for groups, for DGSM, and to name the columns of a bare file.
        method: A design to insist on, or a method for any data: "first_order", "delta", "pawn", "regional",
            "hdmr", "rbd_fast", "emulate" or "propagate".
        output: The columns that hold results. By default: those beside the described inputs, else "result".
        components: Analyse the outputs' principal components: this many, or enough for this share.
        max_failed: The largest share of blocks that may be left out for want of a result.
        options: The method's own, such as `slices`.
    """
    check_share("confidence", confidence)
    check_share("max_failed", max_failed)
    if method is not None:
        check_choice("method", method, [*DESIGNS, *ANY_DATA])
    wanted = None if output is None else [output] if isinstance(output, str | int) else list(output)
    apart = False
    if isinstance(runs, Runs) or isinstance(getattr(runs, "data", None), Runs):
        data = as_runs(runs, results, inputs).reduced(output)
    else:
        data, apart = _gather(runs, results, inputs, wanted, method)
    data = replace(data, max_failed=max_failed)
    if method in ANY_DATA:
        # The rows of a design repeat each other, which these methods must know.
        if data.design is None and len(data.inputs) > 1:
            data = replace(data, design=_recognise(data, None))
        for name in options:
            check_choice(f"{method} option", name, signature(ANY_DATA[method]).parameters)
        return ANY_DATA[method](data.reduced(components=components), confidence=confidence, **options)
    design = data.design if data.design and method in (None, data.design.METHOD) else _recognise(data, method)
    if design is None:
        raise no_design(len(data), method)
    for name in options:
        check_choice(f"{design.METHOD} option", name, [field.name for field in fields(design)[3:]])
    design = replace(design, **options)
    if isinstance(design, DgsmDesign) and design.inputs is not data.inputs:
        raise GlassworkError(
            "These runs follow a DGSM design, whose bounds need the inputs' ranges. Give inputs."
        )
    design.check()
    found = design.analyze(replace(data, design=design).reduced(components=components), confidence)
    if apart and OUT_OF_ORDER in found.remarks():
        raise GlassworkError(
            "The results do not fit the design: they seem to be in another order. If the order is right, "
            "put them into the table of runs as a column, and analyse that."
        )
    return found


def _load(source: Any, inputs: Inputs | None = None) -> Any:
    return read_runs(source, inputs) if isinstance(source, str | PathLike) else native(source)


def _gather(
    runs: Any, results: Any, inputs: Any, wanted: list[Any] | None, method: str | None
) -> tuple[Runs, bool]:
    """The runs with their results, and whether those came apart from their inputs."""
    design = runs if isinstance(runs, Design) else None
    described = design.inputs if design else None if inputs is None else as_inputs(inputs)
    results = _load(results, described)
    if design is not None:
        if results is None:
            raise GlassworkError("Give the results too: the design's frame() with a column of results.")
        if isinstance(results, pd.DataFrame) and set(design.inputs.names) <= set(results.columns):
            data = _from_table(in_run_order(results), described, wanted)
            if len(data) != design.runs:
                raise GlassworkError(
                    f"The design has {design.runs:,} runs, and the table has {len(data):,} rows."
                )
            check_same(design, data.values)
            return replace(data, design=design), False
        outputs, names, numbered = _bare_results(results, wanted, design.runs)
        return Runs(design.inputs, outputs, names, len(names) == 1, design), not numbered
    table = as_frame(_load(runs, described))
    if described and list(table.columns) == default_names(table.shape[1]) != list(described.names):
        spare = table.shape[1] - len(described)
        # SALib pads a factorial design with idle columns up to a power of two.
        if spare < 0 or (spare and results is not None and len(table) != 2 * table.shape[1]):
            raise GlassworkError(
                f"There are {len(described)} inputs, and the runs have {table.shape[1]} columns."
            )
        table = table.set_axis([*described.names, *(f"y{index}" for index in range(spare))], axis=1)
    if results is None:
        table = in_run_order(table, complete=method not in ANY_DATA)
        data = _from_table(table, described, wanted)
        return (_without_extras(data, method) if described is None and RUN in table.columns else data), False
    outputs, names, numbered = _bare_results(results, wanted, len(table))
    table = in_run_order(table.reset_index(drop=True))
    outputs = outputs if numbered else outputs[table.index]
    data = as_runs(
        table.drop(columns=[RUN, RESULT], errors="ignore") if described is None else table, outputs, described
    )
    return replace(data, output_names=names), not numbered


def _from_table(table: pd.DataFrame, inputs: Inputs | None, wanted: list[Any] | None) -> Runs:
    others = [name for name in table.columns if name != RUN and (inputs is None or name not in inputs.names)]
    if wanted is None:
        numeric = [name for name in others if table[name].dtype.kind in "biuf" and table[name].notna().any()]
        wanted = [RESULT] if RESULT in others else numeric if inputs else []
    if not wanted:
        raise GlassworkError(
            f"Name the columns that hold results, with output. The table has: {listing(table, 30)}."
        )
    results = select(table, wanted)
    names = (
        [name for name in others if name not in (*wanted, RESULT)] if inputs is None else list(inputs.names)
    )
    return as_runs(select(table, names), results, inputs)


def _without_extras(data: Runs, method: str | None) -> Runs:
    """The first columns, if they are a design and those after them, such as notes or other results, are not."""
    count = len(data.inputs)
    table = data.inputs.frame(data.values)
    for width in range(count, max(count - _MOST_EXTRAS, 2) - 1, -1):
        part = replace(data, inputs=Inputs(table.iloc[:, :width]), given=data.values[:, :width])
        if _recognise(part, method if method in DESIGNS else None):
            return part
    return data


def _bare_results(results: Any, wanted: list[Any] | None, count: int) -> tuple[Array, tuple[str, ...], bool]:
    """Outputs, their names, and whether they carry run numbers."""
    numbered = isinstance(results, pd.DataFrame) and RUN in results.columns
    if isinstance(results, pd.DataFrame):
        results = in_run_order(results).drop(columns=RUN) if numbered else results
        results = results if wanted is None else select(results, wanted)
    outputs, names = read_outputs(results)
    if len(outputs) != count:
        raise GlassworkError(
            f"The design has {count:,} runs, and there are {len(outputs):,} results. "
            "Give one for each run, with NaN for a run that failed."
        )
    return outputs, names, numbered


def _recognise(data: Runs, method: str | None) -> Design | None:
    # Any dependence among a design's columns is its own doing.
    inputs = data.inputs if data.inputs.rows is None else data.inputs.with_marginals(data.inputs.marginals)
    for name, (kind, _) in DESIGNS.items():
        if method in (None, name) and len(data) > 1 and (design := kind.recognise(inputs, data.values)):
            return design
    return None
