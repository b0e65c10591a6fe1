"""The rules for columns of words: categories and free text."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glasswork.core.types import Array
from glasswork.tables.cells import GAPS, TEXT, as_text, spell, text_array, tidy
from glasswork.tables.dates import parse_dates
from glasswork.tables.levels import Matcher
from glasswork.tables.plan import counted
from glasswork.tables.rules import Column, Reread, Rule, Source

#: Levels that pandas takes for gaps.
LOST_BY_PANDAS = ("None", "NA")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+(?:'[a-z]+)?")
_FEW_ROWS = 200


def _distinct(column: pd.Series) -> tuple[Array, list[Any]]:
    """Each row's position among the distinct cells, and those cells."""
    if column.dtype == TEXT:
        cells = pa.array(column.array)
        if len(cells) <= _FEW_ROWS:
            return np.arange(len(cells)), cells.to_pylist()
        encoded = pa.chunked_array(cells).combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        encoded = encoded.dictionary_encode(null_encoding="encode")
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    try:
        codes, found = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, found = pd.factorize(column.map(spell))
    return codes, [spell(cell) or None for cell in found]


def _as_written(column: pd.Series, source: Source) -> pd.Series:
    """A column that `read` took for numbers or dates, with the words that it blanked and its unit put back."""
    if column.dtype.kind == "O" or not source.frame.attrs:
        return column
    blanked, unit = source.notes.blanked.get(str(column.name), {}), source.notes.units.get(str(column.name))
    if not blanked and not unit:
        return column
    numbers = (column * 100).round(10) if unit == "%" else column
    cells = as_text(numbers).to_pylist()
    written = [
        f"{cell} {unit or ''}" if cell else blanked.get(str(row))
        for row, cell in zip(column.index, cells, strict=True)
    ]
    return pd.Series(written, dtype=TEXT)


@dataclass(frozen=True)
class CategoryRule(Rule):
    """`levels` have codes of their own, by falling frequency; `rare` ones share the next code.

    `rare` lists the commonest of `rare_count` levels. `gap_level` is the level that a gap stands for, where
    training had no gaps but had a level that other readers take for one.
    """

    kind = "category"
    levels: list[str]
    rare: list[str]
    rare_count: int
    min_count: int
    gap_level: str | None

    @cached_property
    def codes(self) -> dict[str | None, float]:
        codes: dict[str | None, float] = {level: float(code) for code, level in enumerate(self.levels)}
        codes.update(dict.fromkeys(self.rare, float(len(self.levels))))
        codes[None] = np.nan
        return codes

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.levels + self.rare)

    def retype(self, column: pd.Series, source: Source) -> Reread:
        rows, cells = _distinct(_as_written(column, source))
        strangers = [
            cell for cell in set(cells) if cell not in self.codes or (cell is None and self.gap_level)
        ]
        meant = self._meanings(strangers, are_dates=column.dtype.kind == "M") if strangers else {}
        if column.dtype == TEXT and all(cell == label for cell, label in meant.items()):
            return Reread()
        return Reread(
            text_array(pa.array([meant.get(cell, cell) for cell in cells], pa.large_string()).take(rows))
        )

    def _meanings(self, cells: list[str | None], are_dates: bool) -> dict[str | None, str | None]:
        texts = [tidy(cell or "") for cell in cells]
        matched = self._matcher.match(texts)
        if are_dates:
            known = self._matcher.labels
            spelled = {
                spell(pd.Timestamp(stamp)): label
                for stamps in parse_dates(pa.array(known))[:2]
                for stamp, label in zip(stamps, known, strict=True)
            }
            matched = [
                label or (spelled.get(text) if text else None)
                for text, label in zip(texts, matched, strict=True)
            ]
        return {
            cell: text
            if text in self.codes
            else self.gap_level
            if text in GAPS
            else label or (None if text == "None" else text)
            for cell, text, label in zip(cells, texts, matched, strict=True)
        }

    def encode(self, column: pd.Series, out: Array) -> None:
        rows, cells = _distinct(column)
        out[:, 0] = np.fromiter(map(self.codes.get, cells, repeat(len(self.levels))), float, len(cells))[rows]

    def columns(self, source: int) -> list[Column]:
        return [Column(self.name, source, "category", len(self.levels) + 1)]

    def describe(self) -> str:
        count = len(self.levels) + self.rare_count
        grouped = (
            f" The {self.rare_count:,} with fewer than {self.min_count} rows are grouped."
            if self.rare_count > 1
            else ""
        )
        what = "Codes" if all(map(str.isdigit, self.levels)) else "A category"
        return f"{what} with {counted(count, 'level')}.{grouped}"


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).lower().replace("’", "'"))


@dataclass(frozen=True)
class TextRule(Rule):
    """A term's value is (1 + log of its count in the cell) × its weight; each row is then scaled to length 1."""

    kind = "text"
    terms: list[str]
    weights: list[float]

    @classmethod
    def learn(cls, name: str, counts: pd.Series, most_terms: int, min_count: int) -> "TextRule":
        """From each distinct text's count of rows."""
        rows = Counter[str]()
        for text, count in counts.items():
            rows.update(dict.fromkeys(tokens(str(text)), count))
        common = sorted(
            (term for term in rows if rows[term] >= min_count), key=lambda term: (-rows[term], term)
        )
        terms = common[:most_terms]
        weights = np.log((1 + counts.sum()) / (1 + np.array([rows[term] for term in terms]))) + 1
        return cls(name, terms, weights.tolist())

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    def retype(self, column: pd.Series, source: Source) -> Reread:
        rows, cells = _distinct(_as_written(column, source))
        texts = [None if (text := tidy(cell or "")) in GAPS else text for cell in cells]
        is_typed = column.dtype == TEXT and texts == cells
        return Reread(None if is_typed else text_array(pa.array(texts, pa.large_string()).take(rows)))

    def encode(self, column: pd.Series, out: Array) -> None:
        rows, cells = _distinct(column)
        position, width = self._positions, len(self.terms)
        hits = [
            at * width + position[term]
            for at, cell in enumerate(cells)
            for term in tokens(cell or "")
            if term in position
        ]
        places, counts = np.unique(np.array(hits, dtype=np.int64), return_counts=True)
        cell, term = np.divmod(places, width)
        values = (1 + np.log(counts)) * np.array(self.weights)[term]
        values /= np.sqrt(np.bincount(cell, values**2))[cell]
        # Spread each distinct cell's entries over the rows that hold it.
        starts, sizes = np.searchsorted(cell, rows), np.bincount(cell, minlength=len(cells))[rows]
        entries = np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
        out[:] = 0
        out[np.repeat(np.arange(len(rows)), sizes), term[entries]] = values[entries]

    def columns(self, source: int) -> list[Column]:
        return [Column(f"{self.name}: {term}", source, "term") for term in self.terms]

    def describe(self) -> str:
        return f"Free text, as tf-idf weights of its {len(self.terms):,} commonest words."
