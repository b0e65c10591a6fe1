"""Every explaining kernel against its definition, on random trees with gaps, categories and shared players."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glasswork.trees import Forest, Tree
from glasswork.trees.explainer import TreeExplainer, sweep_changes
from tests.trees.helpers import expectation, random_forest, random_rows, shapley, step

WEIGHTS = np.array([0.5, -2.0])


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    columns = draw(st.integers(1, 6))
    forest, trees = random_forest(
        rng, columns, draw(st.integers(0, 6)), 2, 2, empty_leaves=draw(st.booleans())
    )
    source = np.unique(rng.integers(5, size=columns), return_inverse=True)[1]
    return rng, forest, trees, source, TreeExplainer(forest, WEIGHTS, source)


def off_diagonal(pairs):
    return pairs * (1 - np.eye(pairs.shape[-1]))


@given(cases())
def test_path_dependent_shap(case):
    rng, forest, trees, source, explainer = case
    rows, players = random_rows(rng, 130, len(source)), source.max() + 1
    pairs = np.zeros((130, players, players))
    many, with_pairs = explainer.shap(rows), explainer.shap(rows, pairs)
    for at in (0, 129):
        row = rows[at]
        values, expected = shapley(
            lambda known, row=row: sum(expectation(tree, row, known[source]) for tree in trees) @ WEIGHTS,
            players,
        )
        for found in (many[at], with_pairs[at], explainer.shap(rows[[1, at]])[1]):
            np.testing.assert_allclose(found, values, atol=1e-11)
        np.testing.assert_allclose((pairs[at] + pairs[at].T) / 2, off_diagonal(expected), atol=1e-11)
    np.testing.assert_allclose(many.sum(axis=1) + explainer.mean, forest.raw(rows) @ WEIGHTS, atol=1e-11)


@given(cases(), st.sampled_from([1, 7, 64, 150]))
def test_shap_against_a_background(case, size):
    rng, forest, _, source, explainer = case
    rows, background = random_rows(rng, 3, len(source)), random_rows(rng, size, len(source))
    comparison, players = explainer.against(background), source.max() + 1
    pairs = np.zeros((3, players, players))
    routes = [comparison.shap(rows, 1), comparison.shap(rows, 10_000), comparison.shap(rows, 1, pairs)]
    for at, row in enumerate(rows):
        values, expected = shapley(
            lambda known, row=row: (
                forest.raw(np.where(known[source], row, background)).mean(axis=0) @ WEIGHTS
            ),
            players,
        )
        for found in routes:
            np.testing.assert_allclose(found[at], values, atol=1e-11)
        np.testing.assert_allclose((pairs[at] + pairs[at].T) / 2, off_diagonal(expected), atol=1e-11)


@given(cases())
def test_path_contributions(case):
    rng, _, trees, source, explainer = case
    rows, nothing = random_rows(rng, 35, len(source)), np.zeros(len(source), bool)
    for row, found in zip(rows[-4:], explainer.path(rows)[-4:], strict=True):
        expected = np.zeros(source.max() + 1)
        for tree in trees:
            node = 0
            while tree.left[node] >= 0:
                after = step(tree, node, row)
                change = expectation(tree, row, nothing, after) - expectation(tree, row, nothing, node)
                expected[source[tree.feature[node]]] += change @ WEIGHTS
                node = after
        np.testing.assert_allclose(found, expected, atol=1e-11)


@given(cases(), st.sampled_from([1, 9, 64, 70]))
def test_ice_curves(case, points):
    rng, forest, _, source, _ = case
    rows, grid = random_rows(rng, 5, len(source)), random_rows(rng, points, len(source))
    players = max(source.max(), 1)
    player = np.where(source < players, source, -1)
    raw, changes = sweep_changes(forest, rows, grid, player, players)
    np.testing.assert_array_equal(raw, forest.raw(rows))
    for at, row in enumerate(rows):
        for moving in range(players):
            expected = forest.raw(np.where(player == moving, grid, row)) - forest.raw(row[None])
            np.testing.assert_allclose(changes[at, moving], expected, atol=1e-11)


def test_a_path_of_300_distinct_players():
    # The one leaf that is not zero needs all 300, so by symmetry each earns the same.
    depth = 300
    left = np.append(np.column_stack([2 * np.arange(depth) + 2, np.full(depth, -1)]), -1)
    value = np.append(np.zeros(2 * depth), 1.0)
    cover = np.append(np.repeat(0.01 * 0.99 ** np.arange(depth), 2), 0.99**depth)
    forest = Forest.from_trees(
        [Tree(left, left - 1, np.arange(len(left)) // 2, value * 0, value, cover=cover)]
    )
    explainer, rows = TreeExplainer(forest, np.ones(1), np.arange(depth)), np.full((12, depth), -1.0)
    for count in (1, 12):
        np.testing.assert_allclose(explainer.shap(rows[:count]), (1 - 0.99**depth) / depth)
    np.testing.assert_allclose(explainer.against(-rows[:2]).shap(rows, 10_000), 1 / depth)
