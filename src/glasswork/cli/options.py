"""Options that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table file. Each is found from the file unless it is given.

    Parameters
    ----------
    separator
        The character between cells, or "tab" or "space".
    decimal
        The decimal mark, "." or ",".
    dates
        The order of day, month and year.
    encoding
        The text encoding, such as cp1252.
    header
        Whether the table's first row holds the column names.
    skip
        How many rows lie above the table.
    sheet
        The sheet of a workbook.
    gaps
        A further cell that means "no value", as in --gaps=-200. May be repeated.
    codes
        A column to keep as text although it looks like numbers. May be repeated.
    quotes
        Whether quotes enclose cells, or are ordinary characters.
    ragged
        Fill short rows with gaps.
    """

    separator: str | None = None
    decimal: str | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    encoding: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    skip: int | None = None
    sheet: str | None = None
    gaps: list[str] | None = None
    codes: list[str] | None = None
    quotes: Annotated[bool | None, Parameter(negative="--no-quotes")] = None
    ragged: bool = False

    def options(self) -> dict[str, Any]:
        """The options that were given, as keywords for `tables.read` and `tables.read_batches`."""
        return {name: value for name, value in asdict(self).items() if value is not None}
