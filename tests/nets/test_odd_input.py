"""What people bring from Keras and pandas, and fits that go wrong quietly."""

import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from glasswork import GlassworkError, nets
from glasswork.nets import Dense, NetClassifier, NetRegressor, OneOf
from glasswork.nets.layout import complete
from glasswork.nets.network import Scaling
from glasswork.nets.space import unroll
from tests.nets.helpers import sequences, table

X, Y = table()
FRAME = pd.DataFrame(X, columns=list("abcd"))


def quick(layers=None, **options):
    return NetRegressor(layers or [Dense(8)], **{"epochs": 3} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quick().fit(FRAME.assign(day=pd.date_range("2020", periods=90)), Y), "values in 'day'"),
        (lambda: quick().fit(FRAME.assign(a=pd.Series([pd.NA] * 90, dtype=object)), Y), "values in 'a'"),
        (lambda: quick().fit(X, 3.0), "Cannot use y"),
        (lambda: quick().fit(X, Y, ["heavy"] * 90), "Cannot use sample_weight"),
        (lambda: quick().fit(X, Y * 1e200), "too large"),
        (lambda: quick().fit(X, Y).score(X, Y.T), "y is 2 × 90"),
        (lambda: quick().fit(X, Y).network_.gradient(X[:, :1]), "Each row must be 4"),
        (lambda: quick().fit(X, Y).network_.gradient(X, output=2), "from 0 to 1"),
        (lambda: quick(validation_split=np.array([0.1, 0.2])).fit(X, Y), "validation_split must be"),
        (lambda: NetClassifier(class_weight=np.ones(2)).fit(X, Y[:, 0] > 0), "or a dict"),
        (lambda: NetClassifier([Dense(2, "softmax")]).fit(X, Y[:, 0] > 0), "hidden layers only"),
        (lambda: NetClassifier().fit(X, Y[:, 0].astype(object)), "continuous"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(GlassworkError, match=message):
        call()


@pytest.mark.parametrize(
    "labels", [(X[:, 0] > 0).astype(object), (X[:, 0] > 0).astype(int).astype(object), pd.cut(X[:, 0], 2)]
)
def test_labels_held_as_objects(labels):
    net = NetClassifier([Dense(8)], loss="categorical_crossentropy", learning_rate=0.05, epochs=20)
    assert np.mean(net.fit(X, labels).predict(X) == np.asarray(labels)) > 0.9


@pytest.mark.parametrize("columns", [range(4), [0, "b", 2, "d"]])
def test_numbered_columns_are_matched_and_explained(columns):
    frame = pd.DataFrame(X, columns=columns)
    net = quick().fit(frame, Y[:, 0])
    why = gw.explain.contributions(net, frame[:3], method="deeplift", background=frame)
    np.testing.assert_allclose(why.values.sum(axis=1) + why.base, net.predict(frame.iloc[:3, ::-1]))


def test_a_constant_output_is_predicted_exactly():
    y = np.column_stack([Y[:, 0], np.full(90, 1e-9)])
    np.testing.assert_allclose(quick().fit(X, y).resume(X, y, 4).predict(X)[:, 1], 1e-9)


def test_other_spellings_give_the_same_network():
    plain = quick([Dense(100)] * 2, loss="mae", batch_size=90).fit(X, Y)
    other = quick([Dense(np.int8(100))] * 2, loss="mean_absolute_error", batch_size=10**20).fit(X, Y)
    np.testing.assert_array_equal(other.predict(X), plain.predict(X))
    np.testing.assert_allclose(other.learning_curves().loss, plain.learning_curves().loss, rtol=1e-6)


def test_gradients_take_rows_in_their_own_shape():
    rows, y = sequences()
    network = quick([nets.Flatten(), Dense(4)]).fit(rows, y).network_
    np.testing.assert_array_equal(
        network.gradient(rows), network.gradient(rows.reshape(60, -1)).reshape(rows.shape)
    )


def test_an_activation_can_be_put_in_front():
    scaling = Scaling(np.array([0, 1, -2, 0]), np.array([0.01, 1, 3, 1000]))
    net = quick().fit(np.arcsinh(scaling.apply(X)), Y)
    np.testing.assert_allclose(
        net.network_.after(scaling, "asinh").raw(X), net.predict(np.arcsinh(scaling.apply(X)))
    )


def test_convolutions_start_as_small_as_pytorchs():
    layout = complete([nets.Conv1D(16, 3)], (12, 4), (1,))
    vector = layout.initial(np.random.default_rng(0))
    for step, fan_in in [(layout.steps[0], 12), (layout.steps[-1], 160)]:
        assert np.abs(step.slots["kernel"].of(vector)).max() == pytest.approx(fan_in**-0.5, rel=0.05)


def test_a_last_step_that_blows_up_is_a_divergence():
    with pytest.raises(nets.Diverged):
        quick(optimizer="sgd", learning_rate=1e6, epochs=1, batch_size=90).fit(X, Y)


def test_a_blow_up_that_leaves_a_constant_is_a_divergence():
    with pytest.raises(nets.Diverged, match="no better than a constant"):
        quick([Dense(8)] * 5, learning_rate=1.0, epochs=100).fit(X, Y)


@pytest.mark.parametrize(
    "change", [{"layers": [Dense(9)]}, {"optimizer": "adadelta"}, {"scale": False}, {"early_stopping": True}]
)
def test_resume_refuses_a_change_that_it_cannot_honour(change):
    net = quick().fit(X, Y).set_params(**change)
    with pytest.raises(GlassworkError, match=f"change to '{next(iter(change))}'"):
        net.resume(X, Y, 5)
    assert net.epochs == 3


def test_resume_takes_a_new_rate_but_cannot_go_back():
    net = quick().fit(X, Y).set_params(learning_rate=0.02).resume(X, Y, 4)
    assert list(net.learning_curves().learning_rate) == [0.001, 0.001, 0.001, 0.02]
    with pytest.raises(GlassworkError, match="at least 4"):
        net.resume(X, Y, 2)


def test_each_optimiser_and_loss_can_have_its_own_search_space(tmp_path):
    net = quick(
        optimizer=OneOf([nets.SGD(gw.Choice([0.0, 0.9])), nets.Adam(gw.Choice([0.5, 0.9]))]),
        loss=OneOf(["mse", nets.Huber(gw.Choice([0.1, 0.2]))]),
    )
    found = gw.tune.search(net, None, X, Y, method="grid", objective="rmse", cv=2, n_jobs=1)
    assert len({trial.score for trial in found.trials}) == len(found.trials) == 4 * 3
    found.best_estimator.save(tmp_path / "best.net")
    assert nets.load(tmp_path / "best.net").resume(X, Y, 4).optimizer == nets.SGD(0.9)


def test_blocks_open_inside_wrappers():
    both_ways = nets.Bidirectional(OneOf([nets.LSTM(2), nets.GRU(2)], pick=1))
    each_step = nets.TimeDistributed(nets.Repeat(Dense(3), 2))
    assert unroll([both_ways, each_step]) == [
        nets.Bidirectional(nets.GRU(2)),
        *[nets.TimeDistributed(Dense(3))] * 2,
    ]
