import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor

from glasswork import as_model, trees
from glasswork.explain.cloud import CloudForest, cloud_function


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([1, 63, 65, 2048, 2500]), st.sampled_from([0, 0.01, 1, 1e6]))
def test_it_matches_the_plain_walk(seed, rows, width):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((200, 4)) < 0.1, np.nan, rng.normal(size=(200, 4)).round(1))
    forest = trees.read(RandomForestRegressor(3, random_state=seed).fit(X, rng.normal(size=(200, 2))))
    cloud = rng.normal(size=4) + width * rng.normal(size=(rows, 4))
    awkward = np.concatenate([forest.threshold[~forest.is_leaf], [np.nan, np.inf, -np.inf] * 20])
    cloud = np.where(rng.random(cloud.shape) < 0.2, rng.choice(awkward, cloud.shape), cloud)
    assert (CloudForest(forest, n_jobs=2).raw(cloud) == forest.raw(cloud)).all()


def test_categories_and_many_classes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"n": rng.normal(size=900), "c": pd.Categorical(rng.choice([*"abcdefg", None], 900))}
    )
    labels = (table.c.cat.codes + (table.n > 0)) % 3
    model = as_model(HistGradientBoostingClassifier(max_iter=4).fit(table, labels))
    assert np.allclose(cloud_function(model, 1)(table), model.predict(table), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "cells", [np.arange(5.0), np.arange(300.0), np.array([-1, 0.5, 2, 2.5, np.inf, np.nan])]
)
def test_few_codes_many_codes_and_cells_that_are_no_code(cells):
    tree = trees.Tree(
        left=np.array([1, -1, 3, -1, -1]),
        right=np.array([2, -1, 4, -1, -1]),
        feature=np.zeros(5, dtype=int),
        threshold=np.array([0, 0, 2.0, 0, 0]),
        value=np.arange(5.0)[:, None],
        categories={0: np.array([0, 4, 200])},
    )
    forest, matrix = trees.Forest.from_trees([tree]), np.random.default_rng(0).choice(cells, (900, 1))
    assert (CloudForest(forest, n_jobs=1).raw(matrix) == forest.raw(matrix)).all()
