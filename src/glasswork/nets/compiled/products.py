"""The three matrix products of a dense layer, on flat buffers: `rows` × `inputs` values and an `inputs` × `outputs` kernel.

BLAS first copies a matrix into its own order, which for a small batch costs more than the product. Where there
are registers enough, these keep a tile of sums in them and read the matrices where they lie.
"""

from typing import Any

import numpy as np
from numpy import float32, uint64

from glasswork.core.jit import fast_kernel, inline
from glasswork.core.types import Array
from glasswork.nets.compiled.lanes import HAS_WIDE_REGISTERS, LANES, add_product, load, store, zeros

# A literal 1 would make numba compile its callee once more.
_ONE: Any = np.int64(1)


@inline
def matrix(flat: Array, rows: int, columns: int) -> Array:
    return flat[: rows * columns].reshape((rows, columns))


@inline
def _four(first: int, count: int) -> tuple[uint64, uint64, uint64, uint64]:
    """Four positions in a row. Past the end they repeat the last, so an edge needs no code of its own."""
    last = count - 1
    return (
        uint64(min(first, last)),
        uint64(min(first + 1, last)),
        uint64(min(first + 2, last)),
        uint64(min(first + 3, last)),
    )


@fast_kernel
def _tiled(
    left: Array, down: int, along: int, right: Array, out: Array, rows: int, inner: int, columns: int
) -> None:
    """out = left · right, eight rows by LANES columns at a time. `down` and `along` are the strides of `left`."""
    stride = uint64(down)
    for column in range(0, columns, LANES):
        count = columns - column
        for row in range(0, rows, 8):
            tile = _four(row, rows) + _four(row + 4, rows)
            a = b = c = d = e = f = g = h = zeros()
            for k in range(inner):
                vector, at = load(right, k * columns + column, count), uint64(k * along)
                a = add_product(a, left[at + tile[0] * stride], vector)
                b = add_product(b, left[at + tile[1] * stride], vector)
                c = add_product(c, left[at + tile[2] * stride], vector)
                d = add_product(d, left[at + tile[3] * stride], vector)
                e = add_product(e, left[at + tile[4] * stride], vector)
                f = add_product(f, left[at + tile[5] * stride], vector)
                g = add_product(g, left[at + tile[6] * stride], vector)
                h = add_product(h, left[at + tile[7] * stride], vector)
            sums = a, b, c, d, e, f, g, h
            for place in range(8):
                store(out, np.int64(tile[place]) * columns + column, count, sums[place])


@inline
def _add(sums: tuple, factor: float32, values: tuple) -> tuple:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@fast_kernel
def _row_by_row(left: Array, right: Array, out: Array) -> None:
    """out = left · rightᵀ, as sixteen dot products at a time, which the compiler vectorises."""
    for column in range(0, len(right), 4):
        p, q, r, s = _four(column, len(right))
        for row in range(0, len(left), 4):
            tile = _four(row, len(left))
            a = b = c = d = (float32(0), float32(0), float32(0), float32(0))
            for k in range(left.shape[1]):
                values = right[p, k], right[q, k], right[r, k], right[s, k]
                a, b = _add(a, left[tile[0], k], values), _add(b, left[tile[1], k], values)
                c, d = _add(c, left[tile[2], k], values), _add(d, left[tile[3], k], values)
            sums = a, b, c, d
            for place in range(4):
                own = tile[place]
                out[own, p], out[own, q], out[own, r], out[own, s] = sums[place]


@fast_kernel
def _transpose(source: Array, out: Array) -> None:
    for row in range(0, len(source), 4):
        p, q, r, s = _four(row, len(source))
        for j in range(source.shape[1]):
            out[j, p], out[j, q], out[j, r], out[j, s] = (
                source[p, j],
                source[q, j],
                source[r, j],
                source[s, j],
            )


@inline
def forward(values: Array, kernel: Array, out: Array, rows: int, inputs: int, outputs: int) -> None:
    if HAS_WIDE_REGISTERS:
        _tiled(values, inputs, _ONE, kernel, out, rows, inputs, outputs)
    else:
        np.dot(matrix(values, rows, inputs), matrix(kernel, inputs, outputs), matrix(out, rows, outputs))


@inline
def slope_in_kernel(values: Array, slopes: Array, out: Array, rows: int, inputs: int, outputs: int) -> None:
    if HAS_WIDE_REGISTERS:
        _tiled(values, _ONE, inputs, slopes, out, inputs, rows, outputs)
    else:
        np.dot(matrix(values, rows, inputs).T, matrix(slopes, rows, outputs), matrix(out, inputs, outputs))


@inline
def slope_in_values(
    slopes: Array, kernel: Array, out: Array, room: Array, rows: int, inputs: int, outputs: int
) -> None:
    """`room` is working space the size of the kernel."""
    left, right = matrix(slopes, rows, outputs), matrix(kernel, inputs, outputs)
    if not HAS_WIDE_REGISTERS:
        np.dot(left, right.T, matrix(out, rows, inputs))
    elif 4 * rows < outputs:
        _row_by_row(left, right, matrix(out, rows, inputs))
    else:  # Enough rows, or dot products too short, for turning the kernel over to pay.
        _transpose(right, matrix(room, outputs, inputs))
        _tiled(slopes, outputs, _ONE, room, out, rows, outputs, inputs)
