"""Reading CatBoost's JSON model.

CatBoost splits on hashes and target statistics of categories. Each such split becomes a column of zeros and ones,
which the model itself fills in, so its hash function is not needed here.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Link
from glasswork.core.types import Array
from glasswork.trees.build import Tree
from glasswork.trees.ensemble import Ensemble, NotAForest, widen_threshold
from glasswork.trees.forest import Forest

_LINKS: dict[str, Link] = {
    **dict.fromkeys(
        ("RMSE", "MAE", "Quantile", "MultiQuantile", "MAPE", "Huber", "Lq", "Expectile"), "identity"
    ),
    **dict.fromkeys(("LogCosh", "MultiRMSE", "MultiRMSEWithMissingValues"), "identity"),
    **dict.fromkeys(
        ("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "QueryRMSE"), "identity"
    ),
    **dict.fromkeys(("Poisson", "Tweedie"), "log"),
    **dict.fromkeys(("Logloss", "CrossEntropy"), "logit"),
    "MultiClass": "softmax",
}


def read_catboost(model: Any) -> Ensemble:
    if not model.is_fitted():
        raise GlassworkError(f"This {type(model).__name__} is not fitted. Call its fit first.")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise NotAForest("This CatBoost model reads text or embeddings.")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        stored = json.loads(path.read_bytes())
    loss = stored["model_info"]["params"]["loss_function"]["type"]
    if loss not in _LINKS:
        raise NotAForest(f"CatBoost's loss {loss!r} has a link that is not supported.")
    names = tuple(model.feature_names_)
    splits = _Splits(stored["features_info"], len(names))
    scale, offset = stored["scale_and_bias"]
    if "oblivious_trees" in stored:
        trees = [_oblivious(tree, at, splits, scale) for at, tree in enumerate(stored["oblivious_trees"])]
    elif splits.categorical:
        raise NotAForest("This CatBoost model has categories and trees that are not symmetric.")
    else:
        trees = [_nested(tree, splits, scale) for tree in stored["trees"]]
    forest = Forest.from_trees(trees, columns=len(splits.source), offset=np.array(offset or 0.0))
    tree, bit = np.array(splits.seen_at, dtype=np.uint32).reshape(-1, 2).T

    def decide(frame: pd.DataFrame) -> Array:
        leaves = model.calc_leaf_indexes(frame.set_axis(names, axis=1), thread_count=1)
        return np.asarray(leaves[:, tree] >> bit & 1)

    link = _LINKS[loss]
    return Ensemble(
        forest,
        link,
        names=None if names == tuple(map(str, range(len(names)))) else names,
        categorical=tuple(splits.categorical),
        classes=np.asarray(model.classes_) if link in ("logit", "softmax") and len(model.classes_) else None,
        derive=decide if splits.categorical else None,
        source=np.array(splits.source),
    )


class _Splits:
    """Gives each split a column, a threshold and a way for gaps."""

    def __init__(self, features: dict[str, Any], columns: int) -> None:
        self.numeric = features.get("float_features") or []
        categorical = features.get("categorical_features") or []
        self.categorical = [feature["flat_feature_index"] for feature in categorical]
        self.source = list(range(columns))
        self.seen_at: list[tuple[int, int]] = []
        self.derived: dict[int, int] = {}
        # Splits are numbered through the numeric borders, the one-hot values, then the statistics' borders.
        self.reads: list[Any] = [None] * sum(len(feature.get("borders") or ()) for feature in self.numeric)
        for feature in categorical:
            self.reads += [[{"cat_feature_index": feature["feature_index"]}]] * len(feature.get("values", ()))
        for statistic in features.get("ctrs") or []:
            self.reads += [statistic["elements"]] * len(statistic["borders"])

    def __call__(self, split: dict[str, Any], tree: int = 0, bit: int = 0) -> tuple[int, float, bool]:
        if split["split_type"] == "FloatFeature":
            feature = self.numeric[split["float_feature_index"]]
            return feature["flat_feature_index"], split["border"], feature["nan_value_treatment"] != "AsTrue"
        number = split["split_index"]
        if number not in self.derived:
            reads = {element.get("cat_feature_index") for element in self.reads[number]}
            if len(reads) > 1:
                raise NotAForest(
                    "This CatBoost model splits on combinations of columns. Fit it with max_ctr_complexity=1."
                )
            self.derived[number] = len(self.source)
            self.source.append(self.categorical[reads.pop()])
            self.seen_at.append((tree, bit))
        return self.derived[number], 0.5, True


def _oblivious(stored: dict[str, Any], index: int, splits: _Splits, scale: float) -> Tree:
    """Split k gives bit k of the leaf's number, so the last one goes at the root."""
    levels = [splits(split, index, bit) for bit, split in enumerate(stored["splits"] or [])][::-1]
    leaves = 2 ** len(levels)
    feature, border, missing_left = np.array([*levels, (0, 0, 0)], dtype=np.float64).T
    level = np.repeat(np.arange(len(levels) + 1), 2 ** np.arange(len(levels) + 1))
    left = np.where(level < len(levels), 2 * np.arange(len(level)) + 1, -1)
    value = np.reshape(stored["leaf_values"], (leaves, -1)) * scale
    return Tree(
        left=left,
        right=left + 1,
        feature=feature.astype(np.intp)[level],
        threshold=widen_threshold(border.astype(np.float32))[level],
        value=np.concatenate([np.zeros_like(value[1:]), value]),
        missing_left=missing_left[level] > 0,
        cover=np.concatenate([np.zeros(leaves - 1), stored["leaf_weights"]]),
    )


def _nested(root: dict[str, Any], splits: _Splits, scale: float) -> Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    tests = [splits(node["split"]) if "split" in node else (0, 0, 0) for node in nodes]
    feature, border, missing_left = np.array(tests, dtype=np.float64).T
    nothing = np.zeros_like(nodes[-1]["value"])
    return Tree(
        left=np.array(left),
        right=np.array(left) + 1,
        feature=feature.astype(np.intp),
        threshold=widen_threshold(border.astype(np.float32)),
        value=np.array([node.get("value", nothing) for node in nodes], dtype=np.float64) * scale,
        missing_left=missing_left > 0,
        cover=np.array([node.get("weight", 0.0) for node in nodes]),
    )
