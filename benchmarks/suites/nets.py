"""Neural networks"""

import json
import os
import subprocess
import time
from dataclasses import replace
from statistics import geometric_mean, median

import numpy as np
from sklearn.model_selection import KFold

from benchmarks import dense_rivals
from benchmarks.dense_rivals import Job, eager_torch, glasswork, measure, perceptron
from benchmarks.harness import DATA, Row, seconds
from benchmarks.reactors import PUBLISHED, reactor_error
from glasswork import datasets, nets

SHAPES = [Job((50,), 32), Job((300,), 8), Job((200, 200), 16), Job((400, 400, 400), 8)]
RIVALS = {"MLPRegressor": perceptron, "eager PyTorch": eager_torch}


def label(job):
    depth = f"{len(job.hidden)} × " * (len(job.hidden) > 1)
    return f"{depth}{job.hidden[0]} units, batch {job.batch}"


def against_the_faster(job, rivals=RIVALS):
    ours, theirs = measure(glasswork, job), {name: measure(fit, job) for name, fit in rivals.items()}
    fastest = min(theirs, key=theirs.get)
    rows = [
        Row(label(job), ours[0], fastest, theirs[fastest][0], 2),
        Row("… test RMSE", ours[1], fastest, theirs[fastest][1], unit=""),
    ]
    return rows, ours[0], theirs


def case_dense():
    """One fit of 50 epochs on 700 rows with 6 inputs and 22 outputs: ReLU, Adam, MSE, float32, one thread, kernels
    cached. The rival is the faster of MLPRegressor and a plain PyTorch loop with fused Adam. The noise alone gives
    a test RMSE near 0.17. The processor has AVX-512; without it our products go to BLAS."""
    times = []
    for job in SHAPES:
        rows, ours, theirs = against_the_faster(job)
        times.append((ours, theirs["MLPRegressor"][0]))
        yield from rows
    ours, theirs = map(geometric_mean, zip(*times, strict=True))
    yield Row("Geometric mean", ours, "MLPRegressor", theirs, 4)


def case_keras():
    """The same fits against Keras 3 on TensorFlow, whose time includes tracing the model. It needs an environment
    of its own: install `tensorflow-cpu` there and set `KERAS_PYTHON` to its interpreter."""
    if "KERAS_PYTHON" not in os.environ:
        return
    jobs = [*SHAPES, SHAPES[2]._replace(dropout=0.2, loss="mae")]
    one_thread = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
    command = [os.environ["KERAS_PYTHON"], "-P", dense_rivals.__file__, json.dumps(jobs)]
    answer = subprocess.run(command, env=os.environ | one_thread, capture_output=True, check=True)
    theirs, ours = json.loads(answer.stdout), [measure(glasswork, job) for job in jobs]
    for job, (our_time, our_error), (their_time, error) in zip(jobs, ours, theirs, strict=True):
        yield Row(label(job) + ", dropout and MAE" * (job.dropout > 0), our_time, "Keras", their_time)
        yield Row("… test RMSE", our_error, "Keras", error, unit="")
    our_mean, mean = (geometric_mean(taken for taken, _ in side[:4]) for side in (ours, theirs))
    yield Row("Geometric mean of the first four", our_mean, "Keras", mean, 10)


def case_dropout():
    """The same shapes with dropout of 0.2 and the MAE loss, which MLPRegressor lacks, for 20 epochs."""
    for job in SHAPES:
        job = job._replace(epochs=20, dropout=0.2, loss="mae")
        yield from against_the_faster(job, {"eager PyTorch": eager_torch})[0]


def case_tall():
    """One epoch on 100,000 rows, and larger batches, where the products are nearly all of the cost."""
    for hidden, batch in [((50,), 32), ((200, 200), 16), ((200, 200), 256), ((400, 400, 400), 32)]:
        yield from against_the_faster(Job(hidden, batch, epochs=1, rows=100_000))[0]


def case_sequences():
    """A five-fold trial on 800 rows of 24 steps × 4 channels: 10 epochs of Adam at 0.01 in batches of 32, then the
    held-out predictions. We train the folds together with `fit_folds`; skorch trains them in turn. The errors are
    from one seed. Our LSTM starts with its forget gate open, as Keras's does. That helps longer memories, and costs
    some error on this target, which depends on the last five steps alone."""
    import skorch
    import torch
    from torch import nn

    class Recurrent(nn.Module):
        def __init__(self, kind):
            super().__init__()
            self.cells, self.head = kind(4, 32, batch_first=True), nn.Linear(32, 1)

        def forward(self, rows):
            return self.head(self.cells(rows)[0][:, -1])

    class Convolution(nn.Sequential):
        def __init__(self):
            first = nn.Conv1d(4, 16, 3), nn.ReLU(), nn.MaxPool1d(2)
            super().__init__(*first, nn.Conv1d(16, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 1))

        def forward(self, rows):
            return super().forward(rows.transpose(1, 2))

    random = np.random.default_rng(0)
    X = random.normal(size=(800, 24, 4)).astype(np.float32)
    y = X[:, -3:, :1].mean(axis=1) + X[:, -5:, 1:2].max(axis=1) - 1 + 0.3 * X[:, 0, 3:][::-1]
    splits, errors = list(KFold(5).split(X)), {}

    def score(side, fitted):
        predicted = np.concatenate(
            [net.predict(X[test]) for net, (_, test) in zip(fitted, splits, strict=True)]
        )
        errors[side] = float(np.sqrt(np.mean((predicted - y) ** 2)))

    def ours(layers, epochs=10):
        score("ours", nets.NetRegressor(layers, epochs=epochs, learning_rate=0.01).fit_folds(X, y, splits))

    def theirs(module, epochs=10):
        torch.manual_seed(0)
        options = {"optimizer": torch.optim.Adam, "lr": 0.01, "batch_size": 32, "max_epochs": epochs}
        options |= {"train_split": None, "verbose": 0, "iterator_train__shuffle": True}
        score(
            "theirs",
            [skorch.NeuralNetRegressor(module(), **options).fit(X[rows], y[rows]) for rows, _ in splits],
        )

    for name, layers, module in [
        ("LSTM of 32 units", [nets.LSTM(32)], lambda: Recurrent(nn.LSTM)),
        ("GRU of 32 units", [nets.GRU(32)], lambda: Recurrent(nn.GRU)),
        ("Two Conv1D of 16 filters", [nets.Conv1D(16, 3), nets.MaxPool1D(), nets.Conv1D(16, 3)], Convolution),
    ]:
        ours(layers, 1), theirs(module, 1)
        our_time = seconds(lambda layers=layers: ours(layers), patience=1.5)
        yield Row(name, our_time, "skorch", seconds(lambda module=module: theirs(module), patience=1.5), 2)
        yield Row("… held-out RMSE", errors["ours"], "skorch", errors["theirs"], unit="")


def reactor_rows(name, splits):
    """The median of 1 − R² over the splits beside the published one, and the CPU time of the slowest run."""
    errors, times = [], []
    for train, test in splits:
        started = time.process_time()
        errors.append(reactor_error(train, test))
        times.append(time.process_time() - started)
    error = median(errors)
    return [
        Row(f"{name}: R² {1 - error:.6f}", error, "Published", 1 - PUBLISHED[name], 1, unit=""),
        Row("… slowest run", max(times), target=30, unit="CPU s"),
    ]


def case_reactors():
    """1 − R², averaged over outputs, of `gw.run` with its defaults on one thread: the median of five 70/30 splits.
    The published figures are pyMAISE's best on one split each, with the winner picked on the test rows after 9 to 356
    minutes of tuning. For critical heat flux that split came with the data, and the last rows use it. That set's five
    random splits vary widely, some below the published figure, as a few rows make much of the error.
    The data is theirs (aims-umich/pyMAISE, Apache-2.0)."""
    found = []
    for name in PUBLISHED:
        data = datasets.load(name, folder=DATA / "reactor")
        rows = reactor_rows(name, [data.split(0.3, seed=seed) for seed in range(5)])
        found.append(rows[0])
        yield from rows
    ours, theirs = (geometric_mean(getattr(row, side) for row in found) for side in ("ours", "theirs"))
    yield Row("Geometric mean", ours, "Published", theirs, 2.5, unit="")
    data = datasets.load("critical_heat_flux", folder=DATA / "reactor")
    row, timing = reactor_rows("critical_heat_flux", [data.split()])
    yield from (replace(row, job=f"{row.job} on the published split"), timing)
