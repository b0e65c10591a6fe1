"""Writing tables so that a failure loses nothing and no cell runs as a formula."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.files import replacing
from glasswork.core.types import FilePath

_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_NUMBER = r"\s*[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*|-"


def write(table: pd.DataFrame | Iterable[pd.DataFrame], path: FilePath | None = None) -> None:
    """Write a frame, or frames one after another, without the index. With no path, print CSV.

    The extension picks the format: .parquet, .jsonl, .json, .tsv, or else CSV. An earlier file is replaced
    only once all is written. In CSV and TSV, text that a spreadsheet would run as a formula gets a leading
    apostrophe, which `read` takes off again.
    """
    frames = _alike([table] if isinstance(table, pd.DataFrame) else table)
    if path is None:
        _write_delimited(frames, sys.stdout, ",")
        return
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".gz", ".bz2", ".zst", ".zip"):
        raise GlassworkError(f"Cannot write {suffix} files. End the name in .csv, .tsv, .parquet or .jsonl.")
    with replacing(path) as draft:
        if suffix == ".parquet":
            _write_parquet(frames, draft)
            return
        with draft.open("w", encoding="utf-8", newline="") as file:
            if suffix in (".jsonl", ".ndjson", ".json"):
                _write_json(frames, file, as_array=suffix == ".json")
            else:
                _write_delimited(frames, file, "\t" if suffix == ".tsv" else ",")


def _alike(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The header is written once, so a later frame with other columns would put cells under the wrong names."""
    columns = None
    for frame in frames:
        columns = frame.columns if columns is None else columns
        if not frame.columns.equals(columns):
            raise GlassworkError(
                f"The columns change part of the way through, to {listing(frame.columns, 30)}. "
                "Write only columns that the first rows have too."
            )
        yield frame


def defuse(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "biufmM":
        return cells
    text = cells.astype("str")
    is_formula = text.str.contains(_FORMULA)
    if is_formula.any():
        text = text.mask(is_formula & ~text.str.fullmatch(_NUMBER), "'" + text)
    # A bare carriage return is not quoted by every Python, and would start a new row.
    return (
        text.str.replace(r"\r\n?", "\n", regex=True) if text.str.contains("\r", regex=False).any() else text
    )


def _write_delimited(frames: Iterator[pd.DataFrame], file: TextIO, separator: str) -> None:
    for position, frame in enumerate(frames):
        safe = pd.DataFrame({at: defuse(frame.iloc[:, at]).array for at in range(frame.shape[1])})
        header = defuse(pd.Series(frame.columns, dtype="str")).tolist() if position == 0 else False
        safe.to_csv(file, sep=separator, index=False, header=header, lineterminator="\n")


def _write_json(frames: Iterator[pd.DataFrame], file: TextIO, as_array: bool) -> None:
    started = False
    file.write("[" if as_array else "")
    for frame in frames:
        if len(frame):
            text = frame.to_json(
                orient="records",
                lines=not as_array,
                date_format="iso",
                double_precision=15,
                force_ascii=False,
            )
            file.write("," * started + text[1:-1] if as_array else text)
            started = True
    file.write("]\n" if as_array else "")


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    first = pa.Table.from_pandas(next(frames, pd.DataFrame()), preserve_index=False).replace_schema_metadata()
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))
