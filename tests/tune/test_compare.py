import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import glasswork as gw
from glasswork import tune
from glasswork.core.errors import GlassworkError
from tests.tune.helpers import classification, regression

X, Y = regression(160, outputs=2)
X, Y = pd.DataFrame(X, columns=list("abcde")), pd.DataFrame(Y + 50, columns=["hot.1", "cold"])


@pytest.fixture(scope="module")
def models():
    return {
        "mean": DummyRegressor(),
        "ridge": tune.search(
            Ridge(), {"alpha": [0.1, 1.0, 99.0]}, X[:100], Y[:100], scale_outputs=MinMaxScaler()
        ),
        "near": tune.search(
            KNeighborsRegressor(), {"n_neighbors": [1, 5]}, X[:100], Y[:100], cv=3, objective="r2"
        ),
    }


@pytest.fixture(scope="module")
def compared(models):
    return tune.compare(models, X[100:][list("edcba")], Y[100:][["cold", "hot.1"]])


def test_the_table_matches_scikit_learn(compared):
    table, predicted = compared.frame(), compared.model("near").predict(X[100:])
    assert list(table.index) == ["ridge", "near", "mean"]
    np.testing.assert_allclose(compared.predictions("near"), predicted)
    for name, function in {
        "r2": metrics.r2_score,
        "mae": metrics.mean_absolute_error,
        "mape": metrics.mean_absolute_percentage_error,
        "rmse": metrics.root_mean_squared_error,
    }.items():
        assert table.loc["near", f"test {name}"] == pytest.approx(function(Y[100:], predicted))
    assert table.loc["mean", "train r2"] == pytest.approx(0)
    cold = metrics.r2_score(Y["cold"][100:], predicted[:, 1])
    assert compared.frame(output="cold").loc["near", "test r2"] == pytest.approx(cold)
    assert compared.per_output().loc[("cold", "near"), "test r2"] == pytest.approx(cold)


def test_a_search_on_other_folds_is_scored_again_on_the_common_ones(compared):
    near = KNeighborsRegressor(**compared.params("near"))
    expected = -cross_val_score(near, X[:100], Y[:100], scoring="neg_root_mean_squared_error").mean()
    assert compared.frame().loc["near", "cv rmse"] == pytest.approx(expected)


def test_the_test_rows_never_change_the_rank(models):
    flat = np.tile(Y[:100].mean(), (60, 1)) + np.linspace(0, 0.1, 60)[:, None]
    result = tune.compare(models, X[100:], flat, metrics=["rmse"])
    assert result.best == "ridge"
    assert result.frame(sort="test rmse", models=["ridge", "mean"])["rank"].tolist() == [3, 1]
    assert "mean did better than ridge" in repr(result)


def test_top_settings_overrides_and_custom_metrics(models):
    worst = gw.Metric("worst", lambda truth, guess: np.abs(truth - guess).max(), False)
    overrides = {"ridge": {"fit_intercept": False}}
    result = tune.compare(
        {"ridge": models["ridge"]}, X[100:], Y[100:], top=2, overrides=overrides, metrics=worst
    )
    assert result.names == ["ridge", "ridge #2"]
    assert result.params()["fit_intercept"] is result.model().get_params()["fit_intercept"] is False
    assert models["ridge"].best_estimator.get_params()["fit_intercept"]
    assert (
        result.frame().loc["ridge", "test worst"] == np.abs(Y[100:].to_numpy() - result.predictions()).max()
    )


def test_plain_classifiers():
    X, y = classification(200)
    result = tune.compare(
        [DummyClassifier(), LogisticRegression(), SVC()],
        X[150:],
        y[150:],
        train=(X[:150], y[:150]),
        objective="accuracy",
        metrics=["f1", "log_loss"],
    )
    table = result.frame()
    assert table.loc["SVC", "test f1"] == pytest.approx(
        metrics.f1_score(y[150:], result.predictions("SVC"), pos_label="Yes")
    )
    assert np.isnan(table.loc["SVC", "test log_loss"])
    assert result.differences().loc["DummyClassifier", "high"] < 0
    from glasswork.tune.charts import confusion_table

    counts = confusion_table(result.fold(), np.array(["No", "Yes"]))["rows"]
    assert counts.tolist() == metrics.confusion_matrix(y[150:], result.predictions()).ravel().tolist()
    assert "confusion" in result.chart("confusion").to_dict()["title"]["text"]


def test_charts(compared, models):
    from glasswork.tune.charts import convergence_table

    table = convergence_table("near", models["near"])
    assert table["best"].tolist() == table["score"].cummax().tolist()
    for kind in "differences", "convergence", "predicted", "errors":
        assert compared.chart(kind).to_dict(validate=False)["title"]
    assert "Actual cold" in compared.chart("predicted", output="cold", model="near").to_json(validate=False)


def test_bad_input_is_named(compared, models):
    other = tune.search(Ridge(), {}, X[:90], Y[:90])
    for call, message in [
        (lambda: tune.compare(models | {"other": other}, X, Y), "other rows"),
        (lambda: tune.compare([Ridge()], X, Y), "train="),
        (lambda: tune.compare(models, X, Y, overrides={"rige": {}}), "Did you mean 'ridge'"),
        (lambda: tune.compare(models, X, Y, overrides={"ridge": {"alpa": 1}}), "Did you mean 'alpha'"),
        (lambda: tune.compare(models, X[["a", "b", "c", "d"]], Y), "no column 'e'"),
        (lambda: compared.frame(output="warm"), "no output"),
        (lambda: compared.frame(sort="r2"), "no column"),
        (lambda: compared.chart("confusion"), "A classifier has"),
    ]:
        with pytest.raises(GlassworkError, match=message):
            call()


@pytest.mark.slow
def test_intervals_on_differences_cover():
    X, y = regression(400_100, seed=3)
    searches = {
        name: tune.search(Ridge(alpha), {}, X[:100], y[:100]) for name, alpha in {"a": 0.1, "b": 60.0}.items()
    }
    errors = [
        metrics.root_mean_squared_error(y[100:], found.best_estimator.predict(X[100:]))
        for found in searches.values()
    ]
    covered = []
    for repeat in range(200):
        rows = slice(100 + 200 * repeat, 300 + 200 * repeat)
        gap = tune.compare(searches, X[rows], y[rows], metrics="rmse").differences(against="a").loc["b"]
        covered.append(gap["low"] <= errors[1] - errors[0] <= gap["high"])
    assert 0.91 <= np.mean(covered) <= 0.985


def test_classifiers_with_and_without_probabilities_are_ranked_by_accuracy():
    X, y = classification()
    searches = [tune.search(model, {"C": [1.0]}, X[:100], y[:100]) for model in (LogisticRegression(), SVC())]
    table = tune.compare(searches, X[100:], y[100:]).frame()
    assert table.loc["SVC", "cv accuracy"] == searches[1].best_score
    assert "cv auc" in tune.compare(searches, X[100:], y[100:], objective="auc").frame()


def test_each_search_gets_its_own_columns_of_the_test_rows():
    X, y = regression()
    X = pd.DataFrame(X, columns=list("abcde"))
    few, every = (tune.search(Ridge(), {}, X[names][:80], y[:80]) for names in (["c", "a"], list(X)))
    table = tune.compare({"few": few, "every": every}, X[80:], y[80:])
    np.testing.assert_array_equal(table.predictions("every"), every.best_estimator.predict(X[80:]))
    np.testing.assert_array_equal(table.predictions("few"), few.best_estimator.predict(X[["c", "a"]][80:]))
    with pytest.raises(GlassworkError, match="test rows cannot be predicted"):
        tune.compare([every], X[80:].assign(a=np.nan), y[80:])
