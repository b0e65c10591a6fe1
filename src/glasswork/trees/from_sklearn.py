"""Reading scikit-learn's trees and ensembles."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glasswork.core.model import Link
from glasswork.core.types import Array
from glasswork.trees.build import BitSets, Tree, lay_out
from glasswork.trees.ensemble import Ensemble, NotAForest, widen_threshold
from glasswork.trees.forest import Forest, starts


def _read_trees(
    estimators: Sequence[Any], scale: float, offset: Array, output: Array | None = None
) -> Forest:
    trees = [estimator.tree_ for estimator in estimators]
    first = starts(np.array([tree.node_count for tree in trees]))
    count, classes = first[-1], trees[0].n_classes
    # With several targets, each has as many slots as the one with most classes.
    used = (np.arange(classes.max()) < classes[:, None]).ravel()
    left, right, feature = np.empty((3, count), np.int32)
    (threshold, cover), missing_left = np.empty((2, count)), np.empty(count, bool)
    value = np.empty((count, used.sum()))
    # Tree by tree, so that its interleaved fields come from memory once.
    for tree, own in zip(trees, map(slice, first[:-1], first[1:]), strict=True):
        left[own], right[own], feature[own] = tree.children_left, tree.children_right, tree.feature
        threshold[own], missing_left[own] = widen_threshold(tree.threshold), tree.missing_go_to_left
        cover[own], slots = tree.weighted_n_node_samples, tree.value.reshape(tree.node_count, -1)
        np.multiply(slots if used.all() else slots[:, used], scale, out=value[own])
    nodes = Tree(left, right, feature, threshold, value, missing_left, cover=cover)
    return lay_out(nodes, first[:-1], trees[0].n_features, offset, output)


def _read_forest(model: Any) -> Ensemble:
    members = getattr(model, "estimators_", [model])
    if getattr(model, "is_categorical_", None) is not None and np.any(model.is_categorical_):
        raise NotAForest("scikit-learn does not publish the category sets of this tree's splits.")
    return Ensemble(_read_trees(members, 1 / len(members), np.zeros(members[0].tree_.n_classes.sum())))


def _read_gradient_boosting(model: Any) -> Ensemble:
    if model.init_ != "zero" and not type(model.init_).__name__.startswith("Dummy"):
        raise NotAForest("This gradient boosting starts from another estimator's predictions.")
    rounds, outputs = model.estimators_.shape
    classifies = hasattr(model, "classes_")
    # The exponential loss fits half the log-odds.
    scale = 2.0 if model.loss == "exponential" else 1.0
    offset = np.zeros(outputs)
    if model.init_ != "zero" and not classifies:
        offset += model.init_.constant_.ravel()
    elif model.init_ != "zero":
        if model.init_.strategy != "prior":
            raise NotAForest("This gradient boosting starts from another estimator's predictions.")
        tiny = np.finfo(np.float64).eps
        logs = np.log(np.clip(model.init_.class_prior_, tiny, 1 - tiny))
        offset += np.diff(logs) if outputs == 1 else logs - logs.mean()
    output = np.tile(np.arange(outputs), rounds)
    forest = _read_trees(model.estimators_.ravel(), model.learning_rate * scale, offset, output)
    return Ensemble(forest, _link(model, outputs))


def _read_histogram_boosting(model: Any) -> Ensemble:
    # scikit-learn has no public way to these trees. If a version moves them, the model is a black box.
    try:
        predictors = [predictor for stage in model._predictors for predictor in stage]
        table = np.concatenate([predictor.nodes for predictor in predictors])
        offset = np.ravel(model._baseline_prediction).astype(np.float64)
        bitsets = np.concatenate([predictor.raw_left_cat_bitsets for predictor in predictors])
        sets_before = starts(np.array([len(predictor.raw_left_cat_bitsets) for predictor in predictors]))
        columns, levels = np.arange(model.n_features_in_), {}
        if model.is_categorical_ is not None:
            # It moves the columns of categories to the front, and codes them in sorted order.
            columns = np.argsort(~model.is_categorical_, kind="stable")
            found = model._preprocessor.named_transformers_["encoder"].categories_
            levels = dict(zip(columns.tolist(), found, strict=False))
    except (AttributeError, KeyError) as error:
        raise NotAForest(
            "This version of scikit-learn stores histogram boosting in an unknown way."
        ) from error
    if not isinstance(model.loss, str):
        raise NotAForest("This histogram boosting has a loss of its own.")
    sizes = np.array([len(predictor.nodes) for predictor in predictors])
    nodes = Tree(
        left=np.where(table["is_leaf"], -1, table["left"].astype(np.intp)),
        right=table["right"],
        feature=columns[table["feature_idx"]],
        threshold=table["num_threshold"],
        value=table["value"],
        missing_left=table["missing_go_to_left"],
        cover=table["count"],
    )
    holders = np.flatnonzero(table["is_categorical"] & (nodes.left >= 0))
    words = bitsets[np.repeat(sets_before[:-1], sizes)[holders] + table["bitset_idx"][holders]]
    sets = BitSets(holders, np.full(len(holders), bitsets.shape[1]), words.ravel())
    output = np.arange(len(predictors)) % len(offset)
    forest = lay_out(nodes, starts(sizes)[:-1], len(columns), offset, output, sets)
    return Ensemble(forest, _link(model, len(offset)), levels=levels)


def _link(model: Any, outputs: int) -> Link:
    if hasattr(model, "classes_"):
        return "logit" if outputs == 1 else "softmax"
    return "log" if model.loss in ("poisson", "gamma") else "identity"


#: By class name, less "Classifier" or "Regressor".
READERS: dict[str, Callable[[Any], Ensemble]] = {
    **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _read_forest),
    "GradientBoosting": _read_gradient_boosting,
    "HistGradientBoosting": _read_histogram_boosting,
}
