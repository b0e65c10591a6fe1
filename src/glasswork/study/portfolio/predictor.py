"""A weighted sum of engines over the cleaned matrix: one learner's fit, or the whole blend."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Self

import numpy as np

from glasswork import linear, trees
from glasswork.core.types import Array

#: The engines that a study can hold, by their name in its file.
ENGINES = {
    "Forest": "glasswork.trees",
    "Additive": "glasswork.linear",
    "GaussianProcess": "glasswork.gp",
    "Network": "glasswork.nets",
}


@dataclass(frozen=True, eq=False)
class View:
    """Standardised columns with no gaps, for engines that need them.

    Column j reads the cleaned matrix's `column[j]`. If `level[j]` is a code, it says whether the cell is that
    code. Then it is shifted by `centre[j]` and divided by `spread[j]`, and a gap becomes zero. Last, if
    `cut[j]` is a number, it becomes 1 above that and 0 otherwise.
    """

    column: Array
    level: Array
    centre: Array
    spread: Array
    cut: Array | None = None

    @classmethod
    def of(cls, matrix: Array, levels: Sequence[int], most_levels: int = 12) -> Self:
        """One-hot columns for the commonest levels of each category (`levels[j]` > 0), and the others as they are."""
        codes = [np.arange(min(count, most_levels)) if count > 2 else [np.nan] for count in levels]
        column = np.repeat(np.arange(len(levels)), [len(own) for own in codes])
        plain = cls(column, np.concatenate(codes), np.zeros(len(column)), np.ones(len(column)))
        cells = np.ma.masked_invalid(plain.cells(matrix))
        spread = cells.std(axis=0).filled(0)
        return replace(plain, centre=cells.mean(axis=0).filled(0), spread=np.where(spread > 0, spread, 1))

    def cells(self, matrix: Array) -> Array:
        chosen = matrix[:, self.column]
        return np.where(np.isnan(self.level), chosen, chosen == self.level)

    def __call__(self, matrix: Array) -> Array:
        standard = np.nan_to_num((self.cells(matrix) - self.centre) / self.spread)
        return standard if self.cut is None else np.where(np.isnan(self.cut), standard, standard > self.cut)

    def with_steps(self, steps: Sequence[tuple[int, float]]) -> Self:
        """One more column for each pair of a column of this view and a cut in it."""
        picked = [*range(len(self.column)), *(column for column, _ in steps)]
        cut = np.array([np.nan] * len(self.column) + [cut for _, cut in steps])
        return type(self)(
            self.column[picked], self.level[picked], self.centre[picked], self.spread[picked], cut
        )


@dataclass(frozen=True, eq=False)
class Part:
    """An engine, its weight for each output, and its view of the matrix (None for the matrix itself)."""

    engine: Any
    weight: Array
    view: View | None = None

    def encode(self, matrix: Array) -> Array:
        return matrix if self.view is None else self.view(matrix)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Raw scores: `offset` plus each part's weighted output."""

    parts: tuple[Part, ...]
    offset: Array

    @classmethod
    def of(cls, engine: Any, outputs: int, view: View | None = None) -> Self:
        return cls((Part(engine, np.ones(outputs), view),), np.zeros(outputs))

    @classmethod
    def total(cls, predictors: Iterable[Self]) -> Self:
        summed = list(predictors)
        return cls(
            tuple(part for each in summed for part in each.parts),
            np.sum([each.offset for each in summed], axis=0),
        )

    @classmethod
    def mean(cls, predictors: Sequence[Self]) -> Self:
        return cls.total(predictors).scaled(1 / len(predictors))

    def scaled(self, scale: Array | float, shift: Array | float = 0.0) -> Self:
        parts = tuple(replace(part, weight=part.weight * scale) for part in self.parts)
        return replace(
            self, parts=tuple(part for part in parts if part.weight.any()), offset=self.offset * scale + shift
        )

    def raw(self, matrix: Array) -> Array:
        total = np.tile(self.offset, (len(matrix), 1))
        for part in self.parts:
            total += part.engine.raw(part.encode(matrix)) * part.weight
        return total

    def merged(self) -> Self:
        """The same scores from as few engines as possible: one additive model, and one forest of each width."""
        alike: dict[object, list[Part]] = {}
        for part in self.parts:
            key: object = id(part)
            if part.view is None and isinstance(part.engine, linear.Additive):
                key = "additive"
            elif part.view is None and isinstance(part.engine, trees.Forest):
                key = ("forest", part.engine.value.shape[1])
            alike.setdefault(key, []).append(part)
        return replace(
            self,
            parts=tuple(group[0] if isinstance(key, int) else _merge(group) for key, group in alike.items()),
        )

    def columns_read(self, count: int) -> Array:
        """For each column of the matrix, whether it can change a score."""
        read = np.zeros(count, dtype=bool)
        for part in self.parts:
            engine = part.engine
            if part.view is not None:
                read[part.view.column] = True
            elif isinstance(engine, trees.Forest):
                read[engine.feature[~engine.is_leaf]] = True
            elif isinstance(engine, linear.Additive):
                read[np.repeat(np.arange(count), np.diff(engine.start))[engine.heights.any(axis=1)]] = True
                read |= engine.slope.any(axis=1) | engine.gap.any(axis=1)
            else:
                read[:] = True
        return read

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            "offset": self.offset,
            "engines": np.array([type(part.engine).__name__ for part in self.parts], dtype=str),
        }
        for position, part in enumerate(self.parts):
            arrays[f"{position}/weight"] = part.weight
            arrays |= nest(f"{position}/engine", part.engine.to_arrays())
            if part.view is not None:
                arrays |= nest(
                    f"{position}/view",
                    {name: array for name, array in vars(part.view).items() if array is not None},
                )
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        parts = []
        for position, name in enumerate(arrays["engines"].tolist()):
            engine = getattr(import_module(ENGINES[name]), name).from_arrays(
                unnest(f"{position}/engine", arrays)
            )
            view = unnest(f"{position}/view", arrays)
            parts.append(Part(engine, arrays[f"{position}/weight"], View(**view) if view else None))
        return cls(tuple(parts), arrays["offset"])


def _merge(parts: list[Part]) -> Part:
    if isinstance(parts[0].engine, linear.Additive):
        engine: Any = linear.combine([part.engine for part in parts], [part.weight for part in parts])
    else:
        engine = trees.combine([_weighted(part.engine, part.weight) for part in parts], np.ones(len(parts)))
    return Part(engine, np.ones_like(parts[0].weight))


def _weighted(forest: trees.Forest, weight: Array) -> trees.Forest:
    by_tree = weight[forest.output[:, None] + np.arange(forest.value.shape[1])]
    value = forest.value * np.repeat(by_tree, np.diff(forest.start), axis=0)
    return replace(forest, value=value, offset=forest.offset * weight).subset(np.asarray(by_tree.any(axis=1)))


def nest(folder: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def unnest(folder: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {
        name.removeprefix(f"{folder}/"): array
        for name, array in arrays.items()
        if name.startswith(f"{folder}/")
    }
