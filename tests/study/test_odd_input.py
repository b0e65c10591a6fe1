"""Targets, groups, test tables and files as people really hand them over."""

import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from glasswork.cli.run import _fresh_folder
from glasswork.core.goals import FBeta
from glasswork.models.targets import read_target
from tests.study.helpers import quantities, three_classes, two_classes

TABLE = two_classes(300)
Y = TABLE["y"].to_numpy()


def quick(table, goal=None, **options):
    return gw.run(table, "y", goal, trials=1, n_jobs=1, **options)


def spelled(yes, no):
    rng = np.random.default_rng(0)
    return np.where(Y, rng.choice(yes, len(Y)), rng.choice(no, len(Y)))


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (["Yes", "yes", "YES ", "Y"], ["No", "N"]),
        (["1", "1.0", "yes"], ["0", "FALSE"]),
        (["M", "m"], ["B", "b"]),
    ],
)
def test_spellings_of_two_outcomes_are_two_classes(yes, no):
    table = TABLE.assign(y=spelled(yes, no))
    study = quick(table, positive=yes[-1], test=two_classes(50, 1, labels=(no[-1], yes[-1])))
    assert len(study.classes_) == 2 and "In column 'y', read" in study.record.notes[0]
    assert (study.kept.truth == study.rule.positive).sum() == Y.sum()


@pytest.mark.parametrize("labels", [["T", "F", "N"], ["yes", "no", "maybe"], ["A", "a", "B", "C"]])
def test_a_third_class_is_not_merged(labels):
    assert len(read_target(labels * 10).classes) == len(labels)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (pd.Series(pd.Categorical(Y, [0, 1, 2])), [0, 1]),
        (pd.Series([None, *(Y[1:] > 0)], dtype="boolean"), [False, True]),
        (pd.Series(Y * 204 + 200, name="status_code"), [200, 404]),
        (pd.Series(Y.astype(str)), ["0", "1"]),
    ],
)
def test_labels_keep_their_type(y, classes):
    assert repr(read_target(y).classes.tolist()) == repr(classes)


def test_unreadable_and_rare_labels_are_shown():
    assert "'yse'" in " ".join(quick(TABLE.assign(y=["yse", *Y[1:].astype(str)])).record.notes)
    assert "'odd'" in " ".join(quick(TABLE.assign(y=["odd", *spelled(["ill"], ["well"])[1:]])).record.notes)


def test_a_goal_may_carry_the_positive_class():
    assert quick(TABLE, FBeta(1, positive=0)).positive == 0


def test_a_copy_of_many_classes_is_left_out_of_one_against_the_rest():
    table = three_classes(300)
    study = quick(table.assign(grade=table["y"].map({"low": 3, "mid": 1, "high": 2})), positive="high")
    assert "grade" not in study.cleaner.features_ and study.record.leaks[0]["kind"] == "copy"


def test_values_in_place_of_a_name_are_refused():
    for values in (Y, TABLE["y"], TABLE[["y"]]):
        with pytest.raises(gw.GlassworkError, match="names of columns"):
            gw.run(TABLE.drop(columns="y"), values)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"group": np.arange(300) % 4}, "names of columns"),
        ({}, {"group": ["kind", "c"]}, "one column"),
        ({"g": np.nan}, {"group": "g"}, "is empty"),
        ({"g": np.where(Y, 99, np.arange(300) % 20)}, {"group": "g"}, "confined to one group"),
        ({"t": np.arange(300) - 1000 * Y}, {"time": "t", "goal": "recall>=0.8"}, "confined to one period"),
        ({"y": pd.date_range("2020", periods=30).repeat(10)}, {}, "holds dates"),
        ({"y": np.where(Y, "x", "")}, {}, "give them a label"),
        ({}, {"costs": [[0, "five"], [1, 0]]}, "must be a number"),
        ({}, {"test": TABLE}, "300 of its 300 rows also stand"),
        ({}, {"test": two_classes(60, 1).query("y == 0")}, "same outcome"),
        ({}, {"test": two_classes(60, 1).drop(columns="y")}, "test table. There is no column 'y'"),
    ],
)
def test_what_cannot_be_scored_is_refused(columns, options, message):
    with pytest.raises(gw.GlassworkError, match=message):
        quick(TABLE.assign(**columns), **options)


def test_spellings_of_a_group_stay_together():
    names = [[f"Shop {row % 30}", f"SHOP {row % 30} "][row >= 150] for row in range(300)]
    assert len(np.unique(quick(TABLE.assign(g=names), group="g").kept.groups)) == 30


def test_test_rows_that_are_not_new_are_left_out():
    table, new = quantities(100).drop(columns="z"), quantities(40, 1)
    assert len(quick(table, test=pd.concat([table[:25], new])).test_rows.truth) == 40
    new = new.assign(g=(np.arange(40) + 10).astype(str))
    study = quick(table.assign(g=np.arange(100) % 20), group="g", test=new)
    assert len(study.test_rows.truth) == 30 and "10 of its 40 rows share their 'g'" in study.record.notes[-1]


def test_test_rows_that_repeat_by_chance_stay():
    assert len(quick(TABLE.round(), test=two_classes(200, 1).round()).test_rows.truth) == 200


def test_the_cost_of_decisions_among_many_classes_is_reported():
    new = three_classes(200, 1)
    study = quick(three_classes(300), costs={"high": {"low": 10, "mid": 10}}, test=new)
    paid = np.mean((study.predict(new) != new["y"]) * np.where(new["y"] == "high", 10, 1))
    value, low, high = study.frame().iloc[0]
    assert low < value == pytest.approx(paid) and paid < high
    assert f"cost {paid:.3g} a row" in study.headline() and "Cost a row" in study.report(n_jobs=1)


@pytest.mark.parametrize("saved", [{}, {"header": False}])
def test_a_test_file_may_be_laid_out_otherwise(saved, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gw.Study, "report", lambda *_, **__: "")
    new = two_classes(60, 1)
    (tmp_path / "train.csv").write_text("Export\n" + TABLE.to_csv(sep=";", index=False))
    new.to_csv("test.csv", index=False, **saved)
    options = "--target y --test test.csv --separator ; --skip 1 --trials 1 --jobs 1 --out out"
    assert cli("run", "train.csv", *options.split())[0] == 0
    study = gw.load("out")
    assert study.test_rows.prediction == pytest.approx(study.predict_proba(new))


def test_commands_do_not_replace_a_study_unasked(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick(TABLE).save("rows-study/model.study")
    (tmp_path / "rows-study" / "run.journal").touch()
    assert _fresh_folder(tmp_path / "rows.csv").name == "rows-study-2"
    TABLE[:0].to_csv("rows.csv", index=False)
    assert cli("predict", "rows-study", "rows.csv", "-o", "rows-study/model.study")[0] == 2
    assert cli("predict", "rows-study", "rows.csv", "--reasons", 2)[0] == 0


def test_batches_whose_columns_change_are_not_written_askew(tmp_path):
    with pytest.raises(gw.GlassworkError, match="columns change"):
        gw.tables.write([TABLE[["a", "y"]], TABLE], tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_word_that_gives_the_target_away_is_a_suspect():
    def suspects(flags):
        texts = [f"case {row} was {'junk' if flag else 'fine'} today" for row, flag in enumerate(flags)]
        return gw.tables.find_leaks(TABLE.drop(columns="y").assign(note=texts), Y).suspects

    assert suspects(Y) == ["note"] and "note" not in suspects(Y[::-1])


def test_a_constant_target_among_several_is_pointed_out():
    study = gw.run(quantities(40).assign(z=1.0), ["y", "z"], trials=1, n_jobs=1)
    assert "'z' is constant" in study.record.notes[0]


def test_an_interrupted_command_does_not_report_success(cli, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("glasswork.study.portfolio.training.Trainer._select_columns", interrupt)
    monkeypatch.setattr(gw.Study, "report", lambda *_, **__: "")
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    assert cli("run", tmp_path / "rows.csv", "--target", "y", "--out", tmp_path)[0] == 130
    assert gw.load(tmp_path / "interrupted").record.interrupted
