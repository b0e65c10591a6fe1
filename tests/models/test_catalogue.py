import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import MinMaxScaler, PowerTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from glasswork import tune
from glasswork.core.errors import GlassworkError
from glasswork.core.model import apply_link
from glasswork.models import as_model, catalogue
from glasswork.models.calling import Opaque
from glasswork.models.catalogue.scales import Scales
from glasswork.tune.space import Space
from tests.tune.helpers import classification, regression


def quick(learner):
    """The learner with few trees, and both ends of its space."""
    trees = {key: 8 for key in learner.get_params() if key.endswith("n_estimators")}
    space = Space(learner.space, learner)
    ends = [space.point([end] * len(learner.space)) | trees for end in (0.0, 0.5, 1.0)]
    return learner.set_params(**trees), ends


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", catalogue.regressors())
def test_regressors_take_many_outputs_in_any_units(name):
    X, y = regression(80, 2, outputs=2)
    found = tune.search(
        *quick(catalogue.regressor(name)), X * [1e4, 1e-3], y * 1e5, cv=2, objective="r2", n_jobs=1
    )
    assert all(trial.complete for trial in found.trials)
    assert found.best_score > 0.05
    assert found.best_estimator.predict(X).shape == (80, 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", catalogue.classifiers())
def test_classifiers_take_text_labels_in_any_units(name):
    X, y = classification(90, 3)
    found = tune.search(
        *quick(catalogue.classifier(name)), X * [1e4, 1, 1e-3], y, cv=2, objective="accuracy", n_jobs=1
    )
    assert all(trial.complete for trial in found.trials)
    assert found.best_score > 0.62
    assert found.best_estimator.classes_.tolist() == ["No", "Yes"]


def test_its_own_space_is_the_default_and_trees_come_out_bare():
    forest = catalogue.regressor("random_forest", n_estimators=3, max_features=1.0)
    found = tune.search(forest, None, *regression(), trials=2, cv=2)
    assert set(found.best_params) == {"min_samples_leaf"}
    assert type(found.best_estimator) is RandomForestRegressor


def test_sparse_input_is_scaled_without_centring():
    X, y = classification()
    assert catalogue.classifier("logistic").fit(sparse.csr_array(X), y).score(sparse.csr_array(X), y) > 0.8


def test_series_are_scaled_by_signal():
    X = np.random.default_rng(0).normal(size=(20, 7, 3)) * [1, 100, 1e4]
    scales = Scales(MinMaxScaler(), StandardScaler()).fit(X, X[:, :2])
    np.testing.assert_allclose(scales.inputs_of(X).max(axis=(0, 1)), 1)
    np.testing.assert_allclose(scales.in_original_units(scales.outputs_of(X[:, :2])), X[:, :2])


def test_parameters_keep_the_models_own_names():
    learner = clone(catalogue.regressor("adaboost", estimator__max_depth=2))
    assert learner.model.estimator.max_depth == learner.get_params()["estimator__max_depth"] == 2
    with pytest.raises(GlassworkError, match="Did you mean 'neighbours'"):
        catalogue.regressor("neighbors")
    with pytest.raises(GlassworkError, match="Did you mean 'alpha'"):
        catalogue.regressor("ridge", alfa=1)
    with pytest.raises(GlassworkError, match="labels cannot be scaled"):
        tune.search(LogisticRegression(), {}, *classification(), scale_outputs=StandardScaler())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=str)
def test_estimator_checks(model):
    results = check_estimator(catalogue.Learner(model, StandardScaler()), on_fail=None)
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


@pytest.mark.parametrize(
    ("learner", "outputs"),
    [
        (catalogue.regressor("ridge"), None),
        (catalogue.regressor("lasso"), 2),
        (catalogue.regressor("svm", kernel="linear"), 2),
        (catalogue.regressor("gradient_boosting", n_estimators=3, scale_outputs=MinMaxScaler()), 2),
        (catalogue.regressor("decision_tree", scale_inputs=MinMaxScaler()), None),
        (catalogue.classifier("logistic"), None),
    ],
)
def test_as_model_sees_through_the_scalers(learner, outputs):
    classifies = hasattr(learner, "predict_proba")
    X, y = classification(60, 3) if classifies else regression(60, 3, outputs)
    X = pd.DataFrame(X * [100, 1, 0.01], columns=["p", "q", "r"])
    learner = clone(learner).fit(X, y)
    model = as_model(learner)
    assert model.features == ("p", "q", "r")
    assert not any(isinstance(term.engine, Opaque) for term in model.structure.terms)
    expected = learner.predict_proba(X) if classifies else learner.predict(X).reshape(60, -1)
    np.testing.assert_allclose(apply_link(model.structure.link, model.structure.raw(X)), expected, atol=1e-8)
    np.testing.assert_allclose(model.predict(X[["r", "p", "q"]]), expected, atol=1e-8)


def test_scalers_that_mix_or_bend_leave_a_black_box():
    X, y = regression(60, 3)
    for scalers in {"scale_inputs": PCA(2)}, {"scale_outputs": PowerTransformer()}:
        learner = catalogue.regressor("ridge", **scalers).fit(X, y)
        assert as_model(learner).structure is None
        np.testing.assert_allclose(as_model(learner).predict(X)[:, 0], learner.predict(X))
