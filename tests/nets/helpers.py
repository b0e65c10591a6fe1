import numpy as np


def table(rows=90, columns=4, outputs=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = np.sin(X @ random.normal(size=(columns, outputs)) / 2) + 0.3 * X[:, :1] * X[:, 1:2]
    return X, y


def sequences(rows=60, shape=(7, 3), seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, *shape))
    flat = X.reshape(rows, -1)
    return X, flat[:, -1] + flat[:, -2] * flat[:, 0]


def weights_of(net):
    """Each layer's arrays by name."""
    network = net.network_
    return [
        {name: slot.of(network.weights) for name, slot in step.slots.items()} for step in network.layout.steps
    ]
