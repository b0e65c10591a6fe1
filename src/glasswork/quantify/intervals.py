"""Intervals for the prevalences of the population behind a batch.

Under prior shift, the batch's mean of any statistic is the mixture of its means in the classes. So each class
has a linear function of the statistic whose mean is its prevalence, whatever the calibration. An interval
holds every prevalence that this mean does not reject, with the variance that the batch and the held-out rows
would have if that prevalence were true. With two classes this is Fieller's interval; with a perfect classifier,
Wilson's.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from glasswork.core.types import Array
from glasswork.quantify.solvers import normalise

# Standard errors by which a classifier must beat chance. Cross-validated noise is wider than it looks.
_BEATS_CHANCE = 3.5


class Inversion(NamedTuple):
    """`blind` marks the classes that the scores cannot tell from a mixture of the others."""

    value: Array
    low: Array
    high: Array
    covariance: Array
    blind: Array


def normal_quantile(confidence: float) -> float:
    return float(ndtri((1 + confidence) / 2))


def wilson(
    share: Array, rows: Array | float, confidence: float, scatter: Array | float = 0.0
) -> tuple[Array, Array]:
    """Wilson's interval for a share that is as uncertain as a count among `rows` rows.

    `scatter` is further variance that stays the same whichever value is supposed true.
    """
    squared = normal_quantile(confidence) ** 2
    pull = squared / rows
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4 + squared * scatter * (1 + pull))
    return ((share + pull / 2 - reach) / (1 + pull)).clip(0, 1), (
        (share + pull / 2 + reach) / (1 + pull)
    ).clip(0, 1)


def sum_zero_basis(classes: int) -> Array:
    """Classes × (classes − 1): orthonormal directions within the simplex."""
    return np.linalg.qr(np.eye(classes)[:, 1:] - np.eye(classes)[:, :1])[0]


def invert(held_out: Array, codes: Array, mean: Array, rows: int, confidence: float) -> Inversion:
    """Prevalences from a statistic's `mean` over a batch of `rows`, and its values on the held-out rows."""
    counts = np.bincount(codes)
    classes = len(counts)
    by_class = [held_out[codes == code] for code in range(classes)]
    means = np.array([np.ones(len(values)) @ values for values in by_class]) / counts[:, None]
    basis, identity = sum_zero_basis(classes), np.eye(classes)
    left, sizes, right = np.linalg.svd(basis.T @ means, full_matrices=False)
    unmix = (right.T * np.where(sizes > 1e-9, 1 / np.maximum(sizes, 1e-9), 0)) @ (basis @ left).T
    unmixed = 1 / classes + (np.vstack([means, mean]) - means.mean(axis=0)) @ unmix
    centre, unresolved = unmixed[-1], np.abs(unmixed[:-1].diagonal() - 1) > 1e-4

    # Each class gains one imagined row that looks like another class, so that a faultless few prove little.
    spread = np.empty((classes, classes, classes))
    for code, values in enumerate(by_class):
        deviations, confusions = (values - means[code]) @ unmix, identity - identity[code]
        spread[code] = (deviations.T @ deviations + confusions.T @ confusions / (classes - 1)) / max(
            len(values) - 1, 1
        )
    own_spread = np.einsum("ckk->kc", spread)

    value = normalise(centre.clip(0, 1), np.full(classes, 1 / classes))
    inner = 0.98 * value + 0.02 / classes
    covariance = np.tensordot(inner / rows + inner**2 / counts, spread, 1)
    covariance += (np.diag(inner) - np.outer(inner, inner)) / rows
    # How the other classes give way when one is supposed larger: mostly those that it is confused with.
    direction = covariance / covariance.diagonal()[:, None]

    def variance(share: Array) -> Array:
        others = ((value + direction * (share - value)[..., None]).clip(0) + 1e-12) * (1 - identity)
        mix = others * ((1 - share) / others.sum(axis=-1))[..., None] + identity * share[..., None]
        return ((mix / rows + mix**2 / counts) * own_spread).sum(axis=-1) + share * (1 - share) / rows

    z, anchor = normal_quantile(confidence), centre.clip(0, 1)
    # A mean far outside the simplex would reject every prevalence, and an empty interval is false confidence.
    margin = z * np.sqrt(variance(anchor)) / 2
    centre = centre.clip(-margin, 1 + margin)
    inside, outside = np.stack([anchor, anchor]), np.repeat([[0.0], [1.0]], classes, axis=1)
    inside = np.where((centre - outside) ** 2 <= z**2 * variance(outside), outside, inside)
    for _ in range(20):
        middle = (inside + outside) / 2
        accepted = (centre - middle) ** 2 <= z**2 * variance(middle)
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)

    noise = np.where(unresolved, np.inf, (direction**2 * own_spread / counts).sum(axis=1))
    blind = (noise * z**2 >= 1) | (noise * _BEATS_CHANCE**2 >= 1).all()
    low = np.where(blind, 0.0, outside[0])
    return Inversion(value, low, np.where(blind, 1 - low.sum(), outside[1]).clip(0, 1), covariance, blind)
