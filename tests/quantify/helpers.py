"""Made-up populations with known prevalences, and the coverage simulations on them."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import glasswork as gw
from glasswork import quantify


def blobs(rows, prevalence, seed, separation=1.3, features=6):
    """Independent rows: each class is a unit Gaussian, moved along an axis of its own."""
    random = np.random.default_rng(seed)
    y = random.choice(len(prevalence), rows, p=prevalence)
    X = random.normal(size=(rows, max(features, len(prevalence))))
    X[np.arange(rows), y] += separation
    return X, y


def scores(rows, prevalence, seed, sharpness=1.0):
    """The blobs' true probabilities under an even prior, made over- or under-confident."""
    X, y = blobs(rows, prevalence, seed)
    odds = np.exp(1.3 * sharpness * X[:, : len(prevalence)])
    return odds / odds.sum(axis=1, keepdims=True), y


def interval_coverage(classes, training, batch, trials, classifier=None, batches=2):
    """For PACC, EMQ and KDEyML: the share of 95% intervals that hold the population's prevalence, and their width."""
    prior = np.linspace(2, 1, classes) / np.linspace(2, 1, classes).sum()
    random, found = np.random.default_rng([classes, training, batch]), defaultdict(list)
    for _ in range(trials):
        first = quantify.PACC(classifier or LogisticRegression()).fit(*blobs(training, prior, random))
        fitted = [first, quantify.EMQ().adopt(first.scorer_), quantify.KDEyML().adopt(first.scorer_)]
        for truth in random.dirichlet(np.ones(classes), batches):
            X, _ = blobs(batch, truth, random)
            for quantifier in fitted:
                one = quantifier.estimate(X)
                held = (one.low <= truth) & (truth <= one.high)
                found[one.method].append((held.mean(), (one.high - one.low).mean(), not one.fits_mixture))
    return {method: np.mean(values, axis=0) for method, values in found.items()}


@dataclass
class World:
    """A large population of customers, some of whom leave. `chance` is each one's true probability."""

    table: pd.DataFrame
    chance: np.ndarray

    @classmethod
    def make(cls, rows=100_000, seed=0):
        random = np.random.default_rng(seed)
        common = random.normal(size=rows)
        spend, calls, age, noise = 0.4 * common + random.normal(size=(4, rows))
        region = random.integers(6, size=rows)
        spend += 0.3 * (region - 2.5)
        logit = (
            -1.6
            + 0.9 * spend
            - 0.7 * calls
            + 0.6 * np.abs(age)
            + np.array([0, 0.4, -0.3, 0, 0.2, -0.5])[region]
        )
        columns = {
            "spend": spend,
            "calls": calls,
            "age": age,
            "noise": noise,
            "region": np.array(list("ABCDEF"))[region],
        }
        table = pd.DataFrame(columns).assign(left=np.where(random.random(rows) < expit(logit), "yes", "no"))
        return cls(table, expit(logit))

    def draw(self, rows, random, weight=None):
        """Rows drawn in proportion to `weight`, and the share who leave in the population so weighted."""
        weight = np.ones(len(self.table)) if weight is None else np.asarray(weight, dtype=float)
        chosen = np.searchsorted(weight.cumsum(), random.random(rows) * weight.sum())
        return self.table.iloc[chosen], weight @ self.left / weight.sum()

    @property
    def left(self):
        return (self.table["left"] == "yes").to_numpy()

    def with_prevalence(self, share):
        return np.where(self.left, share / self.left.mean(), (1 - share) / (1 - self.left.mean()))

    def shifts(self, random):
        """By name: the kind of shift, and each row's weight."""
        table, side = self.table, random.choice([-1, 1])
        return {
            "no shift": ("prior", None),
            "prior shift": ("prior", self.with_prevalence(random.uniform(0.03, 0.9))),
            "one region": ("covariate", table["region"] == random.choice(list("ABCDEF"))),
            "half of one column": ("covariate", side * table[random.choice(["spend", "calls"])] > 0),
            "all columns drift": (
                "covariate",
                np.exp(table.iloc[:, :4].to_numpy() @ random.normal(0, 0.3, 4)),
            ),
            "drift along the score": (
                "covariate",
                (self.chance / (1 - self.chance)) ** (side * random.uniform(0.1, 0.4)),
            ),
        }


def study_coverage(studies, world, sizes, repeats):
    """By shift and batch size: the default's coverage, its width over that of the right method, and its choices."""
    random, found = np.random.default_rng(0), defaultdict(list)
    for study in studies:
        for _ in range(repeats):
            for name, (kind, weight) in world.shifts(random).items():
                for rows in sizes:
                    batch, truth = world.draw(rows, random, weight)
                    auto, told = (
                        study.prevalence(batch, n_jobs=1),
                        study.prevalence(batch, shift=kind, n_jobs=1),
                    )
                    widths = [one.high[1] - one.low[1] for one in (auto, told)]
                    found[name, rows].append((auto.low[1] <= truth <= auto.high[1], *widths, auto.shift))
    summary = {}
    for key, runs in found.items():
        held, width, needed, chosen = zip(*runs, strict=True)
        summary[key] = (np.mean(held), np.mean(width) / np.mean(needed), Counter(chosen))
    return summary


def groups_of_half(table, target, by, seed):
    """By `shift`, for each group of the rows that a study did not see: whether its interval holds, its error, its rows."""
    training = np.random.default_rng(seed).random(len(table)) < 0.5
    study, rest = gw.run(table[training], target=target, n_jobs=1), table[~training]
    truth = (rest[target] == study.classes_[1]).groupby(rest[by]).mean()
    found = {}
    for shift in ("auto", "prior"):
        result = study.prevalence(rest, by=by, shift=shift, n_jobs=1)
        true, rows = truth[result.groups].to_numpy(), [one.rows for one in result.estimates.values()]
        held = (result.low[:, 1] <= true) & (true <= result.high[:, 1])
        found[shift] = np.column_stack([held, np.abs(result.value[:, 1] - true), rows])
    return found
