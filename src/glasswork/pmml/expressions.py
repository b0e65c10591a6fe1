"""Derived fields and the expressions that define them."""

from collections.abc import Callable

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.arrays import column_name, read_table
from glasswork.pmml.document import Element
from glasswork.pmml.fields import Domain, Interval, literal
from glasswork.pmml.scope import MAX_EXPANSION, Scope, check_depth
from glasswork.pmml.values import (
    DATA_TYPES,
    Rows,
    Value,
    constant,
    derive,
    from_moment,
    linear_in,
    look_up,
    map_distinct,
    to_single,
)

EXPRESSIONS = (
    *(
        "Constant",
        "FieldRef",
        "NormContinuous",
        "NormDiscrete",
        "Discretize",
        "MapValues",
        "TextIndex",
        "Apply",
    ),
)


def derived_field(element: Element, scope: Scope) -> Value:
    """A DerivedField, or anything else that has an expression and may have a type."""
    element.read = True
    kind = element.choice("dataType", DATA_TYPES, None)
    hint = kind or ("double" if element.get("optype", "") == "continuous" else None)
    value = expression(element.one(*EXPRESSIONS), scope, hint)
    value = cast(value, kind or value.kind, element, scope)
    domain = Domain(element, value.kind, scope.words)
    if not (domain.levels or domain.intervals):
        return value
    declared = derive(value.kind, lambda rows: rows.get(value), [value])
    declared.domain, declared.linear = domain, value.as_sum
    return declared


def expression(element: Element, scope: Scope, hint: str | None = None) -> Value:
    """`hint` is the type that the result is wanted in, which settles that of literals with none of their own."""
    from glasswork.pmml.functions import apply
    from glasswork.pmml.text import text_index

    document = scope.document
    document.expanded += scope.in_function
    if document.expanded > MAX_EXPANSION:
        raise element.error(f"takes its functions past the limit of {MAX_EXPANSION:,} steps")
    with document.nested(element):
        value = {**_READERS, "Apply": apply, "TextIndex": text_index}[element.tag](element, scope, hint)
    check_depth(value.depth, element)
    return value


def cast(value: Value, kind: str, element: Element, scope: Scope) -> Value:
    """`value` in another type. Text that does not read as that type makes its row invalid."""
    origin = value.kind
    if origin == kind:
        return value
    if value.constant is not None and "string" in (origin, kind):
        text = None if np.isnan(value.constant) else scope.words.spell(value.constant, origin)
        return constant(kind, np.nan if text is None else literal(element, text, kind, scope.words))

    def compute(rows: Rows) -> Array:
        values: Array = rows.get(value)
        if "string" in (origin, kind):
            converted = map_distinct(lambda cell: _respell(cell, origin, kind, rows), values)
            reason = f"<{element.tag}> on line {element.line} meets a value that is not of type {kind}"
            rows.reject(np.isnan(converted) & ~np.isnan(values), reason)
            return converted
        if origin in ("date", "dateTime") and kind.startswith(("date", "time")):
            return np.asarray(from_moment(values, kind))
        return to_single(values) if kind == "float" else np.trunc(values) if kind == "integer" else values

    result = derive(kind, compute, [value])
    if origin != "string" and kind in ("double", "float"):
        result.linear = linear_in([(value, 1.0)])
    return result


def _respell(cell: float, origin: str, kind: str, rows: Rows) -> float:
    try:
        return rows.words.read(rows.words.spell(cell, origin), kind)
    except (ValueError, OverflowError):
        return np.nan


def numeric(value: Value, element: Element, scope: Scope) -> Value:
    return cast(value, "double", element, scope) if value.kind == "string" else value


def ranked(field: Value) -> Value:
    """An ordinal field as the positions of its levels."""
    ranks = {level: rank for rank, level in enumerate(field.domain.levels)}
    known = field.domain.ranked
    if field not in known:
        known[field] = derive("integer", lambda rows: look_up(rows.get(field), ranks), [field])
    return known[field]


def fill(values: Array | float, gaps: Array | np.bool_, replacement: float) -> Array:
    return np.where(gaps, replacement, values)


def _constant(element: Element, scope: Scope, hint: str | None) -> Value:
    kind, text = element.choice("dataType", DATA_TYPES, None), element.text
    if element.flag("missing", False) or (kind != "string" and not text.strip()):
        return constant(kind or hint or "double", np.nan)
    if kind is None and scope.in_function and text in scope.fields:
        # SAS writes a function's parameter FMTWIDTH as a constant.
        return scope.fields[text]
    for candidate in (
        [kind] if kind else [hint if hint not in ("integer", "float") else None, "double", "string"]
    ):
        try:
            if candidate:
                number = scope.words.read(text, candidate)
                whole = not kind and candidate == "double" and text.strip().lstrip("+-").isdigit()
                return constant("integer" if whole else candidate, number)
        except ValueError:
            continue
    raise element.error(f"has {text[:60]!r} where a value of type {kind} belongs")


def _field_ref(element: Element, scope: Scope, hint: str | None) -> Value:
    field = scope.field(element.get("field"), element)
    if element.get("mapMissingTo", None) is None:
        return field
    for_gap = scope.literal(element, "mapMissingTo", field.kind)
    return derive(field.kind, lambda rows: fill(rows.get(field), np.isnan(rows.get(field)), for_gap), [field])


def broken_line(element: Element, inverse: bool = False) -> Callable[[Array], Array]:
    """The function of a NormContinuous, carried on straight past its ends."""
    points = [(norm.number("orig"), norm.number("norm")) for norm in element.all("LinearNorm")]
    x, y = np.array(sorted(point[::-1] if inverse else point for point in points)).reshape(-1, 2).T
    if len(x) < 2:
        raise element.error("needs two or more <LinearNorm>")

    def function(values: Array) -> Array:
        left = np.clip(np.searchsorted(x, values) - 1, 0, len(x) - 2)
        # A column that was constant in training has two points at the same place.
        run = np.where(x[left + 1] > x[left], x[left + 1] - x[left], np.inf)
        return np.asarray(y[left] + (values - x[left]) / run * (y[left + 1] - y[left]))

    return function


def _norm_continuous(element: Element, scope: Scope, hint: str | None) -> Value:
    field = numeric(scope.field(element.get("field"), element), element, scope)
    on_outlier = element.choice("outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    line, for_gap = broken_line(element), element.number("mapMissingTo", np.nan)
    ends = [norm.number("orig") for norm in element.all("LinearNorm")]

    def compute(rows: Rows) -> Array:
        values = rows.get(field)
        if on_outlier != "asIs":
            inside = np.clip(values, min(ends), max(ends))
            values = inside if on_outlier == "asExtremeValues" else fill(values, inside != values, np.nan)
        return fill(line(values), np.isnan(values), for_gap)

    return derive("double", compute, [field])


def indicator(field: Value, level: float, for_gap: float = np.nan) -> Value:
    return derive(
        "double", lambda rows: fill(rows.get(field) == level, np.isnan(rows.get(field)), for_gap), [field]
    )


def _norm_discrete(element: Element, scope: Scope, hint: str | None) -> Value:
    element.choice("method", ("indicator",), None)
    field = scope.field(element.get("field"), element)
    level = literal(element, element.get("value"), field.kind, scope.words)
    return indicator(field, level, element.number("mapMissingTo", np.nan))


def _discretize(element: Element, scope: Scope, hint: str | None) -> Value:
    field = numeric(scope.field(element.get("field"), element), element, scope)
    kind = element.choice("dataType", DATA_TYPES, hint or "string")
    for_gap, default = (scope.literal(element, name, kind) for name in ("mapMissingTo", "defaultValue"))
    bins = [
        (Interval.read(item.one("Interval"), field.kind, scope.words), scope.literal(item, "binValue", kind))
        for item in element.all("DiscretizeBin")
    ]

    def compute(rows: Rows) -> Array:
        values, result = rows.get(field), np.full(rows.count, default)
        for interval, label in reversed(bins):
            result[interval.holds(values)] = label
        return fill(result, np.isnan(values), for_gap)

    return derive(kind, compute, [field])


def _map_values(element: Element, scope: Scope, hint: str | None) -> Value:
    kind = element.choice("dataType", DATA_TYPES, hint or "string")
    for_gap, default = (scope.literal(element, name, kind) for name in ("mapMissingTo", "defaultValue"))
    pairs = element.all("FieldColumnPair") or [element.one("FieldColumnPair")]
    fields = [scope.field(pair.get("field"), pair) for pair in pairs]
    columns = [*(column_name(pair, "column") for pair in pairs), column_name(element, "outputColumn")]
    kinds = [*(field.kind for field in fields), kind]
    table: dict[tuple[float, ...], float] = {}
    for row in read_table(element):
        if absent := [name for name in columns if name not in row]:
            raise element.error(f"has a row without the column {absent[0]!r}")
        *key, found = (
            literal(element, row[name], to, scope.words) for name, to in zip(columns, kinds, strict=True)
        )
        table.setdefault(tuple(key), found)

    def compute(rows: Rows) -> Array:
        keys = [rows.get(field) for field in fields]
        return fill(
            map_distinct(lambda *key: table.get(key, default), *keys), np.isnan(keys).any(axis=0), for_gap
        )

    return derive(kind, compute, fields)


_READERS = {
    "Constant": _constant,
    "FieldRef": _field_ref,
    "NormContinuous": _norm_continuous,
    "NormDiscrete": _norm_discrete,
    "Discretize": _discretize,
    "MapValues": _map_values,
}
