import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union

from glasswork import GlassworkError, as_model
from glasswork.core.model import apply_link
from glasswork.tables import Cleaner

rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame(rng.normal(size=(120, 3)), columns=["age", "list price", "rooms"])
TABLE = NUMBERS.assign(
    age=NUMBERS["age"].mask(rng.random(120) < 0.1),
    city=rng.choice(["Oslo", "Rome", "Lima", "Kyiv"], 120, p=[0.5, 0.4, 0.05, 0.05]),
    note=rng.choice(["nice view", "needs work", "nice work"], 120),
)
LABEL = np.where(NUMBERS["rooms"] + (TABLE["city"] == "Oslo") > 0.5, "yes", "no")
THREE = np.digitize(NUMBERS["age"], [-0.5, 0.5])


def forest():
    return ensemble.RandomForestClassifier(4, max_depth=4, random_state=0)


def by_column():
    return make_column_transformer(
        (preprocessing.OneHotEncoder(min_frequency=20, drop="first"), ["city"]),
        (
            make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()),
            make_column_selector("age|price"),
        ),
        (TfidfVectorizer(), "note"),
        remainder="passthrough",
    )


def assert_structure_predicts(estimator, table):
    model = as_model(estimator)
    expected = getattr(estimator, "predict_proba", estimator.predict)(table).reshape(len(table), -1)
    np.testing.assert_allclose(model.predict(table), expected, atol=1e-6)
    raw = model.structure.raw(model.prepare(table))
    np.testing.assert_allclose(apply_link(model.structure.link, raw), expected, atol=1e-6)
    return model


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (linear_model.LogisticRegression(), LABEL),
        (linear_model.LogisticRegression(), THREE),
        (linear_model.SGDClassifier(loss="log_loss", random_state=0), LABEL),
        (linear_model.Ridge(), np.c_[THREE, -THREE]),
        (linear_model.PoissonRegressor(), THREE),
        (
            MultiOutputRegressor(lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)),
            np.c_[THREE, THREE**2],
        ),
        (
            TransformedTargetRegressor(linear_model.Ridge(), transformer=preprocessing.MinMaxScaler()),
            THREE + 9,
        ),
        (MLPClassifier((3,), max_iter=5), THREE),
        (GridSearchCV(linear_model.Lasso(), {"alpha": [0.1]}, cv=2), THREE),
        (
            ensemble.BaggingClassifier(
                ensemble.GradientBoostingClassifier(n_estimators=2), 2, max_features=2
            ),
            THREE,
        ),
        (ensemble.VotingClassifier([("a", forest()), ("b", KNeighborsClassifier())], voting="soft"), LABEL),
        (ensemble.VotingRegressor([("a", linear_model.Ridge()), ("b", svm.SVR())], weights=[2, 1]), THREE),
        (make_pipeline(preprocessing.SplineTransformer(), SelectKBest(k=9), forest()), LABEL),
        (make_pipeline(make_union(preprocessing.Binarizer(), preprocessing.RobustScaler()), forest()), LABEL),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names", "ignore:X does not have valid", "ignore:Stochastic")
def test_the_structure_gives_the_estimators_prediction(estimator, target):
    assert_structure_predicts(estimator.fit(NUMBERS, target), NUMBERS)
    assert_structure_predicts(estimator.fit(NUMBERS.to_numpy(), target), NUMBERS.to_numpy())


@pytest.mark.parametrize(
    "last", [forest(), linear_model.LogisticRegression(), lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)]
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_each_column_of_a_pipeline_is_traced_to_its_source(last):
    model = assert_structure_predicts(make_pipeline(by_column(), last).fit(TABLE, LABEL), TABLE)
    (term,) = model.structure.terms
    for position, name in enumerate(TABLE):
        moved = term.encode(TABLE.assign(**{name: TABLE[name].to_numpy()[::-1]})) != term.encode(TABLE)
        np.testing.assert_array_equal(moved.any(axis=0), term.source == position)


def test_our_own_cleaner_is_traced():
    model = assert_structure_predicts(make_pipeline(Cleaner(), forest()).fit(TABLE, LABEL), TABLE)
    assert set(model.structure.terms[0].source) == set(range(5))


def test_xgboost_reads_the_absent_cells_of_a_sparse_matrix_as_gaps():
    xgboost = pytest.importorskip("xgboost")
    pipeline = make_pipeline(preprocessing.OneHotEncoder(), xgboost.XGBClassifier(n_estimators=3))
    assert_structure_predicts(pipeline.fit(TABLE[["city", "note"]], LABEL == "yes"), TABLE[["city", "note"]])


def test_what_cannot_be_taken_apart_is_a_black_box():
    class Shifted(ensemble.RandomForestRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    linear_leaves = lightgbm.LGBMRegressor(linear_tree=True, n_estimators=3, verbose=-1, n_jobs=1)
    for estimator in (Shifted(2), make_pipeline(PCA(2), linear_model.Ridge()), linear_leaves):
        model = as_model(estimator.fit(NUMBERS, THREE))
        assert model.structure is None
        np.testing.assert_allclose(model.predict(NUMBERS)[:, 0], estimator.predict(NUMBERS))


def test_a_classifier_without_probabilities_says_so():
    estimator = svm.SVC().fit(NUMBERS, LABEL)
    model = as_model(estimator)
    assert model.scores_only
    np.testing.assert_array_equal(
        model.classes[model.predict(NUMBERS).argmax(axis=1)], estimator.predict(NUMBERS)
    )


def test_columns_are_matched_by_name_in_any_dataframe():
    estimator = forest().fit(NUMBERS, LABEL)
    model = as_model(estimator)
    assert model.classes[model.positive] == "yes"
    assert as_model(model) is model
    assert as_model(model, positive="no").positive == 0
    np.testing.assert_allclose(
        model.predict(pl.from_pandas(NUMBERS.iloc[:, ::-1])), estimator.predict_proba(NUMBERS)
    )


def test_a_function_gets_the_form_that_it_takes():
    for function in (lambda table: table["age"] * 2, lambda table: table[:, 0] * 2):
        np.testing.assert_allclose(as_model(function).predict(NUMBERS)[:, 0], NUMBERS["age"] * 2)
    model = as_model(lambda table: table[:, 0], classes=["ok", "fraud"], positive="fraud")
    np.testing.assert_allclose(model.predict([[0.25]]), [[0.75, 0.25]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: as_model(forest()), "not fitted"),
        (lambda: as_model(lightgbm.LGBMRegressor()), "not fitted"),
        (lambda: as_model(svm.SVC), "is a class"),
        (lambda: as_model("model.study"), "glasswork.load"),
        (lambda: as_model(lambda table: 1.0).predict(NUMBERS), "a result for each row"),
        (lambda: as_model(forest().fit(NUMBERS, LABEL)).predict(NUMBERS[["age", "rooms"]]), "list price"),
        (lambda: as_model(forest().fit(NUMBERS, LABEL)).predict(NUMBERS.assign(rooms="two")), "'rooms'"),
        (lambda: as_model(forest().fit(NUMBERS.to_numpy(), LABEL)).predict(TABLE), "takes 3 columns"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(GlassworkError, match=message):
        call()
