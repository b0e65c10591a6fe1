"""What every quantifier promises, and the classifiers and tables that they take."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from glasswork import GlassworkError, quantify
from glasswork.core.protocols import Staged
from glasswork.quantify import PACC, batches
from tests.quantify.helpers import blobs, scores

BINARY = ["SMM", "T50", "MAX", "X", "MS", "MS2", "DyS", "HDy"]
MANY = ["ACC", "PACC", "BBSE", "EMQ", "DMy", "EDy", "KDEyML", "KDEyCS", "KDEyHD"]


def correcting(classes, classifier):
    return [
        *(getattr(quantify, name)(classifier) for name in MANY + BINARY * (classes == 2)),
        quantify.OneVsAll(quantify.DyS(classifier)),
        quantify.Ensemble(PACC(classifier), size=8),
        quantify.Committee([quantify.CC(classifier), PACC(classifier), quantify.EMQ(classifier)]),
    ]


def name_of(value):
    return type(value).__name__ if isinstance(value, quantify.Quantifier) else str(value)


CASES = [
    (mix, one)
    for mix in ([0.8, 0.2], [0.6, 0.1, 0.3])
    for one in [*correcting(len(mix), GaussianNB()), quantify.HDx(bins=8)]
]


@pytest.mark.parametrize(("mix", "quantifier"), CASES, ids=name_of)
def test_finds_a_shifted_mix_alone_in_chunks_and_among_samples(mix, quantifier):
    labels = np.array(["ant", "bee", "cow"])
    (X, y), (batch, truth) = blobs(1500, [1 / len(mix)] * len(mix), 0, 2), blobs(900, mix, 1, 2)
    fitted = clone(quantifier).fit(X, labels[y])
    found = fitted.estimate(batch)
    assert fitted.classes_.tolist() == labels[: len(mix)].tolist()
    assert found.value == pytest.approx(mix, abs=0.06)
    assert found.value.sum() == pytest.approx(1)
    assert ((found.low <= np.minimum(found.value, mix)) & (np.maximum(found.value, mix) <= found.high)).all()
    assert (found.high - found.low).max() < 0.16
    assert found.fits_mixture
    assert not found.remarks()
    assert fitted.predict(iter([batch[:1], batch[1:1], batch[1:]])) == pytest.approx(found.value, abs=1e-4)
    samples = quantify.UPP(60, 3).sample(truth)
    together = quantify.evaluate(fitted, batch, labels[truth], protocol=samples).estimated
    assert together == pytest.approx(np.array([fitted.predict(batch[rows]) for rows in samples]), abs=1e-4)
    assert fitted.estimate(batch[:1]).high.max() > 0.5


@pytest.mark.parametrize("quantifier", [quantify.CC(), quantify.PCC(), quantify.TrainingPrior()], ids=name_of)
def test_methods_that_do_not_correct_say_so(quantifier):
    found = clone(quantifier).fit(*blobs(1000, [0.5, 0.5], 0)).estimate(blobs(1000, [0.95, 0.05], 1)[0])
    assert found.shift == "none"
    assert 0.1 < found.low[1] < found.value[1] < found.high[1] < 0.6
    assert "does not correct for prior shift" in repr(found)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_no_attributes_set_in_init",
        "check_get_params_invariance",
        "check_set_params",
        "check_parameters_default_constructible",
        "check_estimators_overwrite_params",
        "check_estimators_fit_returns_self",
        "check_dict_unchanged",
        "check_fit_idempotent",
        "check_estimators_pickle",
        "check_fit_check_is_fitted",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learn_checks(check):
    for one in (quantify.KDEyML(GaussianNB()), quantify.HDx(bins=4), quantify.OneVsAll(PACC(GaussianNB()))):
        getattr(estimator_checks, check)(name_of(one), one)


class OnlyDecides(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[X[:, : len(self.classes_)].argmax(axis=1)]


class OnlyProbabilities(BaseEstimator):
    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


@pytest.mark.parametrize("mix", [[0.8, 0.2], [0.6, 0.1, 0.3]], ids=str)
@pytest.mark.parametrize(
    "classifier",
    [
        LinearSVC(),
        OnlyProbabilities(),
        OnlyDecides(),
        DecisionTreeClassifier(),
        GridSearchCV(RidgeClassifier(), {"alpha": [1, 100]}, cv=2),
    ],
    ids=lambda one: type(one).__name__,
)
def test_any_classifier(classifier, mix):
    (X, y), (batch, _) = blobs(1200, [1 / len(mix)] * len(mix), 0, 2.5), blobs(1000, mix, 1, 2.5)
    soft = PACC(classifier).fit(X, y)
    others = [kind().adopt(soft.scorer_) for kind in (quantify.EMQ, quantify.KDEyML, quantify.DMy)]
    for fitted in (soft, quantify.ACC(classifier).fit(X, y), *others):
        assert fitted.estimate(batch).value == pytest.approx(mix, abs=0.05)
    for kind in (quantify.CC, quantify.PCC):
        assert kind(classifier).fit(X, y).estimate(batch).value == pytest.approx(mix, abs=0.12)


def test_a_fitted_classifier_is_used_as_it_is():
    classifier, held_out = LogisticRegression().fit(*blobs(300, [0.5, 0.5], 0)), blobs(2000, [0.5, 0.5], 1)
    weights, batch = classifier.coef_.copy(), blobs(2000, [0.2, 0.8], 2)[0]
    prefit = clone(PACC(classifier, cv="prefit")).fit(*held_out)
    assert prefit.scorer_.models == [classifier]
    assert prefit.predict(batch) == pytest.approx([0.2, 0.8], abs=0.04)
    assert (PACC(FrozenEstimator(classifier)).fit(*held_out).predict(batch) == prefit.predict(batch)).all()
    PACC(classifier).fit(*held_out)
    assert (classifier.coef_ == weights).all()


def test_counts_follow_a_classifiers_own_cutoff():
    X, y = blobs(600, [0.5, 0.5], 0)
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, y)
    for cv in (None, "prefit"):
        assert quantify.CC(strict, cv=cv).fit(X, y).predict(X)[1] == pytest.approx(strict.predict(X).mean())


def documents(rows, mix, seed):
    random = np.random.default_rng(seed)
    y = random.choice(len(mix), rows, p=mix)
    words = np.where(
        random.random((rows, 12)) < 0.3,
        5 * y[:, None] + random.integers(5, size=(rows, 12)),
        random.integers(400, size=(rows, 12)),
    )
    return [" ".join(f"w{word}" for word in row) for row in words], y


def test_sparse_text_with_twenty_classes():
    mix = np.append(np.random.default_rng(0).dirichlet(np.ones(19)), 0)
    (texts, y), (new_texts, truth) = documents(2000, [0.05] * 20, 0), documents(1000, mix, 1)
    words = TfidfVectorizer().fit(texts)
    X, batch = words.transform(texts), words.transform(new_texts)
    for quantifier in (
        *(getattr(quantify, name)(MultinomialNB(alpha=0.1)) for name in MANY),
        quantify.HDx(bins=4),
    ):
        found = quantifier.fit(X, y).estimate(batch.tocoo())
        assert np.abs(found.value - mix).mean() < 0.012, quantifier
        assert ((found.low <= mix) & (mix <= found.high)).mean() >= 0.85
    from_text = PACC(make_pipeline(TfidfVectorizer(), MultinomialNB())).fit(texts, y)
    assert quantify.evaluate(from_text, new_texts, truth, protocol=quantify.UPP(200, 20)).error("mae") < 0.015


def test_shares_with_labels_are_matched_by_label():
    X, y = blobs(300, [0.2, 0.8], 0)
    labels = pd.Series(np.array(["ham", "spam"])[y])
    fitted, commonest_first = PACC(GaussianNB()).fit(X, labels), labels.value_counts(normalize=True)
    in_order = commonest_first.sort_index().to_numpy()
    for prior in (commonest_first, commonest_first.to_dict()):
        assert fitted.reweight(X, prior) == pytest.approx(fitted.reweight(X, in_order))
        assert quantify.sample_errors("ae", prior, in_order) == 0
        assert quantify.reweight([[0.5, 0.5]], [0.5, 0.5], prior)[0] == pytest.approx(in_order)
    named = pd.DataFrame({"spam": [0.5], "ham": [0.5]})
    assert quantify.reweight(named, [0.5, 0.5], commonest_first)[0] == pytest.approx(in_order[::-1])
    assert fitted.reweight(X, {"spam": 1})[:, 1] == pytest.approx(1)
    with pytest.raises(GlassworkError, match="'eggs' are not among"):
        fitted.reweight(X, {"eggs": 0.5, "spam": 0.5})


def test_labels_stored_as_objects_and_quantifiers_in_any_collection():
    X, y = blobs(200, [0.5, 0.5], 0)
    fitted = PACC(GaussianNB()).fit(X, y.astype(object))
    assert fitted.predict(X) == pytest.approx(PACC(GaussianNB()).fit(X, y).predict(X))
    for given in (fitted, iter([fitted])):
        assert list(quantify.compare(given, X, y, protocol=quantify.UPP(20, 3)).evaluations) == ["PACC"]


def test_frames_of_any_library_and_every_kind_of_cv():
    X, y = blobs(900, [0.5, 0.5], 0, 2)
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(900)[::-1])
    expected = PACC().fit(X, y).predict(X[:300])
    for table, labels in ((frame, pd.Series(y, index=frame.index)), (pl.from_pandas(frame), pl.Series(y))):
        assert PACC().fit(table, labels).predict(table[:300]) == pytest.approx(expected)
    by_name = quantify.HDx(bins=8).fit(frame, y)
    assert (by_name.predict(frame[list("fedcba")]) == by_name.predict(X)).all()
    for cv, models, held in (
        (3, 3, 900),
        (0.4, 1, 360),
        (KFold(2), 2, 900),
        ([(range(600), range(600, 900))], 1, 300),
    ):
        fitted = PACC(cv=cv).fit(X, y)
        assert (len(fitted.scorer_.models), len(fitted.scorer_.codes)) == (models, held)
        assert fitted.predict(X[:300]) == pytest.approx(expected, abs=0.05)


def test_groups_keep_repeated_rows_out_of_each_others_folds():
    X, y = (np.repeat(part, 4, axis=0) for part in blobs(150, [0.5, 0.5], 0, 0))
    memoriser = PACC(KNeighborsClassifier(1))
    assert memoriser.fit(X, y).rates_[1, 1] > 0.9
    assert memoriser.fit(X, y, groups=np.arange(600) // 4).rates_[1, 1] < 0.7


def test_restaging_equals_a_fresh_fit_and_leaves_the_original():
    (X, y), batch = blobs(400, [0.5, 0.5], 0), blobs(200, [0.2, 0.8], 1)[0]
    for quantifier, late in (
        (quantify.KDEyML(GaussianNB()), {"bandwidth": 0.3}),
        (quantify.OneVsAll(quantify.DyS(GaussianNB())), {"quantifier__bins": 3}),
    ):
        assert isinstance(quantifier, Staged)
        before = quantifier.fit(X, y).predict(batch)
        twin = pickle.loads(pickle.dumps(quantifier.restage(**late)))
        assert (twin.predict(batch) == clone(quantifier).set_params(**late).fit(X, y).predict(batch)).all()
        assert (twin.predict(batch) != before).all()
        assert (quantifier.predict(batch) == before).all()


@pytest.mark.parametrize("policy", ["prevalence", "distribution", "mae"])
def test_ensemble_policies_beat_the_plain_average_of_counts(policy):
    training, test = blobs(500, [0.5, 0.5], 0), blobs(1000, [0.5, 0.5], 1)
    errors = [
        quantify.evaluate(
            quantify.Ensemble(quantify.CC(GaussianNB()), size=10, keep=3, policy=one).fit(*training), *test
        ).error()
        for one in (policy, "average")
    ]
    assert errors[0] < errors[1]


def test_a_long_stream_takes_bounded_memory_and_any_chunking(monkeypatch):
    monkeypatch.setattr(batches, "_BYTES_IN_MEMORY", 1 << 20)
    fitted, (X, _) = quantify.EMQ(GaussianNB()).fit(*blobs(3000, [0.5, 0.5], 0)), blobs(30_000, [0.9, 0.1], 1)
    assert fitted.predict(iter(np.array_split(X, 7))) == pytest.approx(fitted.predict(X), abs=1e-6)

    fitted, chunk = (
        quantify.EMQ("precomputed").fit(*scores(3000, [0.5, 0.5], 0)),
        scores(20_000, [0.9, 0.1], 1)[0],
    )
    tracemalloc.start()
    found = fitted.estimate(chunk for _ in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.rows == 2_000_000
    assert found.value == pytest.approx(fitted.predict(chunk), abs=1e-5)
    assert peak < 100 * chunk.nbytes / 4


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("classifier", [DummyClassifier(), GaussianNB()], ids=["constant", "noise"])
def test_a_classifier_no_better_than_chance_gives_no_confident_number(classifier, classes):
    prior = np.arange(1, classes + 1) / sum(range(classes + 1))
    (X, y), (batch, _) = blobs(600, prior, 0, 0), blobs(3000, prior[::-1], 1, 0)
    for quantifier in correcting(classes, classifier):
        found = quantifier.fit(X, y).estimate(batch)
        assert found.value.sum() == pytest.approx(1)
        assert (found.low == 0).all(), quantifier
        assert (found.high == 1).all()
        assert "cannot be estimated" in repr(found)
        assert "chance" in repr(found)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda X, y: PACC().predict(X), "not fitted"),
        (lambda X, y: PACC().fit(X, y[1:]), "60 rows and 59 labels"),
        (lambda X, y: PACC().fit(X, y * 0), "two classes"),
        (lambda X, y: PACC().fit(X, np.append(y[1:], 7)), "class '7'"),
        (lambda X, y: PACC().fit(X, np.random.default_rng(0).random(60)), "class"),
        (lambda X, y: PACC(cv=None).fit(X, y), "cv=5"),
        (lambda X, y: PACC(cv="five").fit(X, y), "cv must be"),
        (lambda X, y: PACC(cv=(X, y)).fit(X, y), "To use a validation set"),
        (lambda X, y: PACC(cv=1e-6).fit(X, y), "holds out none"),
        (lambda X, y: PACC().fit(X, y).reweight(iter([X])), "takes one table"),
        (lambda X, y: PACC(LinearSVC(), cv="prefit").fit(X, y), "Fit it first"),
        (lambda X, y: PACC("precomputed").fit(X, y), "Expected probabilities"),
        (lambda X, y: PACC().fit(X, y).predict(X[:0]), "no rows"),
        (lambda X, y: PACC().fit(X, y).estimate(X, confidence=95), "confidence"),
        (lambda X, y: PACC().fit(X, y).reweight(X, [0.5, 0.5]), "3 shares"),
        (lambda X, y: quantify.HDy().fit(X, y), "OneVsAll"),
        (lambda X, y: quantify.DMy(bins=1).fit(X, y), "bins"),
        (lambda X, y: quantify.KDEyCS(bandwidth="scott").fit(X, y), "bandwidth"),
        (lambda X, y: quantify.EMQ(calibration="ts").fit(X, y), "temperature"),
        (lambda X, y: quantify.EMQ(calibration=None, cv=None).fit(X, y).estimate(X), "cv=5"),
        (lambda X, y: quantify.HDx().fit(X * np.nan, y), "gaps"),
        (lambda X, y: quantify.OneVsAll(PACC("precomputed")).fit(X, y), "unfitted classifier"),
    ],
)
def test_bad_input_names_its_cause(work, message):
    with pytest.raises(GlassworkError, match=message):
        work(*blobs(60, [1 / 3] * 3, 0))
