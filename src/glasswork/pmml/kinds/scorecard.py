"""Scorecard, with its reason codes."""

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Scores, Setting, number_answer, pick
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import EXPRESSIONS, expression, numeric
from glasswork.pmml.predicates import read_condition
from glasswork.pmml.values import Rows, Value, constant, derive, weighted_sum


def first_true(conditions: list[Value]) -> Value:
    """The position of the first condition that holds; NaN if none does."""

    def compute(rows: Rows) -> Array:
        position = np.full(rows.count, np.nan)
        for index in reversed(range(len(conditions))):
            position[rows.get(conditions[index]) == 1] = index
        return position

    return derive("integer", compute, conditions)


def _points(attributes: list[Element], chosen: Value, setting: Setting) -> Value:
    scope, partials = setting.scope, []
    for attribute in attributes:
        if formula := attribute.first("ComplexPartialScore"):
            partials.append(numeric(expression(formula.one(*EXPRESSIONS), scope), formula, scope))
        else:
            partials.append(constant("double", attribute.number("partialScore")))
    fixed = [np.nan if partial.constant is None else partial.constant for partial in partials]

    def compute(rows: Rows) -> Array:
        points = pick(fixed, rows.get(chosen))
        for index, partial in enumerate(partials):
            if partial.constant is None:
                own = rows.get(chosen) == index
                points[own] = rows.subset(own).get(partial)
        return points

    return derive("double", compute, [chosen, *partials])


def read(setting: Setting) -> list[Answer]:
    element, words = setting.element, setting.scope.words
    if setting.classify:
        raise element.unsupported('functionName="classification"')
    reasoned = element.flag("useReasonCodes", True) and setting.wants("reasonCode")
    sign = (
        -1
        if element.choice("reasonCodeAlgorithm", ("pointsAbove", "pointsBelow"), None) == "pointsAbove"
        else 1
    )
    characteristics, codes = [], dict[str, int]()
    for item in element.one("Characteristics").all("Characteristic"):
        attributes = item.all("Attribute")
        chosen = first_true([read_condition(attribute, setting.scope) for attribute in attributes])
        baseline, reasons = 0.0, []
        if reasoned:
            baseline = (element if item.get("baselineScore", None) is None else item).number("baselineScore")
            named = [
                (item if one.get("reasonCode", None) is None else one).get("reasonCode") for one in attributes
            ]
            reasons = [codes.setdefault(name, len(codes)) for name in named]
        characteristics.append((_points(attributes, chosen, setting), chosen, baseline, reasons))
    total = weighted_sum(
        [(points, 1.0) for points, *_ in characteristics], element.number("initialScore", 0.0)
    )
    answer, texts = number_answer(setting.target, total), [words.code(name) for name in codes]

    def with_reasons(rows: Rows) -> Scores:
        """Codes rank by the points lost, summed over their characteristics. A gain is no reason."""
        scored = np.flatnonzero(~np.isnan(rows.get(total)))
        lost, first_met = np.zeros((rows.count, len(codes))), np.full((rows.count, len(codes)), np.inf)
        for order, (points, chosen, baseline, reasons) in reversed(list(enumerate(characteristics))):
            at = scored, pick(reasons, rows.get(chosen)[scored]).astype(np.intp)
            lost[at] += sign * (baseline - rows.get(points)[scored])
            first_met[at] = order
        lost[np.isinf(first_met) | (lost < 0)] = np.nan
        ranking = np.lexsort((first_met, -lost), axis=1)
        ranked = np.array(texts)[ranking] + np.take_along_axis(lost, ranking, axis=1) * 0
        return Scores(rows.get(total), None, {"reasonCode": ranked})

    return [Answer(setting.target, None, with_reasons, answer.form) if reasoned else answer]
