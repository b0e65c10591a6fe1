"""Made-up tables whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def features(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return table.assign(kind=rng.choice(["red", "green", "blue"], rows)), rng


def chance(table, strength=1.0):
    return expit(
        strength * (1.6 * table["a"] + 0.8 * table["a"] * table["b"] + (table["kind"] == "red")) - 1.3
    ).to_numpy()


def two_classes(rows=600, seed=0, strength=1.0, labels=(0, 1)):
    table, rng = features(rows, seed)
    return table.assign(y=np.where(rng.random(rows) < chance(table, strength), labels[1], labels[0]))


def three_classes(rows=600, seed=0):
    table, rng = features(rows, seed)
    level = 2 * table["a"] + table["b"] + rng.normal(size=rows)
    return table.assign(y=np.array(["low", "mid", "high"])[np.digitize(level, [-1, 2])])


def quantities(rows=400, seed=0):
    table, rng = features(rows, seed)
    return table.assign(
        y=100 + 10 * np.sin(2 * table["a"]) + 5 * table["b"] + rng.normal(size=rows),
        z=1e-4 * (table["c"] ** 2 + (table["kind"] == "red") + 0.1 * rng.normal(size=rows)),
    )
