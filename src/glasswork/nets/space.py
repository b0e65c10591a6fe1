"""Search spaces inside a description: blocks that vary, and a key for every value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.space import Boolean, Choice, Dimension, Int
from glasswork.nets.layers import Bidirectional, TimeDistributed
from glasswork.nets.parts import Part, check_flag

_EITHER = Boolean()


def _as_tuple(layers: Any) -> tuple[Any, ...]:
    return tuple(layers) if isinstance(layers, list | tuple) else (layers,)


class Block(Part):
    """Layers whose presence depends on one setting, the switch."""

    def chosen(self) -> tuple[Any, ...]:
        """The layers that are there."""
        raise NotImplementedError

    def unused(self) -> list[str]:
        """Keys of what is not there. None while the switch is still a search space."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Repeat(Block):
    """A layer or a list of layers, `times` over. `times` may be a search space, and may be 0.

    Each copy gets its own values in a search; with `tied=True` they all get the same.
    """

    block: Any
    times: Any
    tied: bool = False
    #: The block, once for each time that it can be used. Filled in for you.
    copies: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "block", _as_tuple(self.block))
        copies = tuple(self.copies or ())
        missing = 0 if self.tied else self._most_times() - len(copies)
        object.__setattr__(self, "copies", copies + (self.block,) * missing)

    def _most_times(self) -> int:
        times = self.times
        counts = [times.low, times.high] if isinstance(times, Int) else getattr(times, "values", [times])
        for count in counts:
            check_count("Repeat's times", count, least=0)
            if count > 1000:
                raise GlassworkError(f"A block can repeat at most 1,000 times; got {count:,}.")
        return int(max(counts))

    def __repr__(self) -> str:
        if self.tied or isinstance(self.times, Dimension) or all(copy == self.block for copy in self.copies):
            return f"Repeat({list(self.block)}, {self.times}{', tied=True' if self.tied else ''})"
        return repr(list(self.chosen()))

    def chosen(self) -> tuple[Any, ...]:
        self._most_times()
        return self.block * self.times if self.tied else sum(self.copies[: self.times], ())

    def unused(self) -> list[str]:
        if isinstance(self.times, Dimension):
            return []
        if self.tied:
            return [] if self.times else ["block"]
        return [f"copies__{index}" for index in range(self.times, len(self.copies))]


@dataclass(frozen=True, repr=False)
class Maybe(Block):
    """A layer or a list of layers that a search may leave out, such as `Maybe(Dropout(0.2))`."""

    block: Any
    used: Any = _EITHER

    def chosen(self) -> tuple[Any, ...]:
        check_flag("Maybe's used", self.used)
        return _as_tuple(self.block) if self.used else ()

    def unused(self) -> list[str]:
        return [] if self.used else ["block"]


@dataclass(frozen=True, repr=False)
class OneOf(Block):
    """One of several layers or lists of layers, each with its own search spaces. `pick` is its position.

    It also serves for an optimiser, a schedule or a loss.
    """

    options: Any
    pick: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", _as_tuple(self.options))
        if self.pick is None:
            object.__setattr__(self, "pick", Choice(range(len(self.options))))

    def chosen(self) -> tuple[Any, ...]:
        check_choice("pick", self.pick, range(len(self.options)))
        return _as_tuple(self.options[self.pick])

    def unused(self) -> list[str]:
        if isinstance(self.pick, Dimension):
            return []
        return [f"options__{index}" for index in range(len(self.options)) if index != self.pick]


def _children(value: Any) -> dict[str, Any]:
    if isinstance(value, Repeat):
        inside = "block" if value.tied else "copies"
        return {"times": value.times, inside: getattr(value, inside)}
    if isinstance(value, Part):
        return value.settings()
    if isinstance(value, list | tuple):
        return {str(index): item for index, item in enumerate(value)}
    return {}


def walk(key: str, value: Any, *, used_only: bool = False) -> Iterator[tuple[str, Any]]:
    """`value` and everything inside it, under keys such as `layers__0__units`."""
    yield key, value
    unused = [f"{key}__{name}__" for name in value.unused()] if used_only and isinstance(value, Block) else []
    for name, child in _children(value).items():
        for inner, item in walk(f"{key}__{name}", child, used_only=used_only):
            if not f"{inner}__".startswith(tuple(unused)):
                yield inner, item


def dimensions(params: dict[str, Any], *, used_only: bool = False) -> dict[str, Dimension]:
    """Every search space among an estimator's parameters."""
    found = {
        key: item
        for name, value in params.items()
        for key, item in walk(name, value, used_only=used_only)
        if isinstance(item, Dimension)
    }
    for key, dimension in found.items():
        if isinstance(dimension, Choice) and dimensions({key: dimension.values}):
            raise GlassworkError(
                f"{key} is a Choice with search spaces inside it. Write OneOf([...]) in its place."
            )
    return found


def assign(value: Any, path: list[str], new: Any) -> Any:
    """A copy of `value` with `new` at `path`. Raises KeyError if there is no such place."""
    if not path:
        return new
    name = path[0]
    child = assign(_children(value)[name], path[1:], new)
    if isinstance(value, Part):
        return replace(value, **{name: child})
    return type(value)(child if str(index) == name else item for index, item in enumerate(value))


def picked(value: Any) -> Any:
    """What a block stands for where there is room for just one thing. Anything else is left as it is."""
    inside = unroll(value) if isinstance(value, Block) else ()
    return inside[0] if len(inside) == 1 else value


def unroll(layers: Any) -> list[Any]:
    """The layers that are there, in order, with blocks and nested lists opened."""
    if isinstance(layers, Block):
        layers = layers.chosen()
    if isinstance(layers, list | tuple):
        return [layer for item in layers for layer in unroll(item)]
    if isinstance(layers, Bidirectional | TimeDistributed):
        return [replace(layers, layer=inner) for inner in unroll(layers.layer)]
    return [layers]
