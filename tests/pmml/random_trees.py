"""Random forests that mix the ways in which exporters write a split."""

import itertools

import numpy as np
import pandas as pd

from tests.pmml.helpers import among, compound, document, model, node, segmentation, simple

_PAIRS = [("lessThan", "greaterOrEqual"), ("lessOrEqual", "greaterThan"), ("lessThan", "greaterThan")]
STRATEGIES = (
    "none",
    "lastPrediction",
    "nullPrediction",
    "defaultChild",
    "weightedConfidence",
    "aggregateNodes",
)


def _split(random, surrogates):
    (field, other), cut = random.permutation(["a", "b"]), random.integers(1, 4)
    below, above = _PAIRS[random.choice(3, p=[0.45, 0.45, 0.1])]
    low, high, gap = simple(field, below, cut), simple(field, above, cut), simple(field, "isMissing")
    levels = random.permutation(list("pqrs"))
    middle = compound("and", high, simple(field, below, cut + 1))
    splits = [
        [low, high],
        [high, "<True/>"],
        [low],
        [gap, low, high],
        [compound("or", low, gap), high],
        [low, middle, simple(field, above, cut + 1)],
        [low, simple(other, above, cut), "<True/>"],
        [among("c", " ".join(levels[:2])), among("c", " ".join(levels[:2]), "isNotIn")],
        [simple("c", "equal", level) for level in levels],
        [simple("c", "isMissing"), simple("c", "notEqual", levels[0]), "<True/>"],
        [simple(field, "equal", cut), "<False/>", "<True/>"],
        [compound("surrogate", low, "<True/>"), compound("surrogate", high, "<False/>")],
    ]
    splits += [
        [
            compound("surrogate", low, simple(other, below, 2)),
            compound("surrogate", high, simple(other, above, 2)),
        ]
    ] * surrogates
    return splits[random.integers(len(splits))]


def random_forest(seed, strategies=STRATEGIES):
    random, ids = np.random.default_rng(seed), itertools.count()
    classify, strategy = seed % 2 == 0, strategies[seed // 2 % len(strategies)]

    def grow(predicate, depth):
        name = next(ids)
        children = [grow(one, depth - 1) for one in (_split(random, seed % 5 == 0) if depth else [])]
        counts = random.integers(1, 9, 2) if not children else sum(child[2] for child in children)
        default = children[random.integers(len(children))] if children else None
        # A default child that only a later test reaches would be needed in two places.
        default = children[0] if default and strategy == "defaultChild" and len(children) > 2 else default
        text = node(
            predicate,
            *(child[1] for child in children),
            id=name,
            score=["no", "yes"][counts.argmax()] if classify else round(random.normal(), 3),
            recordCount=counts.sum(),
            counts=dict(zip(["no", "yes"], counts, strict=True)) if classify else None,
            defaultChild=default and default[0],
        )
        return name, text, counts

    stuck = random.choice(["returnLastPrediction", "returnNullPrediction"], p=[0.7, 0.3])
    attributes = f'missingValueStrategy="{strategy}" noTrueChildStrategy="{stuck}"'
    trees = [model("TreeModel", grow("<True/>", 3)[1], "abc", attributes, classify) for _ in range(3)]
    method = random.choice(
        ["majorityVote", "weightedAverage", "average"] if classify else ["sum", "weightedAverage"]
    )
    body = segmentation(method, trees, weights=[1, 2, 0.5])
    if classify:
        body = (
            '<Output><OutputField name="p" feature="probability" value="yes" dataType="double"/></Output>'
            + body
        )
    fields = {"a": "double", "b": "double", "c": "string", "y": ["no", "yes"] if classify else "double"}
    return document(model("MiningModel", body, "abc", classify=classify), fields)


def random_rows(seed, count=150):
    random = np.random.default_rng(seed)
    numbers = {name: random.integers(0, 10, count) / 2 for name in "ab"}
    rows = pd.DataFrame(numbers | {"c": random.choice([*"pqrs", "unseen"], count)})
    return rows.mask(random.random(rows.shape) < 0.15)
