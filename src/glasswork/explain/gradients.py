"""Integrated gradients and DeepLIFT, averaged over the rows of a background.

Both credit a column with its change from a background row times a multiplier. For DeepLIFT that is the
network's chord between the two rows. For integrated gradients it is the mean slope along the line between
them, taken here as the mean chord of short pieces of the line, so that the parts add up exactly.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.model import Model, Term
from glasswork.core.parallel import map_blocks, one_thread
from glasswork.core.progress import progress
from glasswork.core.types import Array

METHODS = ("integrated_gradients", "deeplift")
_PIECES = 32
_CELLS_A_BLOCK = 2**15


def gradient_contributions(
    model: Model,
    frame: pd.DataFrame,
    background: pd.DataFrame,
    outputs: Array,
    *,
    method: str,
    n_jobs: int = -1,
) -> tuple[Array, Array]:
    """Rows × features of contributions to each row's raw output in `outputs`, and the base that they add to."""
    check_choice("method", method, METHODS)
    structure = model.structure
    if structure is None or not all(hasattr(term.engine, "gradient") for term in structure.terms):
        raise GlassworkError(
            f"method={method!r} needs a model with gradients: a network, a linear or spline model, or a Gaussian "
            'process, with no trees in it. Use method="shap".'
        )
    bases = structure.raw(background).mean(axis=0)
    wanted = np.eye(len(bases))[outputs]
    values = np.zeros(frame.shape)
    with one_thread():
        for term in structure.terms:
            mix = wanted if term.weight is None else wanted @ term.weight.T
            np.add.at(values.T, term.source, _of_term(term, frame, background, mix, method, n_jobs).T)
    return values, bases[outputs]


def _of_term(
    term: Term, frame: pd.DataFrame, background: pd.DataFrame, mix: Array, method: str, n_jobs: int
) -> Array:
    engine, rows, references = term.engine, term.encode(frame), term.encode(background)
    if hasattr(engine, "parts"):  # An additive model gives each column its own change, on any path.
        return np.einsum("rco,ro->rc", engine.parts(rows) - engine.parts(references).mean(axis=0), mix)
    if np.isnan(rows).any() or np.isnan(references).any():
        raise GlassworkError(f'method={method!r} cannot follow a line through a gap. Use method="shap".')
    count = len(references)

    def explain(block: slice) -> Array:
        ends = np.repeat(rows[block], count, axis=0)
        starts = np.tile(references, (len(ends) // count, 1))
        mixes = np.repeat(mix[block], count, axis=0)
        if hasattr(engine, "multipliers"):
            parts = _by_chords(engine, starts, ends, mixes, 1 if method == "deeplift" else _PIECES)
        else:
            parts = _by_slopes(engine, starts, ends, mixes)
        advance(block.stop - block.start)
        return parts.reshape(-1, count, rows.shape[1]).mean(axis=1)

    with progress("Explaining", len(rows)) as advance:
        found = map_blocks(
            explain, len(rows), n_jobs, max(1, min(_CELLS_A_BLOCK // references.size, 1024 // count))
        )
    return np.concatenate(found) if found else np.zeros(rows.shape)


def _by_chords(network: Any, starts: Array, ends: Array, mixes: Array, pieces: int) -> Array:
    change = ends - starts
    stops = (starts + share * change for share in np.linspace(0, 1, pieces + 1))
    return change / pieces * sum(network.multipliers(far, near, mixes) for near, far in pairwise(stops))


def _by_slopes(engine: Any, starts: Array, ends: Array, mixes: Array) -> Array:
    """Gauss–Legendre quadrature. The little that it leaves over is shared out by size."""
    change, parts = ends - starts, np.zeros(starts.shape)
    for output in np.flatnonzero(mixes.any(axis=0)):
        for node, weight in zip(*np.polynomial.legendre.leggauss(_PIECES), strict=True):
            parts += (
                weight / 2 * mixes[:, [output]] * engine.gradient(starts + (node + 1) / 2 * change, output)
            )
    parts *= change
    left_over = ((engine.raw(ends) - engine.raw(starts)) * mixes).sum(axis=1) - parts.sum(axis=1)
    sizes = np.abs(parts).sum(axis=1)
    return parts + np.abs(parts) * (left_over / np.where(sizes > 0, sizes, 1))[:, None]
