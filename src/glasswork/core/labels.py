"""Class labels: their codes, and which one is positive."""

from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, listing, unknown
from glasswork.core.frames import as_vector
from glasswork.core.types import Array

_YES = {"1", "1.0", "true", "t", "yes", "y", "positive", "pos"}
_NO = {"0", "0.0", "-1", "false", "f", "no", "n", "negative", "neg"}


def encode_labels(y: Any, classes: Array | None = None) -> tuple[Array, Array]:
    """Each label's position in `classes` (by default the sorted distinct labels), and the classes."""
    codes, found = pd.factorize(as_vector(y), sort=classes is None)
    if (codes < 0).any():
        raise GlassworkError(
            f"The label of row {int(np.argmin(codes))} is missing. Leave out rows with no label."
        )
    if classes is None:
        return codes, np.asarray(found)
    position = {label: index for index, label in enumerate(np.asarray(classes).tolist())}
    strangers = [label for label in found.tolist() if label not in position]
    if strangers:
        raise GlassworkError(f"The labels {listing(strangers)} are not among the classes {listing(classes)}.")
    return np.array([position[label] for label in found.tolist()], dtype=np.intp)[codes], np.asarray(classes)


def class_position(classes: Array, label: Any) -> int:
    """Where `label` stands in `classes`. Its spelling as text, as typed on a command line, matches too."""
    labels = np.asarray(classes).tolist()
    if label in labels:
        return labels.index(label)
    spelled = [str(item).casefold() for item in labels]
    for candidate in (str(label).casefold(), f"{label}.0"):
        if spelled.count(candidate) == 1:
            return spelled.index(candidate)
    raise unknown("class", label, labels)


def guess_positive(classes: Array, counts: Array) -> int:
    """Which of two classes people want to find: the one that says yes, else the rarer, else the later."""
    first, second = (str(label).casefold() for label in classes)
    if first in _NO and second not in _NO:
        return 1
    if second in _NO and first not in _NO:
        return 0
    # In a 1/2 coding, 1 does not mean yes.
    if (first in _YES) != (second in _YES) and not (first[:1].isdigit() and second[:1].isdigit()):
        return int(second in _YES)
    return int(counts[1] <= counts[0])
