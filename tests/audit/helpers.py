"""Made-up rows whose true model is known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def signal(X):
    return (X["a"] - 0.8 * X["b"] + 0.6 * X["c"] + 0.5 * (X["kind"] == "red")).to_numpy()


def chance(X):
    return expit(1.5 * signal(X))


def rows(count=1500, seed=0):
    """Features, labels drawn from `chance`, and values that are `signal` plus noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, 4)), columns=list("abcd"))
    X["kind"] = rng.choice(["red", "green", "blue"], count)
    return X, rng.random(count) < chance(X), signal(X) + 0.5 * rng.normal(size=count)


def codes(found):
    return [finding.code for finding in found.findings]
