"""GeneralRegressionModel: linear, generalised linear, multinomial, ordinal and Cox regression."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Scores, Setting, number_answer
from glasswork.pmml.arrays import read_matrix
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import indicator
from glasswork.pmml.fields import literal
from glasswork.pmml.kinds.regression import (
    SQUASHES,
    by_level,
    cumulative,
    linked_number,
    power,
    product,
    softmax,
)
from glasswork.pmml.values import Rows, Value, constant, derive, weighted_sum

_TYPES = (
    "regression",
    "generalLinear",
    "generalizedLinear",
    "multinomialLogistic",
    "ordinalMultinomial",
    "CoxRegression",
)
_LINKS: dict[str, Callable[[Array], Array]] = {
    **SQUASHES,
    "identity": np.positive,
    "log": np.exp,
    "logc": lambda y: -np.expm1(y),
}


class _Design:
    """The parameters, the products of predictors that they stand for, and their coefficients by class."""

    def __init__(self, setting: Setting) -> None:
        self.setting, element = setting, setting.element
        self.parameters = {item.get("name"): item for item in element.one("ParameterList").all("Parameter")}
        self.factors = {
            item.get("name"): self._contrasts(item) for item in element.inside("FactorList", "Predictor")
        }
        self.covariates = {item.get("name") for item in element.inside("CovariateList", "Predictor")}
        self.cells: dict[str, list[tuple[Any, Value]]] = {name: [] for name in self.parameters}
        for cell in element.inside("PPMatrix", "PPCell"):
            self.cells[self._parameter(cell)].append((self._class(cell), self._predictor(cell)))
        self.betas: dict[Any, list[tuple[str, float]]] = {}
        for cell in element.one("ParamMatrix").all("PCell"):
            self.betas.setdefault(self._class(cell), []).append((self._parameter(cell), cell.number("beta")))
        self.products: dict[tuple[Value, ...], Value] = {}

    def _class(self, cell: Element) -> Any:
        text = cell.get("targetCategory", None)
        return None if text is None or not self.setting.classify else self.setting.target.label(text, cell)

    def _parameter(self, cell: Element) -> str:
        if (name := cell.get("parameterName")) not in self.parameters:
            raise cell.error(f"names the parameter {name!r}, which is not listed")
        return str(name)

    def _contrasts(self, predictor: Element) -> tuple[list[float], Array] | None:
        categories, matrix = predictor.inside("Categories", "Category"), predictor.first("Matrix")
        if matrix is None:
            return None
        field, words = self.setting.field(predictor, "name"), self.setting.scope.words
        levels = [literal(item, item.get("value"), field.kind, words) for item in categories]
        levels = levels or (field.domain.levels if field.domain else [])
        return levels, read_matrix(matrix, len(levels))

    def _predictor(self, cell: Element) -> Value:
        name = cell.get("predictorName")
        if name not in self.factors:
            if name not in self.covariates:
                raise cell.error(f"names {name!r}, which is neither a factor nor a covariate")
            return power(self.setting.number(cell, "predictorName"), cell.number("value"))
        field = self.setting.field(cell, "predictorName")
        level = literal(cell, cell.get("value"), field.kind, self.setting.scope.words)
        if (contrasts := self.factors[name]) is None:
            return indicator(field, level)
        levels, matrix = contrasts
        if level not in levels:
            raise cell.error(f"has a value that is not among the categories of {name!r}")
        return by_level(field, dict(zip(levels, matrix[:, levels.index(level)], strict=True)), np.nan)

    def score(self, label: Any = None, offset: Value | None = None) -> Value:
        """The linear predictor of one class. Coefficients with no class count for every one."""
        terms = [] if offset is None else [(offset, 1.0)]
        for name, beta in self.betas.get(None, []) + (self.betas.get(label, []) if label is not None else []):
            factors = tuple(value for owner, value in self.cells[name] if owner in (None, label))
            terms.append((self.products.setdefault(factors, product(factors)), beta))
        return weighted_sum(terms, 0.0)


def read(setting: Setting) -> list[Answer]:
    element, target, design = setting.element, setting.target, _Design(setting)
    kind = element.choice("modelType", _TYPES)
    if kind == "CoxRegression":
        return [_cox(setting, design)]
    offset = _adjustment(setting, "offset")
    if not setting.classify:
        if kind in ("multinomialLogistic", "ordinalMultinomial"):
            raise element.error(f"is a regression of the type {kind}")
        if kind != "generalizedLinear":
            return [number_answer(target, design.score(offset=offset))]
        answer = linked_number(target, design.score(offset=offset), *_link(element))
        if (trials := _adjustment(setting, "trials")) is None:
            return [answer]
        return [Answer(target, None, lambda rows: Scores(rows.get(answer).value * rows.get(trials)))]

    named = [label for label in design.betas if label is not None]
    reference = element.get("targetReferenceCategory", None)
    reference = None if reference is None else target.label(reference, element)
    classes = list(dict.fromkeys([*target.levels, *named, *([] if reference is None else [reference])]))
    # R may name the other class of a binomial model only in its outputs.
    outputs = [
        item for item in element.inside("Output", "OutputField") if item.get("value", None) is not None
    ]
    classes = list(dict.fromkeys([*classes, *(target.label(item.get("value"), item) for item in outputs)]))
    if len(classes) < 2:
        raise element.error("names fewer than two classes")
    if kind == "ordinalMultinomial":
        inverse = SQUASHES[element.choice("cumulativeLink", SQUASHES)]
        return [cumulative(target, classes, [design.score(label, offset) for label in classes[:-1]], inverse)]
    if reference is None:
        reference = next((label for label in reversed(classes) if label not in named), None)
    name, inverse = _link(element) if kind == "generalizedLinear" else ("logit", SQUASHES["logit"])
    if name == "logit" and kind not in ("regression", "generalLinear"):
        zero = constant("double", 0.0)
        return [
            softmax(
                target, classes, [zero if one == reference else design.score(one, offset) for one in classes]
            )
        ]
    if len(classes) > 2 or kind != "generalizedLinear":
        raise element.unsupported(f'modelType="{kind}" and this link for {len(classes)} classes')
    classes.sort(key=lambda label: label == reference)
    return [cumulative(target, classes, [design.score(classes[0], offset)], inverse)]


def _adjustment(setting: Setting, name: str) -> Value | None:
    if setting.element.get(f"{name}Variable", None) is not None:
        return setting.number(setting.element, f"{name}Variable")
    number = setting.element.number(f"{name}Value", None)
    return None if number is None else constant("double", number)


def _link(element: Element) -> tuple[str, Callable[[Array], Array]]:
    name = element.choice("linkFunction", (*_LINKS, "negbin", "oddspower", "power"))
    if name == "negbin":
        dispersion = element.number("distParameter")
        return name, lambda y: 1 / (dispersion * np.expm1(-y))
    if name in ("power", "oddspower"):
        exponent = element.number("linkParameter")
        if exponent and name == "oddspower":
            return name, lambda y: 1 / (1 + (1 + exponent * y) ** (-1 / exponent))
        if exponent not in (0, 1):
            return name, lambda y: y ** (1 / exponent)
        name = "logit" if name == "oddspower" else "identity" if exponent else "log"
    return name, _LINKS[name]


def _cox(setting: Setting, design: _Design) -> Answer:
    """The cumulative hazard at each row's end time: none before the first baseline cell, unknown after `maxTime`."""
    element = setting.element
    tables, time = element.one("BaseCumHazardTables"), setting.number(element, "endTimeVariable")
    if element.get("baselineStrataVariable", None) is None:
        stratum, strata = constant("double", 0.0), {0.0: tables}
    else:
        stratum = setting.field(element, "baselineStrataVariable")
        strata = {
            setting.scope.literal(item, "value", stratum.kind): item for item in tables.all("BaselineStratum")
        }
    curves = {}
    for key, table in strata.items():
        cells = sorted((cell.number("time"), cell.number("cumHazard")) for cell in table.all("BaselineCell"))
        curves[key] = np.array([(-np.inf, 0.0), *cells]), table.number("maxTime", np.inf)
    centre = sum(
        beta * design.parameters[name].number("referencePoint", 0.0)
        for name, beta in design.betas.get(None, [])
    )
    score = design.score()

    def compute(rows: Rows) -> Array:
        baseline, times = np.full(rows.count, np.nan), rows.get(time)
        for key, (curve, last) in curves.items():
            own = (rows.get(stratum) == key) & (times <= last)
            baseline[own] = curve[np.searchsorted(curve[:, 0], times[own], side="right") - 1, 1]
        return np.asarray(baseline * np.exp(rows.get(score) - centre))

    return number_answer(setting.target, derive("double", compute, [time, stratum, score]))
