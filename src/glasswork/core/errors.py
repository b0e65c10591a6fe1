"""The one error type, and the messages that many options share."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class GlassworkError(ValueError):
    """Bad input. The message names the column, row or option, and the remedy."""


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def unknown(kind: str, name: object, known: Iterable[object]) -> GlassworkError:
    """The error for a name that is not among `known`, with its nearest match."""
    names = [str(item) for item in known]
    by_lower_case = {item.lower(): item for item in names}
    wanted = str(name).lower()
    near = [item for item in by_lower_case if item.endswith(f"__{wanted}")]
    near = near or get_close_matches(wanted, by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
    return GlassworkError(f"There is no {kind} {str(name)!r}.{hint} Choose from: {listing(names, 30)}.")


def check_choice(option: str, value: object, allowed: Iterable[object]) -> None:
    """Refuse a value that is not one of `allowed`."""
    choices = list(allowed)
    if value not in choices:
        raise unknown(option, value, choices)


def check_count(option: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise GlassworkError(f"{option} must be a whole number of at least {least}; got {value!r}.")


def check_share(option: str, value: object) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise GlassworkError(f"{option} must be a number between 0 and 1, such as 0.95; got {value!r}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GlassworkError(
            f'{purpose} needs {module}. In the Glasswork folder, run: pip install ".[{extra}]"'
        ) from error
