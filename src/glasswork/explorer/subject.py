"""A model with a table: what every view is about, and the work that they share."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from glasswork import explain, tables
from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.frames import as_frame
from glasswork.core.goals import Cost, parse_goal
from glasswork.core.labels import encode_labels
from glasswork.core.model import Model
from glasswork.core.parallel import map_blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.explain.neighbourhood import Spread
from glasswork.explain.question import joined
from glasswork.explain.routes import needs_background
from glasswork.explorer.axes import Axis
from glasswork.explorer.query import Query, Sampling
from glasswork.study import Study
from glasswork.trees import Forest

#: The overview, the histograms and the nearby rows use at most this many rows, drawn at random.
SAMPLE_ROWS = 10_000
#: For a model with nothing to compare with. A black box is run on each of them for every coalition.
_BACKGROUND_ROWS, _BLACK_BOX_ROWS = 100, 25


class Subject:
    """`table` is as the user gave it, and `frame` holds the model's columns of it, typed."""

    def __init__(self, source: Any, model: Model, table: pd.DataFrame, target: str | None, seed: int) -> None:
        if not len(table):
            raise GlassworkError("The table has no rows.")
        self.table, self.seed = table.reset_index(drop=True), seed
        self.study = source if isinstance(source, Study) else None
        self.notes: list[str] = []
        if target:
            check_choice("column", target, table.columns)
        self.frame = self._prepare(model, target)
        self.features: list[str] = self.frame.columns.tolist()
        #: Row numbers in random order, so that any first part of them is a fair sample.
        self.order = generator(seed, "explorer").permutation(len(table))[:SAMPLE_ROWS]
        self.sample = self.frame.iloc[self.order]
        typical = self.frame if len(table) > 1 or model.background is None else model.background
        if needs_background(model, self.sample):
            rows = _BACKGROUND_ROWS if model.structure is not None else _BLACK_BOX_ROWS
            model = replace(model, background=self.sample.iloc[:rows])
        self.model = model
        self.spread = Spread.of(self.model, typical)
        self.axes = {name: Axis.of(self.spread.frame[name]) for name in self.features}
        self.outputs = [
            str(name) for name in model.output_names(model.function(self.frame.iloc[:1]).shape[1])
        ]
        #: For each output, the column that holds its true outcome, or "".
        self.targets = self._find_targets(target)
        self.target = self.targets[0]
        #: Each row's class position, or -1 where it has no label; None without labels.
        self.labels = self._read_labels(self.target) if self.target and model.classes is not None else None
        self._surrogates = lru_cache(maxsize=32)(self._fit_surrogate)
        #: The overviews that were asked for last, by their settings.
        self.overviews: dict[Any, Any] = {}

    @property
    def methods(self) -> list[str]:
        terms = self.model.structure.terms if self.model.structure else ()
        return ["shap", *["path"] * any(isinstance(term.engine, Forest) for term in terms), "surrogate"]

    @cached_property
    def spare(self) -> list[str]:
        """Columns that the model does not use."""
        used = {name.casefold() for name in self.features}
        return [name for name in self.table.columns if name.casefold() not in used]

    @cached_property
    def name_column(self) -> str | None:
        """A column that tells the rows apart, such as an identifier."""
        head = self.table.head(1000)
        named = (name for name in self.spare if name not in self.targets and head[name].dtype.kind != "f")
        return next((name for name in named if head[name].nunique() > 0.9 * len(head)), None)

    @cached_property
    def predictions(self) -> Array:
        """Rows × outputs for the whole table."""
        workers = 1 if self.study is None else -1
        parts = map_blocks(
            lambda rows: self.model.function(self.frame.iloc[rows]), len(self.frame), workers, 50_000
        )
        return np.concatenate(parts)

    @cached_property
    def sample_predictions(self) -> Array:
        return self.model.function(self.sample)

    def position(self, query: Query) -> int:
        """Which class or output is asked about."""
        default = self.model.positive or 0
        return int(query.number("output", default, 0, len(self.outputs) - 1, whole=True))

    def output(self, position: int) -> Any:
        """The same, as the analyses take it."""
        return self.model.output_names(len(self.outputs))[position]

    def quantity(self, position: int) -> str:
        if self.model.classes is None:
            return (
                "Prediction"
                if self.outputs[position] == "prediction"
                else f"Predicted {self.outputs[position]}"
            )
        label = self.outputs[position]
        name = (
            f"{self.study.targets[0]} = {label}"
            if self.study
            else label
            if label[:1].isalpha()
            else f"class {label}"
        )
        return f"{'Uncalibrated score' if self.model.scores_only else 'Probability'} of {name}"

    def own_threshold(self, position: int) -> float | None:
        """The model's own cut-off for this class; None for a regressor."""
        if self.model.classes is None:
            return None
        if self.model.threshold is None:
            return 0.5
        return (
            min(self.model.threshold, 1.0)
            if position == self.model.positive
            else max(1 - self.model.threshold, 0.0)
        )

    def own_costs(self, position: int) -> dict[str, float]:
        """What a miss and a false alarm cost beyond the right decision: as in a study's goal, or else 1."""
        goal = parse_goal(self.study.record.goal) if self.study is not None else None
        if not isinstance(goal, Cost) or self.model.positive is None:
            return {"fn": 1, "fp": 1}
        costs = [goal.fn - goal.tp, goal.fp - goal.tn]
        return dict(zip(("fn", "fp"), costs if position == self.model.positive else costs[::-1], strict=True))

    def threshold(self, query: Query) -> float | None:
        own = self.own_threshold(self.position(query))
        return None if own is None else float(query.number("threshold", own, 0, 1))

    def case(self, query: Query) -> "Case":
        number = query.number("row", int(self.order[0]), 0, len(self.frame) - 1, whole=True)
        edits = query.get("edits", dict, {})
        for name in edits:
            check_choice("feature", name, self.features)
        return Case(self, number, json.dumps(edits, sort_keys=True), self.position(query))

    def explainer(self, query: Query) -> str | Sampling:
        method = query.choice("explainer", self.methods)
        return Sampling.of(query, self.features) if method == "surrogate" else method

    def surrogate(self, case: "Case", sampling: Sampling) -> explain.Surrogate:
        return self._surrogates(case, sampling)

    def contributions(self, rows: pd.DataFrame, method: Any, position: int) -> explain.Contributions:
        return explain.contributions(
            self.model, rows, method=method, output=self.output(position), seed=self.seed, n_jobs=1
        )

    def _fit_surrogate(self, case: "Case", sampling: Sampling) -> explain.Surrogate:
        output = self.output(case.position)
        return explain.surrogate(
            self.model, case.row, self.spread, output=output, seed=self.seed, n_jobs=1, **asdict(sampling)
        )

    def _prepare(self, model: Model, target: str | None) -> pd.DataFrame:
        if self.study is None:
            return model.prepare(
                self.table.drop(columns=target) if target and model.features is None else self.table
            )
        complete = self.study.complete(self.table)
        if (unread := self.study.cleaner.unread(complete)).count():
            self.notes.append(repr(unread))
        return as_frame(self.study.cleaner.retype(complete))

    def _find_targets(self, chosen: str | None) -> list[str]:
        if self.model.classes is None:
            spare = {name.casefold(): name for name in self.spare}
            named = [spare.get(name.casefold(), "") for name in self.model.outputs or ()]
            if named and (chosen is None or (chosen and chosen in named)):
                return named
        return [self._guess_target() if chosen is None else chosen] * len(self.outputs)

    def _guess_target(self) -> str:
        """The study's own target, or else a spare column that holds the model's classes."""
        if self.study is not None:
            wanted = self.study.targets[0].casefold()
            found = [name for name in self.spare if name.casefold() == wanted]
            try:
                return found[0] if found and (self._read_labels(found[0]) >= 0).any() else ""
            except GlassworkError as error:
                self.notes.append(f"{found[0]} is not taken as the true outcome. {error}")
                return ""
        found = [name for name in self.spare if self.model.classes is not None and self._holds_classes(name)]
        return found[0] if len(found) == 1 else ""

    def _holds_classes(self, name: str) -> bool:
        try:
            labels = self._read_labels(name)
        except GlassworkError:
            return False
        return len(np.unique(labels[labels >= 0])) > 1

    def _read_labels(self, name: str) -> Array:
        matched = tables.match_labels(self.table[name], self.model.classes)
        known, labels = ~pd.isna(matched), np.full(len(matched), -1)
        labels[known] = encode_labels(matched[known], self.model.classes)[0]
        return labels


@dataclass(frozen=True)
class Case:
    """One row of a subject, with its what-if edits as JSON, and the output that is explained."""

    subject: Subject
    number: int
    edits: str
    position: int

    @cached_property
    def original(self) -> pd.DataFrame:
        return self.subject.frame.iloc[[self.number]].reset_index(drop=True)

    @cached_property
    def row(self) -> pd.DataFrame:
        row = self.original.copy()
        for name, value in json.loads(self.edits).items():
            row[name] = joined(row[name].iloc[:0], self.subject.axes[name].read(value)).array
        return row

    def axis(self, name: str, zoom: float | None = None) -> Axis:
        """The feature's axis, which stays put while the point is dragged along it.

        With `zoom`, it reaches only that many standard deviations from the recorded value.
        """
        subject = self.subject
        axis = subject.axes[name].including(self.original[name])
        if zoom is not None:
            deviation = subject.spread.deviation[subject.features.index(name)]
            axis = axis.within(axis.place(self.original[name])[0], zoom * deviation)
        return axis.including(self.row[name])

    def values(self, row: pd.DataFrame) -> list[Any]:
        return [
            axis.show(cell)
            for axis, cell in zip(self.subject.axes.values(), row.astype(object).iloc[0], strict=True)
        ]

    def predict(self, row: pd.DataFrame) -> float:
        return float(self.subject.model.function(row)[0, self.position])

    def predicted_class(self) -> str | None:
        """Among more than two classes, the one that the model decides on, which one probability does not tell."""
        subject = self.subject
        if subject.model.classes is None or len(subject.outputs) <= 2:
            return None
        outputs = subject.model.function(self.row)
        decided = outputs.argmax(axis=1) if subject.study is None else subject.study.rule.decide(outputs)
        return subject.outputs[int(decided[0])]

    def explained(self, explainer: str | Sampling) -> tuple[Array, Any]:
        """One signed number a feature, and the result that they come from."""
        if isinstance(explainer, Sampling):
            near = self.subject.surrogate(self, explainer)
            return near.effects, near
        found = self.subject.contributions(self.row, explainer, self.position)
        return found.values[0], found


#: From a subject and a request to what the page shows.
View = Callable[[Subject, Query], Any]
