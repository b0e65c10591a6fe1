"""Where to run. A design is a recipe: its runs are made batch by batch, and never need to be held at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.sensitivity.inputs import Inputs

if TYPE_CHECKING:
    from glasswork.core.results import Result
    from glasswork.sensitivity.runs import Runs

#: The column that numbers a design's runs in a table.
RUN = "run"
#: Cells in a batch of runs: few enough to stay in the cache.
BATCH_CELLS = 1 << 18
_BITS = 30
_MOST_DIMENSIONS = 21_201


@dataclass(frozen=True, eq=False, repr=False)
class Design(ABC):
    """`n` blocks of runs for one method. `sample` makes one, and `analyze` takes it back with the results."""

    inputs: Inputs
    n: int
    seed: int = 0

    METHOD: ClassVar[str]
    LEAST: ClassVar[int] = 2
    #: Which runs of a block are fair and separate draws of the inputs.
    FAIR: ClassVar[tuple[int, ...]] = (0,)
    #: Whether those draws are spread more evenly than chance would spread them.
    BALANCED: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("n", self.n, self.LEAST)
        check_count("seed", self.seed, 0)
        if self.n > 2**_BITS:
            raise GlassworkError(f"n can be at most {2**_BITS:,}; got {self.n:,}.")

    @property
    @abstractmethod
    def block(self) -> int:
        """How many consecutive runs belong together."""

    @abstractmethod
    def batches(self, start: int = 0) -> Iterator[Array]:
        """The runs as matrices of whole blocks, from block `start` on."""

    @abstractmethod
    def analyze(self, data: "Runs", confidence: float) -> "Result": ...

    def check(self) -> None:  # noqa: B027
        """Refuse inputs that the method is wrong for, before any run is made."""

    @classmethod
    def recognise(cls, inputs: Inputs, values: Array) -> Self | None:
        """The design that these runs follow, if they follow one of this kind, whoever made them."""
        return None

    @property
    def runs(self) -> int:
        return self.n * self.block

    @property
    def X(self) -> Any:
        """All runs at once, as a function would receive them."""
        return self.inputs.decode(self.values())

    def values(self) -> Array:
        return np.concatenate(list(self.batches()))

    def frames(self) -> Iterator[pd.DataFrame]:
        """The runs as numbered tables, batch by batch."""
        if RUN in self.inputs.names:
            raise GlassworkError(
                f"A table of runs numbers them in a column {RUN!r}. Give that input another name."
            )
        done = 0
        for values in self.batches():
            frame = self.inputs.frame(values).set_axis(pd.RangeIndex(done, done + len(values)))
            frame.insert(0, RUN, frame.index + 1)
            done += len(values)
            yield frame

    def frame(self) -> pd.DataFrame:
        """All runs as one numbered table. Add the results as columns, and give it to `analyze`."""
        return pd.concat(self.frames())

    def __len__(self) -> int:
        return self.runs

    def __repr__(self) -> str:
        return f"A {self.METHOD} design of {self.runs:,} runs in {len(self.inputs)} inputs."

    def points(self, dimensions: int, start: int, replicates: int = 1) -> Iterator[Array]:
        """A quasi-random point for each block, in batches of a size that suits this design."""
        size = BATCH_CELLS // (self.block * len(self.inputs))
        return sobol_points(dimensions, start, self.n, self.seed, size, replicates)


def sobol_points(
    dimensions: int, start: int, stop: int, seed: int, size: int = 1 << 14, replicates: int = 1
) -> Iterator[Array]:
    """Points `start` to `stop` of scrambled Sobol' sequences, which take turns. No point depends on `stop`."""
    from scipy.stats import qmc

    if dimensions > _MOST_DIMENSIONS:
        raise GlassworkError(f"Too many inputs: Sobol' points have at most {_MOST_DIMENSIONS:,} dimensions.")
    engines = [
        qmc.Sobol(dimensions, bits=_BITS, rng=generator(seed, "points", index)) for index in range(replicates)
    ]
    # SciPy wants a power of two at a time.
    each = 1 << (max(min(size, 2 * stop - 1) // replicates, 1).bit_length() - 1)
    for done in range(0, stop, each * replicates):
        points = np.stack([engine.random(each) for engine in engines], axis=1).reshape(-1, dimensions)
        if done + len(points) > start:
            # Half a step up, so that none is exactly 0.
            yield points[max(start - done, 0) : stop - done] + 0.5 ** (_BITS + 1)


def changed(after: Array, before: Array) -> Array:
    """Which cells differ. A gap equals a gap."""
    return (after != before) & ~(np.isnan(after) & np.isnan(before))


@dataclass(frozen=True, eq=False, repr=False)
class EvenDesign(Design):
    """Runs that fill the space evenly and keep the inputs' dependence: for emulators and propagation."""

    METHOD = "even"
    LEAST = 1

    @property
    def block(self) -> int:
        return 1

    def batches(self, start: int = 0) -> Iterator[Array]:
        return map(self.inputs.from_unit, self.points(len(self.inputs), start))

    def analyze(self, data: "Runs", confidence: float) -> "Result":
        raise no_design(len(data))


@dataclass(frozen=True, eq=False, repr=False)
class RandomDesign(EvenDesign):
    """Independent draws, which the methods for any data are made for."""

    METHOD = "random"
    BALANCED = False

    def points(self, dimensions: int, start: int, replicates: int = 1) -> Iterator[Array]:
        rng = generator(self.seed, "draws")
        for rows in blocks(self.n, max(1, BATCH_CELLS // dimensions)):
            unit = np.maximum(rng.random((rows.stop - rows.start, dimensions)), 1e-17)
            if rows.stop > start:
                yield unit[max(start - rows.start, 0) :]


def no_design(count: int, method: str | None = None) -> GlassworkError:
    return GlassworkError(
        f"These {count:,} runs do not follow the design of {method or 'any method'}. If they should, rows are missing, "
        "altered or out of order; or, with groups or with moved or added columns, the inputs must be given. "
        "For data with no design, choose a method that takes any data: "
        "first_order, delta, pawn, regional, hdmr, rbd_fast, emulate or propagate."
    )
