"""From a list of layers to shapes, and to each weight's place in one flat vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array
from glasswork.nets import layers as kinds
from glasswork.nets.initializers import Shape, Weight, draw
from glasswork.nets.layers import Layer

MOST_WEIGHTS = 2**30
_KEEP_SHAPE = (kinds.Dense, kinds.Activation, kinds.Dropout, kinds.BatchNorm)
_NEED_SEQUENCE = (
    *(kinds.Recurrent, kinds.Bidirectional, kinds.TimeDistributed),
    *(kinds.Sliding, kinds.GlobalAveragePool),
)


class Slot(NamedTuple):
    weight: Weight
    start: int

    def of(self, vector: Array) -> Array:
        """This weight, as a view of the flat vector."""
        return vector[self.start : self.start + prod(self.weight.shape)].reshape(self.weight.shape)


class Step(NamedTuple):
    """A layer in its place."""

    layer: Layer
    input_shape: Shape
    output_shape: Shape
    slots: dict[str, Slot]


@dataclass(frozen=True, eq=False)
class Layout:
    """Every layer, the output layer included. The vector's first `trained` values are those that gradients move."""

    steps: tuple[Step, ...]
    trained: int
    size: int

    @classmethod
    def of(cls, layers: Sequence[Any], input_shape: Shape) -> "Layout":
        shapes = trace(layers, input_shape)
        weights = [layer.weights(shape) for layer, shape in zip(layers, shapes, strict=False)]
        every = [weight for named in weights for weight in named.values()]
        size = sum(prod(map(int, weight.shape)) for weight in every)
        if size > MOST_WEIGHTS:
            raise GlassworkError(f"The network has {size:,} weights, and the limit is {MOST_WEIGHTS:,}.")
        trained = int(sum(prod(weight.shape) for weight in every if weight.trained))
        free = {True: 0, False: trained}
        steps = []
        for index, layer in enumerate(layers):
            slots = {}
            for name, weight in weights[index].items():
                slots[name] = Slot(weight, free[weight.trained])
                free[weight.trained] += int(prod(weight.shape))
            steps.append(Step(layer, shapes[index], shapes[index + 1], slots))
        return cls(tuple(steps), trained, size)

    @property
    def input_shape(self) -> Shape:
        return self.steps[0].input_shape

    @property
    def outputs(self) -> int:
        return prod(self.steps[-1].output_shape)

    def beyond_dense(self) -> Layer | None:
        """The first layer that needs PyTorch, if there is one."""
        for step in self.steps:
            flat = isinstance(step.layer, _KEEP_SHAPE) and len(step.input_shape) == 1
            if not flat and not isinstance(step.layer, kinds.Flatten | kinds.Reshape):
                return step.layer
        return None

    def initial(self, random: np.random.Generator) -> Array:
        vector = np.empty(self.size, dtype=np.float32)
        for step in self.steps:
            for slot in step.slots.values():
                slot.of(vector)[...] = draw(slot.weight, random)
        return vector


def trace(layers: Sequence[Any], shape: Shape) -> list[Shape]:
    """The shape going into each layer, and the one coming out of the last."""
    shapes = [shape]
    for position, layer in enumerate(layers, start=1):
        if not isinstance(layer, Layer):
            raise GlassworkError(
                f"Layer {position} is {layer!r}. Layers are objects such as gw.nets.Dense(64)."
            )
        try:
            shapes.append(layer.output_shape(shapes[-1]))
        except GlassworkError as error:
            raise GlassworkError(f"Layer {position}, {layer!r}: {error}") from None
    return shapes


def complete(hidden: Sequence[Any], input_shape: Shape, output_shape: Shape) -> Layout:
    """The hidden layers, then an output layer that gives rows of `output_shape`."""
    layers = [_settle(layer, hidden[index + 1 :]) for index, layer in enumerate(hidden)]
    last = trace(layers, input_shape)[-1]
    # After many features, a large start is noise that training must first undo.
    start = (
        "small_uniform" if any(isinstance(layer, _NEED_SEQUENCE) for layer in layers) else "glorot_uniform"
    )
    if last[:-1] == output_shape[:-1]:  # Also one output a position, where y has the same positions.
        layers.append(kinds.Dense(output_shape[-1], "linear", start))
    else:
        layers += [kinds.Flatten()] * (len(last) > 1) + [kinds.Dense(prod(output_shape), "linear", start)]
    return Layout.of(layers, input_shape)


def _settle(layer: Any, later: Sequence[Any]) -> Any:
    """Decide whether a recurrent layer passes on every step, where the user left that open."""
    if isinstance(layer, kinds.Bidirectional):
        return replace(layer, layer=_settle(layer.layer, later))
    if isinstance(layer, kinds.Recurrent) and layer.return_sequences is None:
        following = next((other for other in later if not isinstance(other, _KEEP_SHAPE)), None)
        if isinstance(following, _NEED_SEQUENCE):
            return replace(layer, return_sequences=True)
    return layer
