"""Each method against a slow, obvious statement of its objective."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls
from scipy.spatial.distance import cdist

from glasswork import quantify
from glasswork.quantify.solvers import minimise_quadratic
from tests.quantify.helpers import scores

# The second mix of each pair lacks a class, so that its answer lies on the boundary.
MIXES = [[0.25, 0.75], [1.0, 0.0], [0.1, 0.6, 0.3], [0.5, 0.0, 0.45, 0.05]]
mixes = pytest.mark.parametrize("mix", MIXES, ids=str)


def setting(mix):
    held, y = scores(500, np.full(len(mix), 1 / len(mix)), 0)
    return held, y, [held[y == code] for code in range(len(mix))], scores(200, mix, 1)[0]


def best(loss, classes):
    sums_to_one = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    start, bounds = np.full(classes, 1 / classes), [(1e-12, 1)] * classes
    return minimize(loss, start, method="SLSQP", bounds=bounds, constraints=sums_to_one, tol=1e-13).x


def kernel(rows, centres, bandwidth):
    return np.exp(-cdist(rows, centres, "sqeuclidean") / (2 * bandwidth**2)).mean(axis=1)


def histograms(values, bins):
    return np.array([np.histogram(column, bins, (0, 1))[0] / len(column) for column in values.T])


def hellinger(first, second):
    return np.linalg.norm(np.sqrt(first) - np.sqrt(second), axis=1).sum()


def topsoe(first, second):
    return sum(
        (side * np.log((2 * side + 1e-30) / (first + second + 1e-30))).sum() for side in (first, second)
    )


def matched(members, batch, bins, distance=hellinger, cumulative=False):
    binned = np.array([histograms(rows, bins) for rows in [*members, batch]])
    binned = binned.cumsum(axis=2) if cumulative else binned
    return best(lambda shares: distance(np.tensordot(shares, binned[:-1], 1), binned[-1]), len(members))


@given(st.integers(2, 12), st.integers(0, 10_000), st.booleans())
def test_quadratic_solver_meets_the_conditions_for_a_minimum(classes, seed, singular):
    random = np.random.default_rng(seed)
    design = random.normal(size=(classes // 2 if singular else classes + 2, classes))
    curvature, pull = design.T @ design, random.normal(size=(5, len(design))) @ design
    found = minimise_quadratic(curvature, pull, np.full(classes, 1 / classes))
    slope = found @ curvature - pull
    assert (found >= 0).all()
    assert found.sum(axis=1) == pytest.approx(1)
    assert (found * slope).sum(axis=1) == pytest.approx(slope.min(axis=1), abs=1e-6)


@mixes
@pytest.mark.parametrize("crisp", [False, True])
def test_counts_and_adjusted_counts(mix, crisp):
    held, y, members, batch = setting(mix)

    def mean(rows):
        return (np.eye(len(mix))[rows.argmax(axis=1)] if crisp else rows).mean(axis=0)

    def predict(kind, **params):
        return kind("precomputed", **params).fit(held, y).predict(batch)

    rates = np.array([mean(rows) for rows in members])
    adjusted = best(lambda shares: ((shares @ rates - mean(batch)) ** 2).sum(), len(mix))
    weights = nnls(rates.T, mean(batch))[0]
    assert predict(quantify.CC if crisp else quantify.PCC) == pytest.approx(mean(batch))
    assert predict(quantify.ACC if crisp else quantify.PACC) == pytest.approx(adjusted, abs=1e-5)
    assert predict(quantify.BBSE, soft=not crisp) == pytest.approx(weights / weights.sum(), abs=1e-6)


@mixes
def test_emq_is_where_expectation_maximisation_settles(mix):
    held, y, _, batch = setting(mix)
    shares = prior = np.bincount(y) / len(y)
    for _ in range(3000):
        joint = batch * shares / prior
        shares = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    found = quantify.EMQ("precomputed", calibration=None).fit(held, y).predict(batch)
    assert found == pytest.approx(shares, abs=1e-5)


@pytest.mark.parametrize("calibration", ["temperature", "bcts", "vector"])
def test_calibration_rescues_emq_from_timid_probabilities(calibration):
    mix = [0.15, 0.25, 0.6]
    training, batch = scores(4000, [1 / 3] * 3, 0, 0.3), scores(4000, mix, 1, 0.3)[0]
    plain = quantify.EMQ("precomputed", calibration=None).fit(*training)
    assert np.abs(plain.predict(batch) - mix).max() > 0.2
    assert plain.restage(calibration=calibration).predict(batch) == pytest.approx(mix, abs=0.04)


@mixes
@pytest.mark.parametrize(
    ("divergence", "cumulative"), [("hellinger", False), ("topsoe", False), ("hellinger", True)]
)
def test_distribution_matching(mix, divergence, cumulative):
    held, y, members, batch = setting(mix)
    used = slice(1 if len(mix) == 2 else 0, None)
    distance = {"hellinger": hellinger, "topsoe": topsoe}[divergence]
    expected = matched([rows[:, used] for rows in members], batch[:, used], 8, distance, cumulative)
    found = quantify.DMy("precomputed", divergence=divergence, cumulative=cumulative).fit(held, y)
    assert found.predict(batch) == pytest.approx(expected, abs=3e-4)


def test_hdy_and_hdx_are_medians_over_numbers_of_bins():
    held, y, members, batch = setting([0.3, 0.7])
    each = [matched([rows[:, 1:] for rows in members], batch[:, 1:], bins) for bins in range(10, 111, 10)]
    assert quantify.HDy("precomputed").fit(held, y).predict(batch) == pytest.approx(
        np.median(each, axis=0), abs=2e-4
    )

    X, new = np.log(held), np.log(batch)
    scaled, new_scaled = (((rows - X.min(axis=0)) / np.ptp(X, axis=0)).clip(0, 1) for rows in (X, new))
    each = [matched([scaled[y == 0], scaled[y == 1]], new_scaled, bins) for bins in (5, 8, 20)]
    assert quantify.HDx(bins=(5, 8, 20)).fit(X, y).predict(new) == pytest.approx(
        np.median(each, axis=0), abs=2e-4
    )


@mixes
def test_energy_distance(mix):
    held, y, members, batch = setting(mix)
    within = np.array([[cdist(one, other, "cityblock").mean() for other in members] for one in members])
    across = np.array([cdist(one, batch, "cityblock").mean() for one in members])
    expected = best(lambda shares: 2 * shares @ across - shares @ within @ shares, len(mix))
    assert quantify.EDy("precomputed").fit(held, y).predict(batch) == pytest.approx(expected, abs=1e-5)


@mixes
@pytest.mark.parametrize("bandwidth", [0.02, 0.1])
def test_kernel_densities(mix, bandwidth):
    held, y, members, batch = setting(mix)
    peak = (2 * np.pi * bandwidth**2) ** (-len(mix) / 2)
    densities = peak * np.array([kernel(batch, rows, bandwidth) for rows in members])
    likeliest = best(lambda shares: -np.log(shares @ densities + 1e-12).mean(), len(mix))
    found = quantify.KDEyML("precomputed", bandwidth=bandwidth).fit(held, y)
    assert found.predict(batch) == pytest.approx(likeliest, abs=1e-4)

    wide = bandwidth * np.sqrt(2)
    gram = np.array([[kernel(one, other, wide).mean() for other in members] for one in members])
    overlap = np.array([kernel(batch, rows, wide).mean() for rows in members])
    nearest = best(lambda shares: np.log(shares @ gram @ shares) / 2 - np.log(shares @ overlap), len(mix))
    found = quantify.KDEyCS("precomputed", bandwidth=bandwidth).fit(held, y)
    assert found.predict(batch) == pytest.approx(nearest, abs=1e-4)


@mixes
def test_hellinger_between_densities(mix):
    held, y, members, batch = setting(mix)
    random = np.random.default_rng(0)
    places = held[random.integers(len(held), size=15_000)] + random.normal(0, 0.1, (15_000, len(mix)))
    densities = np.array([kernel(places, rows, 0.1) for rows in members])
    seen, drawn = kernel(places, batch, 0.1), np.bincount(y) @ densities / len(y)
    expected = best(
        lambda shares: ((np.sqrt(shares @ densities) - np.sqrt(seen)) ** 2 / drawn).mean(), len(mix)
    )
    assert quantify.KDEyHD("precomputed").fit(held, y).predict(batch) == pytest.approx(expected, abs=0.015)


def test_the_default_bandwidth_narrows_for_timid_scores():
    training, batch = scores(3000, [0.5, 0.5], 0, 0.2), scores(3000, [0.2, 0.8], 1, 0.2)[0]
    fitted = quantify.KDEyML("precomputed").fit(*training)
    assert fitted.predict(batch)[1] == pytest.approx(0.8, abs=0.04)
    assert fitted.restage(bandwidth=0.1).predict(batch)[1] > 0.85
    assert fitted.fit(*scores(3000, [0.5, 0.5], 0)).bandwidth_ == 0.1


def test_threshold_family():
    held, y, members, batch = setting([0.3, 0.7])
    cutoffs = np.unique(held[:, 1])[:0:-1]
    false, true, flagged = ((rows[:, 1:] >= cutoffs).mean(axis=0) for rows in (*members, batch))
    adjusted = ((flagged - false) / (true - false)).clip(0, 1)
    expected = {
        "T50": adjusted[np.abs(true - 0.5).argmin()],
        "MAX": adjusted[(true - false).argmax()],
        "X": adjusted[np.abs(1 - true - false).argmin()],
        "MS": np.median(adjusted),
        "MS2": np.median(adjusted[true - false > 0.25]),
        "SMM": (batch[:, 1].mean() - members[0][:, 1].mean())
        / (members[1][:, 1].mean() - members[0][:, 1].mean()),
    }
    found = {name: getattr(quantify, name)("precomputed").fit(held, y).predict(batch)[1] for name in expected}
    assert found == pytest.approx(expected)


def test_reweighting_is_bayes_rule():
    moved = quantify.reweight([[0.5, 0.5], [0.2, 0.8], [0.0, 1.0]], [0.5, 0.5], [0.9, 0.1])
    assert moved == pytest.approx(np.array([[0.9, 0.1], [9 / 13, 4 / 13], [0, 1]]))
    assert quantify.reweight([1.0], [0.5, 0.5], [1, 0]).tolist() == [[1, 0]]

    held, y, _, batch = setting([0.2, 0.8])
    fitted = quantify.EMQ("precomputed").fit(held, y)
    assert fitted.reweight(batch).mean(axis=0) == pytest.approx(fitted.predict(batch), abs=1e-4)
    assert (fitted.reweight(batch, [0.99, 0.01])[:, 1] < fitted.reweight(batch)[:, 1]).all()


TOLERANCES = {"MAX": 0.03, "T50": 0.03, "X": 0.03, "HDy": 0.011, "KDEyHD": 0.02, "EMQ": 0.005}


@pytest.mark.parametrize("mix", MIXES[::2], ids=str)
@pytest.mark.parametrize(
    "name",
    [
        *TOLERANCES,
        "CC",
        "PCC",
        "ACC",
        "PACC",
        "BBSE",
        "SMM",
        "MS",
        "MS2",
        "DyS",
        "DMy",
        "EDy",
        "KDEyML",
        "KDEyCS",
    ],
)
def test_matches_quapy_on_the_same_scores(name, mix):
    aggregative = pytest.importorskip("quapy.method.aggregative")
    from sklearn.linear_model import LogisticRegression

    if name == "EDy":
        pytest.importorskip("quadprog")
    if getattr(quantify, name)._binary and len(mix) > 2:
        return
    held, y, _, batch = setting(mix)
    classifier = LogisticRegression().fit(np.log(held), y)
    theirs = getattr(aggregative, {"BBSE": "BBSEhard"}.get(name, name))(classifier, fit_classifier=False)
    theirs.val_split = None
    ours = getattr(quantify, name)(
        classifier, cv="prefit", **{"EMQ": {"calibration": None}, "KDEyML": {"bandwidth": 0.1}}.get(name, {})
    )
    for one in (ours, theirs):
        one.fit(np.log(held), y)
    assert ours.predict(np.log(batch)) == pytest.approx(
        theirs.predict(np.log(batch)), abs=TOLERANCES.get(name, 1e-3)
    )
