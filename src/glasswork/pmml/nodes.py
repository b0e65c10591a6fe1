"""A tree's nodes as plain columns, read while the file is still being parsed."""

from collections.abc import Sequence
from sys import intern
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.document import Element, convert, line_of, malformed, unsupported

_KINDS = ("Node", "SimplePredicate", "ScoreDistribution", "True", "Extension", "Partition")
_ELABORATE = ("SimpleSetPredicate", "CompoundPredicate", "False")


class NodeTable:
    """The nodes breadth first: the children of node i run from `first_child[i]` up to `first_child[i + 1]`.

    Reading meets nearly every element of a large file, so it keeps no object for a node. Columns of text are
    tuples, which the garbage collector learns to pass over.

    Attributes:
        operator: Of a node's simple predicate; "true"; or None if its predicate is in `elaborate`.
        share_node: The node of each score distribution, whose class is in `share_class`.
        share_numbers: Their record counts, probabilities and confidences; NaN where there is none.
        embedded: The models that some nodes hold in place of a score.
    """

    def __init__(self, root: Any) -> None:
        self.elaborate: dict[int, Element] = {}
        self.embedded: dict[int, Element] = {}
        nodes, shares = self._read(root)
        (
            self.score,
            counts,
            self.id,
            self.default_child,
            self.operator,
            self.field,
            self.operand,
            lines,
            starts,
        ) = (tuple(nodes[column::9]) for column in range(9))
        self.first_child: tuple[int, ...] = (*starts, len(starts))
        self.line = np.array(lines)
        self.count = read_numbers(counts, self.line)
        self.share_node, self.share_class = np.array(shares[::5], dtype=np.intp), tuple(shares[1::5])
        self.share_numbers = [
            read_numbers(shares[column::5], self.line[self.share_node]) for column in (2, 3, 4)
        ]

    def _read(self, root: Any) -> tuple[list[Any], list[Any]]:
        space = root.tag.removesuffix("Node")
        node_tag, simple_tag, share_tag, true_tag, *descriptive = (space + kind for kind in _KINDS)
        queue: list[Any] = [root]
        nodes: list[Any] = []
        shares: list[Any] = []
        for index, node in enumerate(queue):
            operator = field = operand = None
            predicates, line, start = 0, 0, len(queue)
            for child in node[:]:
                tag = child.tag
                if tag == node_tag:
                    queue.append(child)
                elif tag == simple_tag:
                    get = child.get
                    operator, field = intern(get(b"operator", "")), intern(get(b"field", ""))
                    operand, predicates, line = get(b"value"), predicates + 1, line_of(child)
                    if len(child):
                        convert(child, {}).refuse_unread()
                elif tag == share_tag:
                    get = child.get
                    value = intern(get(b"value", ""))
                    shares += (index, value, get(b"recordCount"), get(b"probability"), get(b"confidence"))
                elif tag == true_tag:
                    operator, predicates = "true", predicates + 1
                elif tag not in descriptive:
                    predicates += self._read_rare(index, child)
            if predicates != 1:
                raise malformed("Node", line_of(node), f"has {predicates} predicates where one belongs")
            get = node.get
            nodes += (get(b"score"), get(b"recordCount"), get(b"id"), get(b"defaultChild"))
            nodes += (operator, field, operand, line or line_of(node), start)
        return nodes, shares

    def _read_rare(self, index: int, source: Any) -> bool:
        """Keep an uncommon child of a node, and say whether it is a predicate."""
        element = convert(source, {})
        if element.tag in _ELABORATE:
            self.elaborate[index] = element
        elif element.tag == "Regression" and index not in self.embedded:
            self.embedded[index] = element
        else:
            raise unsupported(element.tag, element.line)
        return element.tag in _ELABORATE


def read_numbers(texts: Sequence[str | None], lines: Array) -> Array:
    """NaN for None."""
    try:
        return np.array([np.nan if text is None else float(text) for text in texts])
    except ValueError:
        # Again, slowly, to name the line.
        return np.array(
            [
                Element("Node", {}, line).parse("nan" if text is None else text)
                for text, line in zip(texts, lines, strict=True)
            ]
        )
