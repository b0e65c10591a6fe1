import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import glasswork as gw
from glasswork import nets
from glasswork.nets import Dense, NetClassifier, NetRegressor
from glasswork.nets.activations import ACTIVATIONS
from tests.nets.helpers import sequences, table

METHODS = ["integrated_gradients", "deeplift"]
SEQUENCE_LAYERS = [
    [nets.Bidirectional(nets.LSTM(4)), nets.GRU(3)],
    [nets.Conv1D(4, 2), nets.BatchNorm(), nets.MaxPool1D(3, 2, "same")],
    [nets.Reshape((7, 3, 1)), nets.Conv2D(2, 2, activation="elu"), nets.MaxPool2D()],
]


def differences(engine, matrix, output):
    steps = 1e-6 * np.eye(matrix.shape[1])
    return np.column_stack(
        [(engine.raw(matrix + step) - engine.raw(matrix - step))[:, output] / 2e-6 for step in steps]
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_through_as_model(activation):
    X, y = table()
    net = NetRegressor([Dense(7, activation), nets.BatchNorm(), Dense(5, activation)], epochs=2).fit(
        3 * X, 50 * y
    )
    engine = gw.as_model(net).structure.terms[0].engine
    np.testing.assert_allclose(engine.gradient(X[:9], 1), differences(engine, X[:9], 1), atol=1e-5)


@pytest.mark.parametrize("layers", SEQUENCE_LAYERS, ids=str)
def test_sequence_networks(layers):
    pytest.importorskip("torch")
    X, y = sequences()
    net = NetRegressor(layers, epochs=2, learning_rate=0.03).fit(X, y)
    flat = X[:4].reshape(4, -1)
    np.testing.assert_allclose(net.network_.gradient(flat), differences(net.network_, flat, 0), atol=1e-6)
    for method in METHODS:
        found = gw.explain.contributions(net, X[:4], method=method, background=X[4:9])
        np.testing.assert_allclose(found.values.sum(axis=1) + found.base, net.predict(X[:4]), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [NetRegressor([Dense(12), Dense(8, "tanh")], epochs=30), gw.gp.GPRegressor()],
    ids=["net", "gp"],
)
def test_integrated_gradients_match_a_fine_sum(estimator):
    X, y = table()
    estimator.fit(X, y)
    found = gw.explain.contributions(estimator, X[:3], method=METHODS[0], background=X[5:7], output=1)
    engine, shares = gw.as_model(estimator).structure.terms[0].engine, (np.arange(2000)[:, None] + 0.5) / 2000
    expected = [
        np.mean(
            [engine.gradient(start + shares * (row - start), 1).mean(0) * (row - start) for start in X[5:7]],
            0,
        )
        for row in X[:3]
    ]
    np.testing.assert_allclose(found.values, expected, atol=2e-3)
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base, estimator.predict(X[:3])[:, 1], atol=1e-7
    )


def test_deeplift_by_hand():
    # relu(a + 2b − 1) goes from 0 to 2 as its input goes from −1 to 2, so both multipliers shrink by 2/3.
    network = nets.Network.dense([np.array([[1.0], [2.0]]), np.eye(1)], [[-1.0], [0.0]], ["relu", "linear"])
    np.testing.assert_allclose(
        network.multipliers(np.ones((1, 2)), np.zeros((1, 2)), np.ones(1)), [[2 / 3, 4 / 3]]
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers_add_up_to_their_scores_by_name(method, classes):
    X = pd.DataFrame(table(200)[0], columns=list("abcd"))
    net = NetClassifier([Dense(10)], epochs=20, learning_rate=0.02).fit(
        X, pd.qcut(X["c"], classes, labels=False)
    )
    found = gw.explain.contributions(net, X[:20], method=method, background=X[20:50])
    scores = net.decision_function(X[:20])
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base, scores if classes == 2 else scores.max(axis=1)
    )
    assert found.features[np.abs(found.values).mean(axis=0).argmax()] == "c"


def test_linear_models_are_exact_and_trees_are_refused():
    X, y = table(outputs=1)
    linear = LinearRegression().fit(X, y[:, 0])
    found = gw.explain.contributions(linear, X[:5], method="deeplift", background=X)
    np.testing.assert_allclose(found.values, (X[:5] - X.mean(axis=0)) * linear.coef_)
    with pytest.raises(gw.GlassworkError, match="needs a model with gradients"):
        gw.explain.contributions(RandomForestRegressor(2).fit(X, y[:, 0]), X, method="deeplift", background=X)
