"""Audits: detection, false alarms and speed"""

from functools import cache, partial

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

import glasswork as gw
from benchmarks.harness import DATA, Row, seconds
from glasswork import audit
from glasswork.audit.findings import RISK_SHARES

ROWS, TRIALS = 2000, 40
QUIET = {"n_jobs": 1, "verbose": -1, "n_estimators": 60, "num_leaves": 15}


def level(check):
    """The confidence that a check has inside the whole audit."""
    return 1 - 0.05 * RISK_SHARES[check]


@cache
def real(name):
    """A booster, its training rows, and the other rows, in random order."""
    table = gw.read(DATA / "tables" / {"adult": "adult_train.csv", "housing": "housing.csv"}[name])
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    if name == "adult":
        y = table.pop(table.columns[-1]) == ">50K"
        table = table.rename(columns={table.columns[0]: "age", table.columns[12]: "hours"})
    else:
        y = np.log(table.pop("median_house_value"))
    X = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    kind = lightgbm.LGBMClassifier if name == "adult" else lightgbm.LGBMRegressor
    return (
        gw.as_model(kind(**QUIET).fit(X[:10_000], y[:10_000])),
        X[:10_000],
        y[:10_000],
        X[10_000:],
        y[10_000:],
    )


def samples(name, trials=TRIALS):
    _, _, _, X, y = real(name)
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        rows = rng.choice(len(X), ROWS, replace=False)
        yield X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows], rng


def has(found, code):
    return any(finding.code == code for finding in found.findings)


def overconfident(X, y, rng, size):
    model = real("adult")[0]
    # The booster is recalibrated first, so that the planted fault is the only one.
    scale = _recalibration()
    return has(
        audit.scores(
            lambda rows: expit(size * scale * logit(model.predict(rows)[:, 1])),
            X,
            y,
            confidence=level("scores"),
        ),
        "miscalibrated",
    )


@cache
def _recalibration():
    model, _, _, X, y = real("adult")
    return LogisticRegression(fit_intercept=False).fit(logit(model.predict(X)[:, [1]]), y).coef_[0, 0]


def biased(X, y, rng, size):
    model = real("housing")[0]
    error = np.std(y - model.predict(X)[:, 0])
    return has(audit.scores(model, X, y + size * error, confidence=level("scores")), "biased")


def _names(found, X, inside):
    """Whether a weak spot lies mostly in the planted subgroup."""
    weak = [rule for rule, kind in zip(found.rules, found.table["kind"], strict=True) if kind == "weak"]
    return any(inside[rule.holds(X)].mean() > 0.6 for rule in weak)


def flipped(X, y, rng, size):
    inside = (X["hours"] > 50).to_numpy()
    y = y ^ (inside & (rng.random(ROWS) < size))
    return _names(audit.weak_spots(real("adult")[0], X, y, confidence=level("weak_spots")), X, inside)


def noisier(X, y, rng, size):
    model, inside = (
        real("housing")[0],
        ((X["housing_median_age"] <= 20) & (X["median_income"] > 4)).to_numpy(),
    )
    y = y + inside * (size - 1) * (y - model.predict(X)[:, 0])
    return _names(audit.weak_spots(model, X, y, confidence=level("weak_spots")), X, inside)


def shifted(X, y, rng, size):
    moved = X.assign(median_income=X["median_income"] * size)
    return has(audit.shift(real("housing")[1][:4000], moved, confidence=level("shift")), "shift")


def shared(X, y, rng, size):
    train = real("housing")[1]
    test = pd.concat([X[size:], train.sample(size, random_state=rng)])
    return has(audit.shared_rows(train, test, confidence=level("shared_rows")), "shared-rows")


def leaky(X, y, rng, size):
    found = audit.leaks(X.assign(code=np.where(y ^ (rng.random(ROWS) < size), "a", "b")), y)
    return any(finding.evidence["column"] == "code" for finding in found.findings)


def marked(X, y, rng, size):
    found = audit.data_quality(X.assign(age=X["age"].mask(X.index < size, -999)))
    return any(finding.evidence.get("column") == "age" for finding in found.findings)


def rare(X, y, rng, size):
    return has(audit.data_quality(X, np.where(X.index < size, "other", y.astype(str))), "rare-class")


def slipped(X, y, rng, size):
    X = X.assign(population=X["population"] * np.where(X.index == 0, size, 1))
    return gw.tables.outliers(X["population"])[0]


def mistyped(X, y, rng, size):
    X = X.assign(households=X["households"] * np.where(X.index == 0, size, 1))
    return 0 in audit.odd_cells(X).table["row"].tolist()


def brittle(X, y, rng, size):
    model = real("housing")[0]
    known = pd.Index(X["median_income"].unique())

    def memorising(rows):
        return model.predict(rows)[:, 0] + size * (known.get_indexer(rows["median_income"]) < 0)

    return has(audit.stress(memorising, X, y, strengths=[0.02], confidence=level("stress")), "fragile")


def badly_filled(X, y, rng, size):
    _, train, truth, _, _ = real("housing")
    names = ["median_income", "housing_median_age"]
    model = make_pipeline(SimpleImputer(strategy="constant", fill_value=size), Ridge()).fit(
        train[names], truth
    )
    return any(
        finding.evidence["column"] == names[0] for finding in audit.missing(model, X[names], y).findings
    )


def stale(X, y, rng, size):
    _, train, truth, _, _ = real("housing")
    names, rows = ["median_income", "latitude", "longitude"], rng.choice(len(train), 4000, replace=False)
    learned = train[names].iloc[rows], truth.to_numpy()[rows] - size * (np.arange(4000) < 2000)
    found = audit.learning_curve(
        Ridge().fit(*learned),
        X[names],
        y,
        train=learned,
        time=np.arange(4000),
        confidence=level("learning_curve"),
    )
    return has(found, "stale-history")


@cache
def _constrained():
    _, X, y, _, _ = real("housing")
    X = X.select_dtypes("number")
    signs = [int(name == "median_income") for name in X]
    return gw.trees.read(lightgbm.LGBMRegressor(**QUIET, monotone_constraints=signs).fit(X.to_numpy(), y))


def dented(X, y, rng, size):
    X = X.select_dtypes("number")
    corner = X.iloc[rng.integers(ROWS)]
    dent = gw.trees.Tree(
        left=np.array([1, -1, 3, -1, 5, -1, -1]),
        right=np.array([2, -1, 4, -1, 6, -1, -1]),
        feature=np.array([3, 0, 5, 0, 7, 0, 0]),
        threshold=np.array(
            [X.iloc[:, 3].quantile(0.999), 0, X.iloc[:, 5].max(), 0, corner.iloc[7] + 1e-5, 0, 0]
        ),
        value=np.array([0, 0, 0, 0, 0, 0, -size])[:, None],
    )
    forest = gw.trees.combine([_constrained(), gw.trees.Forest.from_trees([dent], columns=8)], np.ones(2))
    return has(audit.monotonicity(forest, X, {"median_income": 1}), "not-monotone")


def steep(X, y, rng, size):
    padding = pd.DataFrame(rng.normal(size=(ROWS, 147))).add_prefix("noise")
    X = pd.concat([X[["median_income", "latitude", "longitude"]], padding], axis=1)
    ranking = audit.slopes(Ridge().fit(X, y + size * y.std() * X["noise0"]), X).table["column"]
    return ranking[ranking.str.startswith("noise")].iloc[0] == "noise0"


#: The table, the fault, its size where there is none, and two sizes.
FAULTS = {
    "Adult: log-odds multiplied by {}": ("adult", overconfident, 1, 1.4, 1.7),
    "Housing: bias of {} RMSE": ("housing", biased, 0, 0.25, 0.35),
    "Adult: {} of labels flipped in 11% of rows": ("adult", flipped, 0, 0.25, 0.4),
    "Housing: errors multiplied by {} in 14% of rows": ("housing", noisier, 1, 2, 3),
    "Housing: one column multiplied by {}": ("housing", shifted, 1, 1.05, 1.1),
    "Housing: {} training rows among the test rows": ("housing", shared, 0, 1, 20),
    "Adult: a relabelled target with {} of cells wrong": ("adult", leaky, 0.5, 0.05, 0.005),
    "Adult: -999 in {} cells": ("adult", marked, 0, 1, 10),
    "Adult: a third class of {} rows": ("adult", rare, 0, 50, 5),
    "Housing: one cell multiplied by {}, as an outlier": ("housing", slipped, 1, 10, 100),
    "Housing: one cell multiplied by {}, as an odd cell": ("housing", mistyped, 1, 2, 4),
    "Housing: off by {} at any unseen value of a column": ("housing", brittle, 0, 0.2, 0.3),
    "Housing: gaps in income (mean 3.9) filled with {}": ("housing", badly_filled, 3.9, 1.5, 1),
    "Housing: the older half of training off by {}": ("housing", stale, 0, 0.2, 0.3),
    "Housing: a fall of {} where no row lies": ("housing", dented, 0, 1e-6, 0.1),
    "Housing: a slope of {} deviations on one of 147 idle inputs": ("housing", steep, 0, 0.05, 0.1),
}


def case_detection():
    """How often a fault planted in a real table is found, in 40 samples of 2,000 test rows, so to within about 15 points.

    The models are LightGBM on 10,000 other rows, or ridge where the fault needs a refit. Each test runs at its share
    of the whole audit's 5%. A weak spot counts only if most of its rows are in the planted subgroup. Housing's target
    is a logarithm, with a standard deviation of 0.57. In brackets: the same figure with no fault planted.
    """
    for title, (name, plant, *sizes) in FAULTS.items():
        none, *rates = (100 * np.mean([plant(*sample, size) for sample in samples(name)]) for size in sizes)
        for size, rate in zip(sizes[1:], rates, strict=True):
            yield Row(f"{title.format(size)} ({none:g}%)", rate, unit="%")


def sound(kind, rows, seed):
    """A model of the right form, fitted to made-up rows with nothing wrong, and three samples of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(3 * rows, 5)) + 0.5 * rng.normal(size=(3 * rows, 1))).add_prefix("x")
    X["flag"] = rng.integers(2, size=len(X))
    signal = X.to_numpy() @ [1, -0.8, 0.6, 0.4, 0, 0.5]
    if kind == "ridge":
        y, model = signal + rng.standard_t(5, len(X)), Ridge()
    else:
        y, model = rng.random(len(X)) < expit(signal - 2.5 * (kind == "rare")), LogisticRegression()
    train = X[:rows], y[:rows]
    return model.fit(*train), X[rows : 2 * rows], y[rows : 2 * rows], {"train": train, "batch": X[2 * rows :]}


def case_false_alarms():
    """The share of 100 seeds in which the whole audit, with training rows and a batch, gives any error or warning.

    Six correlated columns; a model of the right form, fitted on as many rows as it is tested on.
    """
    titles = {
        "even": "Logistic, even classes",
        "rare": "Logistic, 17% positive",
        "ridge": "Ridge, heavy-tailed noise",
    }
    for kind, rows in (("even", 300), ("rare", 2000), ("ridge", 500)):
        alarms = []
        for seed in range(100):
            model, X, y, more = sound(kind, rows, seed)
            alarms.append(audit.check(model, X, y, **more, seed=seed, n_jobs=1).fails())
        yield Row(f"{titles[kind]}, {rows:,} rows", 100 * np.mean(alarms), target=5, unit="%")


def case_fresh_rows():
    """Promises that are made on 2,000 rows of a real table, with nothing planted, and checked on its other rows.

    A subgroup fails if its error there is no larger than elsewhere. The forecast is for LightGBM on 1,000 training
    rows, against the gain from 2,000. Each figure is from 40 samples.
    """
    for name in ("adult", "housing"):
        model, _, _, X, y = real(name)
        prediction, y, failed, missed = model.predict(X)[:, -1], y.to_numpy(), [], []
        error = (y - prediction) ** 2 if name == "adult" else np.abs(y - prediction)
        for seed in range(TRIALS):
            used, fresh = np.split(np.random.default_rng(seed).permutation(len(X)), [ROWS])
            for rule in audit.weak_spots(model, X.iloc[used], y[used], confidence=level("weak_spots")).rules:
                inside = rule.holds(X.iloc[fresh])
                failed.append(error[fresh][inside].mean() <= error[fresh][~inside].mean())
            told, truth = (
                audit.uncertainty(model, X.iloc[used], y[used]).of(X.iloc[fresh[:3000]]),
                y[fresh[:3000]],
            )
            if name == "adult":
                missed.append(
                    np.mean([label not in own for label, own in zip(truth, told["plausible"], strict=True)])
                )
            else:
                missed.append(np.mean((truth < told["low"]) | (truth > told["high"])))
        yield Row(
            f"{name.title()}: of {len(failed)} subgroups, those that fail",
            100 * np.mean(failed),
            target=5,
            unit="%",
        )
        yield Row(
            f"{name.title()}: outcomes outside their 95% set or interval", 100 * np.mean(missed), unit="%"
        )
    _, train, truth, _, _ = real("housing")
    missed = []
    for X, y, rng in samples("housing"):
        rows = rng.choice(len(train), 2000, replace=False)
        half, whole = ((train.iloc[part], truth.iloc[part]) for part in (rows[:1000], rows))
        small, large = (lightgbm.LGBMRegressor(**QUIET).fit(*part) for part in (half, whole))
        _, low, high = audit.learning_curve(small, X, y, train=half).gain
        missed.append(
            not low <= 1 - np.mean((large.predict(X) - y) ** 2) / np.mean((small.predict(X) - y) ** 2) <= high
        )
    yield Row(
        "Housing: gains from twice the data outside their 95% interval", 100 * np.mean(missed), unit="%"
    )


def case_speed():
    """Whole audits on one thread. The junk study has the goal recall>=0.9, and learned from three quarters of its table.

    Permutation importance is timed beside scikit-learn's in [local.md](local.md).
    """
    from glasswork.study import checking, report

    table = gw.read(DATA / "tables" / "junk_labelled.csv").sample(frac=1, random_state=0)
    train, test = table[3100:], table[:3100]
    study = gw.run(train, target="Junk", goal="recall>=0.9", n_jobs=1)
    run = partial(audit.check, study, n_jobs=1)
    run(test[:200], test["Junk"][:200], train=(train[:200], train["Junk"][:200]))
    held_out = partial(run, test, test["Junk"], train=(train, train["Junk"]))
    yield Row("Junk study, 3,100 test rows and its training rows", seconds(held_out), target=5)
    yield Row("Junk study, all 12,407 rows", seconds(partial(run, table, table["Junk"])), target=5)
    quick = partial(checking.findings, study, study.retype(train), np.arange(len(study.kept.truth)))
    yield Row("The quick checks at the end of that run", seconds(quick, patience=0.3))
    yield Row(
        "Its report's global sensitivity", seconds(partial(report._sensitivity, study), repeats=3), target=0.4
    )
    for rows in (300, 300_000):
        model, X, y, more = sound("even", rows, 0)
        yield Row(
            f"Logistic, {rows:,} rows each to train, test and compare",
            seconds(partial(audit.check, model, X, y, **more, n_jobs=1)),
        )
    X = np.random.default_rng(0).normal(size=(2000, 300))
    network = MLPRegressor(hidden_layer_sizes=100, tol=1e9, n_iter_no_change=1).fit(X, X[:, 0])
    yield Row("Slopes of a network, 2,000 rows × 300 inputs", seconds(partial(audit.slopes, network, X)))
