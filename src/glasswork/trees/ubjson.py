"""XGBoost's binary JSON, which it writes ten times faster than text. Only what XGBoost itself writes is read."""

from struct import Struct
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.trees.ensemble import NotAForest

_FORMATS = dict(zip(b"iUIulmLMdD", ("b", "B", "h", "H", "i", "I", "q", "Q", "f", "d"), strict=True))
_NUMBERS = {mark: Struct(f">{code}") for mark, code in _FORMATS.items()}
_WORDS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_UNKNOWN = "This version of XGBoost stores its trees in an unknown way."


def _key(name: str) -> bytes:
    return b"L" + len(name).to_bytes(8) + name.encode()


class Trees:
    """The list of trees, left as bytes, since taking one array from all of them at once is far quicker.

    Attributes:
        first: The first tree in full, which shows what they all hold.
    """

    def __init__(self, content: bytes, count: int, first: dict[str, Any]) -> None:
        self.content, self.count, self.first = content, count, first

    def gather(self, name: str) -> tuple[Array, Array]:
        """One array of the first `count` trees, end to end, and its length in each."""
        pieces = self.content.split(_key(name) + b"[$", self.count)[1:]
        if len(pieces) != self.count:
            raise NotAForest(_UNKNOWN)
        # Each piece starts with the type, "#L" and eight bytes of length.
        kind = np.dtype(f">{_FORMATS[pieces[0][0]]}")
        sizes = np.frombuffer(b"".join([piece[3:11] for piece in pieces]), ">q").astype(np.intp)
        ends = (11 + sizes * kind.itemsize).tolist()
        cells = np.frombuffer(
            b"".join([piece[11:end] for piece, end in zip(pieces, ends, strict=True)]), kind
        )
        return cells.astype(kind.newbyteorder("=")), sizes


def loads(content: bytes) -> Any:
    """The document, with `Trees` under the key "trees"."""
    try:
        return _value(content, 0)[0]
    except LookupError as error:
        raise NotAForest(_UNKNOWN) from error


def _value(content: bytes, at: int) -> tuple[Any, int]:
    """The value that starts at `at`, and where the next one starts."""
    mark, at = content[at], at + 1
    if number := _NUMBERS.get(mark):
        return number.unpack_from(content, at)[0], at + number.size
    if mark == ord("S"):
        return _text(content, at)
    if mark == ord("["):
        return _list(content, at)
    if mark != ord("{"):
        return _WORDS[mark], at
    members: dict[str, Any] = {}
    while content[at] != ord("}"):
        name, at = _text(content, at)
        is_trees = name == "trees" and content[at] == ord("[")
        members[name], at = (_trees if is_trees else _value)(content, at)
    return members, at + 1


def _text(content: bytes, at: int) -> tuple[str, int]:
    size, at = _value(content, at)
    return content[at : at + size].decode(), at + size


def _list(content: bytes, at: int) -> tuple[list[Any], int]:
    if content[at] == ord("$"):
        count, first = _value(content, at + 3)
        cells = np.frombuffer(content, f">{_FORMATS[content[at + 1]]}", count, first)
        return cells.tolist(), first + cells.nbytes
    count, at = _value(content, at + 1)
    items = []
    for _ in range(count):
        item, at = _value(content, at)
        items.append(item)
    return items, at


def _trees(content: bytes, at: int) -> tuple[Trees, int]:
    count, at = _value(content, at + 2)
    if not count:
        return Trees(b"", 0, {}), at
    # Keys are sorted, so this one closes the last tree.
    last = _key("tree_param")
    end = _value(content, content.rindex(last) + len(last))[1]
    if content[end] != ord("}"):
        raise NotAForest(_UNKNOWN)
    return Trees(content[at:end], count, _value(content, at)[0]), end + 1
