"""Growth with the size and shape of the input"""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import glasswork as gw
from benchmarks.harness import Row, seconds
from glasswork.core.frames import as_frame


def made_up(rows, columns=10, classes=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    signal = X["x0"] + X["x1"] * X["x2"] + rng.normal(size=rows)
    return X, pd.qcut(signal, classes, labels=False).to_numpy()


def with_levels(X):
    codes = np.random.default_rng(1).zipf(1.3, len(X)) % (len(X) // 4)
    return X.assign(shop=pd.Categorical([f"shop {code}" for code in codes]))


# The usual number of rows, the arguments of `made_up`, and what is then done to the features.
SHAPES = {
    "tall": (3000, {}, None),
    "wide": (200, {"columns": 200}, None),
    "ten classes": (500, {"classes": 10}, None),
    "many levels": (1000, {}, with_levels),
    "float32": (1000, {}, lambda X: X.to_numpy(np.float32)),
    "Polars": (1000, {}, pl.from_pandas),
    "sparse": (500, {"columns": 50}, lambda X: sparse.csr_matrix(X.where(X > 1, 0))),
}


def jobs(X, y, has_levels):
    table = as_frame(X).assign(y=y)
    model = LGBMClassifier(n_estimators=20, num_leaves=15, n_jobs=1, verbose=-1).fit(X, y)
    study = gw.run(table, "y", trials=1, n_jobs=1)
    found = {
        "inspect": lambda: gw.inspect(table),
        "Cleaner": lambda: gw.tables.Cleaner().fit_transform(table),
        "run, two trials": lambda: gw.run(table, "y", trials=2, n_jobs=1),
        "study.predict": lambda: study.predict(table, n_jobs=1),
        "study.prevalence": lambda: study.prevalence(table, n_jobs=1),
        "contributions": lambda: gw.explain.contributions(model, X, n_jobs=1),
        "permutation_importance": lambda: gw.explain.permutation_importance(model, X, y, n_jobs=1),
        "audit.check": lambda: gw.audit.check(model, X, y, n_jobs=1),
    }
    if not has_levels:
        grid = {"alpha": [0.1, 1, 10]}
        found["tune.search"] = lambda: gw.tune.search(RidgeClassifier(), grid, X, y, n_jobs=1)
        found["PACC"] = lambda: gw.quantify.PACC(LogisticRegression()).fit(X, y).estimate(X)
    return found


def megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def case_shapes():
    """Each job at a usual size and at ten times the rows, on synthetic tables; models are LightGBM with 20 rounds.

    The job shows the time at the usual size, then the time and the peak of Python's and NumPy's memory at the
    larger one. The figure is how many times longer that takes; sorting allows a little over ten.
    """
    warnings.simplefilter("ignore")
    for shape, (rows, options, change) in SHAPES.items():
        small, large = (
            jobs(change(X) if change else X, y, change is with_levels)
            for X, y in (made_up(size, **options) for size in (rows, 10 * rows))
        )
        for name in small:
            small[name]()
            usual, tenfold = (seconds(sized[name], repeats=3, patience=0.1) for sized in (small, large))
            job = f"{name}, {shape}, {rows:,} rows: {usual:.2g} s; {tenfold:.2g} s, {megabytes(large[name]):.0f} MB"
            yield Row(job, tenfold / usual, target=14, unit="×")
