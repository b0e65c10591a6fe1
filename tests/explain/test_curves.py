import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, svm
from sklearn.neighbors import KNeighborsClassifier

from glasswork import GlassworkError, as_model
from glasswork.explain import accumulated_effects, contribution_curves, contributions, dependence
from tests.explain.test_contributions import LABEL, NUMBERS, TABLE, THREE, VALUE, booster, forest, piped


def changed(rows, **cells):
    return rows.assign(
        **{name: pd.Series(cell, rows.index, rows[name].dtype) for name, cell in cells.items()}
    )


@pytest.mark.parametrize(
    ("model", "target", "output"),
    [
        (booster(), LABEL, "no"),
        (booster(), THREE, "mid"),
        (piped(forest()), THREE, "top"),
        (piped(linear_model.LogisticRegression()), THREE, "low"),
        (piped(KNeighborsClassifier()), LABEL, None),
        (piped(svm.SVC()), LABEL, None),
        (ensemble.VotingClassifier([("a", piped(forest())), ("b", booster())], voting="soft"), LABEL, None),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=4), np.exp(VALUE), None),
    ],
)
def test_curves_equal_predictions_on_changed_rows(model, target, output):
    model, rows = as_model(model.fit(TABLE, target)), TABLE[:30]
    found = dependence(model, rows, features=["rooms", "city", ("age", "city")], points=5, output=output)
    column = model.find_output(output, 1)
    np.testing.assert_allclose(found.prediction, model.predict(rows)[:, column])
    for name in ("rooms", "city"):
        expected = [model.predict(changed(rows, **{name: cell}))[:, column] for cell in found.grid[name]]
        np.testing.assert_allclose(found.ice[name], np.transpose(expected), atol=1e-9)
        np.testing.assert_allclose(found.average[name], np.mean(expected, axis=1), atol=1e-9)
    ages, cities = found.grid["age", "city"]
    expected = model.predict(changed(rows, age=ages[3], city=cities[1]))[:, column]
    np.testing.assert_allclose(found.ice["age", "city"][:, 3, 1], expected, atol=1e-9)
    assert len(found.frame()) == 5 + 4 + 20


def test_grids_keep_the_users_types():
    days = pd.date_range("2024-01-01", periods=200, tz="Europe/Oslo")
    table = TABLE.assign(
        day=days, floor=np.arange(200) % 3, note=[f"a long note {n}" for n in range(200)], none=np.nan
    )
    found = dependence(lambda rows: rows["day"].dt.month + rows["floor"], table)
    assert list(found.grid) == [*TABLE, "day", "floor"]
    assert found.grid["floor"].tolist() == [0, 1, 2] and len(found.grid["age"]) == 50
    np.testing.assert_allclose(found.ice["day"][0], pd.DatetimeIndex(found.grid["day"]).month)
    assert found.chart().to_dict() and "floor" in repr(found)


def test_one_row_takes_its_grid_from_a_background_or_from_the_caller():
    model = as_model(booster().fit(TABLE, LABEL))
    with pytest.raises(GlassworkError, match="background="):
        dependence(model, TABLE[:1])
    alone = dependence(model, TABLE.iloc[0], background=TABLE, points=70)
    np.testing.assert_allclose(alone.ice["rooms"][0], dependence(model, TABLE, points=70).ice["rooms"][0])
    own = dependence(model, TABLE[:1], grid={"age": [np.nan, 1], "city": ["Oslo"]})
    assert own.ice["age"][0, 0] == pytest.approx(model.predict(changed(TABLE[:1], age=np.nan))[0, 1])
    assert alone.chart().to_dict() and own.chart(centered=True).to_dict()


def test_accumulated_effects_do_not_leave_the_data():
    # The model is wild only where the two nearly equal features differ, which no row comes near.
    rng = np.random.default_rng(0)
    first = rng.uniform(size=2000)
    rows = pd.DataFrame({"a": first, "b": first + rng.normal(0, 0.01, 2000), "kind": "x"})

    def model(table):
        return table["a"] ** 2 + 50 * ((table["a"] - table["b"]).abs() > 0.3)

    found = accumulated_effects(model, rows)
    np.testing.assert_allclose(found.average["a"], found.grid["a"] ** 2 - np.mean(first**2), atol=2e-3)
    np.testing.assert_allclose(found.average["b"], 0, atol=1e-12)
    assert np.ptp(dependence(model, rows, features="b").average["b"]) > 5
    assert found.chart().to_dict()
    with pytest.raises(GlassworkError, match="'kind' has no range"):
        accumulated_effects(model, rows, features=["kind"])


def test_contribution_curves():
    line = linear_model.LinearRegression().fit(NUMBERS, VALUE)
    found = contribution_curves(line, NUMBERS[:2], features=["age"], background=NUMBERS)
    np.testing.assert_allclose(
        found.ice["age"][1], line.coef_[0] * (found.grid["age"] - NUMBERS["age"].mean())
    )
    model = as_model(booster().fit(TABLE, LABEL))
    found = contribution_curves(model, TABLE[:20], features=["city"], method="path")
    expected = contributions(model, changed(TABLE[:20], city=found.grid["city"][2]), method="path")
    np.testing.assert_allclose(found.ice["city"][:, 2], expected.values[:, 3])
    assert found.scale == "log-odds"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["room"]}, "Did you mean 'rooms'"),
        ({"features": [("age", "age")]}, "two different"),
        ({"features": []}, "no features"),
        ({"points": 1}, "at least 2"),
        ({"grid": {"age": []}}, "no values"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(GlassworkError, match=message):
        dependence(lambda rows: rows["age"], NUMBERS, **options)
