"""Functions of text, and counting terms in it. Each is worked out once for each distinct input."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache
from math import log10
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.arrays import column_name, read_table
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import EXPRESSIONS, cast, expression, numeric
from glasswork.pmml.scope import Scope
from glasswork.pmml.values import Rows, Value, derive, map_distinct

MAX_TEXT = 1_000_000
_NUMBER_FORMAT = re.compile(r"([^%]|%%)*+%[-+ 0#]*\d{0,2}(\.\d{1,2})?[dieEfgG]([^%]|%%)*+")
_POSIX = {"Punct", "Alpha", "Digit", "Alnum", "Space", "Upper", "Lower", "Blank", "XDigit"}


def _regex(function: str, text: str, pattern: str, **options: str) -> Any:
    """Arrow's engine takes linear time, so no pattern in a file can stall a prediction."""
    import pyarrow as pa
    import pyarrow.compute as pc

    pattern = re.sub(r"\\p\{(\w+)\}", lambda m: f"[[:{m[1].lower()}:]]" if m[1] in _POSIX else m[0], pattern)
    return getattr(pc, function)(pa.array([text]), pattern=pattern, **options)[0].as_py()


def _matches(text: str, pattern: str) -> bool:
    return bool(_regex("match_substring_regex", text, pattern))


def _replace(text: str, pattern: str, replacement: str) -> str:
    if (len(text) + 1) * len(replacement) > 100 * MAX_TEXT:
        raise ValueError("too long")
    replacement = re.sub(r"\$(\d)|\\(\$)|\$(\$)", lambda m: f"\\{m[1]}" if m[1] else "$", replacement)
    return str(_regex("replace_substring_regex", text, pattern, replacement=replacement))


def _substring(text: str, start: float, length: float) -> str:
    if start < 1 or length < 0:
        raise ValueError("before the start")
    return text[int(start) - 1 : int(start) - 1 + int(length)]


def _format_number(number: float, pattern: str) -> str:
    if pattern.isdigit():
        # SAS gives the width of its BEST format, which shows as many digits as fit.
        return f"{number:.{min(max(int(pattern) - 2, 1), 17)}g}"
    if not _NUMBER_FORMAT.fullmatch(pattern):
        raise ValueError(pattern)
    return pattern % number


def _format_moment(seconds: float, pattern: str) -> str:
    moment: datetime = np.datetime64(int(seconds), "s").item()
    if not isinstance(moment, datetime) or re.search(r"%\W*\d", pattern):
        raise ValueError(pattern)
    return moment.strftime(pattern)


#: The function, its arguments (t for text, n for number), and its result's type.
TEXT_FUNCTIONS: dict[str, tuple[Callable[..., Any], str, str]] = {
    "uppercase": (str.upper, "t", "string"),
    "lowercase": (str.lower, "t", "string"),
    "trimBlanks": (str.strip, "t", "string"),
    "stringLength": (len, "t", "integer"),
    "substring": (_substring, "tnn", "string"),
    "concat": (lambda *texts: "".join(texts), "", "string"),
    "matches": (_matches, "tt", "boolean"),
    "replace": (_replace, "ttt", "string"),
    "formatNumber": (_format_number, "nt", "string"),
    "formatDatetime": (_format_moment, "nt", "string"),
    # Some SAS exports use these without defining them.
    "SAS-EM-String-Normalize": (
        lambda width, text: _substring(text.lstrip(), 1, width).upper().rstrip(),
        "nt",
        "string",
    ),
    "SAS-FORMAT-$CHARw": (lambda width, text: _substring(text, 1, width), "nt", "string"),
    "SAS-FORMAT-BESTw": (lambda width, number: _format_number(number, str(int(width))), "nn", "string"),
}


def _check_pattern(pattern: str, element: Element) -> None:
    try:
        _matches("", pattern)
    except ValueError:
        raise element.unsupported(f"the pattern {pattern[:60]!r}") from None


def text_function(name: str, arguments: list[Value], element: Element, scope: Scope) -> Value:
    function, signature, kind = TEXT_FUNCTIONS[name]
    signature = signature or "t" * len(arguments)
    if len(signature) != len(arguments):
        raise element.error(f"gives {name!r} {len(arguments)} arguments")
    arguments = [
        cast(argument, "string", element, scope) if wanted == "t" else numeric(argument, element, scope)
        for argument, wanted in zip(arguments, signature, strict=True)
    ]
    if (
        name in ("matches", "replace")
        and (pattern := arguments[1].constant) is not None
        and pattern == pattern
    ):
        _check_pattern(scope.words.spell(pattern, "string"), element)

    def compute(rows: Rows) -> Array:
        def once(*cells: float) -> float:
            given = [
                rows.words.texts[int(c)] if wanted == "t" else c
                for c, wanted in zip(cells, signature, strict=True)
            ]
            try:
                result = function(*given)
            except (ValueError, OverflowError):
                return np.nan
            return (
                float(result)
                if kind != "string"
                else rows.words.code(result)
                if len(result) <= MAX_TEXT
                else np.nan
            )

        arrays = [rows.get(argument) for argument in arguments]
        if name == "concat":
            arrays = [np.nan_to_num(array, nan=rows.words.code("")) for array in arrays]
        result = map_distinct(once, *arrays)
        if element.get("invalidValueTreatment", "returnInvalid") == "returnInvalid":
            undefined = np.isnan(result) & ~np.isnan(arrays).any(axis=0)
            rows.reject(undefined, f"the function {name!r} on line {element.line} is undefined there")
        return result

    return derive(kind, compute, arguments)


@cache
def _punctuation() -> str:
    return "".join(chr(code) for code in range(0x3040) if unicodedata.category(chr(code)).startswith("P"))


@lru_cache(maxsize=2**14)
def _tokens(text: str, separator: str | None, word: str | None) -> tuple[str, ...]:
    if word is not None:
        # Arrow cannot list matches, so they are fenced and the text is split at the fences.
        return tuple(
            _regex("replace_substring_regex", text, word, replacement="\x1f\\0\x1f").split("\x1f")[1::2]
        )
    pieces = text.split() if separator == r"\s+" else _replace(text, str(separator), "\x1f").split("\x1f")
    return tuple(filter(None, (piece.strip(_punctuation()) for piece in pieces)))


def _normalizer(element: Element, case_sensitive: bool) -> Callable[[str], str]:
    """A TextIndexNormalization: a table of replacements."""
    if element.number("maxLevenshteinDistance", 0.0):
        raise element.unsupported("a Levenshtein distance")
    names = [
        column_name(element, *pair)
        for pair in (("inField", "string"), ("outField", "stem"), ("regexField", "regex"))
    ]
    flags = "" if element.flag("isCaseSensitive", case_sensitive) else "(?i)"
    recursive, rules = element.flag("recursive", False), []
    for row in read_table(element):
        pattern, replacement, is_regex = (row.get(name, "") for name in names)
        rules.append((flags + (pattern if is_regex == "true" else rf"\Q{pattern}\E"), replacement))
        _check_pattern(rules[-1][0], element)

    def normalize(text: str) -> str:
        for _ in range(100 if recursive else 1):
            before = text
            for pattern, replacement in rules:
                text = _replace(text, pattern, replacement)[:MAX_TEXT]
            if text == before:
                break
        return text

    return lru_cache(maxsize=2**14)(normalize)


def text_index(element: Element, scope: Scope, hint: str | None) -> Value:
    """How often a term occurs in a text."""
    if element.number("maxLevenshteinDistance", 0.0) or not element.flag("tokenize", True):
        raise element.unsupported("a Levenshtein distance or no tokens")
    element.choice("countHits", ("allHits", "bestHits"), None)
    weighting = element.choice(
        "localTermWeights",
        ("termFrequency", "binary", "logarithmic", "augmentedNormalizedTermFrequency"),
        None,
    )
    case_sensitive = element.flag("isCaseSensitive", False)
    separator, word = element.get("wordSeparatorCharacterRE", r"\s+"), element.get("wordRE", None)
    if word is not None and word.startswith("(?u)"):
        word = word[4:].replace(r"\b", "").replace(r"\w", r"[\pL\pN_]")
    _check_pattern(word or separator, element)
    normalizers = [_normalizer(item, case_sensitive) for item in element.all("TextIndexNormalization")]
    text = cast(scope.field(element.get("textField"), element), "string", element, scope)
    term = cast(expression(element.one(*EXPRESSIONS), scope, "string"), "string", element, scope)

    def count(document: str, wanted: str) -> float:
        for normalize in normalizers:
            document = normalize(document)
        tokens, sought = (
            _tokens(t if case_sensitive else t.lower(), separator, word) for t in (document, wanted)
        )
        if len(sought) == 1:
            hits = tokens.count(sought[0])
        else:
            hits = sum(bool(sought) and tokens[at : at + len(sought)] == sought for at in range(len(tokens)))
        if weighting == "augmentedNormalizedTermFrequency":
            return 0.5 * (bool(hits) + hits / max(Counter(tokens).values(), default=1))
        return (
            min(hits, 1) if weighting == "binary" else log10(1 + hits) if weighting == "logarithmic" else hits
        )

    def compute(rows: Rows) -> Array:
        texts = rows.words.texts
        return map_distinct(
            lambda one, other: count(texts[int(one)], texts[int(other)]), rows.get(text), rows.get(term)
        )

    return derive("double", compute, [text, term])
