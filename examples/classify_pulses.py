"""Classify sequences with a tuned convolution, and see where it looks. Needs the `torch` extra.

The pulses are synthetic: two noisy channels, of which the first may have a spike or a short ringing somewhere.

    python examples/classify_pulses.py
"""

import numpy as np

import glasswork as gw
from glasswork.nets import Conv1D, GlobalAveragePool, MaxPool1D, NetClassifier

STEPS = 64
FAULTS = {
    "normal": np.zeros(8),
    "spike": np.array([0, 0, 0, 1.5, 1.5, 0, 0, 0]),
    "ringing": np.tile([0.7, -0.7], 4),
}


def pulses(count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pulses × steps × channels, their labels, and the step at which each fault starts."""
    random = np.random.default_rng(seed)
    X = np.sin(np.linspace(0, np.pi, STEPS))[:, None] + 0.2 * random.normal(size=(count, STEPS, 2))
    labels, starts = random.choice(list(FAULTS), count), random.integers(4, STEPS - 12, count)
    for pulse, label, start in zip(X, labels, starts, strict=True):
        pulse[start : start + 8, 0] += FAULTS[label]
    return X, labels, starts


def main() -> tuple[gw.tune.Search, float, float]:
    X, labels, _ = pulses(450, seed=0)
    layers = [Conv1D(8, gw.Choice([3, 7])), MaxPool1D(4), Conv1D(8, 3), GlobalAveragePool()]
    net = NetClassifier(layers, learning_rate=gw.Choice([0.003, 0.03]), schedule="cosine", epochs=15)
    found = gw.tune.search(net, None, X, labels, method="grid", objective="log_loss", cv=3, n_jobs=1)

    new, truth, starts = pulses(200, seed=1)
    best, spiked = found.best_estimator, truth == "spike"
    why = gw.explain.contributions(
        best, new[spiked], method="deeplift", background=X[labels == "normal"][:20]
    )
    telling_step = why.values.reshape(-1, STEPS, 2).sum(axis=2).argmax(axis=1)
    return found, best.score(new, truth), float(np.mean(np.isin(telling_step - starts[spiked], [3, 4])))


if __name__ == "__main__":
    search, accuracy, on_the_spike = main()
    print(search, f"Accuracy on new pulses: {accuracy:.1%}.", sep="\n\n")
    print(f"DeepLIFT's largest contribution lies on the spike in {on_the_spike:.0%} of spiked pulses.")
