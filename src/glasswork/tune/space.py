"""A search space in one form, whatever it was written with."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, unknown
from glasswork.core.seeds import generator
from glasswork.core.space import Choice, Float, Int
from glasswork.core.types import Array
from glasswork.tune.estimators import Params, is_estimator, params_key, with_params

#: So many draws in a row without a new point mean that there is none left.
_STALE_DRAWS = 500
_EDGE = 1e-9


@dataclass(frozen=True)
class Axis:
    """One parameter's range, as a map from [0, 1) under which evenly spread numbers are fair draws."""

    at: Callable[[float], Any]
    #: Every value, where they can be listed.
    levels: Sequence[Any] | None = None
    #: Whether values that are near on the axis are alike.
    ordered: bool = True
    #: Whether the user wrote the values out.
    listed: bool = False
    #: Moves positions to the middle of their value's stretch of the axis.
    snap: Callable[[Array], Array] = lambda positions: positions


def _of_levels(levels: Sequence[Any], ordered: bool, listed: bool) -> Axis:
    count = len(levels)
    return Axis(
        lambda position: levels[min(int(position * count), count - 1)],
        levels,
        ordered,
        listed,
        lambda positions: (np.minimum(np.floor(positions * count), count - 1) + 0.5) / count,
    )


def _of_list(name: str, values: Any) -> Axis:
    levels = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not levels:
        raise GlassworkError(f"The space gives no values for {name!r}.")
    numeric = all(isinstance(level, Real) for level in levels)
    ordered = len(levels) <= 2 or (numeric and levels in (sorted(levels), sorted(levels, reverse=True)))
    return _of_levels(levels, ordered, listed=True)


def _of_range(span: Float | Int) -> Axis:
    low, high, step = span.low, span.high, span.step
    if step is None:
        if span.log:
            return Axis(lambda position: float(min(high, low * (high / low) ** position)))
        return Axis(lambda position: float(low + (high - low) * position))
    levels: Sequence[Any]
    if isinstance(span, Int):
        levels = range(int(low), int(high) + 1, int(step))
    else:
        levels = [
            float(f"{low + step * index:.12g}") for index in range(int((high - low) / step + _EDGE) + 1)
        ]
    if not span.log:
        return _of_levels(levels, ordered=True, listed=False)
    start, end = max(low - step / 2, low / 2), levels[-1] + step / 2

    def index(positions: Any) -> Any:
        return np.clip(np.rint((start * (end / start) ** positions - low) / step), 0, len(levels) - 1)

    return Axis(
        lambda position: levels[int(index(position))],
        levels,
        snap=lambda positions: np.log((low + step * index(positions)) / start) / np.log(end / start),
    )


def _of_distribution(distribution: Any) -> Axis:
    quantile = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    whole = hasattr(distribution, "ppf") and hasattr(distribution, "pmf")
    return Axis(lambda position: (int if whole else float)(quantile(min(max(position, _EDGE), 1 - _EDGE))))


def as_axis(name: str, values: Any) -> Axis:
    if isinstance(values, Float | Int):
        return _of_range(values)
    if isinstance(values, Choice):
        return _of_list(name, values.values)
    if hasattr(values, "ppf") or hasattr(values, "icdf"):
        return _of_distribution(values)
    if isinstance(values, set | frozenset):
        return _of_list(name, sorted(values, key=repr))
    several = isinstance(values, list | tuple | range | Iterator) or getattr(values, "ndim", 0) > 0
    return _of_list(name, values if several else [values])


def _parts_with_spaces(estimator: Any) -> dict[str, Any]:
    """The estimator if it names embedded dimensions, or else its parts that do, by the prefix of their keys."""
    if hasattr(estimator, "search_space"):
        return {"": estimator}
    nested = estimator.get_params(deep=True).items()
    return {
        f"{name}__": part for name, part in nested if is_estimator(part) and hasattr(part, "search_space")
    }


class Space:
    """Alternative branches, each an axis a parameter. The dimensions inside the estimator join every branch."""

    def __init__(self, space: Any, estimator: Any) -> None:
        written = [space or {}] if space is None or isinstance(space, Mapping) else space
        if not (
            isinstance(written, list | tuple) and written and all(isinstance(b, Mapping) for b in written)
        ):
            raise GlassworkError(
                f'The space must be a dict such as {{"alpha": [0.1, 1]}}, or a list of them; got {space!r}.'
            )
        parts = _parts_with_spaces(estimator)
        embedded = {
            prefix + name: axis
            for prefix, part in parts.items()
            for name, axis in part.search_space().items()
        }
        self.embedded = {name: as_axis(name, values) for name, values in embedded.items()}
        #: The branches as written, in the user's order and without the embedded dimensions.
        self.written = [{name: as_axis(name, values) for name, values in b.items()} for b in written]
        # Sorted as scikit-learn sorts a grid, so that ties go to the same candidate.
        self.branches = [
            dict(sorted((self.embedded | branch).items())) for branch in self._checked(estimator)
        ]
        self._switching = {prefix: part for prefix, part in parts.items() if hasattr(part, "inactive")}

    def _checked(self, estimator: Any) -> list[dict[str, Axis]]:
        own = {*estimator.get_params(deep=True), *self.embedded}
        for branch in self.written:
            known = set(own)
            for name, axis in branch.items():
                for part in axis.levels if axis.listed and axis.levels else ():
                    if is_estimator(part):
                        known.update(f"{name}__{key}" for key in part.get_params(deep=True))
            for name in branch:
                if name not in known and not _takes_extra(estimator, name, branch[name]):
                    raise unknown("parameter", name, sorted(known))
        return self.written

    @property
    def defaults(self) -> Params:
        """A value for each embedded dimension, for when a candidate leaves it out."""
        return {name: axis.at(0.0) for name, axis in self.embedded.items()}

    @property
    def listed(self) -> bool:
        return all(axis.listed for branch in self.branches for axis in branch.values())

    @property
    def size(self) -> float:
        """The number of points, counting those that differ only in inactive parameters; often infinite."""
        return sum(
            math.prod(math.inf if axis.levels is None else len(axis.levels) for axis in branch.values())
            for branch in self.branches
        )

    @property
    def conditional(self) -> bool:
        if len(self.branches) > 1:
            return True
        return bool(self._switching) and any(
            len(params) < len(self.branches[0]) for params in itertools.islice(self.draws(0), 30)
        )

    def active(self, params: Params) -> Params:
        """Without the parameters that the others switch off."""
        idle: set[str] = set()
        for prefix, part in self._switching.items():
            own = {
                name.removeprefix(prefix): value
                for name, value in (self.defaults | params).items()
                if name.startswith(prefix)
            }
            idle |= {prefix + name for name in part.inactive(own)}
        return {name: value for name, value in params.items() if name not in idle} if idle else params

    def point(self, positions: Any, branch: int = 0) -> Params:
        axes = self.branches[branch].items()
        return self.active(
            {name: axis.at(float(at)) for (name, axis), at in zip(axes, positions, strict=True)}
        )

    def grid(self) -> Iterator[Params]:
        return (self.active(params) for branch in self.branches for params in combinations(branch))

    def draws(self, seed: int, *purpose: int | str) -> Iterator[Params]:
        """Distinct random points, until there are none left."""
        random, stale = generator(seed, "draws", *purpose), 0
        seen: set[str] = set()
        size = self.size
        while len(seen) < size and stale < _STALE_DRAWS + 10 * len(seen):
            branch = int(random.integers(len(self.branches)))
            params = self.point(random.random(len(self.branches[branch])), branch)
            key = params_key(params)
            stale = stale + 1 if key in seen else 0
            if not stale:
                seen.add(key)
                yield params


def combinations(axes: Mapping[str, Axis]) -> Iterator[Params]:
    levels = []
    for name, axis in axes.items():
        if axis.levels is None:
            raise GlassworkError(
                f'A grid cannot list every value of {name!r}. Give it a list or a step, or use method="bayes".'
            )
        levels.append(axis.levels)
    return (dict(zip(axes, values, strict=True)) for values in _product(levels))


def _product(levels: list[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    """As `itertools.product`, which would first copy each range into memory."""
    if not levels:
        return iter([()])
    return ((*head, last) for head in _product(levels[:-1]) for last in levels[-1])


def _takes_extra(estimator: Any, name: str, axis: Axis) -> bool:
    """Whether the estimator takes a parameter that it does not list, as the boosters do.

    They take any name at all, so one that looks like a slip for a listed one is still refused.
    """
    from difflib import get_close_matches

    if get_close_matches(name, estimator.get_params(deep=True), cutoff=0.84):
        return False
    try:
        with_params(estimator, {name: axis.at(0.5)})
    except (ValueError, TypeError, AttributeError, KeyError):
        return False
    return True
