"""A tree's nodes as plain lists of text, read while the file is still being parsed."""

from sys import intern
from typing import Any

from glasswork.pmml.document import Element, convert, line_of, malformed, unsupported

_KINDS = ("Node", "SimplePredicate", "ScoreDistribution", "True", "Extension", "Partition")
_ELABORATE = ("SimpleSetPredicate", "CompoundPredicate", "False")


class NodeTable:
    """The nodes breadth first: the children of node i run from `first_child[i]` up to `first_child[i + 1]`.

    This loop meets nearly every element of a large file, so it makes no object for a node.

    Attributes:
        operator: Of a node's simple predicate; "true"; or None if its predicate is in `elaborate`.
        shares: The score distributions, each as five entries: node, value, count, probability, confidence.
        embedded: The models that some nodes hold in place of a score.
    """

    def __init__(self, root: Any) -> None:
        self.first_child: list[int] = []
        self.score: list[str | None] = []
        self.count: list[str | None] = []
        self.id: list[str | None] = []
        self.default_child: list[str | None] = []
        self.operator: list[str | None] = []
        self.field: list[str | None] = []
        self.operand: list[str | None] = []
        self.line: list[int] = []
        self.shares: list[Any] = []
        self.elaborate: dict[int, Element] = {}
        self.embedded: dict[int, Element] = {}
        self._read(root)

    def _read(self, root: Any) -> None:
        space = root.tag.removesuffix("Node")
        node_tag, simple_tag, share_tag, true_tag, *descriptive = (space + kind for kind in _KINDS)
        queue = [root]
        for index, node in enumerate(queue):
            self.first_child.append(len(queue))
            attribute = dict(node.items()).get
            self.score.append(attribute("score"))
            self.count.append(attribute("recordCount"))
            self.id.append(attribute("id"))
            self.default_child.append(attribute("defaultChild"))
            operator = field = operand = None
            predicates, line = 0, 0
            for child in node:
                tag = child.tag
                if tag == node_tag:
                    queue.append(child)
                elif tag == simple_tag:
                    get = dict(child.items()).get
                    operator, field, operand = (
                        intern(get("operator", "")),
                        intern(get("field", "")),
                        get("value"),
                    )
                    predicates, line = predicates + 1, line_of(child)
                    if len(child):
                        convert(child, {}).refuse_unread()
                elif tag == share_tag:
                    get = dict(child.items()).get
                    value = intern(get("value", ""))
                    self.shares += (index, value, get("recordCount"), get("probability"), get("confidence"))
                elif tag == true_tag:
                    operator, predicates = "true", predicates + 1
                elif tag not in descriptive:
                    predicates += self._read_rare(index, child)
            if predicates != 1:
                raise malformed("Node", line_of(node), f"has {predicates} predicates where one belongs")
            self.operator.append(operator)
            self.field.append(field)
            self.operand.append(operand)
            self.line.append(line or line_of(node))
        self.first_child.append(len(queue))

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
