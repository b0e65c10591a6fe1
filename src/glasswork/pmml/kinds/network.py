"""NeuralNetwork."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glasswork.core.model import apply_link
from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Scores, Setting, Target
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import broken_line, derived_field, numeric
from glasswork.pmml.kinds.regression import SQUASHES, stack
from glasswork.pmml.kinds.svm import MAX_CELLS
from glasswork.pmml.values import Rows, Value

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    **{"logistic": SQUASHES["logit"], "tanh": np.tanh, "identity": np.positive, "exponential": np.exp},
    **{"reciprocal": np.reciprocal, "square": np.square, "sine": np.sin, "cosine": np.cos},
    "Gauss": lambda z: np.exp(-z * z),
    "Elliott": lambda z: z / (1 + np.abs(z)),
    "arctan": lambda z: 2 * np.arctan(z) / np.pi,
    "rectifier": lambda z: np.maximum(z, 0),
}


class _Layer:
    """Neurons that may read any earlier ones. `positions` gives each id's column among all activations."""

    def __init__(self, layer: Element, network: Element, positions: dict[str, int]) -> None:
        def inherited(name: str) -> Element:
            return network if layer.get(name, None) is None else layer

        names = (*_ACTIVATIONS, "threshold", "radialBasis")
        self.activation = inherited("activationFunction").choice("activationFunction", names)
        self.method = inherited("normalizationMethod").choice(
            "normalizationMethod", ("none", "simplemax", "softmax"), None
        )
        self.threshold = inherited("threshold").number("threshold", 0.0)
        self.leakage = inherited("leakage").number("leakage", 0.0)
        network.get("leakage", None)
        neurons = layer.all("Neuron") or [layer.one("Neuron")]
        links = [(link, column) for column, neuron in enumerate(neurons) for link in neuron.all("Con")]
        origins = np.array([_position(link, "from", positions) for link, _ in links], dtype=np.intp)
        self.reads, origins = np.unique(origins, return_inverse=True)
        if len(self.reads) * len(neurons) > MAX_CELLS:
            raise layer.error(f"is past the limit of {MAX_CELLS:,} weights")
        self.weights, self.linked = np.zeros((2, len(self.reads), len(neurons)))
        where = origins, np.array([column for _, column in links], dtype=np.intp)
        np.add.at(self.weights, where, [link.number("weight") for link, _ in links])
        self.linked[where] = 1
        self.bias = np.array([neuron.number("bias", 0.0) for neuron in neurons])
        if self.activation == "radialBasis":
            self.width, self.altitude = (
                np.array([neuron.number(name, inherited(name).number(name, default)) for neuron in neurons])
                for name, default in (("width", np.nan), ("altitude", 1.0))
            )
            if np.isnan(self.width).any():
                raise layer.error("lacks the attribute 'width'")
        self.writes = slice(len(positions), len(positions) + len(neurons))
        for neuron in neurons:
            _register(neuron, positions)

    def run(self, activations: Array) -> None:
        given = activations[:, self.reads]
        total = given @ self.weights
        if self.activation == "radialBasis":
            squares = given**2 @ self.linked - 2 * total + (self.weights**2).sum(axis=0)
            result = np.exp(self.linked.sum(axis=0) * np.log(self.altitude) - squares / (2 * self.width**2))
        elif self.activation == "threshold":
            result = np.heaviside(total + self.bias - self.threshold, 0)
        else:
            result = _ACTIVATIONS[self.activation](total + self.bias)
            if self.leakage and self.activation == "rectifier":
                result += self.leakage * np.minimum(total + self.bias, 0)
        if self.method == "simplemax":
            result /= result.sum(axis=1, keepdims=True)
        activations[:, self.writes] = apply_link("softmax", result) if self.method == "softmax" else result


def _register(neuron: Element, positions: dict[str, int]) -> None:
    if neuron.get("id") in positions:
        raise neuron.error(f"repeats the id {neuron.get('id')!r}")
    positions[neuron.get("id")] = len(positions)


def _position(element: Element, attribute: str, positions: dict[str, int]) -> int:
    if (name := element.get(attribute)) not in positions:
        raise element.error(f"names the neuron {name!r}, which does not come before it")
    return positions[name]


def read(setting: Setting) -> list[Answer]:
    element, scope = setting.element, setting.scope
    positions: dict[str, int] = {}
    fields = []
    for item in element.one("NeuralInputs").all("NeuralInput"):
        _register(item, positions)
        fields.append(numeric(derived_field(item.one("DerivedField"), scope), item, scope))
    layers = [_Layer(layer, element, positions) for layer in element.all("NeuralLayer")]
    outputs = element.one("NeuralOutputs").all("NeuralOutput") or [element.one("NeuralOutput")]
    ends = [_position(output, "outputNeuron", positions) for output in outputs]

    def forward(rows: Rows) -> Array:
        matrix, result = stack(rows, fields), np.empty((rows.count, len(ends)))
        for block in blocks(rows.count, 1024):
            activations = np.empty((len(matrix[block]), len(positions)))
            activations[:, : len(fields)] = matrix[block]
            for layer in layers:
                layer.run(activations)
            result[block] = activations[:, ends]
        return result

    network = Value("double", forward)
    meanings: dict[Target, list[tuple[int, Any]]] = {}
    for column, output in enumerate(outputs):
        target, meaning = _meaning(output.one("DerivedField"), setting)
        meanings.setdefault(target, []).append((column, meaning))
    return [_answer(target, own, network, element) for target, own in meanings.items()]


def _meaning(derived: Element, setting: Setting) -> tuple[Target, Any]:
    """The target that an output neuron stands for, with its class or the way back to its units."""
    formula = derived.one("NormDiscrete", "NormContinuous", "FieldRef")
    name = formula.get("field")
    if formula.tag == "FieldRef" and (definition := setting.scope.definition(name)) is not None:
        with setting.scope.document.nested(formula):
            return _meaning(definition, setting)
    target = next((target for target in setting.targets if target.name == name), setting.target)
    if formula.tag == "NormDiscrete":
        return target, target.label(formula.get("value"), formula)
    return target, broken_line(formula, inverse=True) if formula.tag == "NormContinuous" else np.positive


def _answer(target: Target, own: list[tuple[int, Any]], network: Value, element: Element) -> Answer:
    columns, meanings = [column for column, _ in own], [meaning for _, meaning in own]
    if any(map(callable, meanings)):
        if len(own) > 1 or element.get("functionName") == "classification":
            raise element.error(f"has outputs for {target.name!r} that are not one number or one a class")
        return Answer(target, None, lambda rows: Scores(meanings[0](rows.get(network)[:, columns[0]])))
    if len(own) == 1 and len(others := [level for level in target.levels if level != meanings[0]]) == 1:
        return Answer(
            target,
            meanings + others,
            lambda rows: Scores.likeliest(rows.get(network)[:, columns] * [1, -1] + [0, 1]),
        )
    return Answer(target, meanings, lambda rows: Scores.likeliest(rows.get(network)[:, columns]))
