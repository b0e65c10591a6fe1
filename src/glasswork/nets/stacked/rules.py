"""The steps that are not linear, under ordinary gradients and under DeepLIFT's."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from glasswork.nets.activations import ACTIVATIONS, LEAK
from glasswork.nets.network import chord

_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda values: values,
    "leaky_relu": partial(functional.leaky_relu, negative_slope=LEAK),
    "gelu": partial(functional.gelu, approximate="tanh"),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "asinh": torch.asinh,
    **{name: getattr(functional, name) for name in ("relu", "elu", "selu", "silu", "softplus")},
}


class Rules:
    """Ordinary arithmetic. In training, `generators` holds each network's source of dropout."""

    #: Whether a fused kernel, with its own gradient, may stand in for these steps.
    ordinary = True

    def __init__(self, generators: Sequence[torch.Generator] = ()) -> None:
        self.generators = generators

    @property
    def training(self) -> bool:
        return bool(self.generators)

    def activate(self, name: str, values: Tensor) -> Tensor:
        return _FUNCTIONS[name](values)

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right


class DeepLift(Rules):
    """For a stack of two, the rows and their references: gradients become multipliers between them.

    An activation's multiplier is its chord (the rescale rule). In a product, each factor's is the mean of the
    other's two values, which is the one symmetric way to share out the change exactly.
    """

    ordinary = False

    def activate(self, name: str, values: Tensor) -> Tensor:
        before, curve = values.detach().numpy(), ACTIVATIONS[name]
        after = curve.value(before)
        return torch.from_numpy(after) + torch.from_numpy(chord(curve, before, after)) * _change(values)

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        shared = _change(left) * right.detach().mean(0) + _change(right) * left.detach().mean(0)
        return (left * right).detach() + shared


def _change(values: Tensor) -> Tensor:
    """Zero, with the gradient of `values`."""
    return values - values.detach()
