"""Predicates, in a logic of three values, ordered so that `and` is the least and `or` the greatest."""

from typing import Any, NamedTuple

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.arrays import read_texts
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import cast, ranked
from glasswork.pmml.fields import literal
from glasswork.pmml.scope import Scope
from glasswork.pmml.values import Rows, Value, derive

FALSE, UNKNOWN, TRUE = 0, 1, 2
PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")
ORDERINGS = {
    "lessThan": np.less,
    "lessOrEqual": np.less_equal,
    "greaterThan": np.greater,
    "greaterOrEqual": np.greater_equal,
}
_COMPARISONS = {**ORDERINGS, "equal": np.equal, "notEqual": np.not_equal}
COMPOUNDS = ("and", "or", "xor", "surrogate")


class Predicate(NamedTuple):
    """`operand` is a number, a list of numbers for a set, or the parts of a compound."""

    operator: str
    field: Any = None
    operand: Any = None


ALWAYS = Predicate("true")


def read_predicate(element: Element, scope: Scope) -> Predicate:
    if element.tag in ("True", "False"):
        return Predicate(element.tag.lower())
    if element.tag == "CompoundPredicate":
        with scope.document.nested(element):
            parts = [
                read_predicate(part, scope) for part in element.all(*PREDICATES) or [element.one(*PREDICATES)]
            ]
        return Predicate(element.choice("booleanOperator", COMPOUNDS), None, parts)
    field = scope.field(element.get("field"), element)
    if element.tag == "SimpleSetPredicate":
        array = element.one("Array")
        members = [literal(array, text, field.kind, scope.words) for text in read_texts(array)]
        return Predicate(element.choice("booleanOperator", ("isIn", "isNotIn")), field, members)
    operator = element.choice("operator", (*_COMPARISONS, "isMissing", "isNotMissing"))
    if operator not in _COMPARISONS:
        return Predicate(operator, field)
    operand = literal(element, element.get("value"), field.kind, scope.words)
    if field.kind != "string" or operator not in ORDERINGS:
        return Predicate(operator, field, operand)
    if field.domain is None or field.domain.optype != "ordinal" or operand not in field.domain.levels:
        return Predicate(operator, cast(field, "double", element, scope), element.number("value"))
    return Predicate(operator, ranked(field), float(field.domain.levels.index(operand)))


def decide(predicate: Predicate, rows: Rows, at: Array) -> Array:
    """FALSE, UNKNOWN or TRUE for the rows at the positions `at`."""
    operator, field, operand = predicate
    if field is not None:
        values = rows.get(field)[at]
        gaps = np.isnan(values)
        if operator in _COMPARISONS:
            holds = _COMPARISONS[operator](values, operand)
        elif operator in ("isIn", "isNotIn"):
            holds = np.isin(values, operand, invert=operator == "isNotIn")
        else:
            return np.asarray((gaps == (operator == "isMissing")) * TRUE)
        return np.where(gaps, UNKNOWN, holds * TRUE)
    if operator not in COMPOUNDS:
        return np.full(len(at), TRUE if operator == "true" else FALSE)
    parts = np.array([decide(part, rows, at) for part in operand])
    if operator == "surrogate":
        return np.asarray(parts[(parts != UNKNOWN).argmax(axis=0), np.arange(len(at))])
    if operator == "xor":
        return np.where((parts == UNKNOWN).any(axis=0), UNKNOWN, (parts == TRUE).sum(axis=0) % 2 * TRUE)
    return np.asarray(parts.min(axis=0) if operator == "and" else parts.max(axis=0))


def fields_of(predicate: Predicate) -> list[Value]:
    if predicate.operator in COMPOUNDS:
        return [field for part in predicate.operand for field in fields_of(part)]
    return [] if predicate.field is None else [predicate.field]


def read_condition(owner: Element, scope: Scope) -> Value:
    """The predicate of a segment, a rule or an attribute: 1 where it is true, 0 where it is false or unknown."""
    predicate = read_predicate(owner.one(*PREDICATES), scope)
    condition = derive(
        "boolean",
        lambda rows: (decide(predicate, rows, np.arange(rows.count)) == TRUE) * 1.0,
        fields_of(predicate),
    )
    condition.constant = 1.0 if predicate == ALWAYS else None
    return condition
