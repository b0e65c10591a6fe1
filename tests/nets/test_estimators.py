import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from glasswork import GlassworkError, nets
from glasswork.nets import Dense, NetClassifier, NetRegressor
from glasswork.nets.compiled.pointwise import drop
from glasswork.nets.devices import lease
from tests.nets.helpers import sequences, table

QUICK = {"layers": (Dense(16),), "epochs": 25, "learning_rate": 0.02}
BATCHES_DIFFER = {"check_sample_weight_equivalence_on_dense_data": "repeating rows changes the batches"}


@parametrize_with_checks(
    [NetRegressor(**QUICK), NetClassifier(**QUICK)], expected_failed_checks=lambda estimator: BATCHES_DIFFER
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_learns_in_the_users_units():
    X, y = table(600)
    X, y = X * [1e-9, 1, 1e6, 1] + [0, 1e7, 0, 0], y * [1e19, 1e-5] + [1e21, 0]
    net = NetRegressor([Dense(48, "silu")] * 2, learning_rate=0.01, schedule="cosine", epochs=60)
    assert net.fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.99


def test_text_labels_and_columns_by_name():
    X = pd.DataFrame(table(300)[0], columns=list("abcd"))
    y = pd.cut(X["a"] + X["b"], [-9, -1, 1, 9], labels=["low", "mid", "high"])
    net = NetClassifier(**QUICK).fit(X, y)
    assert list(net.classes_) == ["high", "low", "mid"]
    assert np.mean(net.predict(X[list("dcba")].assign(extra=1)) == y) > 0.95
    with pytest.raises(GlassworkError, match="no column 'd'"):
        net.predict(X[list("abc")])


def test_dropout_drops_its_share_independently():
    ones, first, second, slopes = np.ones((4, 200_000), dtype=np.float32)
    drop(0.3, 11, ones, first, slopes)
    drop(0.3, 12, ones, second, slopes)
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.004)
    assert first.mean() == pytest.approx(1, abs=0.006)
    assert np.abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.01


def test_early_stopping_keeps_the_best_epoch():
    X, y = table(80)[0], np.random.default_rng(1).normal(size=80)
    options = {"validation_split": 0.25, "validate_on": "last", "learning_rate": 0.01, "scale": False}
    net = NetRegressor(patience=4, epochs=500, **options).fit(X, y)
    curves = net.learning_curves()
    assert len(curves.loss) == curves.kept_epoch + 4 < 100
    assert np.mean((net.predict(X[60:]) - y[60:]) ** 2) == pytest.approx(
        curves.validation_loss.min(), rel=1e-4
    )


def test_schedules():
    def rates(schedule):
        net = NetRegressor([], learning_rate=0.1, schedule=schedule, epochs=4).fit(*table())
        return net.learning_curves().learning_rate

    np.testing.assert_allclose(rates(nets.Decay(0.5, every=2)), [0.1, 0.1, 0.05, 0.05])
    np.testing.assert_allclose(rates(nets.Cosine(warmup=1)), [0.05, 0.1, 0.075, 0.025])
    assert nets.Plateau(0.1, patience=2).share([3, 2, 2, 2.5, 1, 1], 10) == 0.1


def test_resuming_equals_one_longer_fit():
    X, y = table()
    layers = [Dense(8), nets.BatchNorm(), nets.Dropout(0.2)]
    net = NetRegressor(layers, epochs=9, early_stopping=True, schedule=nets.Plateau(patience=1))
    paused = clone(net).set_params(epochs=4).fit(X, y)
    restored = clone(paused).restore(paused.state())
    for resumed in (paused, restored):
        np.testing.assert_array_equal(resumed.resume(X, y, 9).predict(X), net.fit(X, y).predict(X))


@pytest.mark.parametrize(("rate", "epochs"), [(50.0, 30), (1.3, 2)])
def test_a_diverged_fit_says_so(rate, epochs):
    net = NetRegressor([], optimizer="sgd", learning_rate=2 * rate, epochs=epochs)
    with pytest.raises(nets.Diverged, match="Lower learning_rate"):
        net.fit(*table())
    assert not net.__sklearn_is_fitted__()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": [Dense(4), nets.LSTM(3)]}, r"Layer 2, LSTM\(3\): it needs each row as steps × channels"),
        ({"layers": [nets.Reshape((3, -1))]}, "Layer 1, Reshape.*4 values do not fit"),
        ({"layers": [nets.Reshape((4, 1)), nets.Conv1D(2, 5)]}, "Layer 2, Conv1D.*window of 5"),
        ({"layers": [Dense(4, "rleu")]}, "Did you mean 'relu'"),
        ({"layers": [Dense(0)]}, "units must be"),
        ({"layers": [64]}, "Layer 1 is 64"),
        ({"layers": [Dense(10**5)] * 2}, "the limit is"),
        ({"layers": [nets.Dropout(1)]}, "rate must be"),
        ({"layers": [nets.BatchNorm()], "batch_size": 1}, "at least 2 rows"),
        ({"layers": [nets.Reshape((4, 1)), nets.GRU(2)], "engine": "compiled"}, "GRU.*needs PyTorch"),
        ({"optimizer": "rmsprob"}, "Did you mean 'rmsprop'"),
        ({"optimizer": nets.SGD(nesterov=True)}, "needs momentum"),
        ({"loss": "cross_entropy"}, "no loss"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"early_stopping": True, "validation_split": 0}, "needs rows to validate on"),
        ({"early_stopping": 5}, "True or False"),
        ({"threads": 2}, "on one thread"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(GlassworkError, match=message):
        NetRegressor(**options).fit(*table())


def test_bad_data_is_refused():
    X, y = table()
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(GlassworkError, match="row 3, column 'b'"):
        NetRegressor().fit(frame.assign(b=frame["b"].mask(frame.index == 3)), y)
    with pytest.raises(GlassworkError, match="other values in 'c'"):
        NetRegressor().fit(frame.assign(c="red"), y)
    with pytest.raises(GlassworkError, match="90 rows and y has 89"):
        NetRegressor().fit(X, y[1:])
    with pytest.raises(GlassworkError, match="argmax"):
        NetClassifier().fit(X, np.eye(3)[np.arange(90) % 3])
    with pytest.raises(GlassworkError, match="must be 7 × 3, as in training; got 6 × 3"):
        NetRegressor([nets.Flatten()], epochs=1).fit(*sequences()).predict(np.zeros((2, 6, 3)))


def test_without_torch_the_message_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(GlassworkError, match=r"LSTM\(3\) needs torch.*pip install"):
        NetRegressor([nets.LSTM(3)]).fit(*sequences())


def test_sequence_outputs_and_stacked_recurrent_layers():
    pytest.importorskip("torch")
    X = sequences(200)[0]
    layers = [nets.LSTM(12), nets.GRU(12), nets.TimeDistributed(Dense(8, "tanh"))]
    y = X.cumsum(axis=1)[..., :2]
    net = NetRegressor(layers, epochs=12, learning_rate=0.02).fit(X, y)
    assert net.predict(X).shape == y.shape
    assert net.score(X, y) > 0.9
    assert list(net.architecture().frame()["output"]) == ["7 × 3", "7 × 12", "7 × 12", "7 × 8", "7 × 2"]


def test_a_device_that_is_not_there_is_refused():
    pytest.importorskip("torch")
    with pytest.raises(GlassworkError, match="cannot use device='cuda:99'"):
        NetRegressor(device="cuda:99").fit(*table())
    assert NetRegressor().max_parallel() is None
    assert NetRegressor(device=["cpu:0", "cpu:1"], per_device=3).max_parallel() == 6


def test_devices_are_shared_out_under_a_cap():
    third_began = threading.Event()

    def third():
        with lease(["a", "b"], 1):
            third_began.set()

    with lease(["a", "b"], 1) as first, lease(["a", "b"], 1) as second:
        threading.Thread(target=third).start()
        assert {first, second} == {"a", "b"}
        assert not third_began.wait(0.05)
    assert third_began.wait(30)


@pytest.mark.parametrize(
    "labels", [np.array(["no", "yes", "so-so"]), np.array([False, True]), np.array([7, 3])]
)
def test_save_and_load(tmp_path, labels):
    X, y = pd.DataFrame(table()[0], columns=list("abcd")), np.resize(labels, 90)
    layers = [nets.Repeat([Dense(5), nets.BatchNorm()], 2)]
    net = NetClassifier(layers, optimizer=nets.SGD(0.9), class_weight={labels[0]: 2}, epochs=3).fit(X, y)
    net.save(tmp_path / "a.net")
    loaded = nets.load(tmp_path / "a.net")
    np.testing.assert_array_equal(loaded.predict(X), net.predict(X), strict=True)
    np.testing.assert_array_equal(
        loaded.resume(X, y, 5).predict_proba(X), net.resume(X, y, 5).predict_proba(X)
    )


def test_damaged_files_are_refused(tmp_path):
    path = tmp_path / "a.npz"
    NetRegressor(epochs=1).fit(*table()).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(GlassworkError, match="not a saved network"):
            nets.load(path)
    for name in arrays.keys() - {"history"}:
        np.savez(path, **arrays | {name: arrays[name][:-1]})
        with pytest.raises(GlassworkError, match="damaged"):
            nets.load(path)
    np.savez(path, **arrays | {"estimator": np.frombuffer(b"[2]", np.uint8)})
    with pytest.raises(GlassworkError, match="newer Glasswork"):
        nets.load(path)


def test_dense_prediction_loads_neither_torch_nor_numba(tmp_path):
    np.savez(tmp_path / "a.npz", **NetRegressor(epochs=1).fit(*table()).network_.to_arrays())
    code = (
        "import sys, numpy; from glasswork.nets import Network\n"
        "Network.from_arrays(numpy.load(sys.argv[1])).raw(numpy.zeros((1, 4)))\n"
        "sys.exit(any(name in sys.modules for name in ('torch', 'numba', 'sklearn', 'altair')))"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.npz"], check=True)


@pytest.mark.filterwarnings("ignore:Stochastic")
def test_reads_a_scikit_learn_perceptron():
    X, y = table()
    fitted = MLPClassifier((5, 4), activation="logistic", max_iter=5, random_state=0).fit(X, y[:, 0] > 0)
    np.testing.assert_allclose(
        1 / (1 + np.exp(-nets.read(fitted).raw(X)[:, 0])), fitted.predict_proba(X)[:, 1]
    )


def test_results_have_frames_and_charts():
    net = NetRegressor([Dense(8), nets.Dropout(0.1)], epochs=5, early_stopping=True, schedule="cosine").fit(
        *table()
    )
    assert list(net.learning_curves().frame()) == ["training", "validation", "learning rate"]
    assert list(net.architecture().frame()["weights"]) == [0, 40, 0, 18]
    for result in (net.learning_curves(), net.architecture()):
        assert result.headline() in repr(result)
        assert result.headline() in str(result.chart().to_dict()["title"])
