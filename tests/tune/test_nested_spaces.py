import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import glasswork as gw


def test_dimensions_inside_a_step_of_a_pipeline_are_searched():
    X = np.random.default_rng(0).normal(size=(40, 2))
    net = gw.nets.NetRegressor([gw.nets.Dense(gw.Choice([2, 9]))], epochs=2)
    found = gw.tune.search(make_pipeline(MinMaxScaler(), net), None, X, X[:, 0], cv=2, n_jobs=1)
    assert [trial.params for trial in found.trials] == [
        {"netregressor__layers__0__units": units} for units in (2, 9)
    ]
    assert found.best_estimator.predict(X).shape == (40,)
