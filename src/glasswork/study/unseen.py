"""The test table: its rows in the training table's terms, less those that are not new."""

from os import PathLike

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame
from glasswork.core.labels import class_position, encode_labels
from glasswork.core.types import Array, Table
from glasswork.models.targets import quantities
from glasswork.study.preparing import Labelled, group_keys, number_groups
from glasswork.tables.columns import locate
from glasswork.tables.reading import read_with_doubts


def rows_to_score(data: Labelled, test: Table) -> tuple[pd.DataFrame, Array, Array | None]:
    """A test table's typed features, its outcomes and its groups. What was done to it joins `data.notes`."""
    # An ambiguous column needs no warning here, since the cleaner's plan settles it.
    frame = read_with_doubts(test)[0] if isinstance(test, str | PathLike) else as_frame(test)
    notes: list[str] = []
    try:
        rows = _new_rows(data, frame, notes)
    except GlassworkError as error:
        raise GlassworkError(f"Cannot use the test table. {error}") from error
    data.notes += [f"Test table: {note}" for note in notes]
    return rows


def _new_rows(
    data: Labelled, frame: pd.DataFrame, notes: list[str]
) -> tuple[pd.DataFrame, Array, Array | None]:
    def own_names(*names: str) -> list[str]:
        return locate(frame, list(names), data.columns, data.columns)

    outcomes, remarks = tables.targets(frame, own_names(*data.target.names))
    known = outcomes.notna().all(axis=1).to_numpy()
    notes += remarks
    if not known.all():
        notes.append(f"{(~known).sum():,} rows have no outcome and were left out.")
    frame, outcomes = frame[known], outcomes[known]
    if len(frame) < 2:
        raise GlassworkError(f"It needs rows with a value for {listing(data.target.names)}.")
    truth, typed = _truth(data, outcomes), data.cleaner.retype(frame)
    if unread := data.cleaner.unread(frame):
        notes += [unread.headline(), *unread.remarks()]

    seen, groups, why = _copies(typed, data.typed), None, "also stand in the training table"
    if data.group_keys is not None:
        keys = group_keys(frame[own_names(str(data.group_keys.name))[0]])
        groups, in_known_group = number_groups(keys), keys.isin(data.group_keys.dropna()).to_numpy()
        if in_known_group.any():
            seen, why = seen | in_known_group, f"share their {data.group_keys.name!r} with training rows"
    if seen.any():
        count = f"{seen.sum():,} of its {len(seen):,} rows {why}"
        if (~seen).sum() < 2:
            raise GlassworkError(
                f"{count}, so they would flatter the model. Give new ones, or no test table."
            )
        notes.append(f"{count}, and were left out so as not to flatter the model.")
    truth = truth[~seen]
    if (truth == truth[0]).all():
        raise GlassworkError("All its rows have the same outcome, so they cannot show how well a model does.")
    return typed[~seen], truth, None if groups is None else groups[~seen]


def _truth(data: Labelled, outcomes: pd.DataFrame) -> Array:
    if data.target.classes is None:
        return quantities(outcomes).values
    classes = data.target.classes if data.all_classes is None else data.all_classes
    truth = encode_labels(tables.match_labels(outcomes.iloc[:, 0], classes), classes)[0]
    if data.all_classes is None:
        return truth
    return np.asarray(1 * (truth == class_position(classes, data.target.classes[1])))


def _copies(typed: pd.DataFrame, training: pd.DataFrame) -> Array:
    """Which rows repeat a training row, unless they do so no more often than those repeat each other."""
    hashes = pd.Series(tables.row_hashes(training))
    shared = pd.Series(tables.row_hashes(typed)).isin(hashes).to_numpy()
    usual = hashes.duplicated(keep=False).mean()
    by_chance = usual + 3 * np.sqrt(usual * (1 - usual) * (1 / len(typed) + 2 / len(training)))
    return np.asarray(shared & (shared.mean() > by_chance + 0.01))
