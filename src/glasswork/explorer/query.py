"""What a request asks for. Every field is checked, and every size capped, before any work starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.explain.neighbourhood import KERNELS, SAMPLERS
from glasswork.explain.surrogates import KINDS

MOST_SAMPLES, USUAL_SAMPLES = 20_000, 2000
MOST_WIDTH = 8.0


class Query:
    """The fields of a request. An absent or null one takes its default."""

    def __init__(self, fields: Any) -> None:
        if not isinstance(fields, dict):
            raise GlassworkError("A request must be a JSON object.")
        self._fields = fields

    def get(self, name: str, kind: Any, default: Any = None) -> Any:
        value = self._fields.get(name)
        if value is None:
            return default
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            raise GlassworkError(f"{name} cannot be {str(value)[:60]!r}.")
        return value

    def number(self, name: str, default: Any, least: float, most: float, *, whole: bool = False) -> Any:
        value = self.get(name, int if whole else int | float)
        if value is not None and not least <= value <= most:
            raise GlassworkError(
                f"{name} must be between {least:,.12g} and {most:,.12g}; got {str(value)[:30]}."
            )
        return default if value is None else value

    def choice(self, name: str, allowed: Sequence[str]) -> str:
        """One of `allowed`, by default the first."""
        value = str(self.get(name, str, allowed[0]))
        check_choice(name, value, allowed)
        return value

    def names(self, name: str, allowed: Sequence[str]) -> tuple[str, ...]:
        values = self.get(name, list, [])
        for value in values:
            check_choice("feature", value, allowed)
        return tuple(dict.fromkeys(values))

    def ranges(self, name: str) -> dict[str, tuple[float, float]]:
        ranges = {}
        for key, ends in self.get(name, dict, {}).items():
            if not (isinstance(ends, list) and len(ends) == 2 and all(map(is_number, ends))):
                raise GlassworkError(f"Each of {name} must be two numbers.")
            ranges[key] = (min(ends), max(ends))
        return ranges


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300 and math.isfinite(value)


@dataclass(frozen=True)
class Sampling:
    """The options of a surrogate, under the names that `explain.surrogate` gives them."""

    kind: str
    sampler: str
    kernel: str
    width: float | str
    samples: int
    features: tuple[str, ...] | None

    @classmethod
    def of(cls, query: Query, features: Sequence[str]) -> "Sampling":
        return cls(
            query.choice("kind", KINDS),
            query.choice("sampler", SAMPLERS),
            query.choice("kernel", KERNELS),
            query.number("width", "auto", 0.01, MOST_WIDTH),
            query.number("samples", USUAL_SAMPLES, 50, MOST_SAMPLES, whole=True),
            query.names("vary", features) or None,
        )
