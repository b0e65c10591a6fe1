"""How often intervals cover. Each study maps a seed to (estimates, intervals, truths); benchmarks report them too."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from glasswork import sensitivity
from tests.sensitivity.engineering import MODELS, solved
from tests.sensitivity.helpers import (
    EXPONENTIAL,
    ISHIGAMI,
    STEPS,
    G,
    correlated_sum,
    covers,
    gaussian_delta,
    total,
)

PROBLEMS = (ISHIGAMI, G, EXPONENTIAL, STEPS)


class Coverage(NamedTuple):
    share: float
    half_width: float
    error: float


def measure(study, seeds, slack=2e-6):
    """The share of intervals that cover, their mean half-width, and the estimates' mean absolute error."""
    value, interval, truth = map(np.concatenate, zip(*map(study, range(seeds)), strict=True))
    return Coverage(
        covers(interval, truth, slack).mean(),
        np.ptp(interval, axis=1).mean() / 2,
        np.abs(value - truth).mean(),
    )


def _beside(found, **truths):
    values, intervals = ([getattr(found, name + ending) for name in truths] for ending in ("", "_interval"))
    return np.concatenate(values), np.concatenate(intervals), np.concatenate(list(truths.values()))


def both_orders(method, seed, **options):
    problem = PROBLEMS[seed % 4]
    found = method(problem.function, problem.inputs, seed=seed, **options)
    return _beside(found, first=problem.first, total=problem.total)


def second_order(seed):
    found, pairs = (
        sensitivity.sobol(*ISHIGAMI[:2], n=256, second_order=True, seed=seed),
        ([0, 0, 1], [1, 2, 2]),
    )
    return found.second[pairs], found.second_interval[pairs], [0, 0.243684, 0]


def first_orders(method, seed, **options):
    problem = PROBLEMS[seed % 4]
    return _beside(sensitivity.run(*problem[:2], method=method, seed=seed, **options), first=problem.first)


def shapley(seed):
    inputs, effects = correlated_sum([-0.7, 0, 0.5, 0.9][seed % 4])
    return _beside(sensitivity.shapley(total, inputs, n=256, seed=seed), effects=effects)


@cache
def _limit(method, problem, n):
    return sensitivity.run(*PROBLEMS[problem][:2], method=method, n=n, seed=10**6)


def against_many_runs(method, measure, n, problems, seed):
    problem = problems[seed % len(problems)]
    found = sensitivity.run(*PROBLEMS[problem][:2], method=method, n=n, seed=seed)
    return _beside(found, **{measure: getattr(_limit(method, problem, 1 << 17), measure)})


@cache
def _deltas():
    return [*map(gaussian_delta, [0.9, 0.4, 0.03**0.5]), 0]


def delta(n, seed):
    X = np.random.default_rng(seed).normal(size=(n, 4))
    return _beside(sensitivity.delta(X, X @ [0.9, 0.4, 0.03**0.5, 0]), delta=_deltas())


def hdmr(seed):
    rng = np.random.default_rng(seed)
    if seed % 2:
        X = rng.multivariate_normal([0, 0, 0], [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], 1000)
        y, share, structural = X[:, 0] + X[:, 1] + rng.normal(size=1000), [0.375, 0.375, 0], [0.25, 0.25, 0]
    else:
        X = rng.uniform(-np.pi, np.pi, (1000, 3))
        y, share = ISHIGAMI.function(X), [*ISHIGAMI.first, 0.243684]
        structural = share
    found = sensitivity.hdmr(X, y)
    rows = found.frame().loc[["x0", "x1", "x2", "x0 × x2"][: len(share)]]
    table = np.concatenate([rows[[name, f"{name}_low", f"{name}_high"]] for name in ("share", "structural")])
    return table[:, 0], table[:, 1:], [*share, *structural]


def propagation(seed):
    found, truth = sensitivity.propagate(*EXPONENTIAL[:2], n=512, seed=seed), stats.lognorm(0.3**0.5)
    table = found.frame().to_numpy()
    return table[:, 0], table[:, 1:], [truth.mean(), truth.std(), *truth.ppf(found.levels)]


def emulated(runs_an_input, seed, noise=0.0):
    problem, rng = solved(list(MODELS)[seed % len(MODELS)]), np.random.default_rng(seed)
    X = sensitivity.sample(problem.inputs, "even", n=runs_an_input * len(problem.inputs), seed=seed).X
    y = problem.function(X)
    emulator = sensitivity.fit_emulator(
        X, y + rng.normal(0, noise * y.std(), len(y)), inputs=problem.inputs, seed=seed
    )
    return _beside(emulator.sobol(), first=problem.first, total=problem.total)


def sequential(seed):
    problem = solved(list(MODELS)[seed % len(MODELS)])
    experiment, width = sensitivity.Experiment(problem.inputs, seed=seed), len(problem.inputs)
    for count in (width + 1, width, width, width - 1):
        runs = experiment.ask(count)
        experiment.tell(runs, problem.function(runs.to_numpy()))
    return _beside(experiment.emulator().sobol(), first=problem.first, total=problem.total)


def main_effects(seed):
    problem = solved(list(MODELS)[seed % len(MODELS)])
    curves = (
        sensitivity.emulate(*problem[:2], runs=10 * len(problem.inputs), seed=seed)
        .main_effects(points=7)
        .frame()
    )
    X = sensitivity.sample(problem.inputs, "even", n=8192).X
    held = [np.array(list(problem.inputs)) == name for name in curves["input"]]
    truth = np.array(
        [
            problem.function(np.where(column, value, X)).mean()
            for column, value in zip(held, curves["value"], strict=True)
        ]
    )
    scale = problem.function(X).std()
    return curves["mean"] / scale, curves[["low", "high"]] / scale, truth / scale


SAMPLED = {
    "sobol, n = 128": partial(both_orders, sensitivity.sobol, n=128),
    "sobol, n = 1,024": partial(both_orders, sensitivity.sobol, n=1024),
    "sobol, tolerance 0.01": partial(both_orders, sensitivity.sobol, tolerance=0.01),
    "sobol, second order, n = 256": second_order,
    "efast": partial(both_orders, sensitivity.efast),
    "shapley, n = 256": shapley,
    "morris μ*, n = 20": partial(against_many_runs, "morris", "mu_star", 20, (0, 1, 2)),
    "dgsm, n = 256": partial(against_many_runs, "dgsm", "bound", 256, (0, 1, 2)),
    "rbd_fast, n = 1,024": partial(first_orders, "rbd_fast"),
    "first_order, 200 rows": partial(first_orders, "first_order", n=200),
    "first_order, 5,000 rows": partial(first_orders, "first_order", n=5000),
    "delta, 300 rows": partial(delta, 300),
    "delta, 5,000 rows": partial(delta, 5000),
    "pawn, 1,000 rows": partial(against_many_runs, "pawn", "median", 1000, (0, 1, 2)),
    "regional, 1,000 rows": partial(against_many_runs, "regional", "distance", 1000, (0, 1, 2)),
    "hdmr, 1,000 rows": hdmr,
    "propagate, n = 512": propagation,
}
#: The slack for these is the error of their reference values.
REFERENCE_ERROR = 1e-4
EMULATED = {
    "ask and tell, 4 runs an input": sequential,
    "emulated, 5 runs an input": partial(emulated, 5),
    "emulated, 10 runs an input": partial(emulated, 10),
    "emulated, 20 runs an input": partial(emulated, 20),
    "emulated, 10 runs an input, 20% noise": partial(emulated, 10, noise=0.2),
    "main effects, 10 runs an input": main_effects,
}
