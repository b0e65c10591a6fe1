"""Surrogates, rules and permutation importance"""

from functools import partial

import numpy as np
from sklearn import datasets, inspection
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import glasswork as gw
from benchmarks.harness import Row, race, seconds


def case_surrogate():
    """One row, 5,000 samples, through `gw.explain.surrogate` with the estimator itself, so conversion and the test
    on 1,000 fresh samples are included. lime's explainer is built beforehand and runs in its fastest mode: no
    discretising and no feature selection. "Prepared" passes the result of `gw.as_model`."""
    from lightgbm import LGBMClassifier
    from lime.lime_tabular import LimeTabularExplainer

    wine, cancer = datasets.load_wine(return_X_y=True), datasets.load_breast_cancer(return_X_y=True)
    large = datasets.make_classification(5000, 30, n_informative=12, random_state=0)
    jobs = {
        "200-tree forest, wine": (RandomForestClassifier(200, random_state=0), wine),
        "200-tree forest, breast cancer": (RandomForestClassifier(200, random_state=0), cancer),
        "100 full-depth trees, 5,000 × 30": (RandomForestClassifier(100, random_state=0), large),
        "LightGBM, 300 trees, 5,000 × 30": (LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1), large),
    }
    for name, (estimator, (X, y)) in jobs.items():
        estimator.fit(X, y)
        modes = {"lime": {"discretize_continuous": False, "feature_selection": "none"}, "lime's defaults": {}}
        rivals = {
            mode: partial(
                LimeTabularExplainer(X, random_state=0, **options).explain_instance,
                X[7],
                estimator.predict_proba,
            )
            for mode, options in modes.items()
        }
        gw.explain.surrogate(estimator, X[0], X, n_jobs=1)
        ours = partial(gw.explain.surrogate, row=X[7], data=X, n_jobs=1)
        fastest = race(f"{name}: width 0.5", partial(ours, estimator, width=0.5), {"lime": rivals["lime"]}, 4)
        yield fastest
        yield Row(
            f"{name}: width 0.5, prepared",
            seconds(partial(ours, gw.as_model(estimator), width=0.5)),
            "lime",
            fastest.theirs,
            4,
        )
        yield race(
            f"{name}: defaults", partial(ours, estimator), {"lime's defaults": rivals["lime's defaults"]}, 4
        )


def case_rules():
    """`gw.explain.rules` for one row with its defaults, conversion included."""
    for rows, columns in ((500, 10), (5000, 200)):
        X, y = datasets.make_classification(rows, columns, n_informative=6, random_state=0)
        booster = HistGradientBoostingClassifier(max_iter=50, random_state=0).fit(X, y)
        for name, model in (
            ("own trees", booster),
            ("black box", gw.as_model(booster.predict_proba, classes=[0, 1])),
        ):
            gw.explain.rules(model, X[0], X, samples=100, n_jobs=1)
            yield Row(
                f"{rows:,} × {columns}, {name}", seconds(partial(gw.explain.rules, model, X[1], X, n_jobs=1))
            )


def case_importance():
    """Five shuffles of every column, scored by AUC, against `sklearn.inspection.permutation_importance`.
    Ours includes conversion and the intervals. On the large tables scikit-learn runs one shuffle and its time is
    multiplied by five."""
    from lightgbm import LGBMClassifier

    jobs = [
        ("100 depth-8 trees", RandomForestClassifier(100, max_depth=8, random_state=0), 500, 10),
        ("100 depth-8 trees", RandomForestClassifier(100, max_depth=8, random_state=0), 10_000, 30),
        ("100 full-depth trees", RandomForestClassifier(100, random_state=0), 10_000, 8),
        ("LightGBM", LGBMClassifier(n_jobs=1, verbose=-1), 10_000, 30),
        ("LightGBM with gaps and categories", LGBMClassifier(n_jobs=1, verbose=-1), 10_000, 30),
    ]
    for name, estimator, rows, columns in jobs:
        X, y = datasets.make_classification(
            3000 + rows, columns, n_informative=columns * 3 // 4, random_state=0
        )
        options = {}
        if "categories" in name:
            X[:, :8], X[::9, 8:16] = np.floor(np.abs(X[:, :8] + 8)), np.nan
            options = {"categorical_feature": list(range(8))}
        estimator.fit(X[:3000], y[:3000], **options)
        ours = partial(gw.explain.permutation_importance, estimator, metric="auc", n_jobs=1)
        ours(X[:50], y[:50])
        repeats = 5 if rows < 5000 else 1
        theirs = partial(
            inspection.permutation_importance,
            estimator,
            X[3000:],
            y[3000:],
            scoring="roc_auc",
            n_repeats=repeats,
        )
        times = (
            seconds(partial(ours, X[3000:], y[3000:]), repeats=2),
            seconds(theirs, repeats=1) * 5 / repeats,
        )
        yield Row(f"{name}, {rows:,} × {columns}", times[0], "scikit-learn", times[1], 5)


def case_faithfulness():
    """`examples/lemon_table.py` on 40 rows of each table, with 5,000 fresh draws a row: the mean RMSE between
    model and surrogate, ± its standard deviation between five forests, beside the figure that LEMON's authors published."""
    from examples.lemon_table import lemon_table

    for line in lemon_table(rows=40, fresh=5000, n_jobs=1).itertuples():
        lime = f"our LIME {line.lime:.3f}, theirs {line.lime_published:.3f}"
        job = f"{line.data}, width {line.width:g} (± {line.lemon_noise:.3f}; {lime})"
        yield Row(job, np.round(line.lemon, 3), "published LEMON", line.lemon_published, unit="")
