"""Random forests of every awkward kind, and slow, obvious oracles for what the kernels compute."""

from itertools import permutations
from math import comb

import numpy as np

from glasswork.trees import Forest, Tree

LEVELS = np.array([-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 40.0, np.nan, np.inf])


def random_tree(rng, columns, depth, outputs=1, empty_leaves=False):
    """Its nodes are shuffled. Thresholds coincide with cells, columns repeat, and some splits are on categories."""
    left, depths = [], [0]
    for level in depths:
        splits = level < depth and rng.random() < 0.8
        left.append(len(depths) if splits else -1)
        depths += [level + 1] * 2 * splits
    left, count = np.array(left), len(left)
    place = np.append(0, 1 + rng.permutation(count - 1))
    back = np.argsort(place)
    cover = rng.integers(0 if empty_leaves else 1, 4, count) ** 3.0
    return Tree(
        left=np.where(left < 0, -1, place[left])[back],
        right=np.where(left < 0, -1, place[left + 1])[back],
        feature=rng.integers(columns, size=count),
        threshold=rng.choice(LEVELS[:6], count),
        value=rng.normal(size=(count, outputs)),
        missing_left=rng.random(count) < 0.5,
        categories={
            node: rng.choice([0, 1, 2, 3, 40], 2, replace=False)
            for node in range(count)
            if rng.random() < 0.2
        },
        cover=cover,
    )


def random_forest(rng, columns=4, depth=4, trees=3, outputs=1, **options):
    made = [random_tree(rng, columns, depth, outputs, **options) for _ in range(trees)]
    return Forest.from_trees(made, columns=columns, offset=rng.normal(size=outputs)), made


def random_rows(rng, rows, columns):
    return rng.choice(LEVELS, (rows, columns))


def step(tree, node, row):
    cell = row[tree.feature[node]]
    if np.isnan(cell):
        left = tree.missing_left[node]
    elif node in tree.categories:
        left = np.isfinite(cell) and int(cell) in tree.categories[node]
    else:
        left = cell <= tree.threshold[node]
    return tree.left[node] if left else tree.right[node]


def cover(tree, node):
    if tree.left[node] < 0:
        return tree.cover[node]
    return cover(tree, tree.left[node]) + cover(tree, tree.right[node])


def expectation(tree, row, known=None, node=0):
    """The tree's value where only the `known` columns are read; other splits are averaged by their counts."""
    if tree.left[node] < 0:
        return tree.value[node]
    if known is None or known[tree.feature[node]]:
        return expectation(tree, row, known, step(tree, node, row))
    share = cover(tree, tree.left[node]) / cover(tree, node) if cover(tree, node) else 0.5
    left, right = (expectation(tree, row, known, child[node]) for child in (tree.left, tree.right))
    return share * left + (1 - share) * right


def coalitions(players):
    return (np.arange(2**players)[:, None] >> np.arange(players) & 1).astype(bool)


def shapley(worth, players):
    """Values and the interaction matrix from their definitions. `worth` takes a mask of players."""
    table = [worth(mask) for mask in coalitions(players)]
    values, pairs = np.zeros(players), np.zeros((players, players))
    for group in range(2**players):
        size, outside = group.bit_count(), [player for player in range(players) if not group >> player & 1]
        for i in outside:
            values[i] += (table[group | 1 << i] - table[group]) / (players * comb(players - 1, size))
        for i, j in permutations(outside, 2):
            joint = (
                table[group | 1 << i | 1 << j] - table[group | 1 << i] - table[group | 1 << j] + table[group]
            )
            pairs[i, j] += joint / (2 * (players - 1) * comb(players - 2, size))
    return values, pairs + np.diag(values - pairs.sum(axis=1))
