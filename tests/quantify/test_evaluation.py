"""Protocols, errors, model selection and charts."""

import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glasswork as gw
from glasswork import GlassworkError, quantify
from glasswork.quantify import APP, NPP, UPP, Dirichlet, ShiftError, protocols, sample_errors
from tests.quantify.helpers import blobs, scores

POOL = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [70, 20, 10]))


def shares(protocol, pool=POOL, seed=0):
    return np.eye(pool.max() + 1)[pool[protocol.sample(pool, seed=seed)]].mean(axis=1)


def test_the_grid_has_every_mix_and_keeps_to_a_budget():
    mixes, repeats = np.unique(shares(APP(40, 3, points=5)), axis=0, return_counts=True)
    assert mixes.tolist() == [[a / 4, b / 4, (4 - a - b) / 4] for a in range(5) for b in range(5 - a)]
    assert (repeats == 3).all()
    assert [len(shares(APP(40, 2, budget=budget))) for budget in (41, 42, 55)] == [30, 42, 42]


def test_an_exploding_grid_is_refused_with_its_size_and_the_alternative():
    with pytest.raises(GlassworkError, match=r"689,232,644,100 samples.*UPP"):
        APP().sample(np.arange(20))


def test_random_protocols_have_their_distributions():
    assert kstest(shares(UPP(1000, 500))[:, 2], "beta", (1, 2)).pvalue > 0.01
    assert kstest(shares(Dirichlet(1000, 500, alpha=[5, 2, 1]))[:, 0], "beta", (5, 3)).pvalue > 0.01
    natural = shares(NPP(100, 2000))
    assert natural.mean(axis=0) == pytest.approx([0.7, 0.2, 0.1], abs=0.005)
    assert natural[:, 0].std() == pytest.approx(np.sqrt(0.21 / 100), rel=0.1)
    assert np.bincount(NPP(501, 401).sample(POOL).ravel()) == pytest.approx(2009, rel=0.1)


def test_samples_depend_on_the_seed_alone(monkeypatch):
    fitted, pool = quantify.PACC("precomputed").fit(*scores(300, [0.5, 0.5], 0)), scores(5000, [0.5, 0.5], 1)
    whole = quantify.evaluate(fitted, *pool, protocol=UPP(50, 40), seed=3)
    given = quantify.evaluate(fitted, *pool, protocol=UPP(50, 40).sample(pool[1], seed=3))
    assert np.hstack([whole.true, whole.estimated]) == pytest.approx(np.hstack([given.true, given.estimated]))
    assert (shares(UPP(50, 5), seed=1) != shares(UPP(50, 5), seed=2)).any()
    monkeypatch.setattr(protocols, "_DRAWS_AT_ONCE", 500)
    assert quantify.evaluate(fitted, *pool, protocol=UPP(50, 40), seed=3).estimated == pytest.approx(
        whole.estimated
    )


def test_errors_by_hand():
    true, estimated = [0.5, 0.3, 0.2], [0.3, 0.3, 0.4]
    divergence = 0.5 * np.log(5 / 3) + 0.2 * np.log(0.5)
    expected = {
        "ae": 0.4 / 3,
        "nae": 0.4 / 1.6,
        "rae": 1.4 / 3,
        "nrae": 1.4 / (2 + 0.8 / 0.2),
        "se": 0.08 / 3,
        "kld": divergence,
        "nkld": 2 / (1 + np.exp(-divergence)) - 1,
        "nmd": 0.4 / 2,
    }
    assert {
        name: sample_errors(f"m{name}", true, estimated, sample_size=10**9) for name in expected
    } == pytest.approx(expected)
    assert sample_errors("bias", true, estimated) == pytest.approx([-0.2, 0, 0.2])


def test_an_absent_class_leaves_errors_finite():
    assert sample_errors("rae", [1, 0], [0.9, 0.1], sample_size=50) == pytest.approx(
        (0.1 / 1.01 + 0.1 / 0.01) / 2
    )
    fitted = quantify.PACC("precomputed").fit(*scores(300, [1 / 3] * 3, 0))
    found = quantify.evaluate(fitted, *scores(300, [0.5, 0, 0.5], 1), protocol=APP(50, 1))
    assert (found.true[:, 1] == 0).all()
    assert np.isfinite(found.summary().to_numpy()).all()
    assert found.error("bias").shape == (3,)


class Counted(GaussianNB):
    fits = 0

    def fit(self, X, y):
        Counted.fits += 1
        return super().fit(X, y)


def test_search_refits_the_classifier_only_for_its_own_settings():
    X, y = blobs(600, [0.5, 0.5], 0)
    space = {"classifier__var_smoothing": [1e-9, 1.0], "bandwidth": [0.05, 0.1, 0.9]}
    objective, Counted.fits = ShiftError("mae", UPP(100, 50)), 0
    found = gw.tune.search(quantify.KDEyML(Counted(), cv=3), space, X, y, objective=objective, cv=2, n_jobs=1)
    assert Counted.fits == 3 * (2 * 2 + 1)
    assert found.best_estimator.scorer_.counts.sum() == 600
    for trial in found.trials:
        plain = quantify.KDEyML(GaussianNB(), cv=3).set_params(**trial.params)
        errors = [
            quantify.evaluate(
                plain.fit(X[train], y[train]), X[test], y[test], protocol=objective.protocol
            ).error()
            for train, test in found.splits
        ]
        assert trial.score == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    "cv", [0.4, 3, gw.tune.Validation(*blobs(300, [0.5, 0.5], 1))], ids=["share", "folds", "given"]
)
def test_search_validates_on_a_share_folds_or_a_given_set(cv):
    pipeline = make_pipeline(StandardScaler(), quantify.PCC(LogisticRegression()))
    objective, space = ShiftError("mrae", UPP(100, 50)), {"pcc__classifier__C": [1e-4, 1]}
    found = gw.tune.search(pipeline, space, *blobs(600, [0.5, 0.5], 0), objective=objective, cv=cv, n_jobs=1)
    assert found.best_params == {"pcc__classifier__C": 1}
    assert found.best_score > 0


@pytest.mark.parametrize("classes", [2, 3])
def test_charts_draw_what_was_measured(classes):
    training, pool = (scores(400, [1 / classes] * classes, seed) for seed in (0, 1))
    fitted = [kind("precomputed").fit(*training) for kind in (quantify.PCC, quantify.PACC)]
    found = quantify.compare(fitted, *pool, protocol=UPP(100, 60))
    assert found.frame().index.tolist() == ["PACC", "PCC"]
    assert len(found["PCC"].frame()) == 60 * classes
    for kind in ("diagonal", "bias", "shift"):
        assert "PACC" in found.chart(kind).to_json(validate=False)
    assert "Bias: class 0" in found["PACC"].chart("bias", label=0).to_json(validate=False)
    assert "Prevalences of 400 rows" in fitted[1].estimate(pool[0]).chart().to_json(validate=False)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: ShiftError("mape"), "mae"),
        (lambda: ShiftError("bias"), "sign"),
        (lambda: UPP(0), "sample_size"),
        (lambda: APP(points=3, budget=9), "not both"),
        (lambda: APP(budget=5).sample(POOL), "30 samples"),
        (lambda: Dirichlet(alpha=[1, 1]).sample(POOL), "3 of them"),
        (lambda: sample_errors("rae", [1, 0], [1, 0]), "sample_size"),
        (lambda: quantify.evaluate(GaussianNB(), POOL, POOL), "Expected a quantifier"),
        (
            lambda: quantify.evaluate(quantify.TrainingPrior().fit(POOL, POOL), POOL, POOL + 1),
            "not among the classes",
        ),
        (
            lambda: quantify.evaluate(quantify.TrainingPrior().fit(POOL, POOL), POOL, POOL, protocol=[[100]]),
            "below 100",
        ),
    ],
)
def test_bad_input_names_its_cause(work, message):
    with pytest.raises(GlassworkError, match=message):
        work()


@pytest.mark.slow
def test_the_example_on_the_reviews(shared):
    from examples.reviews_quantification import study

    errors = study(shared / "reviews")[1].frame()["ae"]
    assert (
        errors["KDEyML"]
        < 0.05
        < errors["PCC, chosen for quantification"]
        <= errors["PCC, chosen for accuracy"]
    )
