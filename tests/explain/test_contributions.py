import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from glasswork import GlassworkError, as_model
from glasswork.core.model import Model, Structure, Term
from glasswork.explain import contributions, interactions
from glasswork.linear import Additive
from glasswork.models.calling import call_structure, opaque_term
from glasswork.trees import Forest
from tests.trees.helpers import random_forest, shapley

rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame(rng.normal(size=(200, 3)), columns=["age", "list price", "rooms"])
TABLE = NUMBERS.assign(
    age=NUMBERS["age"].mask(rng.random(200) < 0.2),
    city=pd.Categorical(rng.choice(["Oslo", "Rome", "Lima", "Kyiv", None], 200)),
)
VALUE = (NUMBERS["rooms"] * (TABLE["city"] == "Oslo") * 3 + NUMBERS["age"]).to_numpy()
LABEL = np.where(VALUE > 0.3, "yes", "no")
THREE = np.array(["low", "mid", "top"])[np.digitize(VALUE, [-0.5, 0.5])]


def piped(last):
    encoder = make_column_transformer(
        (OneHotEncoder(), ["city"]), remainder=SimpleImputer(add_indicator=True)
    )
    return make_pipeline(encoder, last)


def booster():
    return lightgbm.LGBMClassifier(
        n_estimators=5, min_data_per_group=5, min_child_samples=5, verbose=-1, n_jobs=1
    )


def forest():
    return ensemble.RandomForestClassifier(4, max_depth=5, random_state=0)


def by_definition(score, row, background):
    def worth(known):
        mixed = background.copy()
        for name in row.columns[known]:
            mixed[name] = row[name].array.take([0] * len(mixed))
        return np.mean(score(mixed))

    return shapley(worth, row.shape[1])


def probability(model, rows):
    return model.predict_proba(rows)[:, 1]


def log_odds(model, rows):
    return np.diff(np.log(model.predict_proba(rows)))[:, 0]


@pytest.mark.parametrize(
    ("model", "scale", "score"),
    [
        (booster(), "log-odds", log_odds),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), "log-odds", log_odds),
        (piped(forest()), "probability", probability),
        (piped(linear_model.LogisticRegression()), "log-odds", log_odds),
        (piped(neural_network.MLPClassifier((4,), max_iter=30, random_state=0)), "log-odds", log_odds),
        (piped(svm.SVC()), "decision score", lambda model, rows: model.decision_function(rows)),
        (piped(KNeighborsClassifier()), "probability", probability),
        (
            ensemble.VotingClassifier([("a", piped(forest())), ("b", booster())], voting="soft"),
            "probability",
            probability,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_exact_by_the_users_columns_with_gaps_and_categories(model, scale, score):
    model.fit(TABLE, LABEL)
    found = contributions(model, TABLE[:12], background=TABLE[20:40])
    values, pairs = by_definition(lambda rows: score(model, rows), TABLE[3:4], TABLE[20:40])
    assert (found.scale, found.features, found.sampled) == (scale, list(TABLE), "")
    np.testing.assert_allclose(found.values[3], values, atol=1e-5)
    np.testing.assert_allclose(found.total, score(model, TABLE[:12]), atol=1e-5)
    np.testing.assert_allclose(
        interactions(model, TABLE[3:4], background=TABLE[20:40]).values[0], pairs, atol=1e-5
    )
    # One row as a Series has lost its column types.
    np.testing.assert_allclose(
        contributions(model, TABLE.iloc[3], background=TABLE[20:40]).values[0], values, atol=1e-5
    )


@pytest.mark.parametrize("method", ["shap", "path"])
@pytest.mark.parametrize("background", [None, TABLE[:30]], ids=["counts", "background"])
def test_a_binary_forest_and_a_binary_booster_give_one_shape_for_the_positive_class(method, background):
    for model, score in ((piped(forest()), probability), (booster(), log_odds)):
        found = contributions(model.fit(TABLE, LABEL), TABLE, method=method, background=background)
        assert (found.values.shape, found.base.shape, set(found.outputs)) == ((200, 4), (200,), {"yes"})
        np.testing.assert_allclose(found.total, score(model, TABLE), atol=1e-9)
        other = contributions(model, TABLE, method=method, background=background, output="no")
        np.testing.assert_allclose(other.values, -found.values, atol=1e-9)
        if background is not None:
            np.testing.assert_allclose(found.base, score(model, background).mean())


def test_many_classes_match_lightgbms_own_shap():
    model = booster().fit(TABLE, THREE)
    own = model.predict(TABLE, pred_contrib=True).reshape(200, 3, 5)
    found = contributions(model, TABLE)
    np.testing.assert_array_equal(found.outputs, model.predict(TABLE))
    expected = own[np.arange(200), model.predict_proba(TABLE).argmax(axis=1)]
    np.testing.assert_allclose(np.c_[found.values, found.base], expected, atol=1e-10)
    np.testing.assert_allclose(contributions(model, TABLE, output="mid").values, own[:, 1, :4], atol=1e-10)


def test_xgboost_with_early_stopping_matches_its_own_shap_paths_and_interactions():
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(
        learning_rate=1, max_depth=4, early_stopping_rounds=3, enable_categorical=True
    )
    model.fit(
        TABLE[:100], LABEL[:100] == "yes", eval_set=[(TABLE[100:], LABEL[100:] == "yes")], verbose=False
    )
    best, matrix = (
        model.get_booster()[: model.best_iteration + 1],
        xgboost.DMatrix(TABLE, enable_categorical=True),
    )
    for method in ("shap", "path"):
        found = contributions(model, TABLE, method=method)
        own = best.predict(matrix, pred_contribs=True, approx_contribs=method == "path")
        np.testing.assert_allclose(np.c_[found.values, found.base], own, atol=1e-5)
        np.testing.assert_allclose(found.total, model.predict(TABLE, output_margin=True), atol=1e-5)
    own = best.predict(matrix, pred_interactions=True)[:, :4, :4]
    np.testing.assert_allclose(interactions(model, TABLE).values, own, atol=1e-5)


def test_catboost_matches_its_own_shap():
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostRegressor(
        iterations=6, depth=2, verbose=0, allow_writing_files=False, thread_count=1
    )
    own = model.fit(NUMBERS, VALUE).get_feature_importance(catboost.Pool(NUMBERS), type="ShapValues")
    found = contributions(model, NUMBERS)
    np.testing.assert_allclose(np.c_[found.values, found.base], own, atol=1e-9)


def test_a_forest_matches_shap():
    shap = pytest.importorskip("shap")
    model = ensemble.RandomForestRegressor(3, random_state=0).fit(NUMBERS, VALUE)
    for background in (None, NUMBERS[:50]):
        theirs = shap.TreeExplainer(model, background).shap_values(NUMBERS)
        np.testing.assert_allclose(
            contributions(model, NUMBERS, background=background).values, theirs, atol=1e-5
        )


def test_several_outputs_need_a_choice():
    model = as_model(
        ensemble.ExtraTreesRegressor(2).fit(NUMBERS, np.c_[VALUE, -VALUE]), outputs=["up", "down"]
    )
    with pytest.raises(GlassworkError, match="output=: 'up', 'down'"):
        contributions(model, NUMBERS)
    for output in ("down", 1):
        np.testing.assert_allclose(contributions(model, NUMBERS, output=output).total, -VALUE)


def rough(rows):
    return (
        np.tanh(rows[:, :4].sum(axis=1)) * rows[:, 4]
        + np.maximum(rows[:, 5], rows[:, 6] * rows[:, 7])
        + rows[:, 8]
    )


def test_a_blend_is_exact_where_it_can_be_and_labels_the_rest():
    trees, rows = random_forest(rng, 14)[0], rng.normal(size=(8, 14))
    columns = np.arange(14)
    terms = (
        Term(trees, pd.DataFrame.to_numpy, columns, np.array([[0.5]])),
        Term(Additive.linear([2.0], 1.0), lambda frame: frame.to_numpy()[:, 13:], columns[13:]),
        opaque_term(lambda frame: rough(frame.to_numpy())[:, None], 13),
    )
    structure = Structure(terms, "logit", offset=0.25)
    model = Model(call_structure(structure), classes=np.array([0, 1]), structure=structure)
    model = as_model(model, background=rows[3:])
    for method in ("shap", "path"):
        found = contributions(model, rows[:3], method=method)
        np.testing.assert_allclose(found.total, structure.raw(model.prepare(rows[:3]))[:, 0])
        assert "the opaque part by KernelSHAP" in repr(found)
        assert (found.standard_error[:, 13] == 0).all() and found.standard_error.max() > 0


@given(st.integers(0, 1000), st.integers(4, 20))
def test_kernel_shap_is_exact_for_two_way_interactions(seed, players):
    rng = np.random.default_rng(seed)
    form, row = rng.normal(size=(players, players)), rng.normal(size=players)
    found = contributions(
        lambda rows: ((rows @ form) * rows).sum(axis=1),
        row,
        background=row[None] * 0,
        samples=4 * players,
        seed=seed,
    )
    np.testing.assert_allclose(found.values[0], row * ((form + form.T) @ row) / 2, atol=1e-9)


def test_kernel_shaps_standard_errors_cover():
    rows, background = rng.normal(size=(6, 10)), rng.normal(size=(4, 10))
    exact = contributions(rough, rows, background=background).values
    runs = [contributions(rough, rows, background=background, samples=256, seed=seed) for seed in range(60)]
    covered = np.mean([np.abs(run.values - exact) <= 1.96 * run.standard_error for run in runs])
    assert 0.93 < covered < 0.98
    np.testing.assert_allclose(runs[0].total, rough(rows))
    np.testing.assert_array_equal(
        contributions(rough, rows, background=background, samples=256).values, runs[0].values
    )


def test_a_huge_background_is_thinned_for_a_black_box_and_says_so():
    found = contributions(rough, np.ones(12), background=rng.normal(size=(5000, 12)))
    assert found.sampled == "256 of the 5,000 background rows"


@pytest.mark.parametrize("background", [None, NUMBERS[:9]], ids=["counts", "background"])
def test_any_number_of_threads_gives_the_same_bits(background):
    model, rows = as_model(forest().fit(NUMBERS, THREE)), pd.concat([NUMBERS] * 3)
    one, two = (contributions(model, rows, background=background, n_jobs=jobs).values for jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_trees_without_counts_ask_for_a_background():
    state = random_forest(rng, 3)[0].to_arrays()
    trees = Forest.from_arrays({name: array for name, array in state.items() if name != "cover"})
    for method in ("shap", "path"):
        with pytest.raises(GlassworkError, match="background="):
            contributions(trees, NUMBERS, method=method)
        found = contributions(trees, pl.from_pandas(NUMBERS), method=method, background=NUMBERS)
        np.testing.assert_allclose(found.total, trees.raw(NUMBERS)[:, 0])


def test_reasons_and_importance_are_in_the_users_words():
    rows = pd.DataFrame({"price": [7580.0, np.nan], "city": ["Oslo", "Rome"], "idle": [1, 2]}, index=[7, 9])
    typical = pd.DataFrame({"price": [0.0], "city": ["Rome"], "idle": [0]})
    found = contributions(
        lambda table: table["price"].fillna(-40) / 100 - 2 * (table["city"] == "Oslo"),
        rows,
        background=typical,
    )
    assert found.reasons(4).loc[7].tolist() == [
        "price is 7580, which raises the prediction by 76",
        "city is Oslo, which lowers the prediction by 2",
        "",
        "",
    ]
    assert found.reasons(1).loc[9, "reason_1"] == "price is missing, which lowers the prediction by 0.4"
    assert found.reasons(1, raising=True).loc[9, "reason_1"] == ""
    assert found.importance()["importance"].tolist() == pytest.approx([38.1, 1, 0])


def test_every_chart_draws():
    model = as_model(booster().fit(TABLE, THREE))
    found = contributions(model, TABLE)
    charts = [
        found.chart(),
        found.take(0).chart(),
        found.waterfall(5, top=1),
        found.bars(),
        found.scatter("city"),
    ]
    for chart in [*charts, found.scatter("age", color="city"), interactions(model, TABLE[:20]).chart()]:
        assert chart.to_dict()["title"]["text"]
    assert "Only the rows predicted" in str(charts[0].to_dict()["title"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: contributions(rough, np.ones(9)), "background="),
        (lambda: contributions(rough, np.ones(9), background=np.ones((2, 8))), "background has 8"),
        (lambda: contributions(rough, np.ones(9), background=np.full((2, 9), np.nan)), "NaN"),
        (lambda: contributions(rough, np.ones((0, 9))), "no rows"),
        (lambda: contributions(rough, np.ones(9), method="path"), "splits of trees"),
        (lambda: contributions(rough, np.ones(9), method="shapp"), "Did you mean 'shap'"),
        (lambda: contributions(rough, np.ones(9), background=np.ones(9), samples=9), "at least 36"),
        (lambda: interactions(rough, np.ones(20), background=np.ones(20)), "all 1,048,576 coalitions"),
        (lambda: interactions(rough, np.ones((9000, 300))), "at most 5,965 rows"),
        (lambda: contributions(forest().fit(NUMBERS, LABEL), NUMBERS, output="maybe"), "no class 'maybe'"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(GlassworkError, match=message):
        call()
