"""Apply: the built-in functions, and those that a file defines."""

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import EXPRESSIONS, cast, derived_field, expression, fill, numeric, ranked
from glasswork.pmml.predicates import ORDERINGS
from glasswork.pmml.scope import Scope
from glasswork.pmml.text import TEXT_FUNCTIONS, text_function
from glasswork.pmml.values import DATA_TYPES, DAY, Rows, Value, constant, derive, linear_in, to_single


def special(name: str) -> Callable[[Array], Array]:
    """One of SciPy's special functions, imported when it is first called."""
    return lambda values: getattr(import_module("scipy.special"), name)(values)


def _density(z: Array) -> Array:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def _new_year(year: Array) -> Array:
    return (np.nan_to_num(year).astype(np.int64) - 1970).astype("M8[Y]").astype("M8[D]").astype(float) * DAY


def _median(stack: Array) -> Array:
    ordered, count = np.sort(stack, axis=0), np.maximum((~np.isnan(stack)).sum(axis=0), 1)
    rows = np.arange(stack.shape[1])
    return np.asarray((ordered[(count - 1) // 2, rows] + ordered[count // 2, rows]) / 2)


_AS_IN_NUMPY = (
    "log10",
    "sqrt",
    "abs",
    "exp",
    "expm1",
    "floor",
    "ceil",
    "rint",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
)
_UNARY: dict[str, Any] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY},
    "ln": np.log,
    "ln1p": np.log1p,
    "erf": special("erf"),
    "stdNormalCDF": special("ndtr"),
    "stdNormalIDF": special("ndtri"),
    "stdNormalPDF": _density,
    "round": lambda x: np.floor(x + 0.5),
    "not": lambda x: 1 - x,
    "dateSecondsSinceMidnight": lambda moment: moment % DAY,
}
_BINARY: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "pow": np.power,
    "modulo": np.mod,
    "hypot": np.hypot,
    "atan2": np.arctan2,
    "threshold": np.greater,
    "equal": np.equal,
    "notEqual": np.not_equal,
    **ORDERINGS,
    "dateDaysSinceYear": lambda moment, year: (moment - _new_year(year)) // DAY,
    "dateSecondsSinceYear": lambda moment, year: moment - _new_year(year),
}
_TERNARY: dict[str, Any] = {
    "normalCDF": lambda x, mean, spread: special("ndtr")((x - mean) / spread),
    "normalPDF": lambda x, mean, spread: _density((x - mean) / spread) / spread,
    "normalIDF": lambda p, mean, spread: mean + spread * special("ndtri")(p),
}
#: By number of arguments. A gap in any argument gives a gap.
_PLAIN = {1: _UNARY, 2: _BINARY, 3: _TERNARY}
#: Of any number of arguments, among which gaps are left out.
_AGGREGATES: dict[str, Callable[[Array], Array]] = {
    "min": lambda stack: np.fmin.reduce(stack),
    "max": lambda stack: np.fmax.reduce(stack),
    "sum": lambda stack: np.nansum(stack, axis=0),
    "product": lambda stack: np.nanprod(stack, axis=0),
    "avg": lambda stack: np.nansum(stack, axis=0) / (~np.isnan(stack)).sum(axis=0),
    "median": _median,
}
_COMPARING = {"equal", "notEqual", "isIn", "isNotIn", *ORDERINGS}
_TESTS = ("isMissing", "isNotMissing", "isValid", "isNotValid")
_WHOLE = {"floor", "ceil", "round", "dateDaysSinceYear", "dateSecondsSinceYear", "dateSecondsSinceMidnight"}
_STAY_WHOLE = {"+", "-", "*", "modulo", "abs", "min", "max", "sum", "product", "threshold"}
_TREATMENTS = ("mapMissingTo", "defaultValue", "invalidValueTreatment")


def apply(element: Element, scope: Scope, hint: str | None) -> Value:
    name = element.get("function")
    on_invalid = element.choice(
        "invalidValueTreatment", ("returnInvalid", "asIs", "asMissing"), "returnInvalid"
    )
    if name in scope.document.functions:
        arguments = [expression(part, scope) for part in element.all(*EXPRESSIONS)]
        value = _call(scope.document.functions[name], arguments, element, scope)
    elif name == "if":
        value, arguments = _conditional(element, scope, hint)
    else:
        name = name.removeprefix("x-")
        arguments = _arguments(name, element, scope)
        value = _built_in(name, arguments, element, scope, strict=on_invalid == "returnInvalid")
    for_gap, default = (scope.literal(element, option, value.kind) for option in _TREATMENTS[:2])
    if np.isnan(for_gap) and np.isnan(default):
        return value

    def compute(rows: Rows) -> Array:
        result = fill(rows.get(value), np.isnan(rows.get(value)), default)
        if np.isnan(for_gap) or not arguments:
            return result
        return fill(result, np.isnan([rows.get(argument) for argument in arguments]).any(axis=0), for_gap)

    return derive(value.kind, compute, [value, *arguments])


def _arguments(name: str, element: Element, scope: Scope) -> list[Value]:
    parts = element.all(*EXPRESSIONS) or [element.one(*EXPRESSIONS)]
    if name in TEXT_FUNCTIONS:
        return [expression(part, scope, "string") for part in parts]
    first = expression(parts[0], scope)
    if name not in _COMPARING:
        return [first, *(expression(part, scope) for part in parts[1:])]
    # A literal takes the type of what it is compared with.
    values = [first, *(expression(part, scope, first.kind) for part in parts[1:])]
    kind = next((value.kind for value in values if value.constant is None), first.kind)
    if any(value.kind != "string" and value.constant is None for value in values) and kind == "string":
        kind = "double"
    if kind == "string" and name in ORDERINGS:
        ordinal = next((value for value in values if value.domain and value.domain.optype == "ordinal"), None)
        if ordinal is not None and all(
            value is ordinal or value.constant in ordinal.domain.levels for value in values
        ):
            levels = ordinal.domain.levels
            return [
                ranked(v) if v is ordinal else constant("integer", levels.index(v.constant)) for v in values
            ]
        kind = "double"
    return [
        cast(value, kind, element, scope)
        if "string" in (value.kind, kind) or (kind == "float" and value.constant is not None)
        else value
        for value in values
    ]


def _built_in(name: str, arguments: list[Value], element: Element, scope: Scope, strict: bool) -> Value:
    if name in TEXT_FUNCTIONS:
        return text_function(name, arguments, element, scope)
    if name in _TESTS and len(arguments) == 1:
        return _test(name, arguments[0])
    if name in ("isIn", "isNotIn", "and", "or"):
        return derive(
            "boolean", lambda rows: _logic(name, [rows.get(value) for value in arguments]), arguments
        )
    function = _AGGREGATES.get(name) or _PLAIN.get(len(arguments), {}).get(name)
    if function is None:
        if name in _TESTS or any(name in known for known in _PLAIN.values()):
            raise element.error(f"gives {name!r} {len(arguments)} arguments")
        raise element.unsupported(f'function="{name[:60]}"')
    if name not in _COMPARING:
        arguments = [numeric(argument, element, scope) for argument in arguments]
    kind = _result_kind(name, {argument.kind for argument in arguments})

    def compute(rows: Rows) -> Array:
        arrays = [rows.get(argument) for argument in arguments]
        if name in _AGGREGATES:
            result, gaps = function(np.array(arrays)), np.isnan(arrays).all(axis=0)
        else:
            result, gaps = function(*arrays), reduce(np.logical_or, map(np.isnan, arrays))
        # Producers carry on with infinity after a division by zero, unless the file says what else to do.
        undefined = np.isnan(result) | (name == "/" and not strict and arrays[1] == 0)
        if strict:
            rows.reject(undefined & ~gaps, f"the function {name!r} on line {element.line} is undefined there")
        result = fill(result, gaps | undefined, np.nan)
        return to_single(result) if kind == "float" else result

    value = derive(kind, compute, arguments)
    if weights := _weights(name, arguments):
        value.linear = linear_in(weights)
    return value


def _result_kind(name: str, kinds: set[str]) -> str:
    if name in _COMPARING or name == "not":
        return "boolean"
    kinds = kinds - {"integer", "boolean"}
    if name in _WHOLE or (name in _STAY_WHOLE and not kinds):
        return "integer"
    return "float" if kinds == {"float"} else "double"


def _weights(name: str, arguments: list[Value]) -> list[tuple[Value, float]]:
    """The arguments and their weights, if the function is a weighted sum of them."""
    first, last = arguments[0], arguments[-1]
    if name in ("+", "-"):
        return [(first, 1.0), (last, 1.0 if name == "+" else -1.0)]
    if name == "sum":
        return [(argument, 1.0) for argument in arguments]
    if name in ("*", "/") and last.constant:
        return [(first, last.constant if name == "*" else 1 / last.constant)]
    return [(last, first.constant)] if name == "*" and first.constant else []


def _test(name: str, field: Value) -> Value:
    def compute(rows: Rows) -> Array:
        gaps = np.isnan(rows.get(field))
        if name in ("isMissing", "isNotMissing"):
            return np.asarray((gaps == (name == "isMissing")) * 1.0)
        invalid = field.domain.is_invalid(rows.get(field)) if field.domain else np.zeros(rows.count, bool)
        return np.asarray((invalid if name == "isNotValid" else ~invalid & ~gaps) * 1.0)

    return derive("boolean", compute, [field])


def _logic(name: str, arrays: list[Array]) -> Array:
    stack = np.array(arrays)
    if name in ("isIn", "isNotIn"):
        gap = np.isnan(stack[0])
        member = ((stack[1:] == stack[0]) | (np.isnan(stack[1:]) & gap)).any(axis=0)
        return np.asarray((member == (name == "isIn")) * 1.0)
    decisive = float(name == "or")
    return np.where(
        (stack == decisive).any(axis=0), decisive, fill(1 - decisive, np.isnan(stack).any(axis=0), np.nan)
    )


def _conditional(element: Element, scope: Scope, hint: str | None) -> tuple[Value, list[Value]]:
    """An `if`, with any chain of else-ifs laid flat. A branch is computed only for the rows that take it."""
    conditions, sources = [], []
    link: Element | None = element
    while link is not None:
        parts = link.all(*EXPRESSIONS)
        if len(parts) not in (2, 3):
            link.refuse_unread()
            raise link.error(f"gives 'if' {len(parts)} arguments")
        conditions.append(expression(parts[0], scope, "boolean"))
        link = parts.pop() if len(parts) == 3 and parts[2].attributes == {"function": "if"} else None
        sources += parts[1:]
    branches = [expression(source, scope, hint) for source in sources]
    kinds = {branch.kind for branch in branches if branch.constant == branch.constant} or {branches[0].kind}
    kind = "string" if "string" in kinds else kinds.pop() if len(kinds) == 1 else _result_kind("+", kinds)
    branches = [cast(branch, kind, element, scope) if kind == "string" else branch for branch in branches]
    steps: list[tuple[Any, Value]] = list(zip([*conditions, None], branches, strict=False))

    def compute(rows: Rows) -> Array:
        result, rest = np.full(rows.count, np.nan), rows
        for condition, branch in steps:
            truth = np.ones(rest.count) if condition is None else rest.get(condition)
            taken, rest = rest.subset(truth == 1), rest.subset(truth == 0)
            if taken.count:
                result[rows.locate(taken)] = taken.get(branch)
            if not rest.count:
                break
        return result

    return derive(kind, compute, [*conditions, *branches]), conditions[:1]


def _call(definition: Element, arguments: list[Value], element: Element, scope: Scope) -> Value:
    """A defined function's body, read anew for each call, because its parameters may have no types."""
    parameters = definition.all("ParameterField")
    if len(parameters) != len(arguments):
        raise element.error(f"gives {len(arguments)} arguments to a function of {len(parameters)}")
    body = Scope(scope.document)
    body.in_function = True
    for parameter, argument in zip(parameters, arguments, strict=True):
        kind = parameter.choice("dataType", DATA_TYPES, argument.kind)
        body.fields[parameter.get("name")] = cast(argument, kind, element, scope)
    return derived_field(definition, body)
