"""The same dense network in each library: ReLU layers, Adam at 0.001, float32 data that is already standardised.

Keras does not install beside the other rivals, so run as a script this file trains it in another environment.
"""

import json
import sys
import time
import warnings
from typing import NamedTuple

import numpy as np


class Job(NamedTuple):
    hidden: tuple[int, ...]
    batch: int
    epochs: int = 50
    rows: int = 700
    dropout: float = 0.0
    loss: str = "mse"


def data(rows):
    """Six inputs and 22 smooth outputs with a little noise, and 1,000 more rows to test on."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 1000, 6))
    y = np.sin(X @ random.normal(size=(6, 22)) / 3) + 0.1 * random.normal(size=(len(X), 22))
    X, y = X.astype(np.float32), (y / y.std(axis=0)).astype(np.float32)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def glasswork(job, X, y):
    from glasswork.nets import Dense, Dropout, NetRegressor

    layers = [[Dense(units), Dropout(job.dropout)] for units in job.hidden]
    return NetRegressor(layers, loss=job.loss, epochs=job.epochs, batch_size=job.batch).fit(X, y).predict


def perceptron(job, X, y):
    from sklearn.neural_network import MLPRegressor

    options = {"max_iter": job.epochs, "n_iter_no_change": job.epochs, "batch_size": job.batch, "alpha": 0}
    with warnings.catch_warnings(action="ignore"):
        return MLPRegressor(hidden_layer_sizes=job.hidden, random_state=0, **options).fit(X, y).predict


def eager_torch(job, X, y):
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.Sequential()
    for inputs, units in zip((X.shape[1], *job.hidden), job.hidden, strict=False):
        model.extend([nn.Linear(inputs, units), nn.ReLU()] + [nn.Dropout(job.dropout)] * (job.dropout > 0))
    model.append(nn.Linear(job.hidden[-1], y.shape[1]))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    loss, inputs, targets = (
        nn.MSELoss() if job.loss == "mse" else nn.L1Loss(),
        torch.tensor(X),
        torch.tensor(y),
    )
    for _ in range(job.epochs):
        for rows in torch.randperm(len(X)).split(job.batch):
            optimizer.zero_grad()
            loss(model(inputs[rows]), targets[rows]).backward()
            optimizer.step()
    return lambda new: model.eval()(torch.tensor(new)).detach().numpy()


def keras_on_tensorflow(job, X, y):
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(X.shape[1:])])
    for units in job.hidden:
        model.add(keras.layers.Dense(units, "relu"))
        if job.dropout:
            model.add(keras.layers.Dropout(job.dropout))
    model.add(keras.layers.Dense(y.shape[1]))
    model.compile("adam", job.loss)
    model.fit(X, y, batch_size=job.batch, epochs=job.epochs, verbose=0)
    return lambda new: model(new).numpy()


def measure(fit, job):
    """Seconds for one fit, after a small one that loads the library, and the RMSE on the test rows."""
    X, y, X_test, y_test = data(job.rows)
    fit(Job((4,), 32, 1), X[:64], y[:64])
    started = time.perf_counter()
    predict = fit(job, X, y)
    seconds = time.perf_counter() - started
    return seconds, float(np.sqrt(np.mean((predict(X_test) - y_test) ** 2)))


if __name__ == "__main__":
    print(json.dumps([measure(keras_on_tensorflow, Job(*job)) for job in json.loads(sys.argv[1])]))
