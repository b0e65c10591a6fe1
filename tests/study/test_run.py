import numpy as np
import pandas as pd
import polars as pl
import pytest

import glasswork as gw
from glasswork.core.metrics import get_metric
from tests.study.helpers import chance, features, quantities, three_classes, two_classes


def quick(table, target="y", goal=None, **options):
    return gw.run(table, target, goal, **{"trials": 3, "n_jobs": 1} | options)


@pytest.fixture(scope="module")
def binary():
    return gw.run(two_classes(1200, labels=("No", "Yes")), "y", "recall>=0.8", n_jobs=1)


def test_probabilities_are_near_the_truth(binary):
    new = features(3000, 1)[0]
    assert list(binary.classes_) == ["No", "Yes"] and binary.positive == "Yes"
    assert np.abs(binary.predict_proba(new)[:, 1] - chance(new)).mean() < 0.06
    assert ((binary.predict(new) == "Yes") == (binary.predict_proba(new)[:, 1] >= binary.threshold)).all()


def test_rows_for_a_floor_play_no_other_part(binary):
    assert len(binary.kept.truth) + len(binary.floor_rows.truth) == 1200
    assert binary.frame().loc["recall", "low"] >= 0.8


def test_the_same_row_gets_the_same_prediction_in_any_table(binary):
    new = features(50, 2)[0]
    expected = binary.predict_proba(new)
    assert binary.predict_proba(new.iloc[:, ::-1].assign(extra="x")) == pytest.approx(expected)
    assert binary.predict_proba(pl.from_pandas(new)) == pytest.approx(expected)
    assert binary.predict_proba(new.iloc[[7]].astype(str)) == pytest.approx(expected[[7]])
    assert binary.predict(new.head(0)).shape == (0,)
    with pytest.raises(gw.GlassworkError, match="'a'"):
        binary.predict(new.drop(columns="a"))


def test_unreadable_cells_are_shown(binary):
    new = features(50, 2)[0].astype({"a": object})
    new.loc[3, "a"] = "oops"
    with pytest.warns(gw.tables.ReadingWarning, match="oops"):
        binary.predict(new)


def test_contributions_add_up_to_the_prediction(binary):
    new = features(20, 3)[0]
    found, probability = binary.explain(new), binary.predict_proba(new)[:, 1]
    assert found.total == pytest.approx(np.log(probability / (1 - probability)))
    assert found.importance()["feature"][0] == "a"


def test_a_seed_gives_the_same_study_for_any_number_of_jobs():
    table = two_classes(300)
    one, two = (gw.run(table, "y", n_jobs=jobs, seed=4) for jobs in (1, 2))
    assert (one.predict_proba(table) == two.predict_proba(table)).all()


def test_trials_reproduce_a_budget():
    table = two_classes(300)
    timed = gw.run(table, "y", budget=0.6, n_jobs=2)
    assert (quick(table, trials=timed.trials).predict_proba(table) == timed.predict_proba(table)).all()
    assert gw.run(table, "y", budget=1e-3).trials == 1


@pytest.mark.parametrize(
    ("labels", "positive"), [(("N", "Y"), "Y"), ((1, 2), 2), (("ok", "junk"), "junk"), ((False, True), True)]
)
def test_the_positive_class_is_stated_and_labels_come_back_as_given(labels, positive):
    table = two_classes(300, labels=labels)
    study = quick(table, goal="f1", trials=1)
    assert study.positive == positive and f"y = {positive}" in repr(study)
    assert set(study.predict(table)) == set(labels) and study.frame().loc["recall", "value"] > 0.6
    assert quick(table, positive=labels[0], trials=1).positive == labels[0]


def test_a_cost_beats_flagging_all_or_none():
    study, new = quick(two_classes(), goal="cost(fn=5, fp=1)"), two_classes(5000, 1)
    flags = study.predict(new)
    cost = (5 * (new["y"] > flags) + (flags > new["y"])).mean()
    best = np.minimum(5 * chance(new), 1 - chance(new)).mean()
    assert cost < 1.15 * best < min(5 * new["y"].mean(), 1 - new["y"].mean())
    assert quick(two_classes(), costs=[[0, 1], [5, 0]]).threshold == study.threshold


def test_many_classes_under_costs_or_one_against_the_rest():
    table, new = three_classes(), three_classes(1000, 1)
    plain, wary = quick(table), quick(table, costs={("high", "mid"): 20, ("high", "low"): 20})
    assert (plain.predict(new) == new["y"]).mean() > 0.68
    assert (wary.predict(new) == "high").sum() > 1.5 * (plain.predict(new) == "high").sum()
    assert list(quick(table, goal="recall>=0.7", positive="high", test=new).classes_) == ["not high", "high"]
    with pytest.raises(gw.GlassworkError, match="positive="):
        quick(table, goal="recall>=0.7")


def test_several_quantities_in_their_own_units_with_intervals_that_cover():
    study, new = gw.run(quantities(), ["y", "z"], n_jobs=1), quantities(3000, 1)
    truth = new[["y", "z"]].to_numpy()
    assert get_metric("r2")(truth, study.predict(new)) > 0.95
    low, high = study.predict_interval(new, confidence=0.9)
    assert ((low <= truth) & (truth <= high)).mean(axis=0) == pytest.approx([0.91, 0.91], abs=0.045)


def test_an_absolute_goal_is_not_drawn_to_outliers():
    table, new = quantities(800).drop(columns="z"), quantities(1000, 1)
    table.loc[::8, "y"] += 200
    errors = {
        goal: np.abs(quick(table, goal=goal, trials=4).predict(new) - new["y"]).mean()
        for goal in ("mae", "rmse")
    }
    assert errors["mae"] < errors["rmse"] / 3


def test_monotone_columns_are():
    study = gw.run(two_classes(500, labels=("ok", "junk")), "y", monotone={"b": 1, "a": -1}, n_jobs=1)
    for name, sign in (("b", 1), ("a", -1)):
        curves = gw.explain.dependence(study, features(30, 1)[0], features=[name]).ice[name]
        assert (sign * np.diff(curves, axis=1) >= -1e-12).all()


def test_groups_stay_together_so_that_memory_earns_nothing():
    people = two_classes(150, strength=0)
    table = people.loc[people.index.repeat(6)].rename_axis("person").reset_index()
    table["c"] = np.random.default_rng(0).normal(size=len(table))
    assert quick(table, trials=4, drop="person").frame().loc["auc", "value"] > 0.8
    grouped = quick(table, trials=4, group="person")
    assert grouped.frame().loc["auc", "low"] < 0.5 and "person" not in grouped.cleaner.features_


def test_time_scores_later_rows_and_ships_a_model_of_all():
    table = quantities(500).drop(columns="z").assign(day=pd.date_range("2020-01-01", periods=500))
    table.loc[420:, "y"] += 50
    study = quick(table.sample(frac=1, random_state=0), time="day", trials=4)
    assert len(study.kept.truth) == 400 and "future may differ" in repr(study)
    assert study.frame().loc["rmse", "value"] > 15 > np.abs(study.predict(table) - table["y"]).mean()


def test_a_copy_of_the_target_is_left_out_unless_kept():
    table = two_classes(300).assign(verdict=lambda rows: np.where(rows["y"], "bad", "fine"))
    study = quick(table, trials=1)
    assert "verdict" not in study.cleaner.features_ and "'verdict' is a copy of the target" in repr(study)
    assert quick(table, keep="verdict", trials=1).frame().loc["auc", "value"] > 0.99


def test_useless_columns_are_dropped_and_then_not_needed():
    table = two_classes(1000, 1, strength=2)
    noise = pd.DataFrame(np.random.default_rng(5).normal(size=(1000, 25))).add_prefix("noise")
    study = gw.run(table.join(noise), "y", n_jobs=1)
    assert len(study.record.unused) >= 8 and not {"a", "b"} & set(study.record.unused)
    assert (
        study.predict(table.join(noise).drop(columns=study.record.unused)) == study.predict(table.join(noise))
    ).all()
    assert not quick(table.join(noise), select=False, trials=6).record.unused


def test_weighted_classes_are_calibrated_afterwards():
    study = gw.run(two_classes(400), "y", class_weights=True, n_jobs=1)
    board = study.leaderboard()
    weighted = board[board["model"].str.contains("class weights")]
    assert len(weighted) == 4 and weighted["loss"].max() < 1.1 * board["loss"].min()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table, {"goal": "recall"}, "flags every row.*floor"),
        (lambda table: table, {"goal": "recall>=0.999"}, "needs 2995 positive rows"),
        (lambda table: table, {"goal": "precision>=0.999"}, "best that they support"),
        (lambda table: table, {"target": "Y2"}, "no column 'Y2'"),
        (lambda table: table, {"target": "kind", "goal": "rmse"}, "must hold numbers"),
        (lambda table: table, {"target": "a", "goal": "auc"}, "different labels"),
        (lambda table: table, {"budget": -1}, "budget"),
        (lambda table: table, {"monotone": {"kind": 1}}, "columns of numbers"),
        (lambda table: table.assign(y=1), {}, "only the value"),
        (lambda table: table.assign(y=np.nan), {}, "no values"),
        (lambda table: table.head(8), {}, "at least 15"),
        (lambda table: table[["y"]], {}, "no columns"),
    ],
)
def test_bad_input_gets_a_clear_message(change, options, message):
    with pytest.raises(gw.GlassworkError, match=message):
        quick(change(two_classes(300)), **options)


def test_a_goal_that_flags_everything_says_so():
    assert "every row" in repr(quick(two_classes(), goal="f200"))


@pytest.mark.parametrize("make", [two_classes, three_classes, quantities])
def test_tiny_tables_with_gaps_and_infinities_run(make):
    table = make(24)
    table.loc[:3, "b"], table.loc[4, "c"], table.loc[5, "y"] = np.nan, np.inf, np.nan
    study = gw.run(table.assign(empty=np.nan), "y", n_jobs=1)
    assert (
        study.record.rows == 23
        and np.isfinite(study.predictions(table.drop(4)).select_dtypes("number")).all().all()
    )
