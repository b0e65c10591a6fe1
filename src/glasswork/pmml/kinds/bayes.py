"""NaiveBayesModel, as a softmax of summed log-likelihoods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Setting
from glasswork.pmml.document import Element
from glasswork.pmml.expressions import derived_field
from glasswork.pmml.fields import literal
from glasswork.pmml.functions import special
from glasswork.pmml.kinds.regression import by_level, softmax
from glasswork.pmml.values import Rows, Value, derive, weighted_sum


def read(setting: Setting) -> list[Answer]:
    element = setting.element
    floor = float(np.log(element.number("threshold")))
    priors = _counts(element.one("BayesOutput"), setting)
    terms: dict[Any, list[tuple[Value, float]]] = {label: [] for label in priors}
    for item in element.one("BayesInputs").all("BayesInput"):
        stats = item.inside("TargetValueStats", "TargetValueStat")
        found = (
            _densities(item, stats, setting, floor)
            if stats
            else _frequencies(item, list(priors), setting, floor)
        )
        if found.keys() != priors.keys():
            raise item.error("does not have the classes of <BayesOutput>")
        for label, value in found.items():
            terms[label].append((value, 1.0))
    sums = [weighted_sum(terms[label], float(np.log(count))) for label, count in priors.items()]
    return [softmax(setting.target, list(priors), sums)]


def _counts(owner: Element, setting: Setting) -> dict[Any, float]:
    counts = owner.one("TargetValueCounts").all("TargetValueCount")
    return {setting.target.label(item.get("value"), item): item.number("count") for item in counts}


def _frequencies(item: Element, classes: list[Any], setting: Setting, floor: float) -> dict[Any, Value]:
    """A count of zero stands for the threshold. A gap, or a value with no counts, says nothing."""
    binned = item.first("DerivedField")
    field = derived_field(binned, setting.scope) if binned else setting.field(item, "fieldName")
    pairs = {
        literal(pair, pair.get("value"), field.kind, setting.scope.words): _counts(pair, setting)
        for pair in item.all("PairCounts")
    }
    found = {}
    for label in classes:
        counts = np.array([pair.get(label, 0.0) for pair in pairs.values()])
        logs = np.where(counts > 0, np.log(counts / counts.sum()), floor)
        found[label] = by_level(field, dict(zip(pairs, logs, strict=True)))
    return found


def _densities(item: Element, stats: list[Element], setting: Setting, floor: float) -> dict[Any, Value]:
    field = setting.number(item, "fieldName")

    def likelihood(stat: Element) -> Value:
        log_density = _log_density(
            stat.one("GaussianDistribution", "PoissonDistribution", "UniformDistribution")
        )

        def compute(rows: Rows) -> Array:
            return np.where(np.isnan(rows.get(field)), 0.0, np.fmax(log_density(rows.get(field)), floor))

        return derive("double", compute, [field])

    return {setting.target.label(stat.get("value"), stat): likelihood(stat) for stat in stats}


def _log_density(distribution: Element) -> Callable[[Array], Array]:
    if distribution.tag == "UniformDistribution":
        low, high = distribution.number("lower"), distribution.number("upper")
        return lambda x: np.where((x >= low) & (x <= high), -np.log(high - low), -np.inf)
    mean = distribution.number("mean")
    if distribution.tag == "PoissonDistribution":
        return lambda x: x * np.log(mean) - mean - special("gammaln")(x + 1)
    # A class in which the field never varied has all its weight on one value.
    variance = distribution.number("variance") or 1e-300
    return lambda x: -((x - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
