"""Functions whose indices are known exactly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats


class Problem(NamedTuple):
    function: Callable
    inputs: dict
    first: np.ndarray
    total: np.ndarray


def cube(count, low=0.0, high=1.0):
    return {f"x{index + 1}": (low, high) for index in range(count)}


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def product_of(function, inputs, variances):
    """For a product of one factor an input, each with mean 1 and the given variance."""
    variances = np.asarray(variances)
    squares = np.prod(1 + variances)
    return Problem(
        function, inputs, variances / (squares - 1), variances * squares / (1 + variances) / (squares - 1)
    )


def g_function(a):
    a = np.array(a, dtype=float)
    return product_of(
        lambda X: ((np.abs(4 * X - 2) + a) / (1 + a)).prod(axis=1), cube(len(a)), 1 / 3 / (1 + a) ** 2
    )


def exponential(rates):
    """exp(rates · X) of normal inputs: smooth, unbounded and skewed."""
    rates = np.array(rates)
    inputs = {name: stats.norm() for name in cube(len(rates))}
    return product_of(lambda X: np.exp(X @ rates), inputs, np.expm1(rates**2))


ISHIGAMI = Problem(
    ishigami,
    cube(3, -np.pi, np.pi),
    np.array([0.313905, 0.442411, 0]),
    np.array([0.557589, 0.442411, 0.243684]),
)
G = g_function([0, 1, 4.5, 9, 99, 99, 99, 99])
EXPONENTIAL = exponential([0.4, 0.3, 0.2, 0.1])
STEPS = product_of(
    lambda X: (1 + [0.8, 0.4, 0.2] * np.sign(X - 0.5)).prod(axis=1), cube(3), np.square([0.8, 0.4, 0.2])
)


def correlated_sum(rho):
    """X₁ + X₂ + X₃ with σ = (1, 1, 2) and corr(X₂, X₃) = rho: its inputs and its Shapley effects."""
    from glasswork.sensitivity import Inputs

    marginals = {"a": stats.norm(0, 1), "b": stats.norm(0, 1), "c": stats.norm(0, 2)}
    effects = np.array([1, 1 + 2 * rho + 1.5 * rho**2, 4 + 2 * rho - 1.5 * rho**2]) / (6 + 4 * rho)
    return Inputs(marginals, correlation={("b", "c"): rho}), effects


def total(X):
    return X.sum(axis=1)


def covers(interval, truth, slack=2e-6):
    """The slack allows for references that are known to six decimals."""
    return (interval[..., 0] - slack <= truth) & (truth <= interval[..., 1] + slack)


class Counted:
    """Wraps a function and counts its runs."""

    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, X):
        self.batches.append(len(X))
        return self.function(X)

    @property
    def runs(self):
        return sum(self.batches)


def gaussian_delta(rho):
    """Borgonovo's δ of a normal input whose correlation with a normal output is rho, by quadrature."""
    x, y = stats.norm.ppf((np.arange(400) + 0.5) / 400), np.linspace(-8, 8, 1601)
    given = stats.norm.pdf(y, rho * x[:, None], np.sqrt(1 - rho**2))
    return np.trapezoid(np.abs(given - stats.norm.pdf(y)), y).mean() / 2
