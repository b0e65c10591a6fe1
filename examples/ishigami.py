"""The Ishigami function's Sobol' indices: exact, sampled and emulated, side by side."""

import numpy as np
import pandas as pd

import glasswork as gw

A, B = 7.0, 0.1
INPUTS = dict.fromkeys(["x1", "x2", "x3"], (-np.pi, np.pi))


def ishigami(X: np.ndarray) -> np.ndarray:
    return np.sin(X[:, 0]) * (1 + B * X[:, 2] ** 4) + A * np.sin(X[:, 1]) ** 2


def exact() -> pd.DataFrame:
    alone = np.array([(1 + B * np.pi**4 / 5) ** 2 / 2, A**2 / 8, 0])
    together = 8 * B**2 * np.pi**8 / 225
    indices = {"first": alone, "total": alone + together * np.array([1, 0, 1])}
    return pd.DataFrame(indices, list(INPUTS)) / (alone.sum() + together)


def main() -> pd.DataFrame:
    sampled = gw.sensitivity.sobol(ishigami, INPUTS, n=1024, second_order=True)
    emulator = gw.sensitivity.emulate(ishigami, INPUTS, runs=100)
    columns = {
        "exact": exact(),
        f"sampled, {sampled.runs:,} runs": sampled.frame()[["first", "total"]],
        f"emulated, {emulator.runs} runs": emulator.sobol().frame()[["first", "total"]],
    }
    table = pd.concat(columns, axis=1)
    print(table.round(4), emulator, sep="\n\n")
    sampled.chart().save("ishigami_indices.png")
    sampled.interactions().chart().save("ishigami_interactions.png")
    sampled.convergence().chart().save("ishigami_convergence.png")
    return table


if __name__ == "__main__":
    main()
