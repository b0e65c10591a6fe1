"""What every kind of model is read into: a way to its scores for one target."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.model import Link
from glasswork.core.types import Array
from glasswork.pmml.document import Element
from glasswork.pmml.scope import Scope
from glasswork.pmml.values import Rows, Sum, Value, Words

_PYTHON_TYPES = {"integer": int, "double": float, "float": float, "boolean": bool}
#: Extras with one column a class. The others have one a rank.
BY_CLASS = ("confidence",)


@dataclass(eq=False)
class Target:
    """The field that a model predicts. A label is a Python value of the field's type."""

    name: str | None
    kind: str
    optype: str | None = None
    levels: list[Any] = field(default_factory=list)
    display: dict[Any, str] = field(default_factory=dict)

    def label(self, text: Any, element: Element) -> Any:
        """A class as some part of the file spells it, or as an inner model gave it."""
        text = spell_label(text)
        if self.kind not in _PYTHON_TYPES:
            return text
        try:
            number = Words().read(text, "boolean" if self.kind == "boolean" else "double")
            if not np.isfinite(number) or (self.kind == "integer" and not number.is_integer()):
                raise ValueError(text)
        except ValueError:
            raise element.error(f"has the class {text[:60]!r}, which is not of type {self.kind}") from None
        return _PYTHON_TYPES[self.kind](number)

    def arrange(self, labels: Iterable[Any]) -> list[Any]:
        """The distinct labels, with the declared ones first and in their order."""
        found = dict.fromkeys(labels)
        return list({**{level: None for level in self.levels if level in found}, **found})


def spell_label(label: Any) -> str:
    if isinstance(label, bool):
        return str(label).lower()
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


@dataclass(eq=False)
class Scores:
    """A model's result for some rows. A row with none has NaN throughout.

    Attributes:
        value: The number, or the position of the class.
        probability: Rows × classes, for a classifier.
        extras: Rows × classes or ranks, under the name of the output feature: reason codes, node ids and so on.
    """

    value: Array
    probability: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def empty(cls, count: int, classes: Sequence[Any] | None) -> "Scores":
        return cls(
            np.full(count, np.nan), None if classes is None else np.full((count, len(classes)), np.nan)
        )

    @classmethod
    def likeliest(cls, probability: Array, ranking: Array | None = None) -> "Scores":
        """The first class with the highest probability wins, or the one with the highest `ranking`."""
        gaps = np.isnan(probability.sum(axis=1))
        winner = (probability if ranking is None else ranking).argmax(axis=1)
        return cls(np.where(gaps, np.nan, winner), np.where(gaps[:, None], np.nan, probability))

    def __getitem__(self, at: Array) -> "Scores":
        probability = None if self.probability is None else self.probability[at]
        return Scores(self.value[at], probability, {name: extra[at] for name, extra in self.extras.items()})

    def put(self, at: Array, other: "Scores") -> None:
        self.value[at] = other.value
        if self.probability is not None:
            self.probability[at] = other.probability
        for name in {*self.extras, *other.extras}:
            own = self.extras.get(name, np.empty((len(self.value), 0)))
            new = other.extras.get(name, np.empty((len(other.value), 0)))
            if new.shape[1] > own.shape[1]:
                own = np.pad(own, [(0, 0), (0, new.shape[1] - own.shape[1])], constant_values=np.nan)
            own[at] = np.nan
            own[at, : new.shape[1]] = new
            self.extras[name] = own

    def placed(self, places: Array | None, count: int) -> "Scores":
        """The same scores with class j at `places[j]`, among `count` classes."""
        if places is None or self.probability is None or np.array_equal(places, np.arange(count)):
            return self
        spread = np.eye(count)[places]
        extras = {name: extra @ spread if name in BY_CLASS else extra for name, extra in self.extras.items()}
        return Scores(pick(places, self.value), self.probability @ spread, extras)


def pick(table: Any, positions: Array) -> Array:
    """The entries or rows of `table` at `positions`, with NaN where a position is NaN."""
    table = np.asarray(table, dtype=float)
    padded = np.concatenate([table, np.full((1, *table.shape[1:]), np.nan)])
    return np.asarray(padded[np.where(np.isnan(positions), -1, positions).astype(np.intp)])


class Form(NamedTuple):
    """Scores that are a link of weighted sums: one sum for a number, or one for each class."""

    link: Link
    sums: list[Sum]


def form_of(link: Link, sums: Iterable[Sum | None]) -> Form | None:
    found = list(sums)
    return None if None in found else Form(link, [one for one in found if one is not None])


@dataclass(eq=False)
class Answer:
    """A model's prediction of one target.

    Attributes:
        classes: The labels that it can give; None for a number.
        form: Gives its additive form, or None if it has none.
        tree: The tree, if its prediction is a plain tree's.
    """

    target: Target
    classes: list[Any] | None
    compute: Callable[[Rows], Scores]
    form: Callable[[], Form | None] = lambda: None
    tree: Any = None

    def places(self, classes: list[Any] | None, target: Target, element: Element) -> Array | None:
        """Where its classes stand among those of an outer model."""
        if classes is None or self.classes is None:
            return None
        position = {label: index for index, label in enumerate(classes)}
        return np.array([position[target.label(label, element)] for label in self.classes], dtype=np.intp)


def number_answer(target: Target, value: Value) -> Answer:
    return Answer(
        target, None, lambda rows: Scores(rows.get(value)), lambda: form_of("identity", [value.as_sum()])
    )


@dataclass(eq=False)
class Setting:
    """A model element with what surrounds it. Its reader returns its answers.

    Attributes:
        single: The producer computed in float32.
        outputs: The output fields that it shows, among them any that its last segment gives.
        segments: Its inner models by id, each as its answers and its outputs.
    """

    element: Element
    scope: Scope
    targets: list[Target]
    classify: bool
    single: bool = False
    answers: list[Answer] = field(default_factory=list)
    outputs: dict[str, Value] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)
    segments: dict[str, "Setting"] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return self.targets[0]

    def field(self, user: Element, attribute: str) -> Value:
        return self.scope.field(user.get(attribute), user)

    def number(self, user: Element, attribute: str) -> Value:
        from glasswork.pmml.expressions import numeric

        return numeric(self.field(user, attribute), user, self.scope)

    def wants(self, *features: str) -> bool:
        return not self.scope.document.features.isdisjoint(features)
