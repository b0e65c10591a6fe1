"""A fitted network as plain arrays. Dense stacks run in NumPy alone; the rest call on PyTorch."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError, check_count, import_extra
from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.nets.activations import ACTIVATIONS, Curve
from glasswork.nets.layers import Activation, BatchNorm, Dense, spell
from glasswork.nets.layout import Layout
from glasswork.nets.parts import from_json, to_json

#: Two inputs of an activation that are closer than this count as one point, with a slope in place of a chord.
NEAR = 1e-7
_VALUES_A_BLOCK = 2**17


class Scaling(NamedTuple):
    """For each flat column, what is subtracted and then divided by. An output with no spread is a constant."""

    centre: Array
    spread: Array

    @classmethod
    def none(cls, columns: int) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns))

    def apply(self, matrix: Array) -> Array:
        centred = matrix - self.centre
        centred /= np.where(self.spread == 0, 1, self.spread)
        return centred


class _Affine(NamedTuple):
    """A matrix product or, with a flat `kernel`, a product column by column; then a bias."""

    kernel: Array
    bias: Array

    def value(self, rows: Array) -> Array:
        product = rows @ self.kernel if self.kernel.ndim == 2 else rows * self.kernel
        product += self.bias
        return product

    def back(self, slopes: Array) -> Array:
        return slopes @ self.kernel.T if self.kernel.ndim == 2 else slopes * self.kernel


@dataclass(frozen=True, eq=False)
class Network:
    """A fitted network: its layers, one flat vector of weights, and the scaling at either end.

    It takes each row flat, so a row of steps × channels is steps · channels columns, and gives its outputs flat.
    """

    layout: Layout
    weights: Array
    inputs: Scaling
    outputs: Scaling

    @classmethod
    def dense(
        cls, kernels: Sequence[Array], biases: Sequence[Array], activations: Sequence[str]
    ) -> "Network":
        """From each layer's inputs × outputs kernel, its bias, and its activation."""
        layers = [Dense(len(bias), name) for bias, name in zip(biases, activations, strict=True)]
        layout = Layout.of(layers, (len(kernels[0]),))
        weights = np.concatenate(
            [np.ravel(array) for pair in zip(kernels, biases, strict=True) for array in pair]
        )
        return cls(layout, weights, Scaling.none(len(kernels[0])), Scaling.none(layout.outputs))

    def after(self, scaling: Scaling, activation: str) -> "Network":
        """One network that scales each input, applies `activation`, and then runs this one, whose first layer is Dense."""
        steps, weights = self.layout.steps, self.weights.astype(np.float64)
        kernel, bias = (steps[0].slots[name].of(weights) for name in ("kernel", "bias"))
        kernel /= self.inputs.spread[:, None]
        bias -= self.inputs.centre @ kernel
        layout = Layout.of([Activation(activation), *(step.layer for step in steps)], self.layout.input_shape)
        return Network(layout, weights, scaling, self.outputs)

    def raw(self, matrix: Array) -> Array:
        """Rows × outputs: the values, or a classifier's scores before the sigmoid or softmax."""
        result = np.empty((len(matrix), self.layout.outputs))
        run = self._forward if self._is_dense else self._on_torch().forward
        for rows in self._blocks(len(matrix)):
            result[rows] = run(self.inputs.apply(matrix[rows]))
        return result * self.outputs.spread + self.outputs.centre

    def gradient(self, matrix: Array, output: int | Array = 0) -> Array:
        """Rows × columns: the slope of one raw output (or one for each row) in each input.

        Rows may also come in their own shape, such as steps × channels, and the slopes then have it too.
        """
        rows, count = np.asarray(matrix), self.layout.outputs
        if rows.shape[1:] not in (self.layout.input_shape, self.inputs.centre.shape):
            raise GlassworkError(
                f"Each row must be {spell(self.layout.input_shape)} values; got an array of {spell(rows.shape)}."
            )
        if not np.isin(output, range(count)).all():
            raise GlassworkError(f"output must be a position from 0 to {count - 1}; got {output!r}.")
        flat = rows.reshape(len(rows), self.inputs.centre.size)
        return self.multipliers(flat, None, np.eye(count)[output]).reshape(rows.shape)

    def multipliers(self, matrix: Array, reference: Array | None, mix: Array) -> Array:
        """DeepLIFT's multipliers of `raw · mix` between each row and its row of `reference`.

        Times the change in each input, they add up to the change in the output. With no reference they are
        the gradient. `mix` weighs the outputs, for all rows or for each.
        """
        result = np.empty(matrix.shape)
        mix = np.broadcast_to(mix * self.outputs.spread, (len(matrix), self.layout.outputs))
        run = self._backward if self._is_dense else self._on_torch().backward
        for rows in self._blocks(len(matrix)):
            ends = [matrix[rows]] if reference is None else [matrix[rows], reference[rows]]
            result[rows] = run(self.inputs.apply(np.stack(ends)), mix[rows])
        return result / self.inputs.spread

    def to_arrays(self) -> dict[str, Array]:
        """Its whole state, with the layers as JSON text."""
        layers = [step.layer for step in self.layout.steps]
        description = json.dumps(to_json([layers, self.layout.input_shape]))
        return {
            "description": np.frombuffer(description.encode(), dtype=np.uint8),
            "weights": self.weights,
            "inputs": np.stack(self.inputs),
            "outputs": np.stack(self.outputs),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Network":
        """The inverse of `to_arrays`. Arrays that do not make a network are refused."""
        try:
            layers, input_shape = from_json(json.loads(arrays["description"].tobytes()))
            for length in input_shape:
                check_count("each length", length)
            layout = Layout.of(layers, input_shape)
            shapes = {
                "weights": (layout.size,),
                "inputs": (2, prod(input_shape)),
                "outputs": (2, layout.outputs),
            }
            for name, shape in shapes.items():
                if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
                    raise ValueError(f"its {name} do not fit its layers")
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            NotImplementedError,
            RecursionError,
        ) as error:
            raise GlassworkError(f"The stored network is damaged: {error}") from error
        return cls(layout, arrays["weights"], Scaling(*arrays["inputs"]), Scaling(*arrays["outputs"]))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def _is_dense(self) -> bool:
        return self.layout.beyond_dense() is None

    def _on_torch(self) -> Any:
        import_extra("torch", "torch", f"The layer {self.layout.beyond_dense()!r}")
        from glasswork.nets.stacked.network import TorchNetwork

        return TorchNetwork(self.layout, self.weights)

    def _blocks(self, rows: int) -> list[slice]:
        widest = max(prod(step.input_shape) for step in self.layout.steps)
        return blocks(rows, max(16, _VALUES_A_BLOCK // widest))

    @cached_property
    def _operations(self) -> list[_Affine | Curve]:
        return list(_dense_operations(self.layout, self.weights.astype(np.float64)))

    def _forward(self, values: Array) -> Array:
        for operation in self._operations:
            values = operation.value(values)
        return values

    def _backward(self, ends: Array, slopes: Array) -> Array:
        """`ends` is the rows alone, or the rows and their references, on a first axis."""
        steps_back: list[Callable[[Array], Array]] = []
        for operation in self._operations:
            after = operation.value(ends)
            steps_back.append(
                operation.back if isinstance(operation, _Affine) else chord(operation, ends, after).__mul__
            )
            ends = after
        for step_back in reversed(steps_back):
            slopes = step_back(slopes)
        return slopes


def chord(curve: Curve, before: Array, after: Array) -> Array:
    """An activation's slope between a row and its reference; with no reference, its slope at the row."""
    if len(before) == 1:
        return curve.slope(before[0])
    run = before[0] - before[1]
    near = np.abs(run) < NEAR
    run[near] = 1
    slopes = (after[0] - after[1]) / run
    slopes[near] = curve.slope(before[0][near])
    return slopes


def _dense_operations(layout: Layout, vector: Array) -> Iterator[_Affine | Curve]:
    for step in layout.steps:
        weights = {name: slot.of(vector) for name, slot in step.slots.items()}
        if isinstance(step.layer, Dense):
            yield _Affine(weights["kernel"], weights["bias"])
        elif isinstance(step.layer, BatchNorm):
            gain = weights["gain"] / np.sqrt(weights["variance"] + step.layer.epsilon)
            yield _Affine(gain, weights["bias"] - gain * weights["mean"])
        if (activation := getattr(step.layer, "activation", "linear")) != "linear":
            yield ACTIVATIONS[activation]


def read(perceptron: Any) -> Network:
    """The network inside a fitted scikit-learn MLPRegressor or MLPClassifier, up to its raw scores."""
    hidden = {"identity": "linear", "logistic": "sigmoid"}.get(perceptron.activation, perceptron.activation)
    activations = [hidden] * (len(perceptron.coefs_) - 1) + ["linear"]
    return Network.dense(perceptron.coefs_, perceptron.intercepts_, activations)
