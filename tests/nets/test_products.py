import numpy as np
from hypothesis import given, strategies

from glasswork.nets.compiled import products

LENGTHS = strategies.integers(1, 70)


@given(LENGTHS, LENGTHS, LENGTHS)
def test_tiled_products_match_numpy_and_stay_inside_their_buffer(rows, inner, columns):
    random = np.random.default_rng(0)
    left, right = (random.standard_normal(shape, np.float32) for shape in [(rows, inner), (inner, columns)])
    size = rows * columns
    plain, turned, dotted = buffers = np.full((3, size + 64), 7, np.float32)
    products._tiled(left.ravel(), inner, 1, right.ravel(), plain, rows, inner, columns)
    products._tiled(left.T.flatten(), 1, rows, right.ravel(), turned, rows, inner, columns)
    products._row_by_row(left, right.T.copy(), dotted[:size].reshape(rows, columns))
    np.testing.assert_allclose(buffers[:, :size], [(left @ right).ravel()] * 3, atol=1e-4)
    assert (buffers[:, size:] == 7).all()
