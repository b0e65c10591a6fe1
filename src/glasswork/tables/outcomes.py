"""The columns to predict."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame
from glasswork.core.types import Table
from glasswork.tables.columns import find_column
from glasswork.tables.infer import type_table
from glasswork.tables.levels import two_classes
from glasswork.tables.markers import find_markers
from glasswork.tables.notes import Notes
from glasswork.tables.reading import unread_remarks

_MOST_SPELLINGS = 20


def targets(table: Table, names: str | Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The named columns, typed as `read` types them, and a sentence on each thing that was done to them.

    Infinities and gap markers such as -999 become gaps, since a model would otherwise learn to predict them.
    A large positive value such as 99999 is only pointed out: it may be a cap on real outcomes. Labels
    that spell two outcomes in several ways (Yes, Y, No, n) are merged. The columns carry the table's own
    spelling of their names.
    """
    frame = as_frame(table)
    labels = [find_column(frame, name) for name in ([names] if isinstance(names, str) else names)]
    typed, remarks = type_table(frame[labels]), []
    found = _markers(frame, typed)
    for label in labels:
        column = typed[label]
        if column.dtype.kind in "if":
            for marker in found.get(label, []):
                count = int((column == marker).sum())
                remarks.append(
                    f"{marker:.12g} in {label!r} is a likely gap marker, so its {count:,} rows have no outcome."
                    if marker < 0
                    else f"{marker:.12g} in {count:,} rows of {label!r} may be a gap marker. "
                    f"If it is, read the file with gaps=[{marker:.12g}]."
                )
            gaps = np.isinf(column) | column.isin([marker for marker in found.get(label, []) if marker < 0])
            typed[label] = column.mask(gaps)
        elif column.dtype.kind == "O":
            counts = column.value_counts()
            if len(counts) <= _MOST_SPELLINGS and (merged := two_classes(counts.to_dict())):
                typed[label] = column.replace(merged)
                remarks.append(f"In column {label!r}, read {listing(merged)} as {listing(merged.values())}.")
    blanked = Notes.of(typed).blanked
    remarks += unread_remarks(Notes(blanked={label: blanked[label] for label in labels if label in blanked}))
    remarks += [remark for remark in Notes.of(typed).remarks if remark not in Notes.of(frame).remarks]
    return typed, remarks


def _markers(frame: pd.DataFrame, typed: pd.DataFrame) -> dict[str, list[float]]:
    """Markers are judged on the whole table, since other columns may confirm one."""
    numeric = [column for _, column in typed.items() if column.dtype.kind in "if"]
    if not any(column.min() < -1 or column.max() >= 999 for column in numeric):
        return {}
    others = frame.drop(columns=typed.columns)
    if all(dtype.kind == "O" for dtype in others.dtypes):
        with suppress(GlassworkError):
            others = type_table(others)
    return find_markers(pd.concat([typed.reset_index(drop=True), others.reset_index(drop=True)], axis=1))
