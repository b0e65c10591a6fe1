import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from glasswork import GlassworkError, explain
from tests.explain.local_cases import normal


def test_planted_strategies_are_recovered():
    table = pd.DataFrame(normal(1500, 6), columns=list("abcdef"))
    ways = np.column_stack([table.a > 1.3, table.b < -1.3, (table.c > 0.5) & (table.d > 0.5)])
    forest = RandomForestRegressor(20, max_depth=7, random_state=0).fit(table, ways.any(axis=1))
    found = explain.strategies(forest, table)
    single = ways.sum(axis=1) <= 1
    # Rows that meet half of the third way are rightly set apart from those that meet none of it.
    assert homogeneity_score((ways @ [1, 2, 3])[single], found.labels[single]) > 0.95
    named = [{condition.feature for condition in rule.conditions} for rule in found.rules]
    for way, features in zip(ways.T, [{"a"}, {"b"}, {"c", "d"}], strict=True):
        cluster = np.bincount(found.labels[way & single]).argmax()
        assert features <= named[cluster] <= set("abcd")
        assert found.rules[cluster].precision > 0.8 and found.rules[cluster].recall > 0.8
    assert found.points.shape == (1500, 2) and found.separation > 0.5
    assert found.frame().rows.is_monotonic_decreasing
    assert found.chart().to_dict()


@pytest.mark.parametrize("layout", ["pca", "tsne"])
def test_the_map_keeps_clusters_apart(layout):
    truth = np.arange(90) % 3
    values = 0.05 * normal(90, 3) + np.eye(3)[truth]
    found = explain.cluster_explanations(values, values, layout=layout)
    distances = np.linalg.norm(found.points[:, None] - found.points, axis=2) + 1e9 * np.eye(90)
    assert (truth[distances.argmin(axis=1)] == truth).all()
    assert adjusted_rand_score(truth, found.labels) == 1


def test_no_structure_is_not_dressed_up():
    cloud = normal(400, 6)
    assert "overlap" in repr(explain.cluster_explanations(cloud, cloud))
    alike = explain.cluster_explanations(np.zeros((400, 6)), cloud)
    assert [str(rule) for rule in alike.rules] == ["every row"]
    with pytest.raises(GlassworkError, match="a number for each cell"):
        explain.cluster_explanations(cloud[:5], cloud)
