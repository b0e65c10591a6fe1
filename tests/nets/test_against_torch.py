"""Plain torch.nn and torch.optim as the oracle: the same weights and batches give the same result."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold

from glasswork import nets
from glasswork.core.seeds import derive_seed
from glasswork.nets import Dense, NetClassifier, NetRegressor
from glasswork.nets.activations import ACTIVATIONS
from glasswork.nets.compiled.pointwise import drop
from glasswork.nets.compiled.trainer import CompiledTrainer
from glasswork.nets.training import Rows, Run, State, plan_turn
from tests.nets.helpers import sequences, table, weights_of

torch = pytest.importorskip("torch")
nn = torch.nn


def both_engines(net, X, y, **fit):
    compiled, oracle = (
        clone(net).set_params(engine=engine).fit(X, y, **fit) for engine in ("compiled", "torch")
    )
    np.testing.assert_allclose(compiled.network_.weights, oracle.network_.weights, atol=3e-5)
    np.testing.assert_allclose(compiled.state_.history, oracle.state_.history, rtol=1e-4)


OPTIMIZERS = [
    *("sgd", "rmsprop", "adam", "adamw", "adamax", "adadelta", "adagrad"),
    *(nets.SGD(0.9), nets.SGD(0.8, nesterov=True), nets.RMSprop(0.9, 0.5), nets.Adam(0.8, 0.9, 1e-4)),
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
@pytest.mark.parametrize("weight_decay", [None, 0.05])
def test_optimisers(optimizer, weight_decay):
    net = NetRegressor([Dense(9, "tanh"), Dense(5)], optimizer=optimizer, weight_decay=weight_decay, epochs=3)
    both_engines(net, *table())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(activation):
    X, y = table()
    both_engines(NetRegressor([Dense(20, activation)], optimizer="sgd", epochs=2, scale=False), 3 * X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "mae"},
        {"layers": [Dense(35), Dense(70), Dense(3)], "batch_size": 9},
        {"loss": nets.Huber(0.4)},
        {"clip_norm": 0.2, "clip_value": 0.1},
        {"schedule": nets.Cosine(warmup=1), "validation_split": 0.2, "batch_size": 500},
        {"layers": [nets.BatchNorm(), Dense(6, "linear"), nets.BatchNorm(0.7), nets.Activation("tanh")]},
    ],
    ids=str,
)
def test_options(options):
    X, y = table(rows=97)
    net = NetRegressor([Dense(8)], optimizer=nets.SGD(0.5), learning_rate=0.05, epochs=3).set_params(
        **options
    )
    both_engines(net, X, y, sample_weight=np.arange(97) % 3)


@pytest.mark.parametrize("classes", [2, 4])
def test_cross_entropy(classes):
    both_engines(
        NetClassifier([Dense(8)], epochs=3, class_weight={0: 3}), table()[0], np.arange(90) % classes
    )


def test_compiled_dropout_against_a_plain_training_loop():
    X, y = (array.astype(np.float32) for array in table())
    net = NetRegressor([Dense(12), nets.Dropout(0.3)], loss="mae", epochs=3, scale=False).fit(X, y)
    layout, recipe = net.network_.layout, net._recipe()
    run = Run(State.fresh(layout, derive_seed(0)), Rows(X, y, np.ones(90)), None)
    arrays = [slot.of(run.state.weights) for step in layout.steps for slot in step.slots.values()]
    tensors = first, first_bias, last, last_bias = [
        torch.tensor(array, requires_grad=True) for array in arrays
    ]
    optimizer = torch.optim.Adam(tensors)
    for epoch in net.state_.history:
        turn = plan_turn(run, recipe, 3, normalises=False)
        keys = CompiledTrainer(layout, recipe, [run]).dropout_keys(turn, 3)
        for rows, key in zip(np.split(turn.order, [32, 64]), keys[:, 2], strict=True):
            ones, mask, slopes = np.ones((3, len(rows) * 12), dtype=np.float32)
            drop(0.3, key, ones, mask, slopes)
            hidden = torch.relu(torch.tensor(X[rows]) @ first + first_bias) * torch.tensor(mask).view(-1, 12)
            optimizer.zero_grad()
            nn.L1Loss()(hidden @ last + last_bias, torch.tensor(y[rows])).backward()
            optimizer.step()
        run.state.add(epoch)
    expected = np.concatenate([tensor.detach().numpy().ravel() for tensor in tensors])
    np.testing.assert_allclose(net.network_.weights, expected, atol=1e-6)


def head(net, hidden):
    last = weights_of(net)[-1]
    return (hidden.flatten(1).detach().numpy() @ last["kernel"] + last["bias"])[:, 0]


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
@pytest.mark.parametrize("every_step", [False, True])
def test_recurrent_layers_are_those_of_torch_nn(kind, every_step):
    X, y = sequences()
    layer = nets.Bidirectional(getattr(nets, kind)(5, return_sequences=every_step))
    net = NetRegressor([layer], epochs=2, learning_rate=0.03, scale=False).fit(X, y)
    own, oracle = weights_of(net)[0], getattr(nn, kind)(3, 5, batch_first=True, bidirectional=True).double()
    names = {"weight_ih": "kernel", "weight_hh": "recurrent", "bias_ih": "bias", "bias_hh": "recurrent_bias"}
    for name, parameter in oracle.named_parameters():
        key = "backward_" * name.endswith("reverse") + names[name.partition("_l0")[0]]
        parameter.data = torch.tensor(own.get(key, np.zeros(20)).T).double()
    steps = oracle(torch.tensor(X))[0]
    hidden = steps if every_step else torch.cat([steps[:, -1, :5], steps[:, 0, 5:]], dim=1)
    np.testing.assert_allclose(net.predict(X), head(net, hidden), atol=1e-9)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_convolutions_are_those_of_torch_nn(axes):
    X, y = sequences(20, (*(9, 6, 5)[:axes], 2))
    size, strides = (3, 1, 3)[:axes], (2, 1, 1)[:axes]
    layers = [getattr(nets, f"Conv{axes}D")(4, size, strides, "same"), getattr(nets, f"MaxPool{axes}D")(2)]
    net = NetRegressor(layers, epochs=2, learning_rate=0.03, scale=False).fit(X, y)
    own = weights_of(net)[0]
    oracle = getattr(nn, f"Conv{axes}d")(2, 4, size, strides, padding=(1, 0, 1)[:axes])
    oracle.weight.data = torch.tensor(own["kernel"]).double().permute(axes + 1, axes, *range(axes))
    oracle.bias.data = torch.tensor(own["bias"]).double()
    hidden = getattr(nn, f"MaxPool{axes}d")(2)(oracle(torch.tensor(X).movedim(-1, 1)).relu())
    np.testing.assert_allclose(net.predict(X), head(net, hidden.movedim(1, -1)), atol=1e-9)


@pytest.mark.parametrize(
    "layers",
    [
        [nets.GRU(4), nets.Dropout(0.2), nets.LSTM(3)],
        [nets.Conv1D(4, 3, padding="causal"), nets.BatchNorm(), nets.MaxPool1D(), nets.GlobalAveragePool()],
        [nets.Reshape((7, 3, 1)), nets.TimeDistributed(nets.Conv1D(2, 2)), nets.Flatten(), Dense(4)],
    ],
    ids=str,
)
def test_stacked_folds_equal_separate_fits(layers):
    X, y = sequences(rows=62)
    splits = list(KFold(3).split(X))
    net = NetRegressor(
        layers,
        optimizer=nets.SGD(0.5),
        epochs=3,
        batch_size=8,
        validation_split=0.2,
        schedule=nets.Plateau(patience=1),
    )
    paused = clone(net).set_params(epochs=1).fit_folds(X, y, splits)
    resumed = net.resume_folds(paused, X, y, splits, 3)
    for stacked, again, (train, _) in zip(net.fit_folds(X, y, splits), resumed, splits, strict=True):
        alone = clone(net).fit(X[train], y[train])
        np.testing.assert_allclose(stacked.predict(X), alone.predict(X), atol=1e-4)
        np.testing.assert_array_equal(stacked.predict(X), again.predict(X))
