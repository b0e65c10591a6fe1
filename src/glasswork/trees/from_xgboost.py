"""Reading XGBoost's model."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from glasswork.core.model import Link
from glasswork.core.types import Array
from glasswork.trees import ubjson
from glasswork.trees.build import Tree, lay_out
from glasswork.trees.ensemble import Ensemble, NotAForest, widen_threshold
from glasswork.trees.forest import starts

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"), "identity"),
    **dict.fromkeys(("reg:absoluteerror", "reg:quantileerror", "binary:logitraw"), "identity"),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), "log"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logit"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
}


def read_xgboost(model: Any) -> Ensemble:
    """From a booster or a scikit-learn wrapper. As in `predict`, only the wrapper heeds early stopping."""
    wrapped = hasattr(model, "get_booster")
    learner = ubjson.loads(bytes((model.get_booster() if wrapped else model).save_raw("ubj")))["learner"]
    objective, shape, booster = (
        learner["objective"]["name"],
        learner["learner_model_param"],
        learner["gradient_booster"],
    )
    if booster["name"] == "gblinear":
        raise NotAForest("This XGBoost model is linear.")
    outputs, columns = (
        max(int(shape["num_class"]), int(shape.get("num_target", 1))),
        int(shape["num_feature"]),
    )
    link = _LINKS.get(objective)
    if link is None or (link == "logit" and outputs > 1):
        raise NotAForest(f"XGBoost's objective {objective!r} has a link here that is not supported.")
    stored = booster.get("gbtree", booster)["model"]
    trees = stored["trees"]
    if wrapped and "best_iteration" in learner["attributes"]:
        rounds = min(int(learner["attributes"]["best_iteration"]) + 1, len(stored["iteration_indptr"]) - 1)
        trees.count = stored["iteration_indptr"][rounds]
    if not trees.count:
        raise NotAForest("This XGBoost model has no trees.")

    offset = np.zeros(outputs) + np.array(json.loads(shape["base_score"]), dtype=np.float32)
    if link == "logit":
        offset = np.log(offset / (1 - offset))
    elif link == "log":
        offset = np.log(offset)
    nodes, sizes = _read_nodes(trees)
    if "weight_drop" in booster:
        nodes = replace(
            nodes, value=nodes.value * np.repeat(booster["weight_drop"][: trees.count], sizes)[:, None]
        )
    forest = lay_out(nodes, starts(sizes)[:-1], columns, offset, np.array(stored["tree_info"][: trees.count]))
    if wrapped and model.missing is not None:
        forest = replace(forest, gap_marker=np.full(columns, model.missing))

    encodings = stored.get("cats", {}).get("enc") or [None] * columns
    categorical = [column for column, kind in enumerate(learner["feature_types"]) if kind == "c"]
    return Ensemble(
        forest,
        link,
        names=tuple(learner["feature_names"]) or None,
        levels={column: _labels(encodings[column]) for column in categorical},
        classes=np.arange(max(outputs, 2)) if link in ("logit", "softmax") else None,
    )


def _read_nodes(trees: ubjson.Trees) -> tuple[Tree, Array]:
    """All nodes, and how many each tree has."""

    def gather(key: str, kind: type = np.intp) -> Array:
        return trees.gather(key)[0].astype(kind, copy=False)

    left, sizes = trees.gather("left_children")
    right, missing_left = gather("right_children", np.int32), gather("default_left", bool)
    condition = gather("split_conditions", np.float64)
    value, width = condition[:, None], int(trees.first["tree_param"]["size_leaf_vector"])
    if width > 1 and "leaf_weights" in trees.first:
        # A leaf's "right child" is its row in its tree's table of values.
        table, lengths = trees.gather("leaf_weights")
        before = starts(lengths // width)[:-1]
        value = table.reshape(-1, width)[np.where(left < 0, right + np.repeat(before, sizes), 0)]
    elif width > 1:
        value = gather("base_weights", np.float32).reshape(-1, width)
    categories = _read_categories(trees, starts(sizes)[:-1])
    # XGBoost sends the categories in a set to the right.
    turned = list(categories)
    left[turned], right[turned], missing_left[turned] = right[turned], left[turned], ~missing_left[turned]
    nodes = Tree(
        left=left,
        right=right,
        feature=gather("split_indices"),
        threshold=widen_threshold(condition, strict=True),
        value=value,
        missing_left=missing_left,
        categories=categories,
        cover=gather("sum_hessian", np.float32) if "sum_hessian" in trees.first else None,
    )
    return nodes, sizes


def _read_categories(trees: ubjson.Trees, roots: Array) -> dict[int, Array]:
    holders, counts = trees.gather("categories_nodes")
    if not len(holders):
        return {}
    codes, lengths = trees.gather("categories")
    first = trees.gather("categories_segments")[0] + np.repeat(starts(lengths)[:-1], counts)
    ends = first + trees.gather("categories_sizes")[0]
    return {
        node: codes[start:end]
        for node, start, end in zip((holders + np.repeat(roots, counts)).tolist(), first, ends, strict=True)
    }


def _labels(encoding: dict[str, Any] | None) -> Array:
    """The label of each code. They are None where XGBoost cut them short, as it does with text beyond ASCII."""
    if not encoding:
        return np.zeros(0, dtype=object)
    if "offsets" not in encoding:
        return np.array(encoding["values"])
    text = bytes(byte % 256 for byte in encoding["values"])
    labels = [text[start:end] for start, end in pairwise(encoding["offsets"])]
    if len(set(labels)) < len(labels):
        raise NotAForest("XGBoost cut the labels of this model's categories so short that it confuses them.")
    return np.array([label.decode() if text.isascii() else None for label in labels], dtype=object)
