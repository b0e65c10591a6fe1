"""The main job's statistical promises, each through the whole of `gw.run` on fresh training sets."""

import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from glasswork.core.metrics import get_metric
from tests.study.helpers import chance, features, two_classes

pytestmark = pytest.mark.slow
POPULATION = features(30_000, 10**6)[0]
# Each floor, and how far above it the mean rate may lie.
FLOORS = {
    "recall>=0.9": 0.04,
    "recall>=0.3": 0.06,
    "specificity>=0.98": 0.012,
    "specificity>=0.5": 0.06,
    "precision>=0.7": 0.06,
    "precision>=0.4": 0.05,
}


def floor_rates(goal, rows, seeds):
    """The rate on the population under each training set's cut-off."""
    rate, truth, rates = goal.partition(">=")[0], chance(POPULATION), []
    for seed in range(seeds):
        flags = gw.run(two_classes(rows, seed), "y", goal, trials=3, seed=seed, n_jobs=1).predict(
            POPULATION, n_jobs=1
        )
        hits = truth @ flags
        passed = (1 - truth) @ (1 - flags) / (1 - truth).sum()
        rates.append(
            {"recall": hits / truth.sum(), "precision": hits / flags.sum(), "specificity": passed}[rate]
        )
    return np.array(rates)


def auc_intervals(rows, strength, seeds, noise_columns=0):
    """Each default run's reported AUC with its interval, and its model's AUC on the population."""
    lines, population = [], two_classes(10_000, 10**6, strength)

    def widened(table, seed):
        noise = np.random.default_rng([seed, 1]).normal(size=(len(table), noise_columns))
        return table.join(pd.DataFrame(noise).add_prefix("noise"))

    population = widened(population, 10**6)
    for seed in range(seeds):
        study = gw.run(widened(two_classes(rows, seed, strength), seed), "y", seed=seed, n_jobs=1)
        truth = (
            get_metric("auc")(population["y"], study.predict_proba(population, n_jobs=1)) if strength else 0.5
        )
        lines.append([*study.frame().loc["auc"], truth])
    return pd.DataFrame(lines, columns=["value", "low", "high", "truth"])


@pytest.mark.parametrize(("goal", "slack"), FLOORS.items())
def test_floors_hold_without_refusing_or_waste(goal, slack):
    # 3,000 rows leave about 300 positives to set a recall floor on.
    rates, level = floor_rates(goal, 3000, 120), float(goal.partition(">=")[2])
    assert np.mean(rates >= level) >= 0.9
    assert rates.mean() < level + slack


@pytest.mark.parametrize(("strength", "noise_columns"), [(1, 0), (0, 0), (0, 20)])
def test_the_auc_interval_covers_and_is_not_needlessly_wide(strength, noise_columns):
    found = auc_intervals(500, strength, 60, noise_columns)
    assert ((found["low"] <= found["truth"]) & (found["truth"] <= found["high"])).mean() >= 0.9
    needed = 2 * 1.96 * np.sqrt(((found["value"] - found["truth"]) ** 2).mean())
    assert (found["high"] - found["low"]).mean() <= 2 * needed
