"""Reading, typing and cleaning tables; splits and windows; checks for leaks, outliers and drift."""

from typing import TYPE_CHECKING, Any

from glasswork.tables.columns import find_column
from glasswork.tables.correlations import Correlation, correlation
from glasswork.tables.dataset import Dataset, one_hot, read_xy
from glasswork.tables.leaks import Leak, Leaks, find_leaks
from glasswork.tables.levels import match_labels
from glasswork.tables.markers import find_markers, outliers
from glasswork.tables.outcomes import targets
from glasswork.tables.plan import Plan, Unread
from glasswork.tables.profile import Profile, inspect
from glasswork.tables.reading import ReadingWarning, read, read_batches
from glasswork.tables.rules import Column
from glasswork.tables.series import Windows, windows
from glasswork.tables.shift import Drift, drift
from glasswork.tables.splits import duplicates, folds, holdout, row_hashes
from glasswork.tables.writing import write

if TYPE_CHECKING:
    from glasswork.tables.cleaner import Cleaner

__all__ = [
    "Cleaner",
    "Column",
    "Correlation",
    "Dataset",
    "Drift",
    "Leak",
    "Leaks",
    "Plan",
    "Profile",
    "ReadingWarning",
    "Unread",
    "Windows",
    "correlation",
    "drift",
    "duplicates",
    "find_column",
    "find_leaks",
    "find_markers",
    "folds",
    "holdout",
    "inspect",
    "match_labels",
    "one_hot",
    "outliers",
    "read",
    "read_batches",
    "read_xy",
    "row_hashes",
    "targets",
    "windows",
    "write",
]


def __getattr__(name: str) -> Any:
    # The Cleaner brings scikit-learn, whose import takes longer than reading most files.
    if name == "Cleaner":
        from glasswork.tables.cleaner import Cleaner

        return Cleaner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
