"""Quantification"""

import re
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from joblib import parallel_config
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import glasswork as gw
from benchmarks.harness import DATA, Row, seconds
from examples import reviews_quantification as reviews
from glasswork import quantify
from glasswork.core.frames import is_sparse
from tests.quantify import helpers

PROTOCOL = quantify.UPP(500, 1000)
BINARY = "CC PCC ACC PACC BBSE SMM T50 MAX X MS MS2 EMQ DyS HDy DMy EDy KDEyML KDEyCS KDEyHD".split()  # noqa: SIM905
MANY = "CC PCC ACC PACC BBSE EMQ DMy EDy KDEyML KDEyCS KDEyHD HDx".split()  # noqa: SIM905


@cache
def _reviews():
    return reviews.load(DATA / "reviews")


def _blobs(classes, rows=(6000, 4000)):
    even = np.full(classes, 1 / classes)
    return *helpers.blobs(rows[0], even, 0, features=10), *helpers.blobs(rows[1], even, 1, features=10)


def _quapy(name, X, y):
    """QuaPy's method, fitted, with its quickest solver."""
    from quapy.method import aggregative, non_aggregative

    if name == "HDx":
        binary = len(np.unique(y)) == 2
        return (non_aggregative.DMx.HDx() if binary else non_aggregative.DMx()).fit(X, y)
    options = {"solver": "exact-cc"} if name in ("ACC", "PACC", "BBSE") else {}
    method = getattr(aggregative, {"BBSE": "BBSEhard"}.get(name, name))(LogisticRegression(), **options)
    method.fit(X, y)
    return method


def _mlquantify(name, X, y):
    """mlquantify's step from a sample's stored scores to its prevalences, and those scores; None if it has none."""
    from mlquantify import counting, likelihood, matching

    many = len(np.unique(y)) > 2
    spelled = {
        "PACC": "GPACC",
        "MAX": "TMAX",
        "X": "TX",
        "DMy": "GHDy",
        **({"ACC": "GACC"} if many else {}),
    }.get(name, name)
    kind = next(
        (getattr(home, spelled) for home in (counting, likelihood, matching) if hasattr(home, spelled)), None
    )
    if kind is None:
        return None
    if name == "HDx":
        return kind().fit(X, y).predict, np.asarray
    method = kind(
        make_pipeline(FunctionTransformer(_rows), LogisticRegression())
        if is_sparse(X)
        else LogisticRegression()
    )
    method.fit(np.arange(len(y))[:, None] if is_sparse(X) else X, y)
    if name in ("CC", "PCC", "EMQ") or spelled[0] == "G" or name == "EDy":
        step = method.aggregate
    elif hasattr(method, "train_predictions"):
        return lambda rows: method.aggregate(
            rows, method.train_predictions, method.y_train
        ), method._predict_estimator
    else:
        step = method._predict
    return step, method._predict_estimator


def _rows(X):
    """mlquantify refuses sparse input, so it is trained on row numbers that stand for the reviews."""
    return X if is_sparse(X) else _reviews()[0][np.ravel(X).astype(int)]


def _per_thousand(run):
    """Seconds for 1,000 samples, from `run(samples)` on as many as fit in about a third of a second."""
    one, two = (
        seconds(lambda: run(1), repeats=2, patience=0.1),
        seconds(lambda: run(3), repeats=2, patience=0.1),
    )
    samples = int(np.clip(0.6 / max(two - one, 1e-4), 3, 1000))
    many = two if samples == 3 else seconds(lambda: run(samples), repeats=2, patience=0.3)
    return many + (many - one) / (samples - 1) * (1000 - samples)


def _race(name, X, y, X_test, y_test, label):
    import quapy
    from mlquantify.model_selection import UPP

    binary = len(np.unique(y)) == 2
    ours = (
        quantify.HDx(**({} if binary else {"bins": 8})) if name == "HDx" else getattr(quantify, name)()
    ).fit(X, y)
    theirs, pool = _quapy(name, X, y), quapy.data.LabelledCollection(X_test, y_test)

    def with_quapy(samples):
        protocol = quapy.protocol.UPP(pool, 500, max(samples, 2))
        if samples == 1:
            protocol = quapy.protocol.NPP(pool, 500, 1)
        return quapy.evaluation.evaluate(theirs, protocol, "mae", aggr_speedup="force")

    times = {"QuaPy": _per_thousand(with_quapy)}
    if other := _mlquantify(name, X, y):
        step, classify = other

        def with_mlquantify(samples):
            scores = classify(X_test)
            return [
                step(scores[rows])
                for rows in UPP(500, samples, random_state=0).split(y_test[:, None], y_test)
            ]

        times["mlquantify"] = _per_thousand(with_mlquantify)
    quantify.evaluate(ours, X_test, y_test, protocol=quantify.UPP(500, 2))
    took = seconds(
        lambda: quantify.evaluate(ours, X_test, y_test, protocol=PROTOCOL).error(), repeats=8, patience=0.3
    )
    fastest = min(times, key=times.get)
    return Row(f"{name}, {label}", took, fastest, times[fastest], 100 if name.startswith("KDEy") else 10)


def case_binary():
    """Classifying a pool, drawing 1,000 samples of 500 and estimating each. The reviews are 6,363 training and
    4,242 test rows of tf-idf, under logistic regression. QuaPy runs with its stored predictions and its exact
    solvers. mlquantify has no such speed-up, but is handed stored scores too. A slow rival is timed
    on as many samples as fit in a third of a second (at least 3), and scaled.
    """
    warnings.simplefilter("ignore")
    for name in BINARY:
        yield _race(name, *_reviews(), "reviews")
    yield _race("HDx", *_blobs(2), "10 Gaussian features")


def case_many():
    """The same with five Gaussian classes in 10 features: 6,000 training and 4,000 test rows."""
    warnings.simplefilter("ignore")
    for name in MANY:
        yield _race(name, *_blobs(5), "5 classes")


def case_search():
    """The classic search, end to end with the refit: PCC on the reviews, 20 settings, 1,000 samples of 500 from a
    held-out 40%. mlquantify's search needs dense rows and classifies every sample anew,
    so 20,000 of its predictions stand for it.
    """
    import quapy
    from mlquantify.counting import PCC

    warnings.simplefilter("ignore")
    X, y, _, _ = _reviews()

    def with_quapy():
        train, validation = quapy.data.LabelledCollection(X, y).split_stratified(0.6, random_state=0)
        grid = {f"classifier__{name}": values for name, values in reviews.GRID.items()}
        method, protocol = (
            quapy.method.aggregative.PCC(LogisticRegression(max_iter=1000)),
            quapy.protocol.UPP(validation, 500, 1000),
        )
        quapy.model_selection.GridSearchQ(method, grid, protocol, "mae", refit=True, n_jobs=1).fit(*train.Xy)

    one = PCC(LogisticRegression()).fit(X[:500].toarray(), y[:500])
    sample = X[:500].toarray()
    times = {
        "QuaPy": seconds(with_quapy, repeats=2, patience=4),
        "mlquantify": 20 * 1000 * seconds(lambda: one.predict(sample), repeats=50),
    }
    fastest = min(times, key=times.get)
    yield Row(
        "20 settings of PCC",
        seconds(lambda: reviews.select_for_quantification(X, y), patience=3),
        fastest,
        times[fastest],
        5,
    )


def case_interval():
    """One batch's interval on the reviews, from rows to bounds. The rival is QuaPy's bootstrap of the batch alone
    (500 resamples, with the exact solver), run serially. For KDEyML it is timed on 5 resamples and scaled.
    """
    from quapy.method.confidence import AggregativeBootstrap

    warnings.simplefilter("ignore")
    X, y, X_test, _ = _reviews()
    for name, rows in (("PACC", 500), ("PACC", 4242), ("EMQ", 500), ("KDEyML", 500)):
        ours, batch, resamples = (
            getattr(quantify, name)().fit(X, y),
            X_test[:rows],
            5 if name == "KDEyML" else 500,
        )
        theirs = AggregativeBootstrap(_quapy(name, X, y), n_test_samples=resamples)
        theirs.quantifiers, theirs.confidence_level = [theirs.quantifier], 0.95
        ours.estimate(batch)
        with parallel_config("sequential"):
            took = seconds(partial(theirs.predict_conf, batch))
        yield Row(
            f"{name}, {rows:,} rows",
            seconds(partial(ours.estimate, batch), repeats=20),
            "QuaPy",
            took * 500 / resamples,
            5,
        )


def _stream(millions):
    ours = quantify.EMQ().fit(*helpers.blobs(5000, [0.5, 0.5], 0))
    ours.estimate(helpers.blobs(100_000, [0.8, 0.2], 0)[0])
    chunks = (helpers.blobs(100_000, [0.8, 0.2], seed)[0] for seed in range(10 * millions))
    took = seconds(lambda: ours.estimate(chunks), repeats=1)
    # getrusage would report the parent's peak, which a child inherits.
    print(took, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024)


def case_stream():
    """EMQ with its interval on an iterator of 100,000-row tables, in a fresh process. The time includes making
    the rows, and the peak memory includes the libraries.
    """
    for millions in (1, 10):
        code = f"from benchmarks.suites.quantify import _stream; _stream({millions})"
        took, peak = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
        yield Row(f"{millions} million rows", took)
        yield Row(f"{millions} million rows, peak memory", peak, target=500, unit="MB")


def case_error():
    """Mean absolute error on 200 samples of 500, over 20 random splits of the reviews, or 10 draws of five Gaussian
    classes with 1,500 training rows. QuaPy's solvers are too slow for that many, and tests show that ours give its
    estimates on the same scores. So "QuaPy's way" is our solver with its defaults and its way of scoring: errors
    from five folds, and the batch scored by one refit. CC, PCC and HDx are the same computation in both.
    """
    X, y, X_test, y_test = _reviews()
    whole, labels = sparse.vstack([X, X_test]).tocsr(), np.concatenate([y, y_test])
    halves = (
        train_test_split(whole, labels, test_size=0.4, stratify=labels, random_state=seed)
        for seed in range(20)
    )
    draws = (
        (*helpers.blobs(1500, [0.2] * 5, seed), *helpers.blobs(2000, [0.2] * 5, 100 + seed))
        for seed in range(10)
    )
    for label, names, sets in (
        ("reviews", BINARY[2:], ((a, c, b, d) for a, b, c, d in halves)),
        ("5 classes", MANY[2:-1], draws),
    ):
        errors = []
        for X, y, *test in sets:
            scorer = quantify.PACC().fit(X, y).scorer_
            refit = replace(scorer, models=[LogisticRegression().fit(X, y)])
            theirs = {"EMQ": {"calibration": None}, "KDEyML": {"bandwidth": 0.1}}
            pairs = [
                (
                    getattr(quantify, name)().adopt(scorer),
                    getattr(quantify, name)(**theirs.get(name, {})).adopt(refit),
                )
                for name in names
            ]
            errors.append(
                [
                    [quantify.evaluate(one, *test, protocol=quantify.UPP(500, 200)).error() for one in pair]
                    for pair in pairs
                ]
            )
        for name, (ours, theirs) in zip(names, np.mean(errors, axis=0), strict=True):
            yield Row(f"{name}, {label}", ours, "QuaPy's way", theirs, unit="")


def case_reviews():
    """What examples/reviews_quantification.py finds: mean absolute error on 1,000 test samples of 500. The last
    three use the classifier that was chosen for accuracy.
    """
    chosen, comparison = reviews.study(DATA / "reviews")
    for name, evaluation in comparison.evaluations.items():
        params = chosen.get(name.split()[-1], {})
        settings = "".join(f", {key.removeprefix('classifier__')}={value}" for key, value in params.items())
        yield Row(name + settings, evaluation.error(), unit="")


def case_coverage():
    """How often 95% intervals hold the population's prevalence; the aim is 93–98%. Gaussian classes under logistic
    regression, 300 fresh training sets with 2 batches each, and prevalences uniform on the simplex.
    """
    for classes, training, batch in ((2, 300, 5000), (2, 5000, 100), (4, 400, 2000), (4, 4000, 200)):
        for method, (held, width, _) in helpers.interval_coverage(classes, training, batch, 300).items():
            job = f"{method}, {classes} classes, {training:,} training rows, batch of {batch:,} (width {width:.3f})"
            yield Row(job, 100 * held, unit="%")


def case_study():
    """How often a study's default interval holds; the aim is 93% or more. 15 studies of 3,000 made-up customers,
    with 6 batches each of every kind and size. In brackets: its mean width over that of the right method when
    told the kind of shift, and how often it chose prior, covariate or either.
    """
    world = helpers.World.make()
    studies = [
        gw.run(world.draw(3000, np.random.default_rng(seed))[0], target="left", n_jobs=1)
        for seed in range(15)
    ]
    for (name, rows), (held, width, chosen) in helpers.study_coverage(studies, world, (100, 2000), 6).items():
        choices = "/".join(str(chosen[shift]) for shift in ("prior", "covariate", "either"))
        yield Row(f"{name}, {rows:,} rows ({width:.2f}×; {choices})", 100 * held, unit="%")


def case_groups():
    """`by=` on real columns: a study of a random half of the table estimates each group of the other half, three
    times over. Intervals are checked against each group's true share; errors are weighted by rows.
    """
    for file, target, by in (("junk_labelled.csv", "Junk", "State"), ("telco.csv", "Churn", "Contract")):
        found = [
            helpers.groups_of_half(gw.read(DATA / "tables" / file), target, by, seed) for seed in range(3)
        ]
        for shift in ("auto", "prior"):
            held, error, rows = np.concatenate([one[shift] for one in found]).T
            yield Row(
                f"{by}, shift={shift}: intervals that hold, of {len(held)}", 100 * held.mean(), unit="%"
            )
            yield Row(f"{by}, shift={shift}: mean absolute error", np.average(error, weights=rows), unit="")
