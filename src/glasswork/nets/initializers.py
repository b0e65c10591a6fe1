"""First weights. Both engines start from these, so a seed means the same network on either."""

from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from glasswork.core.types import Array

Shape = tuple[int, ...]

_FAMILIES = ("glorot", "he", "lecun", "small")
INITIALIZERS = (
    *(f"{family}_{spread}" for family in _FAMILIES for spread in ("uniform", "normal")),
    *("uniform", "normal", "orthogonal", "zeros"),
)


class Weight(NamedTuple):
    """One array of a layer. A kernel's last two axes are its inputs and outputs."""

    shape: Shape
    initializer: str
    #: False for running statistics, which no gradient moves.
    trained: bool = True
    #: How far from zero a "uniform" draw reaches; also the standard deviation of a "normal" one.
    reach: float = 0.05


def draw(weight: Weight, random: np.random.Generator) -> Array:
    shape, name = weight.shape, weight.initializer
    if name in ("zeros", "ones"):
        return np.full(shape, name == "ones", dtype=np.float32)
    if name == "open_forget_gate":  # An LSTM learns long memories sooner if it starts by keeping them.
        return np.repeat(np.array([0, 1, 0, 0], dtype=np.float32), shape[0] // 4)
    fan_in, fan_out = prod(shape[:-1]), prod(shape[:-2]) * shape[-1]
    if name == "orthogonal":
        rows, columns = fan_in, shape[-1]
        basis, triangle = np.linalg.qr(random.standard_normal((max(rows, columns), min(rows, columns))))
        basis *= np.sign(np.diag(triangle))
        return (basis if rows >= columns else basis.T).reshape(shape)
    family, _, spread = name.rpartition("_")
    fans = {"glorot": (fan_in + fan_out) / 2, "he": fan_in / 2, "lecun": fan_in, "small": 3 * fan_in}
    variance = 1 / fans[family] if family else None
    if spread == "normal":
        return random.standard_normal(shape, dtype=np.float32) * (
            sqrt(variance) if variance else weight.reach
        )
    return (2 * random.random(shape, dtype=np.float32) - 1) * (
        sqrt(3 * variance) if variance else weight.reach
    )
