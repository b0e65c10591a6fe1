"""Fractional factorial screening: every input at a low and a high value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.sensitivity.designs import Design
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.results import Indices
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Factorial(Indices):
    """Effects between two levels. Nothing is sampled, so there are no intervals.

    Attributes:
        main: Half the output's mean change from the factor's low value to its high one.
    """

    main: Array

    TITLE = "Fractional factorial effects"
    MEASURES = {"main": "Main effect"}  # noqa: RUF012
    CHARTED = ("main",)
    AXIS = "Half the change from low to high"

    def interactions(self) -> pd.DataFrame:
        """Two-factor effects, a column an output. The pairs in a row cannot be told apart: it holds their sum."""
        signs = contrasts(len(self.names))
        pairs: dict[int, list[tuple[int, int]]] = {}
        for one, other in combinations(range(len(self.names)), 2):
            pairs.setdefault(one ^ other, []).append((one, other))
        effects = [
            signs[:, held[0][0]] * signs[:, held[0][1]] @ self.data.outputs / len(signs)
            for held in pairs.values()
        ]
        labels = [
            " + ".join(f"{self.names[one]} × {self.names[other]}" for one, other in held)
            for held in pairs.values()
        ]
        return pd.DataFrame(effects, pd.Index(labels, name="pairs"), self.data.output_names)


def contrasts(factors: int) -> Array:
    """Runs × factors of ±1: Sylvester's Hadamard matrix above its negative, which has resolution IV."""
    positions = np.arange(1 << (factors - 1).bit_length(), dtype=np.uint32)
    signs = 1 - 2 * (np.bitwise_count(positions[:, None] & positions[:factors]) & 1).view(np.int8)
    return np.concatenate([signs, -signs])


@cache
def _hadamard(size: int) -> Array:
    return contrasts(size)[:size].astype(float)


@cache
def _raised(size: int) -> Array:
    return contrasts(size) > 0


def _transform(rows: Array) -> Array:
    """Each row times Sylvester's matrix. A large one is the Kronecker product of two small ones."""
    size = rows.shape[1]
    if size <= 32:
        return rows @ _hadamard(size)
    return (_hadamard(size // 32) @ rows.reshape(len(rows), -1, 32) @ _hadamard(32)).reshape(rows.shape)


@dataclass(frozen=True, eq=False, repr=False)
class FactorialDesign(Design):
    METHOD = "factorial"
    FAIR = ()
    LEAST = 1

    @property
    def block(self) -> int:
        return 2 << (len(self.inputs.factors) - 1).bit_length()

    @property
    def runs(self) -> int:
        return self.block

    def check(self) -> None:
        self.inputs.require_independence("A factorial design")
        for name, marginal in zip(self.inputs.names, self.inputs.marginals, strict=True):
            if marginal.nominal and marginal.levels is not None and len(marginal.levels) > 2:
                raise GlassworkError(
                    f"A factorial design takes two levels, and {name!r} has more. Use morris."
                )

    def batches(self, start: int = 0) -> Iterator[Array]:
        low, high = np.array([marginal.extremes for marginal in self.inputs.marginals]).T
        half, factor_of = self.block // 2, self.inputs.factor_of
        first = np.where(_raised(min(half, 32)).take(factor_of, axis=1, mode="wrap"), high, low)
        if half <= 32:
            yield np.asarray(first)
            return
        # Every further 32 runs are the first 32 with some columns turned over.
        kept = _raised(half // 32).take(factor_of // 32, axis=1)
        yield np.where(kept[:, None], first[:32], first[32:]).reshape(self.block, -1)

    @classmethod
    def recognise(cls, inputs: Inputs, values: Array) -> Self | None:
        design = cls(inputs, 1)
        if len(values) != design.runs:
            return None
        signs = contrasts(len(inputs.factors))[:, inputs.factor_of]
        return (
            design if (values == np.where(signs > 0, values.max(axis=0), values.min(axis=0))).all() else None
        )

    def analyze(self, data: Runs, confidence: float) -> Factorial:
        if not data.succeeded.all():
            raise data.too_many_failures()
        half = len(data) // 2
        main = _transform((data.outputs[:half] - data.outputs[half:]).T)[:, : len(self.inputs.factors)] / len(
            data
        )
        return Factorial.build(
            data, self.inputs.factors, confidence, self.inputs.assumptions(), {"main": main}
        )


def factorial(simulator: Any, inputs: Any = None, **how: Unpack[RunOptions]) -> Factorial:
    """Main effects, clear of two-factor interactions, in under 4·factors runs. It cannot see curvature.

    Low and high are the ends of each range; of an unbounded input, the ends of its middle 95%.
    """
    runner = Runner(simulator, inputs, **how)
    return runner.analyze(FactorialDesign(runner.inputs, 1), 0.95)
