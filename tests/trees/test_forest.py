import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glasswork import GlassworkError
from glasswork.trees import Forest, Tree, combine
from glasswork.trees.ensemble import widen_threshold
from tests.trees.helpers import expectation, random_forest, random_rows, random_tree

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(0, 6), st.integers(1, 3))
def test_prediction_matches_a_plain_walk(seed, depth, outputs):
    rng = np.random.default_rng(seed)
    forest, trees = random_forest(rng, depth=depth, outputs=outputs)
    rows = random_rows(rng, 40, 4)
    expected = np.array([sum(expectation(tree, row) for tree in trees) for row in rows]) + forest.offset
    np.testing.assert_allclose(forest.raw(rows), expected)
    np.testing.assert_allclose(forest.value[forest.leaves(rows)].sum(axis=1) + forest.offset, expected)
    np.testing.assert_array_equal(Forest.from_arrays(forest.to_arrays()).raw(rows), forest.raw(rows))


@given(seeds)
def test_combining_and_projecting_are_linear(seed):
    rng = np.random.default_rng(seed)
    wide, _ = random_forest(rng, outputs=3)
    narrow = Forest.from_trees([replace(random_tree(rng, 4, 3), output=at % 3) for at in range(6)], columns=4)
    rows, weights = random_rows(rng, 20, 4), np.array([0.0, 2.0, -1.0])
    both = Forest.from_arrays(combine([wide, narrow], [0.5, 3]).to_arrays())
    np.testing.assert_allclose(both.raw(rows), 0.5 * wide.raw(rows) + 3 * narrow.raw(rows))
    for forest in (narrow, both):
        projected = Forest.from_arrays(forest.project(weights).to_arrays())
        np.testing.assert_allclose(projected.raw(rows)[:, 0], forest.raw(rows) @ weights)
    assert narrow.project(weights).trees == 4


@given(st.floats(-1e30, 1e30), st.booleans())
def test_a_widened_threshold_parts_float64_exactly_as_float32_does(threshold, strict):
    edge = widen_threshold(np.array([threshold]), strict=strict)[0]
    inside, outside = (float(np.float32(x)) for x in (edge, np.nextafter(edge, np.inf)))
    assert (inside < threshold <= outside) if strict else (inside <= threshold < outside)


@given(seeds)
def test_altered_arrays_are_refused_or_stay_in_bounds(seed):
    rng = np.random.default_rng(seed)
    state = random_forest(rng)[0].to_arrays()
    for name in ("start", "output", "child", "feature", "set_start"):
        altered = state[name].copy()
        altered[rng.integers(len(altered))] = 2**31
        with pytest.raises(GlassworkError, match="damaged"):
            Forest.from_arrays(state | {name: altered})
    for name in set(state) - {"set_words", "gap_marker"}:
        with pytest.raises(GlassworkError, match="damaged"):
            Forest.from_arrays(state | {name: state[name][:-1]})


def test_a_cycle_is_refused():
    looped = Tree(np.array([1, 0, -1]), np.array([2, 2, -1]), np.zeros(3, int), np.zeros(3), np.zeros(3))
    with pytest.raises(GlassworkError, match="do not form trees"):
        Forest.from_trees([looped])


def test_any_number_of_threads_gives_the_same_bits():
    rng = np.random.default_rng(0)
    forest, rows = random_forest(rng, trees=9)[0], random_rows(rng, 5000, 4)
    np.testing.assert_array_equal(forest.raw(rows, n_jobs=1), forest.raw(rows, n_jobs=2))


def test_importing_loads_no_heavy_library():
    code = "import sys, glasswork.trees, glasswork.explain; print({'numba', 'sklearn', 'altair'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_large_batch_gives_the_same_bits_as_small_ones():
    rng = np.random.default_rng(0)
    forest = random_forest(rng, trees=250, outputs=2)[0]
    forest = replace(forest, gap_marker=np.array([np.nan, 0.0, np.nan, np.nan]))
    rows = random_rows(rng, 2200, 4)
    rows[::7, 1] = 1e-40
    assert forest._is_crowded(len(rows)) and not forest._is_crowded(100)
    small = np.concatenate([forest.raw(part) for part in np.split(rows, 22)])
    np.testing.assert_array_equal(forest.raw(rows, n_jobs=2), small)


@pytest.mark.parametrize("strict", [False, True])
def test_thresholds_at_the_ends_of_float32(strict):
    given = np.array([0.0, -0.0, 1e-45, -1e-45, 1e-50, 1.0, -1.0, 3e38])
    edge = widen_threshold(given, strict=strict)
    inside, outside = (x.astype(np.float32).astype(float) for x in (edge, np.nextafter(edge, np.inf)))
    assert ((inside < given) & (given <= outside) if strict else (inside <= given) & (given < outside)).all()
    np.testing.assert_array_equal(
        widen_threshold(np.array([np.inf, -np.inf, np.nan])), [np.inf, -np.inf, np.nan]
    )
