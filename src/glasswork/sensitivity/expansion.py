"""HDMR from any runs: the output as a sum of functions of one input and of two."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice, check_count, check_share
from glasswork.core.types import Array, Table
from glasswork.sensitivity.conditional_means import centred
from glasswork.sensitivity.dependence import middle_ranks
from glasswork.sensitivity.intervals import critical
from glasswork.sensitivity.results import Estimate, Indices
from glasswork.sensitivity.runs import as_runs

#: The most functions of each input that pairs are made of.
_PAIR_DEGREE = 5
_ROUNDS = 4


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Hdmr(Indices):
    """Shares of the variance by term: every input, then the pairs that matter.

    Attributes:
        share: The term's covariance with the output. These add up to `explained`.
        structural: The term's own variance.
        correlative: The rest of its share, which it owes to dependence among the inputs.
        explained: The share of the variance that all terms together explain.
    """

    share: Array
    share_interval: Array
    structural: Array
    structural_interval: Array
    correlative: Array
    explained: Array

    TITLE = "HDMR terms"
    MEASURES = {"share": "Share", "structural": "Structural", "correlative": "Correlative"}  # noqa: RUF012
    CHARTED = ("structural", "share")

    def remarks(self) -> list[str]:
        least = "at least " * (self.outputs is not None)
        return [
            f"The terms explain {least}{np.nanmin(self.explained):.1%} of the variance.",
            *super().remarks(),
        ]


def hdmr(
    X: Table, y: Any = None, *, inputs: Any = None, order: int = 2, degree: int = 10, confidence: float = 0.95
) -> Hdmr:
    """High-dimensional model representation, with the variance split as in ANCOVA. The inputs may be dependent.

    Terms are least-squares polynomials (for levels, contrasts), and only significant ones are kept.

    Args:
        order: 1 for single inputs only, 2 for pairs as well.
        degree: The highest degree in one input. It is lowered where rows are few.
    """
    check_share("confidence", confidence)
    check_choice("order", order, (1, 2))
    check_count("degree", degree)
    data = as_runs(X, y, inputs)
    values, outputs = centred(data)
    count, width = values.shape
    if count < 3 * width:
        raise GlassworkError(
            f"HDMR of {width} inputs needs {3 * width} runs or more; got {count}. Use emulate."
        )
    most = min(degree, count // (3 * width))
    bases = [
        _basis(column, each.nominal, most)
        for column, each in zip(values.T, data.inputs.marginals, strict=True)
    ]
    fits = [
        _expand(bases, output, order) if varies else None
        for output, varies in zip(outputs, data.varies, strict=True)
    ]
    terms = [(column,) for column in range(width)] + sorted(
        {term for fit in fits if fit for term in fit[1] if len(term) > 1}
    )
    found = np.full((len(outputs), 4, len(terms)), np.nan)
    for row, fit in enumerate(fits):
        if fit:
            found[row] = _shares(*fit, terms, outputs[row])
    share, share_error, structural, structural_error = found.transpose(1, 0, 2)
    # What a pair loses to its inputs' own functions by chance.
    lost = np.abs(structural) * [
        sum(len(bases[column]) for column in term) * (len(term) > 1) / count for term in terms
    ]
    share_error, structural_error = share_error + lost, structural_error + lost
    measures: dict[str, Any] = {
        "share": Estimate.around(share, critical(confidence) * share_error),
        "structural": Estimate.around(structural, critical(confidence) * structural_error),
        "correlative": share - structural,
        "explained": share.sum(axis=1),
    }
    names = tuple(" × ".join(data.inputs.names[column] for column in term) for term in terms)
    return Hdmr.build(data, names, confidence, [], measures)


def _basis(column: Array, nominal: bool, degree: int) -> Array:
    """Functions × rows of one input: centred, orthogonal on these rows, each of unit variance."""
    if nominal:
        counts = np.bincount(column.astype(np.intp))
        raw = list(column == np.argsort(-counts, kind="stable")[: 3 * degree, None])
    else:
        gaps = ~np.isfinite(column)
        filled = np.where(gaps, 0.0 if gaps.all() else np.median(column[~gaps]), column)
        # The line is in the input's own units; curves are in its ranks, which outliers cannot bend.
        curves = np.polynomial.legendre.legvander(2 * middle_ranks(filled) - 1, degree).T
        raw = [filled - filled.mean(), *[gaps] * int(gaps.any()), *curves[2:], *curves[1:2] * (degree > 3)]
    basis, size = np.ones((len(raw) + 1, len(column))), 1
    for function in raw:
        rest = function - basis[:size] @ function @ basis[:size] / len(column)
        if rest @ rest > 1e-9 * np.square(function, dtype=float).sum():
            basis[size], size = rest / rest.std(), size + 1
    return basis[1:size]


def _expand(bases: list[Array], output: Array, order: int) -> tuple[Array, list[tuple[int, ...]]]:
    """The functions worth keeping, as functions × rows, and the term that each belongs to."""
    count = len(output)
    functions = np.concatenate(bases)
    owners: list[tuple[int, ...]] = [(column,) for column, basis in enumerate(bases) for _ in basis]
    low = np.concatenate([basis[:_PAIR_DEGREE] for basis in bases])
    source = np.concatenate(
        [np.full(len(basis[:_PAIR_DEGREE]), column) for column, basis in enumerate(bases)]
    )
    untried = source[:, None] < source
    bar = 2 * np.log(untried.sum() + 10) + 2
    for _ in range(_ROUNDS * (order > 1)):
        residual = output - _solve(functions, output)[0] @ functions
        weighted = low * residual
        strength = (
            (weighted @ low.T) ** 2
            / np.maximum(weighted**2 @ (low**2).T, 1e-16 * (output @ output))
            * untried
        )
        room = min(count // 2 - len(functions), int((strength > bar).sum()), 100)
        if room <= 0:
            break
        pairs = np.unravel_index(np.argsort(-strength, axis=None)[:room], strength.shape)
        untried[pairs] = False
        products = low[pairs[0]] * low[pairs[1]]
        for product, one, other in zip(products, source[pairs[0]], source[pairs[1]], strict=True):
            # A pair's term holds nothing that its two inputs can do alone.
            alone = np.concatenate([bases[one], bases[other]])
            product -= product.mean() + _solve(alone, product)[0] @ alone
            owners.append((int(one), int(other)))
        functions = np.concatenate([functions, products])
    # One at a time, so that of two functions that stand in for each other, one stays.
    weights, inverse = _solve(functions, output)
    noise = max(
        ((output - weights @ functions) ** 2).sum() / max(count - len(functions) - 1, 1), 1e-12 * output.var()
    )
    kept = np.ones(len(functions), dtype=bool)
    while kept.any():
        gain = np.where(kept, weights**2 / np.maximum(inverse.diagonal(), 1e-300), np.inf)
        if gain[weakest := gain.argmin()] > 4 * noise:
            break
        pivot, kept[weakest] = inverse[weakest] / inverse[weakest, weakest], False
        weights, inverse = weights - weights[weakest] * pivot, inverse - np.outer(inverse[weakest], pivot)
    return functions[kept], [owner for owner, keep in zip(owners, kept, strict=True) if keep]


def _solve(functions: Array, output: Array) -> tuple[Array, Array]:
    """Least-squares weights, and the inverse Gram matrix. A trace of ridge keeps copies of a column solvable."""
    inverse = np.linalg.inv(functions @ functions.T + 1e-8 * len(output) * np.eye(len(functions)))
    return inverse @ (functions @ output), inverse


def _shares(
    functions: Array, owners: list[tuple[int, ...]], terms: list[tuple[int, ...]], output: Array
) -> Array:
    """Each term's share and structural part, each followed by its standard error from the influence function."""
    count, whole = len(output), output @ output
    weights, inverse = _solve(functions, output)
    residual = output - weights @ functions
    member = np.array([[owner == term for owner in owners] for term in terms], dtype=float).reshape(
        len(terms), -1
    )
    parts = (member * weights) @ functions
    # A pair was made orthogonal to its inputs on these very rows, which moves some of it to them by chance.
    within = np.array(
        [[len(pair) > len(term) and term[0] in pair for pair in terms] for term in terms], dtype=float
    )
    leaked = within @ parts
    noise = (residual @ residual) / (count - len(functions)) + 2 * leaked.var(axis=1)
    found = []
    for partner, times in ((output, 1), (parts, 2)):
        value = np.vecdot(parts, partner) / whole
        through_weights = (member * (partner @ functions.T)) @ inverse @ functions
        influence = parts * partner + times * residual * through_weights - value[:, None] * output**2
        influence += times * leaked * parts - (2 - times) * parts * (within.T @ parts)
        # Functions too weak to be kept may hold about this much.
        unseen = (4 + member.sum(axis=1)) * noise / whole
        found += [value, np.hypot(np.sqrt(np.vecdot(influence, influence)) / whole, unseen)]
    return np.array(found)
