"""The base of layers, optimisers, schedules and losses: small frozen descriptions that JSON can hold."""

from dataclasses import MISSING, dataclass, fields
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from glasswork.core.errors import GlassworkError, unknown


@dataclass(frozen=True, repr=False)
class Part:
    """Values are checked when a network is built, not before, since any of them may be a search space."""

    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("glasswork."):
            Part.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        # NumPy's small integers would overflow in the sizes of the weights.
        for name, value in self.settings().items():
            if isinstance(value, np.generic):
                object.__setattr__(self, name, value.item())

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        shown = []
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default is MISSING:
                shown.append(repr(value))
            elif value != field.default:
                shown.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


def check_number(option: str, value: Any, *, below: float = np.inf, zero: bool = False) -> None:
    """Refuse anything but a number above 0 (or 0 itself, if `zero`) and below `below`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (0 < number < below or (zero and number == 0)):
        span = ("of 0 or more" if zero else "above 0") + (f" and below {below:g}" if below < np.inf else "")
        raise GlassworkError(f"{option} must be a number {span}; got {value!r}.")


def check_flag(option: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise GlassworkError(f"{option} must be True or False; got {value!r}.")


def to_json(value: Any) -> Any:
    """Parts, and the plain values around them, in a form that `json.dumps` takes."""
    if isinstance(value, Part):
        return {
            "kind": type(value).__name__,
            **{key: to_json(item) for key, item in value.settings().items()},
        }
    if isinstance(value, dict):
        return {"pairs": to_json(list(value.items()))}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(from_json(item) for item in value)
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return dict(from_json(value["pairs"]))
    if value["kind"] not in Part.kinds:
        raise unknown("part of a network", value["kind"], Part.kinds)
    return Part.kinds[value["kind"]](**{key: from_json(item) for key, item in value.items() if key != "kind"})
