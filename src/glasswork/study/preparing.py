"""From the user's table and options to labelled, cleaned rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_frame
from glasswork.core.goals import CutoffGoal, FBeta, Goal, Prevalence, parse_goal
from glasswork.core.labels import class_position, guess_positive
from glasswork.core.metrics import Metric
from glasswork.core.types import Array, Table
from glasswork.decide.cutoffs import cutoff_goal
from glasswork.models.targets import Target, target_in
from glasswork.tables.cells import GAPS, loose, spell, tidy

FEWEST_ROWS = 15
_FEWEST_OF_A_CLASS = 5


@dataclass(eq=False)
class Labelled:
    """The rows that have an outcome.

    Attributes:
        typed: The columns that the cleaner uses.
        groups: A number for each row's group, or for its set of duplicates; None if all rows stand alone.
        moments: The time column, if there is one.
        all_classes: The target's own classes, where one of them is set against the rest.
        columns: All the table's columns, in its order.
        group_keys: The group column, if there is one, as `group_keys` spells it.
    """

    cleaner: Any
    typed: pd.DataFrame
    target: Target
    goal: Goal
    positive: int | None
    groups: Array | None
    moments: pd.Series | None
    leaks: list[Any]
    all_classes: Array | None = None
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    group_keys: pd.Series | None = None


def as_table(data: Table) -> pd.DataFrame:
    """A table, or the table in a file."""
    return tables.read(data) if isinstance(data, str | PathLike) else as_frame(data)


def names_in(frame: pd.DataFrame, names: Any) -> list[str]:
    """The table's own spelling of one name or several. A whole number that is no name is a position, as in -1."""
    wanted = [] if names is None else [names] if np.ndim(names) == 0 else list(names)
    # One value a row, such as labels of 0 and 1, would pass for positions.
    if np.ndim(names) > 1 or (
        len(wanted) == len(frame) > 2 and len({*map(str, wanted)} & {*frame}) < len(wanted)
    ):
        raise GlassworkError(
            "target, group and time take the names of columns, not their values. Put the values in the table, "
            'as in gw.run(pandas.DataFrame(X).assign(y=y), target="y").'
        )
    positions = {
        str(position): frame.columns[position] for position in range(-frame.shape[1], frame.shape[1])
    }
    spelled = [str(name) if str(name) in frame else positions.get(str(name), str(name)) for name in wanted]
    return list(dict.fromkeys(tables.find_column(frame, name) for name in spelled))


def prepare(
    frame: pd.DataFrame,
    target: Any,
    goal: str | Goal | None,
    *,
    task: str | None,
    positive: Any,
    drop: Any,
    keep: Any,
    group: str | None,
    time: str | None,
    min_count: int | None,
    seed: int,
) -> Labelled:
    outcomes, kept, dropped, grouping, timing = (
        names_in(frame, names) for names in (target, keep, drop, group, time)
    )
    if not outcomes:
        raise GlassworkError("Name the column to predict with target=.")
    if both := set(outcomes + dropped) & set(kept) or set(outcomes) & set(grouping + timing):
        raise GlassworkError(
            f"The column {listing(both)} is given two roles that exclude each other. Name it once."
        )
    if len(grouping) > 1 or len(timing) > 1:
        raise GlassworkError("group and time each take one column. Join several into one first.")
    wanted = None if goal is None else parse_goal(goal)
    positive = getattr(wanted, "positive", None) if positive is None else positive
    outcome, notes = target_in(frame, outcomes, task or _task_of(wanted, positive))
    if not outcome.known.all():
        notes.append(
            f"{(~outcome.known).sum():,} rows have no value for {listing(outcomes)} and were left out. "
            "Cells such as NA, ? and missing count as no value."
        )
        frame, outcome = frame[outcome.known], outcome.rows(outcome.known)
    if len(frame) < FEWEST_ROWS:
        raise GlassworkError(
            f"There are {len(frame)} rows with an outcome; a model needs at least {FEWEST_ROWS}."
        )

    all_classes, position, whole = None, None, outcome
    if outcome.classes is not None:
        if positive is not None:
            with suppress(GlassworkError):
                positive = tables.match_labels([positive], outcome.classes).tolist()[0] or positive
        if positive is not None and len(outcome.classes) > 2:
            all_classes, outcome = outcome.classes, outcome.one_against_the_rest(positive)
        position = _positive_position(outcome, positive)
        counts = np.bincount(outcome.values)
        if len(rare := np.asarray(outcome.classes)[counts < _FEWEST_OF_A_CLASS]):
            notes.append(
                f"Too rare to learn, with fewer than {_FEWEST_OF_A_CLASS} rows each: {listing(rare)}. "
                "Check that these labels are not misspelled."
            )
    wanted = _checked_goal(wanted, outcome)

    features = frame.drop(columns=[name for name in {*outcomes, *dropped, *grouping} if name not in kept])
    if dropped:
        notes.append(f"Left out on request: {listing(dropped, 30)}.")
    cleaner = tables.Cleaner(keep=kept, min_count=min_count).fit(features)
    typed = cleaner.retype(features)
    leaks = tables.find_leaks(typed, outcome.values, classify=outcome.classes is not None, seed=seed).found
    if all_classes is not None:
        # A copy of the target keeps all its classes, and so is no copy of the one against the rest.
        of_all = tables.find_leaks(typed, whole.values, classify=True, seed=seed)
        leaks = (
            *of_all.found[: len(of_all.copies)],
            *(leak for leak in leaks if leak.column not in of_all.copies),
        )
    if copies := [leak.column for leak in leaks if leak.kind == "copy" and leak.column not in kept]:
        if len(copies) == typed.shape[1]:
            raise GlassworkError(
                f"{listing(copies)} only repeats the target, and no other column is usable. To use it, name it in keep=."
            )
        cleaner = tables.Cleaner(keep=kept, min_count=min_count).fit(features.drop(columns=copies))
        typed = cleaner.retype(features)

    keys = group_keys(frame[grouping[0]]) if grouping else None
    if keys is not None:
        if keys.isna().all():
            raise GlassworkError(f"The group column {keys.name!r} is empty. Name another.")
        groups = number_groups(keys)
        notes.append(
            f"Rows with the same {grouping[0]!r} stayed together; its {groups.max() + 1:,} groups are what is counted."
        )
    else:
        groups = tables.duplicates(typed)
        if repeats := len(groups) - len(np.unique(groups)):
            notes.append(f"{repeats:,} rows repeat another row; copies stayed together in every split.")
    moments = frame[timing[0]] if timing else None
    own_groups = groups if len(np.unique(groups)) < len(groups) else None
    return Labelled(
        cleaner,
        typed,
        outcome,
        wanted,
        position,
        own_groups,
        moments,
        list(leaks),
        all_classes,
        notes,
        list(frame),
        keys,
    )


def group_keys(column: pd.Series) -> pd.Series:
    """Each row's group as text, so that ACME and "Acme " are one group, and so are 7 and "7" in two tables."""
    rows, cells = pd.factorize(column)
    texts = (tidy(spell(cell)) for cell in cells.tolist())
    keys = pd.array([*(None if text in GAPS else loose(text) for text in texts), None], dtype="str")
    return pd.Series(keys[rows], name=column.name)


def number_groups(keys: pd.Series) -> Array:
    """A row with no group is a group of its own."""
    groups = pd.factorize(keys)[0]
    return np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)


def _task_of(goal: Goal | None, positive: Any) -> str | None:
    if goal is None:
        return None if positive is None else "classification"
    return "regression" if isinstance(goal, Metric) and goal.needs == "value" else "classification"


def _positive_position(outcome: Target, positive: Any) -> int | None:
    assert outcome.classes is not None
    counts = np.bincount(outcome.values)
    if np.sort(counts)[-2] < _FEWEST_OF_A_CLASS:
        common = outcome.classes.tolist()[counts.argmax()]
        raise GlassworkError(
            f"All but {counts.sum() - counts.max()} rows of {outcome.names[0]!r} are {common!r}. "
            f"A second class needs at least {_FEWEST_OF_A_CLASS} rows."
        )
    if len(counts) > 2:
        return None
    return (
        guess_positive(outcome.classes, counts)
        if positive is None
        else class_position(outcome.classes, positive)
    )


def _checked_goal(goal: Goal | None, outcome: Target) -> Goal:
    classes = outcome.classes
    goal = goal or parse_goal("rmse" if classes is None else "log_loss")
    if isinstance(goal, Metric) and not goal.coded:
        raise GlassworkError(
            "gw.run takes the built-in metrics. To tune for one of your own, use gw.tune.search."
        )
    if (classes is None) != (isinstance(goal, Metric) and goal.needs == "value"):
        kind = "quantities" if classes is None else "classes"
        raise GlassworkError(
            f"The goal {goal.name} does not suit a target of {kind}. Change the goal or the task."
        )
    if classes is None or isinstance(goal, Prevalence):
        return goal
    if goal.name in ("precision", "specificity") or (goal.name == "recall" and len(classes) == 2):
        cutoff_goal(goal)  # Says why not, and what to ask for instead.
    if isinstance(goal, CutoffGoal) and not isinstance(goal, FBeta) and len(classes) > 2:
        raise GlassworkError(
            f"The goal {goal.name} is about one class, and there are {len(classes)}: {listing(classes)}. "
            "Name the one to find with positive=, or give a matrix as costs=."
        )
    return goal


def monotone_columns(cleaner: Any, monotone: Mapping[str, int] | None) -> tuple[int, ...]:
    """Each matrix column's direction, from the directions of the user's columns."""
    directions = [0] * len(cleaner.columns_)
    for name, direction in (monotone or {}).items():
        feature = tables.find_column(pd.DataFrame(columns=cleaner.features_), name)
        own = [
            at for at, column in enumerate(cleaner.columns_) if cleaner.features_[column.source] == feature
        ]
        if direction not in (1, -1) or len(own) > 1 or cleaner.columns_[own[0]].kind != "number":
            raise GlassworkError(
                f"monotone takes columns of numbers, each with 1 (never falls) or -1 (never rises); "
                f"got {name!r}: {direction!r}."
            )
        directions[own[0]] = int(direction)
    return tuple(directions)
