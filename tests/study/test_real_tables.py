"""The main job on the raw files beside the checkout."""

import numpy as np
import pandas as pd
import pytest

import glasswork as gw

pytestmark = pytest.mark.slow


def test_the_junk_listings_from_the_command_line(shared, cli, tmp_path):
    tables = shared / "tables"
    status, printed, _ = cli(
        "run", tables / "junk_labelled.csv", "--target", "Junk", "--goal", "recall>=0.9", "--out", tmp_path
    )
    assert status == 0 and "catches at least 90%" in printed
    assert (
        cli(
            "predict", tmp_path / "model.study", tables / "junk_unlabelled.csv", "-o", tmp_path / "flags.csv"
        )[0]
        == 0
    )
    flags = pd.read_csv(tmp_path / "flags.csv")
    assert len(flags) == 10_948 and 0.6 < flags["prediction"].mean() < 0.8
    assert flags["probability"].mean() == pytest.approx(0.123, abs=0.01)


@pytest.mark.parametrize(
    ("file", "target", "measure", "least"),
    [
        ("telco.csv", "Churn", "auc", 0.84),
        ("german.csv", -1, "auc", 0.77),
        ("insurance_claims.csv", "fraud_reported", "auc", 0.82),
        ("credit_default.xlsx", "default payment next month", "auc", 0.775),
        ("housing.csv", "median_house_value", "r2", 0.84),
        ("AirQualityUCI.csv", "CO(GT)", "r2", 0.95),
        ("AirQualityUCI_resaved.csv", "C6H6(GT)", "r2", 0.99),
        ("winequality-red.csv", "quality", "accuracy", 0.57),
    ],
)
def test_each_table_runs_raw(shared, file, target, measure, least):
    study = gw.run(shared / "tables" / file, target)
    assert study.frame().loc[measure, "value"] > least
    assert not {"customerID", "ID"} & set(study.cleaner.features_)
    assert not [note for note in study.record.notes if "failed" in note]


def test_a_strong_column_is_raised_first_with_the_score_without_it(shared):
    study = gw.run(shared / "tables" / "bank.csv", "y")
    (leak,) = study.record.leaks
    assert leak["column"] == "duration" and 0.74 < leak["without"] < 0.82
    page = study.report()
    assert page.index("Possible leak") < page.index("<section>")


def test_test_labels_that_end_in_a_full_stop_are_matched(shared):
    study = gw.run(
        shared / "tables" / "adult_train.csv", -1, test=shared / "tables" / "adult_test.csv", trials=4
    )
    assert study.positive == ">50K" and len(study.test_rows.truth) == 16_281
    assert study.frame().loc["auc", "value"] > 0.92


def test_duplicates_do_not_straddle_folds_and_a_class_of_five_runs(shared):
    study = gw.run(shared / "tables" / "winequality-white.csv", "quality", trials=3)
    assert len(study.classes_) == 7 and np.bincount(study.kept.truth).min() == 5
    assert (pd.Series(study.kept.fold).groupby(study.kept.groups).nunique() == 1).all()
    assert len(np.unique(study.kept.groups)) == 4898 - 937
