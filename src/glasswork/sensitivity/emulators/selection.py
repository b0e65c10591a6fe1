"""What keeps a leave-one-out error honest: no run is judged by terms or hyperparameters that it helped to choose."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from glasswork.core.seeds import generator
from glasswork.core.types import Array

Choice = TypeVar("Choice")
#: The most runs that terms and hyperparameters are chosen on.
MOST_STUDIED = 400
_MOST_COMPONENTS = 12


def choose_and_judge(
    count: int,
    choose: Callable[[Array, Choice | None], Choice],
    leave_out: Callable[[Choice], Array],
    seed: int,
) -> tuple[Choice, Array]:
    """The choice made on the runs, and each run's leave-one-out residual under a choice made without it.

    `choose(rows, earlier)` makes a choice on some rows; `leave_out(choice)` gives all runs' residuals under it.
    """
    shuffled = generator(seed, "folds").permutation(count)
    chosen = choose(np.sort(shuffled[:MOST_STUDIED]), None)
    residuals = leave_out(chosen)
    if count >= 1.5 * MOST_STUDIED:
        residuals[shuffled[:MOST_STUDIED]] = np.nan
        return chosen, residuals
    for fold in np.array_split(shuffled, min(count, 10 if count <= 150 else 5)):
        rest = shuffled[~np.isin(shuffled, fold)][:MOST_STUDIED]
        residuals[fold] = leave_out(choose(np.sort(rest), chosen))[fold]
    return chosen, residuals


def leading(targets: Array, share: float) -> Array:
    """Many centred outputs as the few principal components that hold `share` of their variance."""
    if targets.shape[1] == 1:
        return targets
    left, singular, _ = np.linalg.svd(targets, full_matrices=False)
    count = int(np.searchsorted(np.cumsum(singular**2), share * (singular**2).sum())) + 1
    return (left * singular)[:, : min(count, _MOST_COMPONENTS)]
