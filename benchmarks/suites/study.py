"""The main job"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import glasswork as gw
from benchmarks.harness import DATA, Row, race
from glasswork.core.metrics import get_metric

# File, target, whether it is of classes, and columns to leave out.
TABLES = {
    "junk": ("junk_labelled.csv", "Junk", True, []),
    "telco": ("telco.csv", "Churn", True, ["customerID"]),
    "bank": ("bank.csv", "y", True, ["duration"]),
    "german": ("german.csv", "x20", True, []),
    "insurance": ("insurance_claims.csv", "fraud_reported", True, []),
    "adult": ("adult_train.csv", "x14", True, []),
    "credit": ("credit_default.xlsx", "default payment next month", True, ["ID"]),
    "red wine": ("winequality-red.csv", "quality", True, []),
    "white wine": ("winequality-white.csv", "quality", True, []),
    "housing": ("housing.csv", "median_house_value", False, []),
    "air": ("AirQualityUCI.csv", "CO(GT)", False, []),
}
FLAML_SECONDS = 30


def split(name):
    file, target, classes, left_out = TABLES[name]
    table = gw.read(DATA / "tables" / file).drop(columns=left_out)
    table = table[table[target] != -200]
    return train_test_split(
        table, test_size=0.25, random_state=0, stratify=table[target] if classes else None
    )


def held_out_loss(name, model, test):
    _, target, classes, _ = TABLES[name]
    features = test.drop(columns=target)
    if classes:
        return get_metric("log_loss")(
            test[target], model.predict_proba(features), classes=np.asarray(model.classes_)
        )
    return get_metric("rmse")(test[target], model.predict(features))


def flaml_loss(name, train, test):
    from flaml import AutoML

    _, target, classes, _ = TABLES[name]
    train, test = (part.astype(dict.fromkeys(part.select_dtypes("str"), object)) for part in (train, test))
    task = (
        {"task": "classification", "metric": "log_loss"}
        if classes
        else {"task": "regression", "metric": "rmse"}
    )
    rival = AutoML()
    rival.fit(
        train.drop(columns=target),
        train[target],
        time_budget=FLAML_SECONDS,
        n_jobs=1,
        seed=0,
        verbose=0,
        **task,
    )
    return held_out_loss(name, rival, test)


def case_quality():
    """Held-out log loss or RMSE of a default `gw.run`, and its time, beside FLAML with 30 s.

    One 75/25 split (stratified, `random_state=0`). Both get the table as `gw.read` types it. The target is to be
    better in a fifth of the time on five tables of every six.
    """
    gw.run(gw.datasets.listings(300), "junk", n_jobs=1)
    for name, (_, target, classes, _) in TABLES.items():
        train, test = split(name)
        started = time.perf_counter()
        study = gw.run(train, target, n_jobs=1)
        took = time.perf_counter() - started
        loss = "log loss" if classes else "RMSE"
        yield Row(
            f"{name}: {loss}", held_out_loss(name, study, test), "FLAML", flaml_loss(name, train, test), 1, ""
        )
        yield Row(f"{name}: time", took, "FLAML", FLAML_SECONDS, 5)


def command(*words):
    """Seconds and peak megabytes of one `glasswork` command in a fresh process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "glasswork", *map(str, words)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"glasswork {words[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def rows_of(job, measured, most_seconds=None, most_megabytes=None):
    yield Row(job, measured[0], target=most_seconds)
    yield Row(f"{job}: memory", measured[1], target=most_megabytes, unit="MB")


def case_commands():
    """Whole commands in a fresh process on all cores, with kernels cached, on the junk table (12,407 × 31)."""
    tables = DATA / "tables"
    with tempfile.TemporaryDirectory() as out:
        yield Row("--help", command("--help")[0], target=0.3)
        run = ("run", tables / "junk_labelled.csv", "--target", "Junk", "--goal", "recall>=0.9", "--out", out)
        yield from rows_of("run, with its report", command(*run), 10, 1024)
        predict = (
            "predict",
            Path(out) / "model.study",
            tables / "junk_unlabelled.csv",
            "-o",
            Path(out) / "flags.csv",
        )
        yield from rows_of("predict, 10,948 rows", command(*predict))
        yield from rows_of("predict --reasons 3", command(*predict, "--reasons", 3))


def case_budget():
    """Seconds that `gw.run(budget=...)` takes on one thread. The target is within 10%."""
    gw.run(gw.datasets.listings(300), "junk", n_jobs=1)
    for name, budget in (("german", 2), ("junk", 3), ("housing", 10)):
        train = split(name)[0]
        started = time.perf_counter()
        gw.run(train, TABLES[name][1], budget=budget, n_jobs=1)
        yield Row(f"{name}, budget={budget}", time.perf_counter() - started, target=1.1 * budget)


def write_large(path, rows, repeats=1):
    from pyarrow import Table, csv

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 22)).round(3)).add_prefix("number")
    for position in range(8):
        table[f"category{position}"] = pd.Categorical.from_codes(
            rng.integers(0, 4 + 20 * position, rows), [f"level{code}" for code in range(144)]
        )
    signal = (
        table["number0"] * table["number1"] + np.sin(2 * table["number2"]) + (table["category0"] == "level1")
    )
    table["y"] = np.where(signal + rng.logistic(size=rows) > 2, "yes", "no")
    arrow = Table.from_pandas(table)
    with csv.CSVWriter(path, arrow.schema) as writer:
        for _ in range(repeats):
            writer.write(arrow)


def case_large():
    """A synthetic CSV of 22 numbers and 8 categories, in a fresh process on all cores."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Written by another process, since a command's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as other:
        path, out = Path(folder) / "large.csv", Path(folder) / "out"
        other.submit(write_large, path, 1_000_000).result()
        yield from rows_of(
            "run, 1,000,000 rows", command("run", path, "--target", "y", "--out", out), None, 4096
        )
        for repeats in (1, 3):
            other.submit(write_large, path, 1_000_000, repeats).result()
            measured = command("predict", out / "model.study", path, "-o", out / "flags.csv")
            yield from rows_of(f"predict, {repeats},000,000 rows", measured)


def case_threshold():
    """The best cut-off for F2 from given scores: our exact sweep, and scikit-learn's default 100 cut-offs."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import fbeta_score, make_scorer
    from sklearn.model_selection import TunedThresholdClassifierCV

    rng = np.random.default_rng(0)
    for rows, target in ((1000, None), (1_000_000, 10)):
        y = rng.random(rows) < 0.1
        X = (rng.normal(size=rows) + y)[:, None]
        model = LogisticRegression().fit(X[:1000], y[:1000])
        rival = TunedThresholdClassifierCV(
            model, scoring=make_scorer(fbeta_score, beta=2), cv="prefit", refit=False
        )
        yield race(
            f"{rows:,} rows",
            lambda X=X, y=y, model=model: gw.decide.threshold(y, model.predict_proba(X), goal="f2"),
            {"TunedThresholdClassifierCV": lambda X=X, y=y, rival=rival: rival.fit(X, y)},
            target,
        )


def case_floors():
    """How often a floor failed on the population, over 200 fresh training sets of 3,000 synthetic rows.

    Each is a whole `gw.run` with `trials=3`, and none was refused. At 95% confidence about 5% should fail; the
    target allows two standard errors of the simulation. The job shows the mean rate on the population.
    """
    from tests.study.test_simulations import FLOORS, floor_rates

    for goal in FLOORS:
        rates = floor_rates(goal, 3000, 200)
        failed = 100 * np.mean(rates < float(goal.partition(">=")[2]))
        yield Row(f"{goal}: mean {rates.mean():.3f}", failed, target=8, unit="% failed")


def case_intervals():
    """The reported 95% interval of the AUC, over 80 default runs on 500 fresh synthetic rows.

    The width needed is 3.92 times the root mean square error of the reported AUC.
    """
    from tests.study.test_simulations import auc_intervals

    for name, strength, noise_columns in (("signal", 1, 0), ("pure noise, 24 columns", 0, 20)):
        found = auc_intervals(500, strength, 80, noise_columns)
        missed = (found["low"] > found["truth"]) | (found["high"] < found["truth"])
        needed = 3.92 * np.sqrt(((found["value"] - found["truth"]) ** 2).mean())
        yield Row(f"{name}: coverage", 100 * missed.mean(), target=10, unit="% missed")
        yield Row(f"{name}: width", (found["high"] - found["low"]).mean() / needed, target=2, unit="× needed")
