import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import glasswork as gw
from glasswork import audit
from tests.audit.helpers import chance, codes, rows, signal
from tests.pmml import helpers as xml

X, LABELS, VALUES = rows(3000)
NUMBERS = X[list("abcd")]


def test_scores_agree_with_scikit_learn_and_a_true_model_passes():
    for model, y, expected in (
        (chance, LABELS, roc_auc_score(LABELS, chance(X))),
        (signal, VALUES, r2_score(VALUES, signal(X))),
    ):
        found = audit.scores(model, X, y)
        _, value, low, high = found.table.iloc[0]
        assert low < value < high and value == pytest.approx(expected)
        assert not found.findings


@pytest.mark.parametrize(
    ("model", "y", "code"),
    [
        (lambda X: expit(2.3 * signal(X)), LABELS, "miscalibrated"),
        (lambda X: expit(1.5 * signal(X) + 0.5), LABELS, "miscalibrated"),
        (lambda X: signal(X) + 0.15, VALUES, "biased"),
        (lambda X: 0.85 * signal(X), VALUES, "biased"),
        (lambda X: expit(X["d"]), LABELS, "no-skill"),
    ],
)
def test_wrong_predictions_are_found(model, y, code):
    assert code in codes(audit.scores(model, X, y))


def test_decision_scores_are_not_judged_as_probabilities():
    found = audit.scores(LinearSVC().fit(NUMBERS, LABELS), NUMBERS, LABELS)
    assert not found.findings and "brier" not in found.table["measure"].tolist()


def test_a_weak_spot_is_named_and_holds_on_fresh_rows():
    def spoiled(seed):
        X, _, y = rows(3000, seed)
        inside = ((X["d"] > 0.3) & (X["kind"] == "blue")).to_numpy()
        return X, y + inside * 1.2 * (y - signal(X)), inside

    found = audit.weak_spots(signal, *spoiled(0)[:2])
    assert codes(found) == ["weak-spot"] and "kind is blue" in found.findings[0].message
    fresh, y, inside = spoiled(1)
    named = found.rules[0].holds(fresh)
    assert inside[named].mean() > 0.8
    assert np.abs(y - signal(fresh))[named].mean() == pytest.approx(found.table["error"][0], rel=0.2)


def test_rows_near_the_boundary_are_hard_but_only_wrong_confidence_is_weak():
    y = np.random.default_rng(9).random(3000) < expit(3 * X["a"])
    assert set(codes(audit.weak_spots(lambda X: expit(3 * X["a"]), X, y))) == {"hard-spot"}
    found = audit.weak_spots(chance, X, LABELS ^ ((X["d"] > 1) & (X.index % 2 == 0)))
    assert found.table["kind"][0] == "weak" and found.table["rule"][0].startswith("d >")


def test_one_bad_group_is_not_many_rows_of_evidence():
    groups = np.arange(3000) // 100
    table = X.assign(d=groups + 0.0)
    y = VALUES + 2 * (groups < 2)
    assert audit.weak_spots(signal, table, y).findings
    assert not audit.weak_spots(signal, table, y, groups=groups).findings


def test_missing_columns():
    refusing = audit.missing(Ridge().fit(NUMBERS, VALUES), NUMBERS, VALUES)
    assert codes(refusing) == ["refuses-gaps"] and refusing.table["column"].tolist() == list("abcd")
    careless = make_pipeline(SimpleImputer(strategy="constant", fill_value=-9), Ridge()).fit(NUMBERS, VALUES)
    found = audit.missing(careless, NUMBERS, VALUES)
    assert codes(found) == ["hurt-by-gaps"] * 3
    assert found.table["score"][0] == pytest.approx(careless.score(NUMBERS.assign(a=np.nan), VALUES))
    assert not audit.missing(
        make_pipeline(SimpleImputer(), Ridge()).fit(NUMBERS, VALUES), NUMBERS, VALUES
    ).findings


def test_noise_finds_a_model_that_leans_on_the_difference_of_twins():
    twins = X.assign(twin=X["d"] + 0.01 * X["a"])
    assert codes(audit.stress(lambda X: signal(X.assign(a=100 * (X["twin"] - X["d"]))), twins, VALUES)) == [
        "fragile"
    ]
    sound = audit.stress(signal, twins, VALUES)
    assert not sound.findings and sound.table["error_rise"].is_monotonic_increasing


def test_a_users_transform_runs_at_each_strength_on_a_copy():
    def offset(table, strength):
        table["a"] += strength
        return table

    before = X.copy()
    table = audit.stress(signal, X, VALUES, transforms=offset, strengths=[0.5, 1]).table
    assert table["score"].tolist() == pytest.approx(
        [r2_score(VALUES, signal(X) + size) for size in (0, 0.5, 1)]
    )
    pd.testing.assert_frame_equal(X, before)
    with pytest.raises(gw.GlassworkError, match="same rows"):
        audit.stress(signal, X, VALUES, transforms=lambda table, strength: None)


def test_a_dominant_column_is_noted():
    assert codes(audit.reliance(lambda X: signal(X) + 9 * X["d"], X, VALUES + 9 * X["d"])) == [
        "dominant-column"
    ]
    assert not audit.reliance(signal, X, VALUES).findings


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("last", "y"),
    [
        (LogisticRegression(), LABELS),
        (PoissonRegressor(), np.exp(VALUES / 3)),
        (MLPClassifier((6,), activation="tanh", max_iter=10, random_state=0), np.digitize(VALUES, [-1, 1])),
    ],
)
def test_gradients_agree_with_finite_differences(last, y):
    table = (NUMBERS * [1, 1000, 0.01, 1])[:300]
    model = make_pipeline(StandardScaler(), last).fit(table, y[:300])
    exact = audit.slopes(model, table)
    plain = audit.slopes(getattr(model, "predict_proba", model.predict), table)
    assert "finite differences" in plain.notes[0]
    assert ["likeliest class" in note for note in exact.notes] == [True] * isinstance(last, MLPClassifier)
    np.testing.assert_allclose(exact.derivatives * table.std(), plain.derivatives * table.std(), atol=1e-3)


def test_a_regression_of_shares_has_the_slopes_of_the_logistic_curve():
    body = xml.model("RegressionModel", xml.table(0.5, a=2, b=-1), "ab", 'normalizationMethod="logit"')
    model = xml.load(body, dict.fromkeys("aby", "double"))
    share = 1 / (1 + np.exp(X["b"] - 0.5 - 2 * X["a"]))
    found = audit.slopes(model, X, rows=len(X))
    assert gw.as_model(model).structure.link == "logistic" and not found.notes
    np.testing.assert_allclose(found.derivatives, np.outer(share * (1 - share), [2, -1]), rtol=1e-6)
    assert audit.monotonicity(model, X, {"a": 1, "b": 1}).table["verdict"].tolist() == ["proved", "refuted"]


def test_slopes_of_150_inputs_have_their_closed_form_and_trees_have_none():
    wide = np.random.default_rng(0).normal(size=(500, 150)) * np.arange(1, 151)
    model = Ridge().fit(wide, wide[:, 7] + 0.02 * wide[:, 140])
    found, squares = audit.slopes(model, wide).table, (model.coef_ * wide.std(axis=0)) ** 2
    assert found["column"][:2].tolist() == ["x7", "x140"]
    assert found["share"][0] == pytest.approx(squares[7] / squares.sum())
    with pytest.raises(gw.GlassworkError, match="no slopes"):
        audit.slopes(DecisionTreeRegressor(max_depth=2).fit(wide, wide[:, 0]), wide)


def test_the_gain_from_more_data_follows_the_theory_of_least_squares():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(3800, 40))
    y = wide[:, :5].sum(axis=1) + rng.normal(size=3800)
    train = wide[:800], y[:800]
    found = audit.learning_curve(Ridge().fit(*train), wide[800:], y[800:], train=train)
    assert found.table["rows"].tolist() == [100, 200, 400, 800] and not found.stand_in
    assert found.table["score"].is_monotonic_increasing
    assert found.gain[1] < 1 - (1 + 40 / 1559) / (1 + 40 / 759) < found.gain[2] < 0.15


def test_a_function_gets_a_stated_stand_in_or_the_users_refit():
    train = X[:800], VALUES[:800]
    found = audit.learning_curve(signal, X[800:], VALUES[800:], train=train)
    assert found.stand_in and "stand-in" in found.verdict and found.table["score"].iloc[-1] > 0.85
    sizes = []
    own = audit.learning_curve(
        signal,
        X[800:],
        VALUES[800:],
        train=train,
        repeats=1,
        refit=lambda X, y: sizes.append(len(X)) or signal,
    )
    assert sizes == [100, 200, 400, 800] and not own.stand_in


def test_stale_history_is_found():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(2000)[::-1], "D")
    for change, expected in ((0.5, ["stale-history"]), (0, [])):
        train = NUMBERS[:2000], VALUES[:2000] + change * (days < "2022-01-01")
        found = audit.learning_curve(
            Ridge().fit(*train), NUMBERS[2000:], VALUES[2000:], train=train, time=days
        )
        assert codes(found) == expected and found.table["since"].iloc[-1] == days.min()


def test_intervals_cover_and_widen_where_errors_do():
    def uneven(seed):
        X, _, y = rows(3000, seed)
        return X, signal(X) + (y - signal(X)) * np.exp(0.6 * X["d"])

    fresh, y = uneven(1)
    told = audit.uncertainty(signal, *uneven(0), confidence=0.9).of(fresh)
    held = y.between(told["low"], told["high"])
    assert held.mean() == pytest.approx(0.9, abs=0.025) and held[fresh["d"] > 1].mean() > 0.78
    assert (told["high"] - told["low"]).corr(fresh["d"]) > 0.8


def test_an_overconfident_classifier_gets_honest_chances():
    fresh, y, _ = rows(3000, 1)
    told = audit.uncertainty(lambda X: expit(5 * signal(X)), X, LABELS, confidence=0.9).of(fresh)
    assert np.mean([label in own for label, own in zip(y, told["plausible"], strict=True)]) == pytest.approx(
        0.9, abs=0.025
    )
    assert np.abs(told["chance_wrong"] - np.minimum(chance(fresh), 1 - chance(fresh))).mean() < 0.035


def test_the_first_uncertainties_name_their_rows_and_classes_plainly():
    first = audit.uncertainty(chance, X[100:], np.where(LABELS, "yes", "no")[100:]).summary()
    assert first["row"].tolist() == list(range(100, 105)) and set(first["plausible"]) <= {
        "no",
        "yes",
        "no, yes",
    }
