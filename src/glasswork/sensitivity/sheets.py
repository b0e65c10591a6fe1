"""Files of runs that people fill in. Nothing that was typed into one is ever lost."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.files import replacing
from glasswork.core.frames import select
from glasswork.core.types import Array, FilePath
from glasswork.sensitivity.designs import RUN, Design
from glasswork.sensitivity.emulators.sequential import Experiment
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.runs import Runs, as_runs

#: The column that results are typed into, unless others are named.
RESULT = "result"
#: Typed in place of a result that will never come.
FAILED = ("failed", "Failed", "FAILED")


def read_runs(path: FilePath, inputs: Inputs | None = None, **options: Any) -> pd.DataFrame:
    """A table of runs. Levels stay as they are spelled, and a column that reads in two ways is refused."""
    from glasswork.tables import read_batches
    from glasswork.tables.notes import Notes
    from glasswork.tables.reading import ReadingWarning, read_with_doubts, unread_remarks

    options["gaps"] = [*options.get("gaps", ()), *FAILED]
    if inputs is not None and inputs.has_levels:
        present = next(read_batches(path, **options)).columns
        worded = [
            name
            for name, each in zip(inputs.names, inputs.marginals, strict=True)
            if name in present and each.levels is not None and each.levels.dtype.kind not in "iufmM"
        ]
        options["codes"] = [*options.get("codes", ()), *worded]
    table, doubts = read_with_doubts(path, **options)
    for name, doubt in doubts.items():
        if inputs is None or name in (*inputs.names, RESULT):
            raise doubt
    for remark in unread_remarks(Notes.of(table)):
        warnings.warn(f"{Path(path).name}: {remark}", ReadingWarning, stacklevel=2)
    return table


def in_run_order(table: pd.DataFrame, complete: bool = True) -> pd.DataFrame:
    """Sorted by the column of run numbers, if there is one. If `complete`, every number from 1 up must be there, once."""
    if RUN not in table.columns or table[RUN].dtype.kind not in "iuf":
        return table
    table = table.sort_values(RUN, kind="stable")
    numbers = table[RUN].to_numpy(float, na_value=np.nan)
    if complete and (wrong := numbers != np.arange(1, len(table) + 1)).any():
        at = int(wrong.argmax())
        trouble = f"Run {at} is there twice" if numbers[at] == at else f"Run {at + 1} is missing"
        raise GlassworkError(
            f"{trouble}. Keep one row for each run, and leave the result of a failed one empty."
        )
    return table


def check_same(design: Design, values: Array) -> None:
    """Refuse rows that are not the design's first ones."""
    done = 0
    for expected in design.batches():
        given = values[done : done + len(expected)]
        if not len(given):
            return
        # Loose enough for values that a spreadsheet has rounded.
        slack = 2e-3 * np.nan_to_num(np.nanstd(expected, axis=0))
        if not (same := np.isclose(given, expected[: len(given)], 1e-9, slack, equal_nan=True)).all():
            row, column = np.argwhere(~same)[0]
            raise GlassworkError(
                f"The table does not match the design: {design.inputs.names[column]!r} differs in run "
                f"{done + row + 1}. Keep the design's rows as they are, with their {RUN!r} column."
            )
        done += len(given)


def write_design(
    design: Design, path: FilePath | None, outputs: Sequence[str] = (RESULT,), **options: Any
) -> int:
    """Write the runs with empty columns for results, and return how many the file held already.

    A file that holds the design's first runs is extended. Any other is left alone.
    """
    from glasswork.tables import write

    _check_names(design.inputs, outputs)
    if path is None or not Path(path).is_file() or not Path(path).stat().st_size:
        write((frame.assign(**dict.fromkeys(outputs, np.nan)) for frame in design.frames()), path)
        return 0
    try:
        earlier = in_run_order(read_runs(path, design.inputs, **options))
        check_same(design, design.inputs.encode(earlier))
    except GlassworkError as error:
        raise GlassworkError(
            f"{path} holds something else, and is unchanged. Delete it, or give another name."
        ) from error
    if len(earlier) < design.runs:
        _append(
            path,
            earlier,
            (frame[frame[RUN] > len(earlier)] for frame in design.frames()),
            design.inputs,
            options,
        )
    return len(earlier)


class Progress(NamedTuple):
    """The runs of a sheet that await a result, how many of them are new, and the finished ones."""

    waiting: pd.DataFrame
    added: int
    finished: Runs | None


def next_runs(
    experiment: Experiment,
    path: FilePath,
    count: int | None = None,
    outputs: Sequence[str] = (RESULT,),
    **options: Any,
) -> Progress:
    """Add `count` runs to a sheet, creating it if need be. With no count, add one unless some are still waiting."""
    from glasswork.tables import read_batches, write

    inputs, outputs = experiment.inputs, list(outputs)
    _check_names(inputs, outputs)
    opening = max(len(inputs) + 1, 5)
    if not Path(path).exists() or not Path(path).stat().st_size:
        new = _numbered(experiment.ask(opening if count is None else count), 0)
        write(new.assign(**dict.fromkeys(outputs, np.nan)), path)
        return Progress(new, len(new), None)
    with warnings.catch_warnings(
        action="ignore"
    ):  # Unreadable results are refused below, and notes do not matter.
        table = read_runs(path, inputs, **options)
    cells = select(pd.concat(read_batches(path, **options)), outputs).astype("str").fillna("")
    cells = cells.apply(lambda column: column.str.strip())
    results = select(table, outputs).apply(pd.to_numeric, errors="coerce").astype(float)
    unread = (results.isna() & (cells != "") & ~cells.isin(FAILED)).to_numpy()
    if unread.any():
        row, column = np.argwhere(unread)[0]
        raise GlassworkError(
            f"Cannot read {cells.iloc[row, column]!r} as the {outputs[column]} in row {row + 1} of {path}. "
            'Type a number, or "failed", or leave it empty.'
        )
    waiting = ((cells == "").any(axis=1) & ~cells.isin(FAILED).any(axis=1)).to_numpy()
    shown = table.loc[waiting, [name for name in (RUN, *inputs.names) if name in table.columns]]
    finished = None
    if len(table):
        experiment.tell(table, results)
        done = results.notna().all(axis=1)
        finished = as_runs(table[done], results[done], inputs) if done.any() else None
    if count is None:
        count = int(not waiting.any()) if len(table) else opening
    if count:
        last = pd.to_numeric(table[RUN], errors="coerce").max() if RUN in table.columns else 0
        new = _numbered(experiment.ask(count), int(np.fmax(last, len(table))))
        _append(path, table, iter([new]), inputs, options)
        shown = pd.concat([shown, new[shown.columns]]) if len(shown) else new[shown.columns]
    return Progress(shown, count, finished)


def _numbered(runs: pd.DataFrame, last: int) -> pd.DataFrame:
    return pd.concat([pd.DataFrame({RUN: np.arange(len(runs)) + last + 1}), runs], axis=1)


def _check_names(inputs: Inputs, outputs: Sequence[str]) -> None:
    names = [RUN, *inputs.names, *outputs]
    if twice := {name for name in names if names.count(name) > 1}:
        raise GlassworkError(
            f"Two columns of the table would be named {listing(twice)}. Rename the input or the output."
        )


def _append(
    path: FilePath,
    earlier: pd.DataFrame,
    frames: Iterator[pd.DataFrame],
    inputs: Inputs,
    options: dict[str, Any],
) -> None:
    """Add rows in the file's own dialect, leaving its text as it is. It is replaced only if it then reads right."""
    from glasswork.tables import write
    from glasswork.tables.delimited import DelimitedFile, open_text
    from glasswork.tables.writing import defuse

    rows = pd.concat(frames).reindex(columns=earlier.columns)
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".jsonl", ".ndjson", ".json"):
        write(pd.concat([earlier, rows]), path)
        return
    refusal = GlassworkError(
        f"Cannot add rows to {path}, which is unchanged. Save it as a plain CSV file, and use that."
    )
    if suffix.startswith((".xls", ".ods", ".gz", ".bz2", ".zst")):
        raise refusal
    separator = {"tab": "\t", "space": " "}.get(options.get("separator", ""), options.get("separator"))
    file = DelimitedFile(Path(path), separator, options.get("encoding"), options.get("quotes"))
    with open_text(Path(path), file.encoding) as opened:
        text = opened.read()
    commas = (
        file.dialect.separator != "," and pd.Series([*map(" ".join, file.head)]).str.contains(r"\d,\d").any()
    )
    ending = "\r\n" if "\r\n" in text else "\n"
    lines = rows.apply(defuse).to_csv(
        sep=file.dialect.separator,
        decimal=options.get("decimal", "," if commas else "."),
        header=False,
        index=False,
        lineterminator=ending,
    )
    with replacing(path) as draft, warnings.catch_warnings(action="ignore"):
        try:
            draft.write_text(text.rstrip("\r\n") + ending + lines, encoding=file.encoding, newline="")
            again = inputs.encode(read_runs(draft, inputs, **options))
        except ValueError as error:
            raise refusal from error
        expected = np.concatenate([inputs.encode(earlier), inputs.encode(rows)])
        if again.shape != expected.shape or not np.allclose(again, expected, 1e-9, 0, equal_nan=True):
            raise refusal
