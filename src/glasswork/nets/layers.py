"""What a network is made of. A layer only describes itself: its shape and its weights.

Shapes leave out the rows, and channels come last: a sequence is steps × channels.
"""

from dataclasses import dataclass
from math import prod, sqrt
from typing import Any, ClassVar

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.nets.activations import check_activation
from glasswork.nets.initializers import INITIALIZERS, Shape, Weight
from glasswork.nets.parts import Part, check_flag, check_number

_AXES = {1: "steps × channels", 2: "height × width × channels", 3: "depth × height × width × channels"}


def spell(shape: Shape) -> str:
    return " × ".join(map(str, shape)) or "1"


def _check_axes(shape: Shape, axes: int) -> None:
    if len(shape) != axes + 1:
        raise GlassworkError(
            f"it needs each row as {_AXES[axes]}, and gets {spell(shape)}. "
            "Put a Reshape before it, or give X that shape."
        )


@dataclass(frozen=True, repr=False)
class Layer(Part):
    """Base of every layer."""

    def output_shape(self, shape: Shape) -> Shape:
        """What the layer makes of a row of this shape. It refuses bad settings and shapes here."""
        return shape

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return {}


def _check_cells(option: str, count: int, activation: str, initializer: str) -> None:
    check_count(option, count)
    check_activation(activation)
    check_choice("initializer", initializer, INITIALIZERS)


@dataclass(frozen=True, repr=False)
class Dense(Layer):
    """A fully connected layer. On a sequence or an image it acts on the channels of each position."""

    units: int
    activation: str = "relu"
    initializer: str = "glorot_uniform"

    def output_shape(self, shape: Shape) -> Shape:
        _check_cells("units", self.units, self.activation, self.initializer)
        return (*shape[:-1], int(self.units))

    def weights(self, shape: Shape) -> dict[str, Weight]:
        # With biases of zero every unit would bend at the origin, and take many steps to spread out.
        bends = self.activation != "linear" and self.initializer != "zeros"
        return {
            "kernel": Weight((shape[-1], self.units), self.initializer),
            "bias": Weight(
                (self.units,), "uniform" if bends else "zeros", reach=sqrt(6 / (shape[-1] + self.units))
            ),
        }


@dataclass(frozen=True, repr=False)
class Activation(Layer):
    """An activation on its own, such as after a BatchNorm."""

    activation: str

    def output_shape(self, shape: Shape) -> Shape:
        check_activation(self.activation)
        return shape


@dataclass(frozen=True, repr=False)
class Dropout(Layer):
    """In training, sets this share of its inputs to zero and scales up the rest."""

    rate: float

    def output_shape(self, shape: Shape) -> Shape:
        check_number("rate", self.rate, below=1, zero=True)
        return shape


@dataclass(frozen=True, repr=False)
class BatchNorm(Layer):
    """Standardises each channel over the batch. Prediction uses running figures, which keep `momentum` a step."""

    momentum: float = 0.9
    epsilon: float = 1e-5

    def output_shape(self, shape: Shape) -> Shape:
        check_number("momentum", self.momentum, below=1, zero=True)
        check_number("epsilon", self.epsilon)
        return shape

    def weights(self, shape: Shape) -> dict[str, Weight]:
        channels = shape[-1:]
        return {
            "gain": Weight(channels, "ones"),
            "bias": Weight(channels, "zeros"),
            "mean": Weight(channels, "zeros", trained=False),
            "variance": Weight(channels, "ones", trained=False),
        }


@dataclass(frozen=True, repr=False)
class Flatten(Layer):
    """Lays each row out as one vector."""

    def output_shape(self, shape: Shape) -> Shape:
        return (prod(shape),)


@dataclass(frozen=True, repr=False)
class Reshape(Layer):
    """Gives each row another shape of the same size. One length may be -1, for whatever is left."""

    shape: tuple[int, ...]

    def output_shape(self, shape: Shape) -> Shape:
        lengths = list(self.shape) if isinstance(self.shape, list | tuple) else [self.shape]
        for length in lengths:
            check_count("each length", 1 if length == -1 else length)
        if lengths.count(-1) == 1:
            lengths[lengths.index(-1)] = prod(shape) // -prod(lengths)
        if not lengths or min(lengths) < 1 or prod(lengths) != prod(shape):
            raise GlassworkError(f"it gets {spell(shape)}, and {prod(shape)} values do not fit that shape.")
        return tuple(map(int, lengths))


@dataclass(frozen=True, repr=False)
class Recurrent(Layer):
    """Base of LSTM and GRU."""

    units: int
    activation: str = "tanh"
    initializer: str = "glorot_uniform"
    return_sequences: bool | None = None
    gates: ClassVar[int]

    def output_shape(self, shape: Shape) -> Shape:
        _check_cells("units", self.units, self.activation, self.initializer)
        if self.return_sequences is not None:
            check_flag("return_sequences", self.return_sequences)
        _check_axes(shape, 1)
        return (shape[0], int(self.units)) if self.return_sequences else (int(self.units),)

    def weights(self, shape: Shape) -> dict[str, Weight]:
        width = self.gates * self.units
        return {
            "kernel": Weight((shape[-1], width), self.initializer),
            "recurrent": Weight((self.units, width), "orthogonal"),
            "bias": Weight((width,), "zeros"),
        }


class LSTM(Recurrent):
    """Long short-term memory over steps × channels.

    It passes on every step if `return_sequences` is True, and the last if False. By default it passes on
    every step just when a later layer needs a sequence.
    """

    gates = 4

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return super().weights(shape) | {"bias": Weight((4 * self.units,), "open_forget_gate")}


class GRU(Recurrent):
    """Gated recurrent units over steps × channels. `return_sequences` is as for LSTM."""

    gates = 3

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return super().weights(shape) | {"recurrent_bias": Weight((3 * self.units,), "zeros")}


@dataclass(frozen=True, repr=False)
class Bidirectional(Layer):
    """Runs an LSTM or GRU forwards, and another backwards, and joins their channels."""

    layer: Recurrent

    def output_shape(self, shape: Shape) -> Shape:
        if not isinstance(self.layer, Recurrent):
            raise GlassworkError("it wraps one LSTM or GRU, as in Bidirectional(LSTM(32)).")
        *steps, units = self.layer.output_shape(shape)
        return (*steps, 2 * units)

    def weights(self, shape: Shape) -> dict[str, Weight]:
        one_way = self.layer.weights(shape)
        return one_way | {f"backward_{name}": weight for name, weight in one_way.items()}


@dataclass(frozen=True, repr=False)
class TimeDistributed(Layer):
    """Applies one layer, with the same weights, to each step."""

    layer: Layer

    def output_shape(self, shape: Shape) -> Shape:
        if not isinstance(self.layer, Layer):
            raise GlassworkError("it wraps one layer, as in TimeDistributed(Dense(8)).")
        if len(shape) < 2:
            _check_axes(shape, 1)
        return (shape[0], *self.layer.output_shape(shape[1:]))

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return self.layer.weights(shape[1:])


class Sliding(Layer):
    """Base of the layers that move a window over each row."""

    axes: ClassVar[int]
    padding: str

    def window(self) -> tuple[Shape, Shape]:
        """The window's size and stride along each axis."""
        raise NotImplementedError

    def _each_axis(self, option: str, value: Any) -> Shape:
        lengths = tuple(value) if isinstance(value, list | tuple) else (value,) * self.axes
        if len(lengths) != self.axes:
            raise GlassworkError(f"{option} must be one number, or {self.axes} of them; got {value!r}.")
        for length in lengths:
            check_count(option, length)
        return tuple(map(int, lengths))

    def margins(self, shape: Shape) -> list[tuple[int, int]]:
        """The padding before and after each axis."""
        check_choice("padding", self.padding, ("valid", "same", "causal"))
        if self.padding == "valid":
            return [(0, 0)] * self.axes
        if self.padding == "causal":
            return [(size - 1, 0) for size in self.window()[0]]
        totals = [
            max(size - (length % stride or stride), 0)
            for length, size, stride in zip(shape[:-1], *self.window(), strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]

    def positions(self, shape: Shape) -> Shape:
        _check_axes(shape, self.axes)
        counts = tuple(
            (length + sum(margin) - size) // stride + 1
            for length, margin, size, stride in zip(
                shape[:-1], self.margins(shape), *self.window(), strict=True
            )
        )
        if min(counts) < 1:
            raise GlassworkError(
                f"its window of {spell(self.window()[0])} is larger than the {spell(shape[:-1])} positions that "
                'it gets. Use a smaller window, or padding="same".'
            )
        return counts


@dataclass(frozen=True, repr=False)
class Conv(Sliding):
    """Base of the convolutions."""

    filters: int
    kernel_size: int | tuple[int, ...]
    strides: int | tuple[int, ...] = 1
    padding: str = "valid"
    activation: str = "relu"
    initializer: str = "small_uniform"

    def window(self) -> tuple[Shape, Shape]:
        return self._each_axis("kernel_size", self.kernel_size), self._each_axis("strides", self.strides)

    def output_shape(self, shape: Shape) -> Shape:
        _check_cells("filters", self.filters, self.activation, self.initializer)
        return (*self.positions(shape), int(self.filters))

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return {
            "kernel": Weight((*self.window()[0], shape[-1], self.filters), self.initializer),
            "bias": Weight((self.filters,), "zeros"),
        }


class Conv1D(Conv):
    """A convolution over steps × channels. `padding` is "valid" (none), "same", or "causal" (all in front)."""

    axes = 1


class Conv2D(Conv):
    """A convolution over height × width × channels."""

    axes = 2


class Conv3D(Conv):
    """A convolution over depth × height × width × channels."""

    axes = 3


@dataclass(frozen=True, repr=False)
class MaxPool(Sliding):
    """Base of the poolings."""

    pool_size: int | tuple[int, ...] = 2
    strides: int | tuple[int, ...] | None = None
    padding: str = "valid"

    def window(self) -> tuple[Shape, Shape]:
        size = self._each_axis("pool_size", self.pool_size)
        return size, size if self.strides is None else self._each_axis("strides", self.strides)

    def output_shape(self, shape: Shape) -> Shape:
        return (*self.positions(shape), shape[-1])


class MaxPool1D(MaxPool):
    """The largest value in each window of steps. Windows do not overlap unless `strides` says so."""

    axes = 1


class MaxPool2D(MaxPool):
    """The largest value in each window of height × width."""

    axes = 2


class MaxPool3D(MaxPool):
    """The largest value in each window of depth × height × width."""

    axes = 3


@dataclass(frozen=True, repr=False)
class GlobalAveragePool(Layer):
    """Each channel's mean over all positions."""

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) < 2:
            _check_axes(shape, 1)
        return shape[-1:]
