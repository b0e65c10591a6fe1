"""Ways to draw samples with known prevalences from a labelled pool. Rows are drawn with replacement."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.labels import encode_labels
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array

_DRAWS_AT_ONCE = 1 << 22
_MOST_GRID_SAMPLES = 100_000


@dataclass(frozen=True)
class Protocol(ABC):
    """Base of the protocols."""

    sample_size: int = 500
    repeats: int = 1000

    def __post_init__(self) -> None:
        check_count("sample_size", self.sample_size)
        check_count("repeats", self.repeats)

    @abstractmethod
    def _counts(self, pool: Array, random: np.random.Generator) -> Array:
        """Samples × classes of rows to draw, given the pool's rows of each class."""

    def sample(self, y: Any, *, seed: int = 0) -> Array:
        """Samples × `sample_size` positions of rows in a pool with these labels."""
        codes, classes = encode_labels(y)
        return np.concatenate([index for _, index in self.draw(codes, len(classes), seed)])

    def draw(self, codes: Array, classes: int, seed: int | None) -> Iterator[tuple[Array, Array]]:
        """True prevalences and row positions, for as many samples at a time as is safe to hold."""
        random, pool = generator(seed, "protocol"), np.bincount(codes, minlength=classes)
        counts = self._counts(pool, random)
        members = np.argsort(codes.astype(np.min_scalar_type(classes)), kind="stable").astype(np.int32)
        starts, sizes = (pool.cumsum() - pool).astype(np.uint32), pool.astype(np.uint32)
        for part in blocks(len(counts), max(1, _DRAWS_AT_ONCE // self.sample_size)):
            index = np.empty((len(counts[part]), self.sample_size), dtype=np.int32)
            # A few samples at a time stay in the cache.
            for few in blocks(len(index), max(1, 32_000 // self.sample_size)):
                wanted, drawn = counts[part][few], index[few].reshape(-1)
                bits = random.bit_generator.random_raw((len(drawn) + 1) // 2).view(np.uint32)[: len(drawn)]
                # The upper half of a random word times a size is a position below that size.
                position = np.tile(sizes.astype(np.int64), len(wanted)).repeat(wanted.ravel())
                position *= bits
                position >>= 32
                position += np.tile(starts.astype(np.int64), len(wanted)).repeat(wanted.ravel())
                members.take(position, out=drawn, mode="clip")
            yield counts[part] / self.sample_size, index

    def _round(self, shares: Array, pool: Array) -> Array:
        """Whole rows, from shares of the classes that the pool has."""
        counts = np.zeros((len(shares), len(pool)), dtype=np.intp)
        counts[:, pool > 0] = np.diff(np.rint(shares.cumsum(axis=1) * self.sample_size), prepend=0)
        return counts


@dataclass(frozen=True)
class UPP(Protocol):
    """`repeats` samples whose prevalences are uniform on the simplex."""

    def _counts(self, pool: Array, random: np.random.Generator) -> Array:
        return self._round(random.dirichlet(np.ones(np.count_nonzero(pool)), self.repeats), pool)


@dataclass(frozen=True)
class NPP(Protocol):
    """`repeats` plain random samples, whose prevalences vary around the pool's."""

    def _counts(self, pool: Array, random: np.random.Generator) -> Array:
        return random.multinomial(self.sample_size, pool / pool.sum(), self.repeats)


@dataclass(frozen=True)
class Dirichlet(Protocol):
    """`repeats` samples with Dirichlet prevalences. `alpha` is one positive number, or one a class."""

    _: KW_ONLY
    alpha: float | Sequence[float] = 1.0

    def _counts(self, pool: Array, random: np.random.Generator) -> Array:
        alpha = np.asarray(self.alpha, dtype=float)
        if alpha.shape not in ((), pool.shape) or not (np.isfinite(alpha) & (alpha > 0)).all():
            raise GlassworkError(
                f"alpha must be one positive number, or {len(pool)} of them; got {self.alpha!r}."
            )
        return self._round(random.dirichlet(np.broadcast_to(alpha, pool.shape)[pool > 0], self.repeats), pool)


@dataclass(frozen=True)
class APP(Protocol):
    """`repeats` samples at every mix on a grid of `points` prevalences from 0 to 1 (21 by default).

    With `budget` in place of `points`, the grid is the finest one with at most that many samples.
    """

    repeats: int = 10
    _: KW_ONLY
    points: int | None = None
    budget: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points is not None and self.budget is not None:
            raise GlassworkError("Give APP either points or budget, not both.")
        for name in ("points", "budget"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=2)

    def _counts(self, pool: Array, random: np.random.Generator) -> Array:
        classes = int(np.count_nonzero(pool))

        def total(steps: int) -> int:
            return comb(steps + classes - 1, classes - 1) * self.repeats

        steps = 1 if self.budget else (self.points or 21) - 1
        while self.budget and steps < self.sample_size and total(steps + 1) <= self.budget:
            steps += 1
        if total(steps) > (self.budget or _MOST_GRID_SAMPLES):
            raise GlassworkError(
                f"A grid of {steps + 1} points on {classes} classes with {self.repeats} repeats is {total(steps):,} "
                f"samples, above the limit of {self.budget or _MOST_GRID_SAMPLES:,}. Use UPP(sample_size="
                f"{self.sample_size}, repeats=1000), which covers the same prevalences, or set APP's budget."
            )
        bars = np.array(list(combinations(range(steps + classes - 1), classes - 1)))
        grid = (np.diff(bars, prepend=-1, append=steps + classes - 1) - 1) / steps
        return self._round(grid, pool).repeat(self.repeats, axis=0)
