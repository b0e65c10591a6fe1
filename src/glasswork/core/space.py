"""Ranges of values: the dimensions of a search, and the levels of a simulator's input."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from glasswork.core.errors import GlassworkError


class Dimension:
    """Base of everything that stands for a range of values."""


@dataclass(frozen=True)
class Float(Dimension):
    """Real numbers from `low` to `high`; evenly spread, or evenly in their logarithm."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        _check_range(self)


@dataclass(frozen=True)
class Int(Dimension):
    """Whole numbers from `low` to `high`, both included."""

    low: int
    high: int
    log: bool = False
    step: int = 1

    def __post_init__(self) -> None:
        _check_range(self)


def _check_range(span: Float | Int) -> None:
    if not span.low <= span.high:
        raise GlassworkError(f"{span}: low must not exceed high.")
    if span.log and span.low <= 0:
        raise GlassworkError(f"{span}: a logarithmic range must start above zero.")
    if span.step is not None and span.step <= 0:
        raise GlassworkError(f"{span}: step must be above zero.")


@dataclass(frozen=True)
class Choice(Dimension):
    """One of several values, in no order."""

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        levels = () if isinstance(values, str) else tuple(values)
        if not levels:
            raise GlassworkError(
                f'Choice needs a list of values, such as Choice(["soft", "hard"]); got {values!r}.'
            )
        object.__setattr__(self, "values", levels)


class Boolean(Choice):
    """False or True."""

    def __init__(self) -> None:
        super().__init__([False, True])


class Fixed(Choice):
    """Always this value, even if it is a list."""

    def __init__(self, value: Any) -> None:
        super().__init__([value])
