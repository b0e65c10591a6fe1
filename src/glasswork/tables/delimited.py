"""Text files with one row a line: finding the separator, and streaming the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from glasswork.core.errors import GlassworkError
from glasswork.tables.layout import HEAD_ROWS

# In order of preference: where two fit equally well, the commas are decimal marks or punctuation.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_HEAD_CHARACTERS = 1 << 20
_BLOCK_BYTES = 1 << 22


def open_text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """The file, unpacked if its name ends in .gz, .bz2 or .zst, and decoded."""
    if encoding is None:
        with pa.input_stream(str(path)) as stream:
            found = chardet.detect(stream.read(_HEAD_CHARACTERS), max_bytes=_HEAD_CHARACTERS)
        encoding = "utf-8" if found["language"] is None or found["encoding"] == "ascii" else found["encoding"]
    return io.TextIOWrapper(pa.input_stream(str(path)), encoding, newline="")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            (line.strip() for line in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


class DelimitedFile:
    """A grid of text cells. Those that a short row lacks are null; empty ones are ""."""

    def __init__(self, path: Path, separator: str | None, encoding: str | None, quotes: bool | None) -> None:
        with open_text(path, encoding) as text:
            self.path, self.encoding = path, text.encoding
            lines = text.readlines(_HEAD_CHARACTERS)
            lines += islice(text, max(0, 5 - len(lines)))
        declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
        separator = separator or (declared[1] if declared else _find_separator(lines[:HEAD_ROWS]))
        self.dialect = Dialect(separator, _has_quotes(lines, separator) if quotes is None else quotes)
        self.head = list(islice(self.dialect.split(lines), HEAD_ROWS))
        # Arrow is far quicker than the csv module, but takes neither runs of spaces nor a space before a quote.
        self._is_padded = separator == " " or f'{separator} "' in "".join(lines)
        # Room for rows that end in more separators than the first rows do.
        self.width = max(map(len, self.head), default=0) + 2
        # A spreadsheet that took the file for comma-separated pads its lines with commas on saving.
        self._padded_field = None
        for row in self.head:
            if separator != "," and len(row) > 1 and row[-1].endswith(",,"):
                self._padded_field = len(row) - 1
        for row in self.head:
            if len(row) - 1 == self._padded_field:
                row[-1] = row[-1].rstrip(",")
        if declared:
            self.head[0] = []

    @property
    def description(self) -> str:
        separator = self.dialect.separator
        return f"{self.encoding} text separated by {SEPARATORS.get(separator, repr(separator))}"

    def blocks(self) -> Iterator[pa.Table]:
        names = [str(column) for column in range(self.width)]
        for block in self._slow_blocks(names) if self._is_padded else self._quick_blocks(names):
            if self._padded_field is not None:
                field = self._padded_field
                block = block.set_column(field, names[field], pc.utf8_rtrim(block[field], ","))
            yield block

    def _quick_blocks(self, names: list[str]) -> Iterator[pa.Table]:
        is_utf8 = self.encoding.lower() in ("utf-8", "utf-8-sig")
        with arrow_csv.open_csv(
            pa.input_stream(str(self.path)),
            arrow_csv.ReadOptions(
                column_names=names,
                encoding="utf8" if is_utf8 else self.encoding,
                block_size=max(_BLOCK_BYTES, 1000 * self.width),
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char='"' if self.dialect.quoted else False,
                newlines_in_values=self.dialect.quoted,
                ignore_empty_lines=False,
                pad_short_rows=True,
            ),
            arrow_csv.ConvertOptions(default_column_type=pa.large_string()),
        ) as reader:
            for batch in reader:
                yield pa.Table.from_batches([batch])

    def _slow_blocks(self, names: list[str]) -> Iterator[pa.Table]:
        with open_text(self.path, self.encoding) as text:
            reader = self.dialect.split(text)
            while rows := list(islice(reader, 20_000)):
                if long := next((row for row in rows if any(row[self.width :])), None):
                    raise GlassworkError(f"The row that starts {long[:3]} has more cells than the header.")
                columns = [[row[at] if at < len(row) else None for row in rows] for at in range(self.width)]
                yield pa.table([pa.array(column, pa.large_string()) for column in columns], names)


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into one same number of cells."""
    lines = [line for line in lines if line.strip() and not line.startswith("```")]
    scores = {}
    for separator in "\t;|,":
        counts = Counter(map(len, Dialect(separator, _has_quotes(lines, separator)).split(lines)))
        scores[separator] = max((rows for cells, rows in counts.items() if cells > 1), default=0) / max(
            1, counts.total()
        )
    best = max(scores, key=scores.__getitem__)
    if (
        best == ","
        and "," not in lines[0]
        and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:])
    ):
        return ";"  # One named column of decimal commas.
    if scores[best] > 0.3:
        return best
    numeric = sum(
        bool(re.fullmatch(r"(?:\s*-?[\d.]+(?:[eE][-+]?\d+)?\s)+\s*-?[\d.]+(?:[eE][-+]?\d+)?\s*", line))
        for line in lines
    )
    return " " if lines and numeric >= 0.5 * len(lines) else "\t"


def _has_quotes(lines: list[str], separator: str) -> bool:
    """False where a quote is just a character: quoting would be broken, and the lines split evenly without it."""
    if not any('"' in line for line in lines):
        return True
    try:
        # The added quote closes a cell that the end of the sample cuts short.
        for _ in Dialect(separator).split([*lines, '"\n'], strict=True):
            pass
    except csv.Error as error:
        if "end of data" not in str(error):
            counts = Counter(line.count(separator) for line in lines if line.strip())
            return len(counts) > 1
    return True
