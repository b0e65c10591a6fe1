"""How far estimated prevalences are from the true ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_count, unknown
from glasswork.core.types import Array
from glasswork.quantify.probabilities import in_class_order


def _divergence(true: Array, estimated: Array) -> Array:
    return (true * np.log(true / estimated)).sum(axis=-1)


def _relative(true: Array, estimated: Array) -> Array:
    return (np.abs(estimated - true) / true).mean(axis=-1)


_FORMULAS: dict[str, Callable[[Array, Array], Array]] = {
    "ae": lambda true, estimated: np.abs(estimated - true).mean(axis=-1),
    "nae": lambda true, estimated: np.abs(estimated - true).sum(axis=-1) / (2 - 2 * true.min(axis=-1)),
    "rae": _relative,
    "nrae": lambda true, estimated: (
        _relative(true, estimated) * true.shape[-1] / (true.shape[-1] - 2 + 1 / true.min(axis=-1))
    ),
    "se": lambda true, estimated: ((estimated - true) ** 2).mean(axis=-1),
    "kld": _divergence,
    "nkld": lambda true, estimated: np.tanh(_divergence(true, estimated) / 2),
    "nmd": lambda true, estimated: np.abs((estimated - true).cumsum(axis=-1)[..., :-1]).mean(axis=-1),
    "bias": lambda true, estimated: estimated - true,
}
#: The names of the errors. Each but "bias" may also be spelled with an "m" for mean, as in "mae".
ERRORS = tuple(_FORMULAS)
_SMOOTHED = {"rae", "nrae", "kld", "nkld"}


def error_name(name: str) -> str:
    """The error's own name, without the "m" for mean."""
    key = str(name).lower()
    if key.removeprefix("m") not in _FORMULAS:
        raise unknown("error", name, [*(f"m{known}" for known in ERRORS[:-2]), *ERRORS])
    return key.removeprefix("m")


def sample_errors(name: str, true: Any, estimated: Any, *, sample_size: int | None = None) -> Array:
    """Each sample's error, from prevalences that are samples × classes (or one sample's).

    Errors: absolute "ae", relative "rae", squared "se", Kullback–Leibler "kld", their forms normalised to [0, 1]
    "nae", "nrae" and "nkld", the match distance for ordered classes "nmd", and "bias", which is estimated minus
    true for each class. Relative errors and divergences first smooth both sides by 1 / (2 × `sample_size`), so
    they stay finite when a class is absent. A dict or Series is taken in the sorted order of its labels.
    """
    key = error_name(name)
    true, estimated = (np.asarray(in_class_order(side), dtype=float) for side in (true, estimated))
    if true.shape != estimated.shape or not true.ndim:
        raise GlassworkError(
            f"True and estimated prevalences need one shape; got {true.shape} and {estimated.shape}."
        )
    if key in _SMOOTHED:
        check_count("sample_size", sample_size)
        added = 0.5 / (sample_size or 1)
        true, estimated = ((side + added) / (1 + added * true.shape[-1]) for side in (true, estimated))
    return _FORMULAS[key](true, estimated)
