"""SupportVectorMachineModel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glasswork.core.parallel import map_blocks
from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Scores, Setting, number_answer, pick
from glasswork.pmml.arrays import VECTORS, read_vector
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import expression, indicator, numeric
from glasswork.pmml.fields import literal
from glasswork.pmml.kinds.regression import stack
from glasswork.pmml.values import Rows, Value, weighted_sum

_KERNELS = ("LinearKernelType", "PolynomialKernelType", "RadialBasisKernelType", "SigmoidKernelType")
#: Entries in one block of a matrix of rows × stored vectors.
BLOCK_CELLS = 2**19
MAX_CELLS = 2**27


def read(setting: Setting) -> list[Answer]:
    element, target = setting.element, setting.target
    dictionary = element.one("VectorDictionary")
    listed = dictionary.one("VectorFields").all("FieldRef", "CategoricalPredictor")
    fields = [_input(item, setting) for item in listed]
    instances = dictionary.all("VectorInstance")
    machines = element.all("SupportVectorMachine") or [element.one("SupportVectorMachine")]
    if max(len(instances), len(fields)) * max(len(fields), len(machines)) > MAX_CELLS:
        raise dictionary.error(f"is past the limit of {MAX_CELLS:,} numbers")
    vectors = np.array([read_vector(item.one(*VECTORS), len(fields)) for item in instances])
    vectors = vectors.reshape(len(instances), len(fields))
    by_vector = (
        element.choice("svmRepresentation", ("SupportVectors", "Coefficients"), None) != "Coefficients"
    )
    position = {item.get("id"): index for index, item in enumerate(instances)}
    weights, biases = np.zeros((len(vectors) if by_vector else len(fields), len(machines))), []
    for column, machine in enumerate(machines):
        coefficients, support = machine.one("Coefficients"), machine.inside("SupportVectors", "SupportVector")
        numbers = [item.number("value", 0.0) for item in coefficients.all("Coefficient")]
        places = (
            [position.get(item.get("vectorId"), -1) for item in support]
            if by_vector
            else [*range(len(fields))]
        )
        if len(numbers) != len(places) or -1 in places:
            raise machine.error("needs one coefficient for each of its vectors, and those in the dictionary")
        np.add.at(weights[:, column], np.array(places, dtype=np.intp), numbers)
        biases.append(coefficients.number("absoluteValue", 0.0))
    kernel = element.one(*_KERNELS)
    similarity = _kernel(kernel, vectors)

    if by_vector and kernel.tag != "LinearKernelType":

        def margins(rows: Rows) -> Array:
            matrix, size = stack(rows, fields), max(1, BLOCK_CELLS // max(len(vectors), 1))
            parts = map_blocks(lambda block: similarity(matrix[block]) @ weights, rows.count, 1, size)
            return np.asarray(np.concatenate([np.empty((0, len(machines))), *parts]) + biases)

        value = Value("double", lambda rows: margins(rows)[:, 0])
    else:
        slopes = vectors.T @ weights if by_vector else weights
        value = weighted_sum(list(zip(fields, slopes[:, 0], strict=True)), biases[0])

        def margins(rows: Rows) -> Array:
            return np.asarray(stack(rows, fields) @ slopes + biases)

    if setting.classify:
        return [_classifier(setting, machines, margins)]
    if len(machines) > 1:
        raise machines[1].unsupported()
    return [number_answer(target, value)]


def _input(item: Element, setting: Setting) -> Value:
    if item.tag == "FieldRef":
        return numeric(expression(item, setting.scope), item, setting.scope)
    field = setting.field(item, "name")
    level = indicator(field, literal(item, item.get("value"), field.kind, setting.scope.words))
    return weighted_sum([(level, item.number("coefficient", 1.0))], 0.0)


def _kernel(kernel: Element, vectors: Array) -> Callable[[Array], Array]:
    gamma, shift, degree = (kernel.number(name, 1.0) for name in ("gamma", "coef0", "degree"))
    if kernel.tag == "PolynomialKernelType":
        return lambda matrix: (gamma * (matrix @ vectors.T) + shift) ** degree
    if kernel.tag == "SigmoidKernelType":
        return lambda matrix: np.tanh(gamma * (matrix @ vectors.T) + shift)
    # Centred, so that expanding the square loses no digits on columns far from zero.
    centre = vectors.sum(axis=0) / max(len(vectors), 1)
    centred = vectors - centre
    lengths = (centred**2).sum(axis=1)

    def radial(matrix: Array) -> Array:
        matrix = matrix - centre
        return np.asarray(
            np.exp(gamma * (2 * matrix @ centred.T - lengths - (matrix**2).sum(axis=1)[:, None]))
        )

    return radial


def _classifier(setting: Setting, machines: list[Element], margins: Callable[[Rows], Array]) -> Answer:
    """One against one, a class's probability is its share of the votes. One against all, the winner has it all."""
    element, target = setting.element, setting.target
    method = element.choice("classificationMethod", ("OneAgainstAll", "OneAgainstOne"), None)
    binary = element.get("alternateBinaryTargetCategory", None)
    # With this attribute of PMML 3, a score is rounded: to 1 for the machine's class, to 0 for the other.
    rounded = binary is not None and all(one.get("alternateTargetCategory", None) is None for one in machines)
    sign = 1.0 if element.flag("maxWins", rounded) else -1.0
    shared = element.number("threshold", float(np.nextafter(0.5, 0)) if rounded else 0.0)
    thresholds = np.array([machine.number("threshold", shared) for machine in machines])
    firsts = [target.label(machine.get("targetCategory"), machine) for machine in machines]
    others = [machine.get("alternateTargetCategory", binary) for machine in machines]
    if len(machines) == 1 and others == [None] and len(target.levels) == 2:
        others = [level for level in target.levels if level != firsts[0]][:1]
    if None in others or (method == "OneAgainstAll" and len(machines) > 1):
        if len(set(firsts)) != len(firsts) or method == "OneAgainstOne" or len(machines) == 1:
            raise machines[0].error("lacks the attribute 'alternateTargetCategory'")

        def best(rows: Rows) -> Scores:
            winner = Scores.likeliest(sign * margins(rows)).value
            return Scores(winner, pick(np.eye(len(firsts)), winner))

        return Answer(target, firsts, best)
    seconds: list[Any] = [target.label(text, machine) for text, machine in zip(others, machines, strict=True)]
    classes = target.arrange(label for pair in zip(firsts, seconds, strict=True) for label in pair)
    for_first, for_second = (
        np.eye(len(classes))[[classes.index(one) for one in side]] for side in (firsts, seconds)
    )

    def vote(rows: Rows) -> Scores:
        lead = sign * (margins(rows) - thresholds)
        won = np.where(np.isnan(lead), np.nan, lead > 0)
        return Scores.likeliest((won @ for_first + (1 - won) @ for_second) / len(machines))

    return Answer(target, classes, vote)
