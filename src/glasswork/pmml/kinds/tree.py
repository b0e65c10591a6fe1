"""TreeModel, walked as the standard describes it. Sums of trees have a faster route, in `flat`."""

from functools import cache, cached_property
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Form, Scores, Setting
from glasswork.pmml.document import Element, malformed
from glasswork.pmml.flat import Flat
from glasswork.pmml.nodes import NodeTable, read_numbers
from glasswork.pmml.predicates import (
    ALWAYS,
    FALSE,
    ORDERINGS,
    TRUE,
    UNKNOWN,
    Predicate,
    decide,
    read_predicate,
)
from glasswork.pmml.values import Rows, to_single

_MIXING = ("weightedConfidence", "aggregateNodes")
_STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", *_MIXING)
_MAX_CELLS = 2**28


def read(setting: Setting) -> list[Answer]:
    tree = DecisionTree(setting)

    @cache
    def form() -> Form | None:
        values = tree.probability if setting.classify else tree.score[:, None]
        flat = Flat([(tree, values)], single=False)
        return Form("identity", [{(flat, j): 1.0} for j in range(values.shape[1])]) if flat.forest else None

    if tree.embedded:
        return [Answer(setting.target, tree.classes, tree.compute)]
    return [Answer(setting.target, tree.classes, tree.compute, form, tree)]


class DecisionTree:
    """Nodes are numbered breadth first, as in their `NodeTable`.

    Attributes:
        score: Each node's number, or the position of its class; NaN if it has none.
        count: The training rows that reached it; NaN if the file does not say.
    """

    def __init__(self, setting: Setting) -> None:
        element, scope = setting.element, setting.scope
        self.on_gap = element.choice("missingValueStrategy", _STRATEGIES, "none")
        stuck = element.choice("noTrueChildStrategy", ("returnNullPrediction", "returnLastPrediction"), None)
        self.stops_at_parent = stuck == "returnLastPrediction"
        self.penalty = element.number("missingValuePenalty", 1.0)
        root = element.one("Node")
        table: NodeTable = root.nodes
        root.nodes = None
        self.first_child, self.count = table.first_child, table.count
        self.predicates = _read_predicates(table, setting)
        self.default_child = self._default_children(table) if self.on_gap == "defaultChild" else []
        self.confident = setting.classify and setting.wants("confidence")
        self.ids = None
        if setting.wants("entityId"):
            self.ids = np.array(
                [np.nan if name is None else scope.words.code(name) for name in table.id] + [np.nan]
            )
        self.classes: list[Any] | None = None
        if setting.classify:
            self._read_classes(table, setting, root)
        else:
            self.score = read_numbers(table.score, table.line)
            self.score = to_single(self.score) if setting.single else self.score
        self.embedded = {node: self._embedded(model, setting) for node, model in table.embedded.items()}

    def _default_children(self, table: NodeTable) -> list[int]:
        """Each node's default child; -1 if it names none."""
        found, first, ids = [-1] * len(table.id), table.first_child, table.id
        for node, name in enumerate(table.default_child):
            if name is not None and first[node] < first[node + 1]:
                try:
                    found[node] = ids.index(name, first[node], first[node + 1])
                except ValueError:
                    raise malformed(
                        "Node", table.line[node], f"has no child {name!r} to be its default"
                    ) from None
        return found

    def _read_classes(self, table: NodeTable, setting: Setting, root: Element) -> None:
        nodes, texts = table.share_node, table.share_class
        named = dict.fromkeys([*texts, *table.score])
        labels = {text: setting.target.label(text, root) for text in named if text is not None}
        self.classes = list(dict.fromkeys(labels.values()))
        if not self.classes or len(table.score) * len(self.classes) > _MAX_CELLS:
            raise root.error(f"has no classes, or is past the limit of {_MAX_CELLS:,} nodes × classes")
        position = {label: index for index, label in enumerate(self.classes)}
        place: dict[Any, float] = {None: np.nan} | {text: position[label] for text, label in labels.items()}
        where = nodes, np.array([place[text] for text in texts], dtype=np.intp)
        self.counts, stated, confidence = np.zeros((3, len(table.score), len(self.classes)))
        self.counts[where], stated[where], confidence[where] = table.share_numbers
        total = self.counts.sum(axis=1)
        shares = np.where((stated.sum(axis=1) > 0)[:, None], stated, self.counts / total[:, None])
        self.score = np.array([place[text] for text in table.score], dtype=float)
        self.score = np.where(np.isnan(self.score), Scores.likeliest(shares).value, self.score)
        self.probability = np.where(np.isnan(shares), self.votes, shares)
        self.confidence = np.where((confidence.sum(axis=1) > 0)[:, None], confidence, self.probability)
        # RapidMiner gives its inner nodes a count of 0, and the true counts by class.
        self.count = np.where(self.count > 0, self.count, np.where(total > 0, total, self.count))

    @cached_property
    def votes(self) -> Array:
        """Nodes × classes: 1 for the node's own class."""
        return np.asarray(
            (self.score[:, None] == np.arange(len(self.classes or []))) + self.score[:, None] * 0
        )

    def _embedded(self, model: Element, setting: Setting) -> Answer:
        from glasswork.pmml.kinds import read_model

        answer = read_model(model, setting.scope, setting.target).answers[0]
        model.refuse_unread()
        if setting.classify or answer.classes is not None:
            raise model.unsupported("classes")
        return answer

    def compute(self, rows: Rows) -> Scores:
        reached, doubts, shared = self._walk(rows)
        found = reached >= 0
        scores = Scores(np.where(found, self.score[reached], np.nan))
        if self.classes is not None:
            scores.probability = np.where(found[:, None], self.probability[reached], np.nan)
        if self.confident:
            scores.extras["confidence"] = (
                self.confidence[reached] * (self.penalty**doubts + scores.value * 0)[:, None]
            )
        if self.ids is not None:
            scores.extras["entityId"] = self.ids[reached][:, None]
        for node, answer in self.embedded.items():
            scores.value[reached == node] = rows.subset(reached == node).get(answer).value
        if shared:
            self._mix(scores, shared)
        return scores

    def _walk(self, rows: Rows) -> tuple[Array, Array, list[tuple[int, Array, float]]]:
        """The node at which each row ends, or -1; how often it took a default; and the ends of rows that split up.

        A visit is a node, the rows that reached it, and their weight, which is None until they split up.
        """
        reached, doubts = np.full(rows.count, -1), np.zeros(rows.count)
        shared: list[tuple[int, Array, float]] = []
        everyone = np.arange(rows.count)
        visits: list[tuple[int, Array, Any]] = [
            (0, everyone[decide(self.predicates[0], rows, everyone) == TRUE], None)
        ]
        while visits:
            node, at, weight = visits.pop()
            children = range(self.first_child[node], self.first_child[node + 1])
            for child in children:
                if not len(at):
                    break
                predicate = self.predicates[child]
                truth = decide(predicate, rows, at)
                if self.confident and predicate.operator == "surrogate":
                    doubts[at] += (decide(predicate.operand[0], rows, at) == UNKNOWN) & (truth == TRUE)
                visits.append((child, at[truth == TRUE], weight))
                if self.on_gap == "none":
                    at = at[truth != TRUE]
                    continue
                unsure, at = at[truth == UNKNOWN], at[truth == FALSE]
                if not len(unsure):
                    continue
                if self.on_gap == "lastPrediction":
                    reached[unsure] = node
                elif self.on_gap == "defaultChild" and self.default_child[node] >= 0:
                    doubts[unsure] += 1
                    visits.append((self.default_child[node], unsure, weight))
                elif self.on_gap in _MIXING:
                    visits += self._split_up(rows, unsure, range(child, children.stop), weight or 1.0)
            if len(at) and (not children or self.stops_at_parent):
                if weight is None:
                    reached[at] = node
                else:
                    shared.append((node, at, weight))
        return reached, doubts, shared

    def _split_up(
        self, rows: Rows, at: Array, children: range, weight: float
    ) -> list[tuple[int, Array, Any]]:
        """Rows go on to every child that is not false for them, weighted by its share of their record counts."""
        truth = np.array([decide(self.predicates[child], rows, at) for child in children])
        taken = truth != FALSE
        if self.on_gap == "aggregateNodes":
            taken &= np.cumsum(truth == TRUE, axis=0) - (truth == TRUE) == 0
            return [(child, at[own], 1.0) for child, own in zip(children, taken, strict=True)]
        counts = self.count[children.start : children.stop]
        totals = counts @ taken
        return [
            (child, at[own & (totals == total)], weight * count / total)
            for total in np.unique(totals[totals > 0])
            for child, count, own in zip(children, counts, taken, strict=True)
            if count > 0
        ]

    def _mix(self, scores: Scores, shared: list[tuple[int, Array, float]]) -> None:
        counted = self.on_gap == "aggregateNodes"
        if self.classes is None:
            table = np.column_stack([self.score, np.ones(len(self.score))]) * (
                self.count[:, None] if counted else 1
            )
        else:
            table = self.counts if counted else self.confidence
        totals = np.zeros((len(scores.value), table.shape[1]))
        for node, at, weight in shared:
            totals[at] += weight * table[node]
        at = np.unique(np.concatenate([at for _, at, _ in shared]))
        if self.classes is None:
            scores.put(at, Scores(totals[at, 0] / totals[at, 1]))
        else:
            shares = totals[at] / totals[at].sum(axis=1, keepdims=True)
            mixed = Scores.likeliest(shares)
            mixed.extras = {"confidence": shares if counted else totals[at]} if self.confident else {}
            scores.put(at, mixed)


def _read_predicates(table: NodeTable, setting: Setting) -> list[Predicate]:
    scope, predicates = setting.scope, []
    fields = {name: scope.find(name) for name in dict.fromkeys(table.field) if name is not None}
    read, make = scope.words.read, tuple.__new__
    for node, (operator, name, text) in enumerate(
        zip(table.operator, table.field, table.operand, strict=True)
    ):
        if name is None and operator:
            predicates.append(ALWAYS)
            continue
        field = fields.get(name or "")
        if (
            field is not None
            and text is not None
            and (operator == "equal" or (operator in ORDERINGS and field.kind != "string"))
        ):
            try:
                predicates.append(make(Predicate, (operator, field, read(text, field.kind))))
                continue
            except ValueError:
                pass
        # Anything rare or wrong takes the general reader, which also words the errors.
        given = {
            key: cell
            for key, cell in (("field", name), ("operator", operator), ("value", text))
            if cell is not None
        }
        element = table.elaborate.get(node) or Element("SimplePredicate", given, table.line[node])
        predicates.append(read_predicate(element, scope))
        element.refuse_unread()
    return predicates
