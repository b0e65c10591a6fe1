"""Standard test models of computer experiments. None played a part in setting the emulators' constants."""

from functools import cache

import numpy as np
from scipy import stats

from glasswork import sensitivity
from tests.sensitivity.helpers import Problem, cube


def otl_circuit(X):
    base1, base2, feedback, collector1, collector2, gain = X.T
    load = gain * (collector2 + 9)
    driven = (
        (12 * base2 / (base1 + base2) + 0.74) * load + 11.35 * feedback + 0.74 * feedback * load / collector1
    )
    return driven / (load + feedback)


def piston(X):
    mass, area, start, spring, pressure, ambient, gas = X.T
    force, work = pressure * area + 19.62 * mass - spring * start / area, pressure * start * ambient / gas
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / volume**2))


def wing_weight(X):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = X.T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return (
        0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49 + area * paint
    )


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def curved(X):
    a, b, c = X.T
    return 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2 + 16 * np.sqrt(c + 1) * (2 * c - 1) ** 2


def short_column(X):
    strength, moment, force = X.T
    return 1 - 4 * moment / (5 * 15**2 * strength) - (force / (5 * 15 * strength)) ** 2


def oscillator(X):
    mass, first, second, resistance, force, duration = X.T
    frequency = np.sqrt((first + second) / mass)
    return 3 * resistance - np.abs(2 * force / (mass * frequency**2) * np.sin(frequency * duration / 2))


def robot_arm(X):
    return np.abs((X[:, :3] * np.exp(1j * np.pi * X[:, 3:].cumsum(axis=1))).sum(axis=1))


def _named(*marginals):
    return dict(zip(cube(len(marginals)), marginals, strict=True))


MODELS = {
    "OTL circuit": (otl_circuit, _named((50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))),
    "piston": (
        piston,
        _named((30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)),
    ),
    "wing weight": (
        wing_weight,
        _named(
            (150, 200),
            (220, 300),
            (6, 10),
            (-10, 10),
            (16, 45),
            (0.5, 1),
            (0.08, 0.18),
            (2.5, 6),
            (1700, 2500),
            (0.025, 0.08),
        ),
    ),
    "Friedman": (friedman, cube(6)),
    "Dette–Pepelyshev": (curved, cube(3)),
    "short column": (
        short_column,
        _named(stats.lognorm(0.1, scale=5), stats.norm(2000, 400), stats.norm(500, 100)),
    ),
    "oscillator": (
        oscillator,
        _named(*map(stats.norm, [1, 1, 0.1, 0.5, 1, 1], [0.05, 0.1, 0.01, 0.05, 0.2, 0.2])),
    ),
    "robot arm": (robot_arm, cube(6)),
}


@cache
def solved(name):
    """The model with reference indices from 131,072 blocks of runs, which are good to about 0.0002."""
    function, inputs = MODELS[name]
    found = sensitivity.sobol(function, inputs, n=1 << 17, seed=12345)
    return Problem(function, inputs, found.first, found.total)
