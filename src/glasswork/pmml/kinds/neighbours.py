"""NearestNeighborModel."""

from collections.abc import Callable

import numpy as np

from glasswork.core.parallel import map_blocks
from glasswork.core.types import Array
from glasswork.pmml.answers import Answer, Scores, Setting, Target, pick
from glasswork.pmml.arrays import column_name, read_table
from glasswork.pmml.document import Element
from glasswork.pmml.fields import literal
from glasswork.pmml.kinds.regression import stack
from glasswork.pmml.values import Rows, Value

_POWERS = {"euclidean": 2.0, "squaredEuclidean": 2.0, "cityBlock": 1.0, "chebychev": 1.0, "minkowski": None}
#: How much the matches 11, 10, 01 and 00 weigh in the numerator, then in the denominator.
_MATCHES = {
    "simpleMatching": (1, 0, 0, 1, 1, 1, 1, 1),
    "jaccard": (1, 0, 0, 0, 1, 1, 1, 0),
    "tanimoto": (1, 0, 0, 1, 1, 2, 2, 1),
    "binarySimilarity": None,
}
_COMPARISONS = ("absDiff", "gaussSim", "delta", "equal")
_BLOCK_CELLS = 2**17


def read(setting: Setting) -> list[Answer]:
    element, words = setting.element, setting.scope.words
    instances = element.one("TrainingInstances")
    columns = {
        item.get("field"): column_name(item, "column", item.get("field"))
        for item in instances.one("InstanceFields").all("InstanceField")
    }
    table, count = read_table(instances), element.number("numberOfNeighbors")
    instances.refuse_unread()
    if not 1 <= count <= len(table):
        raise element.error(f"asks for {count:g} neighbours among {len(table)} instances")

    def cells(name: str) -> list[str]:
        if name not in columns:
            raise instances.error(f"lacks the field {name!r}")
        return [row.get(columns[name], "") for row in table]

    inputs = element.one("KNNInputs").all("KNNInput") or [element.one("KNNInput")]
    fields = [setting.field(item, "field") for item in inputs]
    # Stored fields are put in as they are, and any others are derived from them.
    stored, identifier = Rows(len(table), words), element.get("instanceIdVariable", None)
    for name in columns.keys() - {identifier, *(target.name for target in setting.targets)}:
        if (field := setting.scope.find(name)) is not None:
            stored.known[field] = np.array(
                [literal(instances, t, field.kind, words) if t else np.nan for t in cells(name)]
            )
    points = stack(stored, fields)
    if np.isnan(points).all(axis=0).any():
        raise instances.error("has no values for one of the inputs")
    comparison = element.one("ComparisonMeasure")
    measure = comparison.one(*_POWERS, *_MATCHES)
    similar = comparison.choice("kind", ("distance", "similarity")) == "similarity"
    compare = (
        _matching(measure, points)
        if measure.tag in _MATCHES
        else _distance(comparison, measure, inputs, points)
    )
    names = cells(identifier) if identifier else [str(row + 1) for row in range(len(table))]
    ids = [words.code(name) for name in names] if setting.wants("entityId") else None
    nearest = Value(
        "double", lambda rows: _search(stack(rows, fields), compare, int(count), len(table), similar, rows)
    )

    def answer(target: Target) -> Answer:
        classes, combine = _scoring(setting, target, cells(target.name or ""), similar)

        def compute(rows: Rows) -> Scores:
            found, affinity = rows.get(nearest).transpose(1, 0, 2)
            scores = combine(found, affinity)
            scores.extras = {"affinity": affinity} | ({"entityId": pick(ids, found)} if ids else {})
            return scores

        return Answer(target, classes, compute)

    return [answer(target) for target in setting.targets]


def _search(
    matrix: Array, compare: Callable[[Array], Array], count: int, stored: int, similar: bool, rows: Rows
) -> Array:
    """Rows × (positions, affinities) × neighbours, nearest first. Of equally near instances, the earlier is taken."""

    def search(block: slice) -> Array:
        with np.errstate(all="ignore"):
            affinity = compare(matrix[block])
        far = np.nan_to_num(-affinity if similar else affinity, nan=np.inf, posinf=np.inf)
        row, instance = np.nonzero(far <= np.partition(far, count - 1, axis=1)[:, count - 1, None])
        order = np.lexsort((far[row, instance], row))
        found = instance[order][np.searchsorted(row, np.arange(len(far)))[:, None] + np.arange(count)]
        both = np.stack([found, np.take_along_axis(affinity, found, axis=1)], axis=1)
        both[np.isnan(both).any(axis=(1, 2))] = np.nan
        return both

    parts = map_blocks(search, len(matrix), rows.n_jobs, max(1, _BLOCK_CELLS // stored))
    return np.concatenate([np.empty((0, 2, count)), *parts])


def _distance(
    comparison: Element, measure: Element, inputs: list[Element], points: Array
) -> Callable[[Array], Array]:
    """A field with a gap is left out, and the sum is scaled up to make good for it."""
    default = comparison.choice("compareFunction", _COMPARISONS, "absDiff")
    functions = [item.choice("compareFunction", _COMPARISONS, default) for item in inputs]
    weights = [item.number("fieldWeight", 1.0) for item in inputs]
    scales = [
        item.number("similarityScale") if f == "gaussSim" else 1.0
        for item, f in zip(inputs, functions, strict=True)
    ]
    power = _POWERS[measure.tag] or measure.number("p-parameter")
    if not power > 0:
        raise measure.error("needs a positive p-parameter")
    columns, stored_gaps = np.ascontiguousarray(points.T), np.asarray(np.isnan(points).any(axis=0))
    accumulate = np.maximum if measure.tag == "chebychev" else np.add

    def compare(matrix: Array) -> Array:
        total, used = np.zeros((len(matrix), len(points))), np.full((1, 1), len(inputs))
        for index, function in enumerate(functions):
            apart = np.abs(matrix[:, index, None] - columns[index])
            if function == "gaussSim":
                apart = np.exp2(-((apart / scales[index]) ** 2))
            elif function != "absDiff":
                apart = np.sign(apart) if function == "delta" else 1 - np.sign(apart)
            if stored_gaps[index] or np.isnan(matrix[:, index]).any():
                used, apart = used - np.isnan(apart), np.where(np.isnan(apart), 0.0, apart)
            apart **= power
            accumulate(total, apart if weights[index] == 1 else weights[index] * apart, out=total)
        total *= len(inputs) / used
        return total if measure.tag == "squaredEuclidean" else total ** (1 / power)

    return compare


def _matching(measure: Element, points: Array) -> Callable[[Array], Array]:
    pairs = ("11", "10", "01", "00")
    weights = _MATCHES[measure.tag] or [
        measure.number(f"{part}{pair}-parameter") for part in "cd" for pair in pairs
    ]

    def compare(matrix: Array) -> Array:
        counts = np.array([(matrix == int(pair[0])) * 1.0 @ (points == int(pair[1])).T for pair in pairs])
        return np.asarray(np.tensordot(weights[:4], counts, 1) / np.tensordot(weights[4:], counts, 1))

    return compare


def _scoring(
    setting: Setting, target: Target, texts: list[str], similar: bool
) -> tuple[list[object] | None, Callable[[Array, Array], Scores]]:
    element = setting.element
    threshold = element.number("threshold", 0.001)

    def weigh(affinity: Array, method: str) -> Array:
        if not method.startswith("weighted"):
            return np.asarray(affinity * 0 + 1)
        weights = affinity if similar else 1 / (affinity + threshold)
        # With no threshold, the instances that a row coincides with decide alone.
        return np.where(np.isinf(weights).any(axis=1, keepdims=True), np.isinf(weights), weights)

    mixed = element.get("functionName") == "mixed"
    if not (setting.classify or (mixed and target.optype != "continuous")):
        method = element.choice(
            "continuousScoringMethod", ("average", "weightedAverage", "median"), "average"
        )
        numbers = [element.parse(text) for text in texts]

        def average(found: Array, affinity: Array) -> Scores:
            values, weights = pick(numbers, found), weigh(affinity, method)
            return Scores(
                np.median(values, axis=1)
                if method == "median"
                else (values * weights).sum(1) / weights.sum(1)
            )

        return None, average
    method = element.choice(
        "categoricalScoringMethod", ("majorityVote", "weightedMajorityVote"), "majorityVote"
    )
    labels = [target.label(text, element) for text in texts]
    # A tie goes to the class with more instances, then to the first in sorted order.
    distinct, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    codes = np.argsort(order)[codes]

    def vote(found: Array, affinity: Array) -> Scores:
        votes, weights = np.zeros((len(found), len(order))), weigh(affinity, method)
        np.add.at(
            votes, (np.arange(len(found))[:, None], codes[np.nan_to_num(found).astype(np.intp)]), weights
        )
        return Scores.likeliest(votes / weights.sum(axis=1, keepdims=True))

    return distinct[order].tolist(), vote
