"""Distances between a batch's histograms and a mixture of the classes' histograms, and the nearest mixture."""

import numpy as np

from glasswork.core.errors import check_choice
from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.quantify.solvers import minimise, minimise_quadratic

DIVERGENCES = ("hellinger", "topsoe")
# Keeps the slope finite in a bin that no class fills.
_FLOOR = 1e-14
_CELLS_AT_ONCE = 1 << 16


def match(components: Array, observed: Array, divergence: str) -> Array:
    """For each sample, the mixture of `components` nearest to `observed`, summed over channels.

    `components` is classes × channels × bins and `observed` is samples × channels × bins.
    """
    check_choice("divergence", divergence, DIVERGENCES)
    classes = len(components)
    flat = components.reshape(classes, -1) + _FLOOR
    pairs = (flat[:, None] * flat).reshape(classes**2, -1)
    measure = _hellinger if divergence == "hellinger" else _topsoe
    even = np.full(classes, 1 / classes)
    # Least squares, weighted as a chi-square, is close to the answer and saves half the steps.
    weighted = flat / flat.mean(axis=0).clip(1e-6 * flat.max())

    def solve(seen: Array) -> Array:
        prepared = np.sqrt(seen) if divergence == "hellinger" else seen + _FLOOR

        def derivatives(shares: Array, live: Array) -> tuple[Array, Array, Array]:
            mixed = (shares @ flat).reshape(len(live), *seen.shape[1:])
            loss, slope, bend = measure(prepared if len(live) == len(seen) else prepared[live], mixed)
            hessian = bend.reshape(len(live), -1) @ pairs.T
            return loss, slope.reshape(len(live), -1) @ flat.T, hessian.reshape(-1, classes, classes)

        rough = minimise_quadratic(weighted @ flat.T, seen.reshape(len(seen), -1) @ weighted.T, even)
        return minimise(derivatives, 0.98 * rough + 0.02 * even)

    size = max(16, _CELLS_AT_ONCE // flat.shape[1])
    return np.concatenate([solve(observed[part]) for part in blocks(len(observed), size)])


def _hellinger(root_seen: Array, mixed: Array) -> tuple[Array, Array, Array]:
    """The sum over channels of ‖√seen − √mixed‖, with its slope and curvature in each bin.

    The curvature leaves out the outer root's, which is negative, so that every Newton step goes downhill.
    """
    root = np.sqrt(mixed)
    slope = root - root_seen
    distance = np.sqrt(np.einsum("scb,scb->sc", slope, slope) + 1e-20)[..., None]
    np.divide(0.5 / distance, root, out=root)
    slope *= root
    root *= root_seen
    mixed *= 2
    root /= mixed
    return distance.sum(axis=(1, 2)), slope, root


def _topsoe(seen: Array, mixed: Array) -> tuple[Array, Array, Array]:
    """Twice the Jensen–Shannon divergence, summed over channels, with its slope and curvature in each bin."""
    middle = (seen + mixed) / 2
    slope = np.log(mixed / middle)
    return (seen * np.log(seen / middle) + mixed * slope).sum(axis=(1, 2)), slope, seen / (2 * mixed * middle)
