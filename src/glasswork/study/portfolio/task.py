"""What a learner is given, and what it gives back."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from glasswork.core.losses import Loss
from glasswork.core.protocols import Split
from glasswork.core.types import Array
from glasswork.study.portfolio.predictor import Predictor


class OutOfTime(Exception):
    """The budget ran out in the middle of a fit."""


@dataclass
class Clock:
    """When fits must give up, by `time.time`. All copies of an estimator share it, and no journal counts it."""

    deadline: float = field(default=np.inf, compare=False)

    def __deepcopy__(self, memo: object) -> "Clock":
        return self

    def check(self) -> None:
        if time.time() > self.deadline:
            raise OutOfTime


@dataclass(frozen=True)
class Problem:
    """What is known of a cleaned matrix, apart from its cells.

    Attributes:
        kinds: For each column, "number", "category" or "term".
        levels: For each column, its number of codes; 0 unless it is a category.
        monotone: For each column, 1 if the score may only rise with it, -1 if it may only fall, else 0.
        refit: Ship a fit on all rows and not the mean of the folds' fits, as when folds follow time.
    """

    loss: Loss
    kinds: tuple[str, ...]
    levels: tuple[int, ...]
    monotone: tuple[int, ...]
    refit: bool
    seed: int

    @property
    def classifies(self) -> bool:
        return self.loss in ("logit", "softmax")


@dataclass(frozen=True, eq=False)
class Task:
    """One cross-validated fit.

    Attributes:
        truth: Rows × raw outputs; see `core.losses`.
        splits: Under `problem.refit`, the last has all rows to train on and none held out.
        weight: Each row's weight, with a mean of one, or None.
        allowed: Splits × columns: what each fold's feature selection kept. A learner may ignore it.
        clock: A long fit calls its `check` often.
    """

    problem: Problem
    matrix: Array
    truth: Array
    splits: Sequence[Split]
    weight: Array | None = None
    allowed: Array | None = None
    clock: Clock = field(default_factory=Clock)

    @property
    def outputs(self) -> int:
        return int(self.truth.shape[1])


@dataclass(frozen=True)
class Fit:
    """A predictor for each split, and the one to ship if that is not simply their mean.

    `facts` holds numbers that the plan reads, such as how many rounds were needed.
    """

    folds: list[Predictor]
    final: Predictor | None = None
    facts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Learner(ABC):
    """A kind of model with its settings."""

    #: Its contributions are slow or sampled, so it joins a blend only when it clearly helps.
    costly: ClassVar[bool] = False
    #: For classes, its scores are not log-odds until they are scaled and shifted.
    uncalibrated: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str:
        """For the leaderboard."""

    @property
    def family(self) -> str:
        return self.name.partition(" (")[0].lower()

    @abstractmethod
    def fit(self, task: Task) -> Fit: ...


@dataclass(eq=False)
class Candidate:
    """A finished trial. `raw` holds its out-of-fold scores; `predictor` is dropped once it is far behind."""

    learner: Learner
    loss: float
    raw: Array
    predictor: Predictor | None
    facts: dict[str, float]
    seconds: float
    selected: bool


@dataclass(frozen=True)
class Size:
    """Of the training rows of one fold."""

    rows: int
    columns: int
    outputs: int
    folds: int


def best_of(history: Sequence[Candidate], kind: Any = Learner) -> Candidate | None:
    return min(
        (each for each in history if isinstance(each.learner, kind)), key=lambda each: each.loss, default=None
    )
