import numpy as np
import pytest
from scipy.stats import binom, binomtest
from sklearn.model_selection import RepeatedKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from glasswork import quantify
from glasswork.quantify.batches import Stream
from glasswork.quantify.shift import Reference, Tally
from tests.quantify.helpers import blobs, interval_coverage, scores


def test_a_perfect_classifier_gives_wilsons_interval():
    y, batch = np.arange(200_000) % 2, (np.arange(80) < 12).astype(float)
    found = quantify.ACC("precomputed").fit(y.astype(float), y).estimate(batch, confidence=0.9)
    assert [found.low[1], found.high[1]] == pytest.approx(
        list(binomtest(12, 80).proportion_ci(0.9, "wilson")), abs=1e-4
    )


def test_two_classes_give_fiellers_interval():
    (held, y), (batch, _) = scores(4000, [0.7, 0.3], 0), scores(900, [0.4, 0.6], 1)
    first, second, share = held[y == 0, 1], held[y == 1, 1], np.linspace(0, 1, 100_001)
    gap = second.mean() - first.mean()
    variance = ((1 - share) * first.var() + share * second.var() + share * (1 - share) * gap**2) / len(batch)
    variance += (1 - share) ** 2 * first.var() / len(first) + share**2 * second.var() / len(second)
    accepted = share[(batch[:, 1].mean() - first.mean() - share * gap) ** 2 <= 1.96**2 * variance]
    found = quantify.PACC("precomputed").fit(held, y).estimate(batch)
    assert [found.low[1], found.high[1]] == pytest.approx(accepted[[0, -1]], abs=1e-4)


def test_a_huge_batch_leaves_the_training_sets_doubt():
    batch = scores(200_000, [0.3, 0.7], 1)[0]
    few, many = (
        quantify.PACC("precomputed").fit(*scores(rows, [0.5, 0.5], 0)).estimate(batch)
        for rows in (200, 20_000)
    )
    assert few.high[1] - few.low[1] > 7 * (many.high[1] - many.low[1])


@pytest.mark.parametrize("cv", [RepeatedKFold(n_repeats=6, random_state=0), ShuffleSplit(30, random_state=0)])
def test_holding_rows_out_again_does_not_narrow_the_interval(cv):
    training, (batch, _) = blobs(400, [0.7, 0.3], 0), blobs(5000, [0.2, 0.8], 1)
    once, again = (quantify.PACC(GaussianNB(), cv=one).fit(*training).estimate(batch) for one in (5, cv))
    assert again.high - again.low == pytest.approx(once.high - once.low, rel=0.15)


@pytest.mark.parametrize("rows", [17, 22, 40, 70, 300])
def test_under_covariate_shift_a_small_batchs_own_share_is_held_on_both_sides(rows):
    chance = np.resize([0.115, 0.125], 20_000)
    scorer = quantify.PACC("precomputed").fit(chance, np.arange(20_000) % 50 < 6).scorer_
    batch = Tally(Stream(np.tile([0.88, 0.12], (rows, 1))), [])
    found, counts = Reference(scorer, []).estimate(batch, "covariate", 0.95), np.arange(rows + 1)
    for missed in (counts / rows < found.low[1], counts / rows > found.high[1]):
        assert binom.pmf(counts[missed], rows, 0.12).sum() <= 0.025


def test_twin_classes_are_unknown_but_the_third_is_not():
    (X, y), (batch, truth) = blobs(3000, [1 / 3] * 3, 0, 0), blobs(2000, [0.1, 0.3, 0.6], 1, 0)
    X[y == 2, 0] += 3
    batch[truth == 2, 0] += 3
    found = quantify.PACC().fit(X, y).estimate(batch)
    assert found.blind == (0, 1)
    assert 0.55 < found.low[2] < 0.6 < found.high[2] < 0.65
    assert found.high[0] == pytest.approx(1 - found.low[2])
    assert "cannot tell '0', '1'" in repr(found)


@pytest.mark.parametrize("kind", [quantify.ACC, quantify.PACC, quantify.EMQ, quantify.KDEyML])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_batch_that_is_no_mixture_is_called_out(kind, classes):
    even = [1 / classes] * classes
    fitted, (batch, _) = kind().fit(*blobs(2000, even, 0, 2.5)), blobs(600, even, 1, 2.5)
    with_a_new_class = np.vstack([batch[:400], blobs(200, even, 2, 0)[0]])
    far_out = batch + 6 * np.eye(6)[0]
    assert fitted.estimate(batch).fits_mixture
    for strange in (with_a_new_class, far_out):
        found = fitted.estimate(strange)
        assert found.fits_mixture is False
        assert "does not look like any mixture" in repr(found)
        assert (found.high > found.low).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "training", "batch", "classifier"),
    [
        (2, 300, 5000, None),
        (2, 5000, 100, None),
        (4, 400, 2000, None),
        (4, 4000, 200, None),
        (2, 500, 3000, DecisionTreeClassifier(min_samples_leaf=10)),
    ],
)
def test_intervals_cover_93_to_98_percent(classes, training, batch, classifier):
    for method, (held, _, false_alarms) in interval_coverage(
        classes, training, batch, 300, classifier
    ).items():
        assert 0.93 <= held <= 0.98, method
        assert false_alarms < 0.01


@pytest.mark.slow
def test_uncorrected_intervals_cover_when_nothing_shifts():
    random, held = np.random.default_rng(0), []
    for _ in range(300):
        training, (batch, _) = blobs(400, [0.7, 0.3], random), blobs(400, [0.7, 0.3], random)
        found = [one.fit(*training).estimate(batch) for one in (quantify.PCC(), quantify.TrainingPrior())]
        held.append([one.low[1] <= 0.3 <= one.high[1] for one in found])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.03)


@pytest.mark.slow
def test_noise_is_almost_never_taken_for_signal():
    random = np.random.default_rng(0)
    fits = (quantify.PACC(GaussianNB()).fit(*blobs(300, [0.5, 0.5], random, 0)) for _ in range(200))
    assert (
        np.mean([len(one.estimate(blobs(500, [0.5, 0.5], random, 0)[0]).blind) == 2 for one in fits]) >= 0.97
    )
