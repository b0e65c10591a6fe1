"""MiningModel: its segments, and the methods that choose among them. Those that pool them are in `pooling`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Form, Scores, Setting, Target
from glasswork.pmml.document import Element
from glasswork.pmml.kinds import EMBEDDED, MODELS, read_model
from glasswork.pmml.kinds.pooling import FOR_CLASSES, FOR_NUMBERS, Member, Pool
from glasswork.pmml.predicates import read_condition
from glasswork.pmml.values import Rows, Value, constant

_CHAINS = ("modelChain", "multiModelChain")
_ON_GAP = ("returnMissing", "skipSegment", "continue")
_ALWAYS = constant("boolean", 1.0)


@dataclass(frozen=True)
class _Segment:
    element: Element
    condition: Value
    weight: Value
    model: Setting


def read(setting: Setting) -> list[Answer]:
    segmentation = setting.element.first("Segmentation")
    if segmentation is None:
        steps = setting.element.all(*EMBEDDED) or [setting.element.one("Segmentation", *EMBEDDED)]
        return _chain(
            [_add(step, step, _ALWAYS, setting, setting.target, True) for step in steps], setting, "continue"
        )
    method = segmentation.choice("multipleModelMethod", (*FOR_NUMBERS, *FOR_CLASSES, "selectFirst", *_CHAINS))
    on_gap = segmentation.choice("missingPredictionTreatment", _ON_GAP, "continue")
    threshold = segmentation.number("missingThreshold", 1.0)
    segments, elements = [], segmentation.all("Segment") or [segmentation.one("Segment")]
    for element in elements:
        condition = read_condition(element, setting.scope)
        # An earlier link of a chain that names no target predicts something of its own.
        shares_target = method not in _CHAINS or element is elements[-1] or condition.constant is None
        model = element.one(*MODELS, *EMBEDDED)
        segments.append(
            _add(
                element,
                model,
                condition,
                setting,
                setting.target if shares_target else None,
                method in _CHAINS,
            )
        )
    if method == "multiModelChain":
        answers = [answer for segment in segments for answer in _narrow(segment).answers]
        for segment in segments:
            _show(segment.model, setting)
        named = {answer.target.name: answer for answer in answers}
        return [named[target.name] for target in setting.targets if target.name in named] or answers[-1:]
    if method == "modelChain":
        return _chain(segments, setting, on_gap)
    if len({tuple(answer.classes is None for answer in segment.model.answers) for segment in segments}) > 1:
        raise segmentation.error("has segments that predict different kinds of thing")
    answers = []
    for position, example in enumerate(segments[0].model.answers):
        target = example.target if len(setting.targets) > 1 else setting.target
        members, classes = _members(segments, position, target)
        if method == "selectFirst":
            answers.append(_first(members, classes, target, on_gap))
        elif method in (FOR_NUMBERS if classes is None else FOR_CLASSES):
            pool = Pool(members, classes, method, on_gap, threshold, setting.single)
            answers.append(Answer(target, classes, pool.compute, pool.form))
        else:
            raise segmentation.unsupported(f'multipleModelMethod="{method}" for this kind of target')
    return answers


def _add(
    element: Element, model: Element, condition: Value, setting: Setting, target: Target | None, chained: bool
) -> _Segment:
    if target and (model.get("functionName") == "classification") != setting.classify:
        target = None
    inner, variable = read_model(model, setting.scope, target), element.first("VariableWeight")
    weight = (
        inner.number(variable, "field") if variable else constant("double", element.number("weight", 1.0))
    )
    segment = _Segment(element, condition, weight, inner)
    setting.segments[element.get("id", str(len(setting.segments) + 1))] = narrowed = _narrow(segment)
    if chained:
        for name, value in narrowed.outputs.items():
            setting.scope.fields[name] = _either(value, setting.scope.fields.get(name), condition)
    return segment


def _narrow(segment: _Segment) -> Setting:
    """A segment's model with gaps for the rows that its predicate leaves out."""
    model, condition = segment.model, segment.condition
    if condition.constant:
        return model

    def value_where(value: Value) -> Value:
        def compute(rows: Rows) -> Array:
            result = np.full(rows.count, np.nan)
            result[rows.get(condition) == 1] = rows.where(condition).get(value)
            return result

        return Value(value.kind, compute)

    def answer_where(answer: Answer) -> Answer:
        def compute(rows: Rows) -> Scores:
            scores = Scores.empty(rows.count, answer.classes)
            scores.put(rows.get(condition) == 1, rows.where(condition).get(answer))
            return scores

        return Answer(answer.target, answer.classes, compute)

    outputs = {name: value_where(value) for name, value in model.outputs.items()}
    return replace(model, answers=[answer_where(answer) for answer in model.answers], outputs=outputs)


def _either(value: Value, earlier: Value | None, condition: Value) -> Value:
    """Alternative links of a chain may give their outputs the same name."""
    if earlier is None or condition.constant or earlier.kind != value.kind:
        return value
    return Value(
        value.kind, lambda rows: np.where(rows.get(condition) == 1, rows.get(value), rows.get(earlier))
    )


def _show(model: Setting, setting: Setting) -> None:
    setting.outputs |= {name: setting.scope.fields[name] for name in model.outputs}
    setting.hidden |= model.hidden


def _members(
    segments: list[_Segment], position: int, target: Target
) -> tuple[list[Member], list[Any] | None]:
    answers = [(segment, segment.model.answers[position]) for segment in segments]
    classes = None
    if answers[0][1].classes is not None:
        classes = target.arrange(
            target.label(label, s.element) for s, answer in answers for label in answer.classes or []
        )
    members = [
        Member(answer, s.condition, s.weight, answer.places(classes, target, s.element))
        for s, answer in answers
    ]
    return members, classes


def _first(members: list[Member], classes: list[Any] | None, target: Target, on_gap: str) -> Answer:
    """Each row takes the first member whose condition holds."""

    def compute(rows: Rows) -> Scores:
        scores, open_rows = Scores.empty(rows.count, classes), np.ones(rows.count, bool)
        for member in members:
            taken = open_rows & (rows.get(member.condition) == 1)
            if taken.any():
                scores.put(
                    taken, rows.subset(taken).get(member.answer).placed(member.places, len(classes or []))
                )
                open_rows &= np.isnan(scores.value) if on_gap == "skipSegment" else ~taken
        return scores

    def form() -> Form | None:
        return members[0].form(len(classes or [])) if members[0].condition.constant else None

    return Answer(target, classes, compute, form)


def _chain(segments: list[_Segment], setting: Setting, on_gap: str) -> list[Answer]:
    """The last link whose predicate holds gives the result."""
    last = segments[-1].model.answers
    endings = []
    for segment in reversed(segments):
        if [answer.classes is None for answer in segment.model.answers] != [
            answer.classes is None for answer in last
        ]:
            break
        endings.append(segment)
        if segment.condition.constant:
            break
    for segment in reversed(endings):
        _show(segment.model, setting)
    links = [(segment.condition, _narrow(segment).answers[0]) for segment in segments]

    def answer(position: int) -> Answer:
        own = last[position].target
        target = own if own.name is not None else setting.target
        ending = _first(*_members(endings, position, target), target, on_gap)

        def compute(rows: Rows) -> Scores:
            # In order, so that a long chain does not recurse from its end.
            lost = np.any(
                [np.isnan(rows.get(link).value) & (rows.get(on) == 1) for on, link in links], axis=0
            )
            scores: Scores = ending.compute(rows)
            if on_gap == "returnMissing":
                scores.put(lost, Scores.empty(1, ending.classes))
            return scores

        return Answer(target, ending.classes, compute, ending.form)

    return [answer(position) for position in range(len(last))]
