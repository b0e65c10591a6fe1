"""Cells as text: gap words, tidying, and working on a column's distinct values."""

import datetime
import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glasswork.core.types import Array

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


def _any_case(*words: str) -> set[str]:
    return {spelling for word in words for spelling in (word, word.upper(), word.capitalize())}


#: A gap in any column.
GAPS = frozenset(
    {"", "?", "NA", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N"} | _any_case("n/a", "#n/a", "null", "missing")
)
#: A gap among numbers or dates. Among words, `None` or `-` is a level like any other.
NO_VALUE = GAPS | _any_case("none", "na", "n.a.", "nil", "unknown", "not available", "-", "--", "–", "—", ".")

_NOISE = re.compile(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]|^'(?=[-=+@])")
_NEEDS_CARE = r"[^ -~]|^'[-=+@]"
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


def tidy(text: str) -> str:
    """Without outer spaces, invisible characters, or the apostrophe that guards a spreadsheet formula."""
    if text.isascii() and text.isprintable() and not text.startswith("'"):
        return text.strip()
    text = _NOISE.sub("", text).replace("\xa0", " ").replace("\u202f", " ").replace("\r\n", "\n")
    return unicodedata.normalize("NFC", text).strip()


def loose(text: str) -> str:
    """What is left of a label without letter case, letter width, extra spaces and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_words(name: str) -> list[str]:
    """The words of a column's name, in lower case: customerID and customer_id give the same."""
    return [word.lower() for word in _WORDS.findall(name)]


def spell(cell: Any) -> str:
    """Any cell as text; a gap is the empty string."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json.dumps(
            cell.tolist() if isinstance(cell, np.ndarray) else cell, ensure_ascii=False, default=str
        )
    if pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < 1e16:
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return cell.decode("utf-8", "replace") if isinstance(cell, bytes) else str(cell)


def spell_exactly(cell: Any) -> str:
    """The same, but a true number such as 1.234 gains a zero, so that its point is never read as grouping."""
    text = spell(cell)
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text


def as_text(column: pd.Series) -> pa.ChunkedArray:
    """A column of any type as Arrow strings."""
    if isinstance(column.dtype, pd.StringDtype):
        cells = pa.array(column)
    elif column.dtype == object:
        cells = pa.array([spell_exactly(cell) for cell in column], pa.large_string())
    else:
        codes, values = pd.factorize(column)
        cells = pa.array([*map(spell, values), ""], pa.large_string()).take(codes % (len(values) + 1))
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def text_array(cells: pa.Array | pa.ChunkedArray) -> Any:
    """Arrow strings as a pandas `str` array."""
    return pd.array(cells.cast(pa.large_string()), dtype=TEXT)


def flags(mask: pa.Array | pa.ChunkedArray) -> Array:
    return np.asarray(pc.fill_null(mask, False).to_numpy(zero_copy_only=False))


def matching(values: pa.Array | pa.ChunkedArray, pattern: str) -> Array:
    return flags(pc.match_substring_regex(values, pattern))


def among(values: pa.Array | pa.ChunkedArray, words: Iterable[str]) -> Array:
    return flags(pc.is_in(values, pa.array(list(words), values.type)))


class Distinct(NamedTuple):
    """A text column as its distinct cells, tidied, and each row's position among them."""

    values: pa.Array
    codes: Array

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> "Distinct":
        encoded = pc.dictionary_encode(pc.fill_null(cells, "").combine_chunks())
        values = pc.utf8_trim_whitespace(encoded.dictionary)
        odd = pc.match_substring_regex(values, _NEEDS_CARE)
        if odd.true_count:
            tidied = pa.array([tidy(text) for text in values.filter(odd).to_pylist()], values.type)
            values = pc.replace_with_mask(values, odd, tidied)
        return cls(values, encoded.indices.to_numpy())

    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.values))
