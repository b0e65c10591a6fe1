"""Finding columns by name, in tables whose headers are spelled otherwise or are missing."""

import re

import pandas as pd

from glasswork.core.errors import GlassworkError, unknown
from glasswork.core.frames import default_names, select
from glasswork.tables.cells import loose, tidy
from glasswork.tables.notes import Notes


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of `name`, which may differ in letter case or in what parts its words."""
    found = _spelling(list(frame.columns), str(name))
    if found is None:
        raise unknown("column", name, frame.columns)
    return found


def _spelling(columns: list[str], name: str) -> str | None:
    if name in columns:
        return name
    near = [column for column in columns if _letters(str(column)) == _letters(name)]
    return near[0] if len(near) == 1 else None


def _letters(name: str) -> str:
    """Without case, or the spaces, dots and dashes between words: `Listing Id` for `listing_id`."""
    return re.sub(r"(?<=\w)[ _.-]+(?=[^\W\d])|(?<=[^\W\d])[ _.-]+(?=\d)", "", loose(tidy(name)))


def locate(frame: pd.DataFrame, wanted: list[str], inputs: list[str], in_file: list[str]) -> list[str]:
    """The frame's label for each wanted column.

    Args:
        inputs: The training table's columns, of which `wanted` are some.
        in_file: The training file's columns, with the target and any that were dropped.
    """
    columns = list(frame.columns)
    is_unnamed = columns in (default_names(len(columns)), [str(position) for position in range(len(columns))])
    notes = Notes.of(frame) if is_unnamed else Notes()
    # In a file with no header, an added column might stand anywhere.
    has_more = notes.headerless and len(columns) > len(in_file)
    if has_more or (
        is_unnamed and columns[: len(wanted)] != wanted and (notes.headerless or not notes.source)
    ):
        others = [name for name in in_file if name not in inputs]
        layouts = [in_file, inputs] if len(columns) in (len(in_file), len(inputs)) else []
        layouts = layouts or [[name for name in in_file if name != absent] for absent in others]
        choices = {
            tuple(columns[layout.index(name)] for name in wanted)
            for layout in [*layouts, *([wanted] if len(wanted) == len(columns) else [])]
            if len(layout) == len(columns) and set(wanted) <= set(layout)
        }
        if len(choices) == 1:
            return list(choices.pop())
        if choices or has_more or not set(wanted) <= set(columns) or len(columns) < len(in_file):
            counts = f"{len(inputs)}" + (f" or {len(in_file)}" if others else "")
            raise GlassworkError(
                f"The table has {len(columns)} columns and no header, so they cannot be matched to the training "
                f"data's. Add a header, or give {counts} columns in the training order."
            )
    present = set(columns)
    spare = [column for column in columns if column not in inputs]
    found = [name if name in present else _spelling(spare, name) or name for name in wanted]
    if not present.issuperset(found):
        select(frame, found)
    return found
