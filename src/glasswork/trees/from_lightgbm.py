"""Reading LightGBM's text format, for all trees at once."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from glasswork.core.model import Link
from glasswork.core.types import Array
from glasswork.trees.build import BitSets, Tree, lay_out
from glasswork.trees.ensemble import Ensemble, NotAForest
from glasswork.trees.forest import NEAR_ZERO, starts

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"),
    **dict.fromkeys(("lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
    **dict.fromkeys(("binary", "cross_entropy"), "logit"),
    "multiclass": "softmax",
}
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NO_GAPS, _ZERO_IS_GAP = 0, 1


def read_lightgbm(model: Any) -> Ensemble:
    """From a booster, a scikit-learn wrapper or the text of a model. Early stopping counts, as in `predict`."""
    text = model if isinstance(model, str) else getattr(model, "booster_", model).model_to_string()
    trees, _, tail = text.partition("\nend of trees")
    lines: dict[str, list[str]] = {}
    for line in trees.split("\n"):
        key, _, rest = line.partition("=")
        lines.setdefault(key, []).append(rest)
    if "1" in lines.get("is_linear", ()):
        raise NotAForest("This LightGBM model has linear models in its leaves.")
    objective = lines.get("objective", ["custom"])[0].split()
    if objective[0] not in _LINKS or "sqrt" in objective:
        raise NotAForest(f"LightGBM's objective {' '.join(objective)!r} has a link that is not supported.")

    def numbers(key: str, kind: type = np.int64) -> Array:
        return np.fromstring(" ".join(lines.get(key, ())).strip(), dtype=kind, sep=" ")

    # Each tree gets its splits first and its leaves after them.
    leaves = numbers("num_leaves")
    first = starts(2 * leaves - 1)
    splits_before = np.repeat(leaves - 1, leaves - 1)
    inner = np.arange(len(splits_before)) + np.repeat(starts(leaves)[:-1], leaves - 1)
    outer = np.arange(leaves.sum()) + np.repeat(np.cumsum(leaves - 1), leaves)

    def spread(values: Array, nodes: Array = inner, fill: int = 0) -> Array:
        full = np.full(first[-1], fill, dtype=values.dtype)
        full[nodes] = values
        return full

    def children(key: str) -> Array:
        child = numbers(key)
        return spread(np.where(child < 0, splits_before + ~child, child), fill=-1)

    decision, threshold, feature = (
        numbers("decision_type"),
        numbers("threshold", float),
        numbers("split_feature"),
    )
    categorical, gaps = decision & _CATEGORICAL > 0, decision >> 2 & 3
    missing_left = np.where(gaps == _NO_GAPS, threshold >= 0, decision & _DEFAULT_LEFT > 0) & ~categorical
    outputs, columns = int(lines["num_tree_per_iteration"][0]), int(lines["max_feature_idx"][0]) + 1
    scale = next((float(word[8:]) for word in objective if word.startswith("sigmoid:")), 1.0)
    if "average_output" in lines:
        scale /= len(leaves) // outputs
    counts = numbers("leaf_count").astype(np.float64)
    nodes = Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=spread(feature),
        threshold=spread(np.where(threshold == -NEAR_ZERO, np.nextafter(-NEAR_ZERO, -1), threshold)),
        value=spread(numbers("leaf_value", float) * scale, outer),
        missing_left=spread(missing_left),
        cover=spread(counts, outer) if len(counts) == len(outer) else None,
    )
    # A tree's sets are numbered in the order of its splits, and its boundaries start again from 0.
    sizes = np.diff(numbers("cat_boundaries"))
    sets = BitSets(inner[categorical], sizes[sizes > 0], numbers("cat_threshold").astype(np.uint32))
    forest = lay_out(nodes, first[:-1], columns, np.zeros(outputs), np.arange(len(leaves)) % outputs, sets)
    if len(zero_is_gap := feature[(gaps == _ZERO_IS_GAP) & ~categorical]):
        forest = replace(forest, gap_marker=np.where(np.isin(np.arange(columns), zero_is_gap), 0.0, np.nan))

    names = tuple(lines["feature_names"][0].split(" "))
    levels = json.loads(tail.partition("\npandas_categorical:")[2].strip() or "null") or ()
    declared = re.search(r"\[categorical_feature: ([\d,]+)\]", tail)
    link = _LINKS[objective[0]]
    return Ensemble(
        forest,
        link,
        names=None if names == tuple(f"Column_{index}" for index in range(columns)) else names,
        loose_levels=tuple(np.array(labels, dtype=object) for labels in levels),
        categorical=tuple(map(int, declared[1].split(","))) if declared else (),
        classes=np.arange(max(outputs, 2)) if link in ("logit", "softmax") else None,
    )
