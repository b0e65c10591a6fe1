import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glasswork import GlassworkError
from glasswork.tables import correlation, one_hot, read_xy, windows


def test_inputs_and_outputs_from_one_file_or_two(file):
    both = file("a,b,c\n" + "".join(f"{row},{row * row},{row / 4}\n" for row in range(20)))
    X, y = read_xy(both, outputs="c")
    assert (list(X.columns), y.name) == (["a", "b"], "c")
    assert list(read_xy(both, inputs=[0], outputs=slice(1, None)).y.columns) == ["b", "c"]
    train, test = read_xy(both, file("t\n" + "".join(f"{row * 2}\n" for row in range(20)), "y.csv")).split(
        0.25
    )
    assert (len(train.X), len(test.X)) == (15, 5) and (test.y == 2 * test.X["a"]).all()
    with pytest.raises(GlassworkError, match="20 rows of inputs and 2"):
        read_xy(both, file("t\n1\n2\n", "y.csv"))
    with pytest.raises(GlassworkError, match="both"):
        read_xy(both, inputs=["a", "c"], outputs="c")


def test_one_hot_gives_new_rows_the_training_columns():
    train = pd.DataFrame({"size": [1, 2], "colour": ["red", "blue"]})
    new = one_hot(pd.DataFrame({"colour": ["red", "green", None], "size": [3, 4, 5]}), like=train)
    assert new.to_dict("list") == {"size": [3, 4, 5], "colour=blue": [0, 0, 0], "colour=red": [1, 0, 0]}


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlation_matches_pandas(method):
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(50, 3)).cumsum(axis=1), columns=["a.b", "c", "d"]
    )
    for frame in (table, table.mask(table > 2)):
        found = correlation(frame.assign(words="x"), method=method)
        pd.testing.assert_frame_equal(found.frame(), frame.corr(method))
    assert "words" in repr(found) and found.chart().to_dict()


def test_correlation_intervals_cover():
    draws = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (300, 40))
    pairs = correlation(np.hstack(list(draws))).pairs()
    pairs = pairs[
        [int(a[1:]) // 2 == int(b[1:]) // 2 for a, b in zip(pairs["first"], pairs["second"], strict=True)]
    ]
    assert 0.92 < ((pairs["low"] < 0.6) & (pairs["high"] > 0.6)).mean() < 0.985


@given(st.integers(1, 3), st.integers(1, 4), st.integers(1, 3), st.integers(1, 3))
def test_windows_match_a_plain_loop(count, inputs, outputs, offset):
    series = np.random.default_rng(0).normal(size=(count, 12, 3))
    cut = windows(series, inputs=inputs, outputs=outputs, offset=offset, features=[0, 2], targets=[1])
    starts = range(12 - inputs - offset - outputs + 2)
    X = [one[start : start + inputs, [0, 2]] for one in series for start in starts]
    y = [one[start + inputs - 1 + offset :][:outputs, [1]] for one in series for start in starts]
    np.testing.assert_array_equal(cut.X, X)
    np.testing.assert_array_equal(cut.y.reshape(np.shape(y)), y)


def test_flat_windows_are_labelled_by_step():
    series = pd.DataFrame({"p": np.arange(10.0), "size": 7, "q": np.arange(10.0) * 10, "note": "x"})
    cut = windows(series, inputs=2, outputs=2, offset=3, features=["p", "q"], targets="q", constants="size")
    X, y = cut.flat()
    assert X.iloc[0].to_dict() == {"p[t-1]": 0, "q[t-1]": 0, "p[t]": 1, "q[t]": 10, "size": 7}
    assert y.iloc[0].to_dict() == {"q[t+3]": 40, "q[t+4]": 50}
    train, test = windows(np.arange(40.0), inputs=3, outputs=2).split()
    assert train.y.max() == test.X[0].max()
    with pytest.raises(GlassworkError, match="changes in time"):
        windows(series, inputs=2, targets="q", features="q", constants="p")
    with pytest.raises(GlassworkError, match="offset=0"):
        windows(series, inputs=2, offset=0, targets="q", features="q")


def test_labelled_series_with_constants_split_whole():
    labels = np.array(["run", "fault"] * 5)
    cut = windows(np.zeros((10, 6, 1)), inputs=4, labels=labels, constants=pd.DataFrame({"unit": range(10)}))
    assert cut.X.shape == (30, 4, 2) and (cut.y == labels[cut.X[:, 0, 1].astype(int)]).all()
    train, test = cut.split(0.4)
    assert not set(train.series) & set(test.series) and (test.y == "run").sum() == 6
