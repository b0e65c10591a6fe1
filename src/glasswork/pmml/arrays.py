"""The ways in which PMML writes lists, matrices and tables."""

import re

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.document import Element

_TOKEN = re.compile(r'"((?:\\"|[^"])*+)"|(\S+)')
VECTORS = ("Array", "REAL-SparseArray", "INT-SparseArray")


def read_texts(array: Element) -> list[str]:
    return [bare or quoted.replace('\\"', '"') for quoted, bare in _TOKEN.findall(array.text)]


def _read_numbers(element: Element | None) -> list[float]:
    return [element.parse(text) for text in element.text.split()] if element else []


def read_vector(array: Element, length: int) -> Array:
    """A dense or sparse array of `length` numbers."""
    if array.tag == "Array":
        vector = np.array(_read_numbers(array))
        if len(vector) != length:
            raise array.error(f"has {len(vector)} numbers where {length} belong")
        return vector
    positions = _read_numbers(array.first("Indices"))
    entries = _read_numbers(array.first("REAL-Entries", "INT-Entries"))
    if len(positions) != len(entries) or not all(1 <= position <= length for position in positions):
        raise array.error(f"needs one index from 1 to {length} for each entry")
    vector = np.full(length, array.number("defaultValue", 0.0))
    vector[np.array(positions, dtype=np.intp) - 1] = entries
    return vector


def read_matrix(matrix: Element, rows: int) -> Array:
    """A matrix with `rows` rows, padded with zeros to as many columns."""
    kind = matrix.choice("kind", ("any", "diagonal", "symmetric"), "any")
    lines = [_read_numbers(array) for array in matrix.all("Array")]
    if (
        rows > 5000
        or max(map(len, lines), default=0) > rows
        or len(lines) not in (0, 1 if kind == "diagonal" else rows)
    ):
        raise matrix.error(f"does not fit its {rows} categories")
    cells = np.full((rows, rows), matrix.number("offDiagDefault", 0.0))
    np.fill_diagonal(cells, matrix.number("diagDefault", 0.0))
    for row, line in enumerate(lines):
        columns = np.arange(len(line))
        cells[columns if kind == "diagonal" else row, columns] = line
    for cell in matrix.all("MatCell"):
        down, across = cell.number("row"), cell.number("col")
        if not (1 <= down <= rows and 1 <= across <= rows):
            raise cell.error("lies outside its matrix")
        cells[int(down) - 1, int(across) - 1] = cell.parse(cell.text)
    return np.tril(cells) + np.tril(cells, -1).T if kind == "symmetric" else cells


def read_table(owner: Element) -> list[dict[str, str]]:
    """The rows of an InlineTable. A TableLocator points to another file, so it is left to be refused."""
    return [{cell.tag: cell.text for cell in row.children} for row in owner.inside("InlineTable", "row")]


def column_name(element: Element, attribute: str, *default: str) -> str:
    """The name of a table's column, without its namespace."""
    return str(element.get(attribute, *default)).rpartition(":")[2]
