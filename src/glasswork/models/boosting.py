"""Training LightGBM on several folds in step, from one binned table."""

from collections.abc import Callable, Sequence
from typing import Any

import lightgbm
import numpy as np

from glasswork.core.losses import Loss
from glasswork.core.protocols import Split
from glasswork.core.types import Array

_OBJECTIVES = {"squared": "l2", "absolute": "l1", "logit": "binary", "softmax": "multiclass"}
_ROUNDS_BETWEEN_CHECKS = 5
_LEAST_GAIN = 1e-4


def settings(loss: Loss, truth: Array, seed: int) -> dict[str, Any]:
    """LightGBM's settings for one quiet, repeatable thread."""
    return {
        "objective": _OBJECTIVES[loss],
        "num_class": truth.shape[1] if loss == "softmax" else 1,
        "seed": seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    }


def labels(loss: Loss, truth: Array) -> Array:
    return truth.argmax(axis=1) if loss == "softmax" else truth[:, 0]


def boost_together(
    binned: lightgbm.Dataset,
    splits: Sequence[Split],
    params: Sequence[dict[str, Any]],
    *,
    most_rounds: int,
    patience: int,
    starts: Sequence[Array] | None = None,
    check: Callable[[], None] = lambda: None,
) -> tuple[list[str], int]:
    """The text of one booster a split, and their number of rounds.

    All stop at the round where their summed held-out loss is least. Stopping each at its own best round would
    fit that fold's noise, and flatter its predictions. A split with no held-out rows follows the others.
    `starts` holds each split's raw scores to boost from, for all rows.
    """
    boosters, sizes = [], []
    for position, ((train, test), own) in enumerate(zip(splits, params, strict=True)):
        parts = []
        for rows in (np.sort(train), np.sort(test)):
            if len(rows):
                parts.append(binned.subset(rows).construct())
                if starts is not None:
                    parts[-1].set_init_score(starts[position][rows].ravel(order="F"))
        boosters.append(lightgbm.Booster(own, parts[0]))
        if len(test):
            boosters[-1].add_valid(parts[1], "held out")
        sizes.append(len(test))

    best_loss, best_round, last_gain = np.inf, 0, 0
    for done in range(_ROUNDS_BETWEEN_CHECKS, most_rounds + 1, _ROUNDS_BETWEEN_CHECKS):
        for booster in boosters:
            for _ in range(_ROUNDS_BETWEEN_CHECKS):
                check()
                booster.update()
        loss = sum(
            size * booster.eval_valid()[0][2] for size, booster in zip(sizes, boosters, strict=True) if size
        )
        if loss < best_loss * (1 - _LEAST_GAIN):
            last_gain = done
        if loss < best_loss:
            best_loss, best_round = loss, done
        if done - last_gain >= patience:
            break
    return [booster.model_to_string(num_iteration=best_round) for booster in boosters], best_round
