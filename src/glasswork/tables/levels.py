"""Labels that are spelled in more than one way: Paris, paris and "Paris."."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glasswork.core.errors import GlassworkError, listing
from glasswork.core.frames import as_vector
from glasswork.core.types import Array
from glasswork.tables.cells import GAPS, loose, spell, tidy
from glasswork.tables.numbers import parse_numbers

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux"), False),
}
# What shows that a single character means yes or no: its opposite, or the word for either.
_KIN = {
    **{"y": {"n", "yes", "no"}, "n": {"y", "yes", "no"}},
    **{"t": {"f", "true", "false"}, "f": {"t", "true", "false"}},
    **{"1": {"0", "yes", "true"}, "0": {"1", "no", "false"}},
}


def respellings(counts: dict[str, int]) -> dict[str, str]:
    """For each word that is another's in a different case or with a full stop, the usual spelling."""
    groups = defaultdict(list)
    for label in counts:
        groups[loose(label)].append(label)
    if len(groups) == len(counts):
        return {}
    styles = Counter(map(_style, counts))
    merged = {}
    for key, labels in groups.items():
        if len(labels) == 1:
            continue
        usual = max(labels, key=lambda label: (counts[label], _is_plain(label), styles[_style(label)], label))
        # Case carries meaning in codes, in mixtures such as AaBb, and in symbols (Mb, MB) unless one is a rare slip.
        is_word = all(map(_style, labels)) and not any(map(str.isdigit, key))
        for label in labels:
            is_slip = (
                len(key) > 2 or key in TRUTH or (len(key) == 2 and counts[label] <= 0.05 * counts[usual])
            )
            if label != usual and (_letters(label) == _letters(usual) or (is_word and is_slip)):
                merged[label] = usual
    return merged


def two_classes(counts: dict[str, int]) -> dict[str, str]:
    """Where many labels spell just two outcomes, as Yes, Y, 1, No and n do, the usual spelling of the others."""
    words = {label: loose(label).removesuffix(".0") for label in counts}
    meaning: dict[str, Any] = dict(words)
    # Beside T and F, a lone N may be a third class.
    if all(word in TRUTH and (len(word) > 1 or _KIN[word] & set(words.values())) for word in words.values()):
        meaning = {label: TRUTH[word] for label, word in words.items()}
    usual = {meaning[label]: label for label in sorted(counts, key=lambda label: (counts[label], label))}
    if len(usual) != 2:
        return {}
    return {label: usual[meaning[label]] for label in counts if label != usual[meaning[label]]}


def _letters(label: str) -> str:
    return "".join(chr(ord(sign) - 0xFEE0) if "！" <= sign <= "～" else sign for sign in label).removesuffix(
        "."
    )


def _style(label: str) -> str:
    if label.islower() or label.isupper():
        return "lower" if label.islower() else "upper"
    return "title" if label.istitle() or label == label.capitalize() else ""


def _is_plain(label: str) -> bool:
    return unicodedata.is_normalized("NFKC", label) and not label.endswith(".")


class Matcher:
    """Finds the known label that a new spelling stands for, where only one can be meant."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.labels = list(labels)
        self._exact = set(self.labels)
        self._loose = _unique((loose(label), label) for label in self.labels)
        self._numbers = _unique(
            (key, label)
            for keys, label in zip(_number_keys(self.labels), self.labels, strict=True)
            for key in keys
        )
        is_yes_no = all(key in TRUTH for key in self._loose)
        self._truths = _unique((TRUTH[key], label) for key, label in self._loose.items() if is_yes_no)

    def match(self, texts: list[str]) -> list[str | None]:
        """By spelling, then without case and full stop, then by value (123 for 00123), then as yes or no."""
        found = [text if text in self._exact else self._loose.get(loose(text)) for text in texts]
        rest = [index for index, label in enumerate(found) if label is None]
        if rest and self._numbers:
            for index, keys in zip(rest, _number_keys([texts[index] for index in rest]), strict=True):
                found[index] = self._numbers.get(keys[0]) if keys else None
        for index in rest:
            found[index] = found[index] or self._truths.get(TRUTH.get(loose(texts[index])))
        return found


def _number_keys(texts: list[str]) -> list[list[tuple[float, str]]]:
    if not any(character.isdigit() for text in texts for character in text):
        return [[] for _ in texts]
    numbers = parse_numbers(pa.array(texts, pa.string()))
    return [
        # Past 2⁵³, different codes share a float.
        [(value, unit), (value, "")] if abs(value) < 2**53 else []
        for value, unit in zip(numbers.values(".").tolist(), numbers.unit, strict=True)
    ]


def _unique(pairs: Iterable[tuple[Any, str]]) -> dict[Any, str]:
    groups = defaultdict(set)
    for key, label in pairs:
        groups[key].add(label)
    return {key: labels.pop() for key, labels in groups.items() if len(labels) == 1}


def match_labels(labels: Any, classes: Any) -> Array:
    """`labels` spelled as in `classes`: ">50K." becomes ">50K", "YES" becomes "Yes" and "1.0" becomes 1.

    Gaps stay gaps. A label that matches no class raises an error that shows both spellings.
    """
    known = np.asarray(classes)
    position = {tidy(spell(label)): index for index, label in enumerate(known.tolist())}
    codes, found = pd.factorize(as_vector(labels, "labels"))
    texts = [tidy(spell(label)) for label in found.tolist()]
    matched = Matcher(position).match(texts)
    strangers = [
        text for text, label in zip(texts, matched, strict=True) if label is None and text not in GAPS
    ]
    if strangers:
        raise GlassworkError(
            f"The labels {listing(strangers)} are not among those of the training data: {listing(known)}. "
            "Spell them alike, or leave those rows out."
        )
    rows = np.array([*(-1 if label is None else position[label] for label in matched), -1])[codes]
    if (rows >= 0).all():
        return np.asarray(known[rows])
    return np.where(rows >= 0, known.astype(object)[rows], np.nan)
