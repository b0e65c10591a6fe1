"""The rows to quantify: one batch of any size, or many samples drawn from one pool.

Scores are rows × copies × columns, with a copy for each fold's model. A quantifier gives a function of one
copy's scores, and gets back its mean, histogram or likelihood for each sample. Averaging that function over the
copies, and not the scores themselves, gives it exactly the distribution that the held-out rows showed.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from tempfile import SpooledTemporaryFile

import numpy as np
from scipy import sparse

from glasswork.core.parallel import blocks
from glasswork.core.types import Array
from glasswork.quantify.solvers import Derivatives

#: From scores, rows × columns, to rows × anything.
OfRows = Callable[[Array], Array]

_CELLS_AT_ONCE = 1 << 19
_BYTES_IN_MEMORY = 1 << 25
# From about this many statistics a row, a dense product beats a sparse one.
_WIDE = 48


class Batches(ABC):
    """Samples of scored rows."""

    @property
    @abstractmethod
    def count(self) -> int:
        """How many samples there are."""

    @abstractmethod
    def mean(self, statistic: OfRows, width: int = 1) -> Array:
        """Samples × statistics. Give `width`, the number of statistics, if it is large."""

    @abstractmethod
    def histograms(self, cells_of: OfRows, size: int) -> Iterator[Array]:
        """For a few samples at a time, the share of rows in each of `size` cells. A row may be in several."""

    @abstractmethod
    def likelihood(self, of_classes: OfRows) -> Derivatives:
        """The negative log-likelihood of mixtures, from each row's likelihood under each class."""


class Spool:
    """Arrays kept in memory while they are small, and in a nameless temporary file beyond that."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, block: Array) -> int:
        offset = self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(block, dtype=float).data)
        return offset

    def get(self, offset: int, shape: tuple[int, ...]) -> Array:
        block = np.empty(shape)
        self._file.seek(offset)
        self._file.readinto(block.data)
        return block


class Stream(Batches):
    """One batch, which can be read many times in bounded memory."""

    def __init__(self, *scores: Array, spool: Spool | None = None) -> None:
        self.rows = 0
        self._spool = spool or Spool()
        self._parts: list[tuple[int, tuple[int, ...]]] = []
        for block in scores:
            self.append(block)

    def append(self, scores: Array) -> None:
        """Add rows × copies × columns, or rows × columns."""
        scores = scores[:, None] if scores.ndim == 2 else scores
        for part in blocks(len(scores), max(1, _CELLS_AT_ONCE // scores.shape[1] // scores.shape[2])):
            self._parts.append((self._spool.put(scores[part]), scores[part].shape))
        self.rows += len(scores)

    def absorb(self, other: "Stream") -> None:
        """Add the rows of a stream that shares this one's spool."""
        self._parts += other._parts
        self.rows += other.rows

    def __iter__(self) -> Iterator[Array]:
        return (self._spool.get(*part) for part in self._parts)

    @property
    def count(self) -> int:
        return 1

    def mean(self, statistic: OfRows, width: int = 1) -> Array:
        total = sum(
            np.ones(len(means)) @ means for block in self for _, means in _row_means(statistic, block, width)
        )
        return np.atleast_2d(total) / self.rows

    def histograms(self, cells_of: OfRows, size: int) -> Iterator[Array]:
        total = sum(
            np.bincount(_apply(cells_of, block).ravel(), minlength=size) / block.shape[1] for block in self
        )
        yield np.atleast_2d(total) / self.rows

    def likelihood(self, of_classes: OfRows) -> Derivatives:
        stored = Stream()
        for block in self:
            stored.append(_likelihoods(of_classes, block))

        def derivatives(shares: Array, live: Array) -> tuple[Array, Array, Array]:
            parts = [
                _mixture(block, np.arange(len(block), dtype=np.uint32)[None], shares) for block in stored
            ]
            loss, gradient, hessian = (np.sum(terms, axis=0) for terms in zip(*parts, strict=True))
            return loss, gradient, hessian

        return derivatives


class Resampled(Batches):
    """Samples of one pool: `index` is samples × rows a sample. Each row's statistic is computed once."""

    def __init__(self, scores: Array, index: Array) -> None:
        self._scores, self._index = scores, np.ascontiguousarray(index, dtype=np.int32)

    @property
    def count(self) -> int:
        return len(self._index)

    @cached_property
    def _members(self) -> sparse.csr_array:
        """Samples × pool. A row drawn twice is two entries, which products add up."""
        size = self._index.shape[1]
        starts = np.arange(self.count + 1, dtype=np.int32) * size
        shape = (self.count, len(self._scores))
        return sparse.csr_array((np.ones(self._index.size), self._index.ravel(), starts), shape=shape)

    def mean(self, statistic: OfRows, width: int = 1) -> Array:
        parts = _row_means(statistic, self._scores, width)
        if width < _WIDE:
            means = np.concatenate([means for _, means in parts])
            # SciPy's product with one vector is several times faster a column than its product with a few.
            few = means.shape[1] <= 4
            total = (
                np.column_stack([self._members @ one for one in means.T]) if few else self._members @ means
            )
        else:
            by_row, total = self._members.tocsc(), np.zeros((self.count, width))
            for rows, means in parts:
                total += by_row[:, rows].toarray().astype(means.dtype) @ means
        return total / self._index.shape[1]

    def histograms(self, cells_of: OfRows, size: int) -> Iterator[Array]:
        from glasswork.quantify.kernels import count_cells

        cells = _apply(cells_of, self._scores).reshape(len(self._scores), -1).astype(np.uint32)
        for part in blocks(self.count, max(1, _CELLS_AT_ONCE // size)):
            index = self._index[part].view(np.uint32)
            counts = np.zeros((len(index), size), dtype=np.int32)
            count_cells(cells, index, counts)
            yield counts / (index.shape[1] * self._scores.shape[1])

    def likelihood(self, of_classes: OfRows) -> Derivatives:
        pool = _likelihoods(of_classes, self._scores)
        return lambda shares, live: _mixture(pool, self._index[live].view(np.uint32), shares)


def _apply(function: OfRows, scores: Array) -> Array:
    rows, copies, columns = scores.shape
    return function(scores.reshape(-1, columns)).reshape(rows, copies, -1)


def _row_means(statistic: OfRows, scores: Array, width: int) -> Iterator[tuple[slice, Array]]:
    """Each row's statistics, averaged over its copies, a block of rows at a time."""
    copies = scores.shape[1]
    for rows in blocks(len(scores), max(512, _CELLS_AT_ONCE // width)):
        block = scores[rows]
        total = sum(statistic(block[:, copy]) for copy in range(copies))
        yield rows, np.reshape(total, (len(block), -1)) / copies


def _likelihoods(of_classes: OfRows, scores: Array) -> Array:
    """Each row scaled to sum to 1 and kept above zero, as the kernel needs. Scaling leaves the maximum in place."""
    values = _apply(of_classes, scores) + 1e-300
    return np.maximum(values / (values @ np.ones(values.shape[2]))[..., None], 1e-30)


def _mixture(likelihood: Array, index: Array, shares: Array) -> tuple[Array, Array, Array]:
    from glasswork.quantify.kernels import mixture_derivatives

    samples, classes = shares.shape
    loss, gradient, hessian = np.zeros(samples), np.zeros(shares.shape), np.zeros((samples, classes, classes))
    mixture_derivatives(likelihood, index, np.ascontiguousarray(shares), loss, gradient, hessian)
    copies = likelihood.shape[1]
    return loss / copies, gradient / copies, hessian / copies
