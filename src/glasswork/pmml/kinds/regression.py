"""RegressionModel, and the ways from linear scores to values and probabilities that other kinds share."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from glasswork.core.model import Link, apply_link
from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Form, Scores, Setting, Target, form_of, number_answer
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import expression, numeric
from glasswork.pmml.fields import literal
from glasswork.pmml.functions import special
from glasswork.pmml.values import Rows, Value, constant, derive, look_up, to_single, weighted_sum

#: Inverse links that give a probability.
SQUASHES: dict[str, Callable[[Array], Array]] = {
    "logit": lambda y: 1 / (1 + np.exp(-y)),
    "probit": special("ndtr"),
    "cloglog": lambda y: -np.expm1(-np.exp(y)),
    "loglog": lambda y: np.exp(-np.exp(-y)),
    "cauchit": lambda y: 0.5 + np.arctan(y) / np.pi,
}
INVERSES: dict[str, Callable[[Array], Array]] = {**SQUASHES, "none": lambda y: y, "exp": np.exp}
_EXACT_LINKS: dict[str, Link] = {"exp": "log", "log": "log", "logit": "logistic"}
_ZERO = constant("double", 0.0)


def read(setting: Setting) -> list[Answer]:
    element, target = setting.element, setting.target
    method = element.choice("normalizationMethod", (*INVERSES, "softmax", "simplemax"), "none")
    tables = element.all("RegressionTable") or [element.one("RegressionTable")]
    sums = [_read_table(table, setting) for table in tables]
    if not setting.classify:
        if len(tables) > 1 or method == "simplemax":
            raise element.unsupported("several tables or simplemax in a regression")
        method = "logit" if method == "softmax" else method
        return [linked_number(target, sums[0], method, INVERSES[method], setting.single)]
    classes = [target.label(table.get("targetCategory"), table) for table in tables]
    if len(tables) == 1:
        classes, sums = [*classes, *(level for level in target.levels if level != classes[0])], [*sums, _ZERO]
    if len(set(classes)) != len(sums):
        raise element.error("needs one <RegressionTable> for each class")
    if setting.scope.document.producer == "Apache Spark MLlib" and len(sums) == 2:
        return [_spark(target, classes, sums, method)]
    if target.optype == "ordinal" and method in (*SQUASHES, "none"):
        return [cumulative(target, classes, sums[:-1], INVERSES[method])]
    if method == "softmax" or (method == "logit" and len(sums) == 2):
        return [softmax(target, classes, sums if method == "softmax" else [sums[0], _ZERO])]
    if len(sums) == 2 and method not in ("simplemax", "exp"):
        return [cumulative(target, classes, sums[:1], lambda y: np.clip(INVERSES[method](y), 0, 1))]

    def compute(rows: Rows) -> Scores:
        shares = INVERSES.get(method, INVERSES["none"])(stack(rows, sums))
        if method == "none":
            return Scores.likeliest(np.column_stack([shares[:, :-1], 1 - shares[:, :-1].sum(axis=1)]))
        return Scores.likeliest(shares / shares.sum(axis=1, keepdims=True))

    return [Answer(target, classes, compute)]


def stack(rows: Rows, values: Sequence[Value]) -> Array:
    return np.array([rows.get(value) for value in values]).reshape(len(values), rows.count).T


def power(field: Value, exponent: float) -> Value:
    return field if exponent == 1 else derive("double", lambda rows: rows.get(field) ** exponent, [field])


def product(factors: Sequence[Value]) -> Value:
    if len(factors) < 2:
        return factors[0] if factors else constant("double", 1.0)
    return derive("double", lambda rows: np.asarray(prod(rows.get(factor) for factor in factors)), factors)


def by_level(field: Value, table: dict[float, float], default: float = 0.0) -> Value:
    return derive("double", lambda rows: look_up(rows.get(field), table, default), [field])


def _read_table(table: Element, setting: Setting) -> Value:
    """A gap in a number leaves the row with no result. A gap in a category adds nothing."""
    terms = [
        (power(setting.number(item, "name"), item.number("exponent", 1.0)), item.number("coefficient"))
        for item in table.all("NumericPredictor")
    ]
    effects: dict[Value, dict[float, float]] = {}
    for item in table.all("CategoricalPredictor"):
        field = setting.field(item, "name")
        level, own = (
            literal(item, item.get("value"), field.kind, setting.scope.words),
            effects.setdefault(field, {}),
        )
        own[level] = own.get(level, 0.0) + item.number("coefficient")
    terms += [(by_level(field, own), 1.0) for field, own in effects.items()]
    for item in table.all("PredictorTerm"):
        factors = [
            numeric(expression(ref, setting.scope), ref, setting.scope) for ref in item.all("FieldRef")
        ]
        terms.append((product(factors), item.number("coefficient")))
    return weighted_sum(terms, table.number("intercept", 0.0), setting.single)


def linked_number(
    target: Target, score: Value, name: str, inverse: Callable[[Array], Array], single: bool = False
) -> Answer:
    if name in ("none", "identity"):
        return number_answer(target, score)

    def compute(rows: Rows) -> Scores:
        value = inverse(rows.get(score))
        return Scores(to_single(value) if single else value)

    link = _EXACT_LINKS.get(name)
    return Answer(target, None, compute, lambda: form_of(link, [score.as_sum()]) if link else None)


def softmax(target: Target, classes: list[Any], sums: list[Value]) -> Answer:
    def form() -> Form | None:
        return form_of("softmax", [value.as_sum() for value in sums])

    return Answer(
        target, classes, lambda rows: Scores.likeliest(apply_link("softmax", stack(rows, sums))), form
    )


def cumulative(
    target: Target, classes: list[Any], sums: list[Value], inverse: Callable[[Array], Array]
) -> Answer:
    """Sum j gives the probability of the classes up to j. With one sum, that is a binary model."""
    if len(sums) == 1 and inverse is SQUASHES["logit"]:
        return softmax(target, classes, [sums[0], _ZERO])

    def compute(rows: Rows) -> Scores:
        return Scores.likeliest(np.diff(inverse(stack(rows, sums)), axis=1, prepend=0.0, append=1.0))

    return Answer(target, classes, compute)


def _spark(target: Target, classes: list[Any], sums: list[Value], method: str) -> Answer:
    """MLlib puts its threshold in the second table, and picks the first class where the first table exceeds it."""
    logistic = softmax(target, classes, [sums[0], _ZERO])

    def compute(rows: Rows) -> Scores:
        margin = rows.get(sums[0]) - rows.get(sums[1])
        winner = np.column_stack([margin > 0, margin <= 0]) + margin[:, None] * 0
        return Scores.likeliest(rows.get(logistic).probability if method == "logit" else winner, winner)

    return Answer(target, classes, compute, logistic.form if method == "logit" else lambda: None)
