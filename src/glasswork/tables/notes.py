"""What reading learned about a file. It travels in the frame's `attrs`, so that a Cleaner can build on it."""

import json
from dataclasses import asdict, dataclass, field

import pandas as pd

_KEY = "glasswork"


@dataclass
class Notes:
    """How a file was laid out and spelled.

    Attributes:
        columns: The file's columns, in its order.
        headerless: Whether the columns are known only by position.
        source: Format, encoding, separator or sheet, in words.
        remarks: What was skipped, merged or not understood.
        decimal: The decimal mark that the user gave.
        dates: The date order that the user gave.
        gaps: Further gap markers that the user gave.
        codes: Columns that the user declared to be codes.
        doubtful: The marks that cannot be trusted in a number like 1,234 in this kind of file.
        marks: The decimal mark found in each column.
        orders: The date order found in each column.
        units: The unit or currency taken off each column's numbers.
        blanked: For each typed column, row label → the text that became a gap.
    """

    columns: list[str] = field(default_factory=list)
    headerless: bool = False
    source: str = ""
    remarks: list[str] = field(default_factory=list)
    decimal: str | None = None
    dates: str | None = None
    gaps: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    doubtful: str = ""
    marks: dict[str, str] = field(default_factory=dict)
    orders: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    blanked: dict[str, dict[str, str]] = field(default_factory=dict)

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        # As one string, because pandas copies `attrs` deeply on every operation and saves them as JSON.
        frame.attrs[_KEY] = json.dumps(asdict(self))
        return frame

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Notes":
        return cls(**json.loads(frame.attrs.get(_KEY, "{}")))


def agreed(found: dict[str, str]) -> str | None:
    """The one spelling that all columns share, if they do."""
    spellings = set(found.values())
    return spellings.pop() if len(spellings) == 1 else None
