"""What happens after a model has scored: Targets and Output."""

from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Form, Scores, Setting, Target, form_of, pick, spell_label
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import EXPRESSIONS, cast, derived_field
from glasswork.pmml.fields import UNREADABLE, literal
from glasswork.pmml.values import DATA_TYPES, Rows, Sum, Value, add_sums, constant

_ROUNDINGS: dict[str, Any] = {
    "round": lambda values: np.floor(values + 0.5),
    "ceiling": np.ceil,
    "floor": np.floor,
}
_RANKED = {"entityId": "string", "reasonCode": "string", "affinity": "double", "entityAffinity": "double"}
#: Nothing here computes these. They are refused when asked for, since they play no part in a prediction.
_SET_ASIDE = (
    "standardError",
    "standardDeviation",
    "confidenceIntervalLower",
    "confidenceIntervalUpper",
    "report",
)
_FEATURES = (
    *("predictedValue", "predictedDisplayValue", "transformedValue", "decision", "probability", "confidence"),
    *("residual", "warning", *_RANKED, *_SET_ASIDE),
)


def apply_target(answer: Answer, element: Element, single: bool) -> Answer:
    """An answer after its <Target>: defaults for rows with no result, bounds, rescaling and rounding."""
    values = element.all("TargetValue")
    if answer.classes is not None:
        return _with_priors(answer, values)
    low, high = element.number("min", -np.inf), element.number("max", np.inf)
    factor, shift = element.number("rescaleFactor", 1.0), element.number("rescaleConstant", 0.0)
    rounding = element.choice("castInteger", _ROUNDINGS, None)
    default = values[0].number("defaultValue", np.nan) if values else np.nan
    straight = low == -np.inf and high == np.inf and rounding is None
    if straight and factor == 1 and shift == 0 and np.isnan(default):
        return answer

    def compute(rows: Rows) -> Scores:
        scores = rows.get(answer)
        value = np.clip(scores.value, low, high).astype(np.float32 if single else float) * factor + shift
        value = _ROUNDINGS[rounding](value) if rounding else value
        return Scores(np.where(np.isnan(value), default, value.astype(float)), None, scores.extras)

    def form() -> Form | None:
        inner = answer.form() if straight else None
        if inner is None or inner.link != "identity":
            return None
        return form_of("identity", [add_sums([(inner.sums[0], factor)], shift)])

    return Answer(answer.target, None, compute, form)


def _with_priors(answer: Answer, values: list[Element]) -> Answer:
    target = answer.target
    named = {
        target.label(item.get("value"), item): item for item in values if item.get("value", None) is not None
    }
    target.display |= {
        label: shown for label, item in named.items() if (shown := item.get("displayValue", None))
    }
    priors = {label: item.number("priorProbability", 0.0) for label, item in named.items()}
    if not any(priors.values()):
        return answer
    own = answer.classes or []
    classes = list(dict.fromkeys([*own, *priors]))
    prior = Scores.likeliest(np.array([[priors.get(label, 0.0) for label in classes]]))

    def compute(rows: Rows) -> Scores:
        scores = rows.get(answer).placed(np.arange(len(own)), len(classes))[np.arange(rows.count)]
        scores.put(np.flatnonzero(np.isnan(scores.value)), prior)
        return scores

    return Answer(target, classes, compute, answer.form if classes == own else lambda: None)


def read_outputs(setting: Setting) -> None:
    """Add a model's output fields to its setting and its scope."""
    element = setting.element
    for output in [*element.inside("Output", "OutputField"), *element.all("ResultField")]:
        name = output.get("name")
        setting.scope.fields[name] = setting.outputs[name] = _output(output, setting)
        if not output.flag("isFinalResult", True):
            setting.hidden.add(name)


def _output(output: Element, setting: Setting) -> Value:
    computed = any(child.tag in EXPRESSIONS for child in output.children)
    feature = output.choice("feature", _FEATURES, "transformedValue" if computed else "predictedValue")
    kind, scope = output.choice("dataType", DATA_TYPES, None), setting.scope
    if (segment := output.get("segmentId", None)) is not None:
        if segment not in setting.segments:
            raise output.error(f"names the segment {segment!r}, which is not there")
        setting = setting.segments[segment]
        if feature in ("transformedValue", "decision") and output.get("value", None) in setting.outputs:
            return setting.outputs[output.get("value")]
    if feature in ("transformedValue", "decision"):
        return derived_field(output, scope)
    output.all("Value")
    if feature == "warning":
        return constant("string", np.nan)
    if feature in _SET_ASIDE or output.get("rankOrder", "descending") != "descending":
        return Value("double", lambda rows: _refuse(output, feature))
    wanted = output.get("targetField", None)
    answer = next((one for one in setting.answers if one.target.name == wanted), None)
    if answer is None and wanted is not None and len(setting.targets) > 1:
        raise output.error(f"names the target {wanted!r}, which the model does not predict")
    answer = answer or setting.answers[0]
    rank = output.number("rank", 1.0)
    if not 1 <= rank < 2**31:
        raise output.error("has a rank below 1")
    if feature in _RANKED:
        value = _ranked_extra(answer, feature, int(rank), output)
    elif answer.classes is None:
        value = _of_number(answer, feature, output, setting)
    else:
        value = _of_classes(answer, feature, int(rank), kind, output, setting)
        if feature.startswith("predicted"):
            return value
    # Exporters copy the target's type here, and do not mean a mean of whole numbers to be cut short.
    return (
        value
        if kind is None or (kind == "integer" and value.kind == "double")
        else cast(value, kind, output, scope)
    )


def _refuse(output: Element, feature: str) -> Array:
    raise output.unsupported(f'feature="{feature}", for this model,')


def _ranked_extra(answer: Answer, feature: str, rank: int, output: Element) -> Value:
    def compute(rows: Rows) -> Array:
        scores = rows.get(answer)
        extra = scores.extras.get("affinity" if feature == "entityAffinity" else feature)
        if extra is None and not np.isnan(scores.value).all():
            return _refuse(output, feature)
        return (
            extra[:, rank - 1]
            if extra is not None and rank <= extra.shape[1]
            else np.full(rows.count, np.nan)
        )

    return Value(_RANKED[feature], compute)


def _identity_sum(answer: Answer, position: int) -> Sum | None:
    form = answer.form()
    return form.sums[position] if form and form.link == "identity" else None


def _actual(target: Target, output: Element, setting: Setting) -> Value:
    document = setting.scope.document
    if target.name is None or target.name not in document.declared:
        raise output.error("asks for a residual, but the model names no target")
    document.optional[target.name] = column = document.column(target.name)
    return Value(column.kind, lambda rows: np.where(rows.get(column) == UNREADABLE, np.nan, rows.get(column)))


def _of_number(answer: Answer, feature: str, output: Element, setting: Setting) -> Value:
    if feature == "residual":
        actual = cast(_actual(answer.target, output, setting), "double", output, setting.scope)
        return Value("double", lambda rows: rows.get(actual) - rows.get(answer).value)
    if feature in ("probability", "confidence"):
        return Value("double", lambda rows: _refuse(output, feature))
    return Value("double", lambda rows: rows.get(answer).value, linear=lambda: _identity_sum(answer, 0))


def _of_classes(
    answer: Answer, feature: str, rank: int, kind: str | None, output: Element, setting: Setting
) -> Value:
    target, classes, words = answer.target, answer.classes or [], setting.scope.words

    def position(rows: Rows) -> Array:
        scores = rows.get(answer)
        if rank == 1 or rank > len(classes):
            return scores.value if rank == 1 else np.full(rows.count, np.nan)
        return np.argsort(-scores.probability, axis=1, kind="stable")[:, rank - 1] + scores.value * 0

    if feature in ("predictedValue", "predictedDisplayValue"):
        labels: list[Any] = classes
        if feature == "predictedDisplayValue" and target.display:
            labels, kind = [target.display.get(label, label) for label in classes], "string"
        kind = kind or ("string" if isinstance(labels[0], str) else target.kind)
        try:
            codes = [words.read(spell_label(label), kind) for label in labels]
        except ValueError:  # Old R exports call any prediction a double.
            kind, codes = "string", [words.code(spell_label(label)) for label in labels]
        return Value(kind, lambda rows: pick(codes, position(rows)))

    label = None if output.get("value", None) is None else target.label(output.get("value"), output)

    def share(rows: Rows) -> Array:
        scores = rows.get(answer)
        table = scores.extras.get(feature, scores.probability)
        if label is not None:
            return table[:, classes.index(label)] if label in classes else scores.value * 0
        at = position(rows)
        return table[np.arange(rows.count), np.nan_to_num(at).astype(np.intp)] + at * 0

    if feature == "residual":
        actual = _actual(target, output, setting)
        codes = [
            literal(output, spell_label(one), actual.kind, words)
            for one in (classes if label is None else [label])
        ]

        def residual(rows: Rows) -> Array:
            meant = pick(codes, position(rows)) if label is None else codes[0]
            return np.asarray((rows.get(actual) == meant) + rows.get(actual) * 0 - share(rows))

        return Value("double", residual)
    plain = feature == "probability" and label in classes
    return Value(
        "double", share, linear=lambda: _identity_sum(answer, classes.index(label)) if plain else None
    )
