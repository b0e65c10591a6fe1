import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from glasswork.tables import Cleaner, find_leaks, folds, match_labels, read_batches, targets

pytestmark = pytest.mark.filterwarnings("error::glasswork.tables.ReadingWarning")


@pytest.mark.parametrize(
    ("name", "shape", "target", "leaks"),
    [
        ("junk_labelled.csv", (12407, 31), "Junk", []),
        ("telco.csv", (7043, 21), "Churn", []),
        ("bank.csv", (4119, 21), "y", ["duration"]),
        ("german.csv", (1000, 21), "x20", []),
        ("insurance_claims.csv", (1000, 39), "fraud_reported", []),
        ("adult_train.csv", (32561, 15), "x14", []),
        ("housing.csv", (20640, 10), "median_house_value", []),
        ("winequality-red.csv", (1599, 12), "quality", []),
        ("winequality-white.csv", (4898, 12), "quality", []),
        ("AirQualityUCI.csv", (9357, 15), "CO(GT)", []),
        ("credit_default.xlsx", (30000, 25), "default payment next month", []),
    ],
)
def test_each_table_reads_and_cleans(shared, name, shape, target, leaks):
    table = gw.read(shared / "tables" / name)
    cleaner = Cleaner().fit(table.drop(columns=target))
    typed = cleaner.retype(table)
    assert table.shape == shape and not cleaner.unread(table)
    assert [leak.column for leak in find_leaks(typed, targets(table, target)[0]).found] == leaks
    first = next(read_batches(shared / "tables" / name, rows=500))
    np.testing.assert_array_equal(cleaner.transform(first), cleaner.encode(typed[:500]))


def test_junk(shared):
    table = gw.read(shared / "tables/junk_labelled.csv")
    assert (
        sum(table[name].dtype == float and table[name].hasnans for name in table.filter(like="PriceIndex"))
        == 8
    )
    assert (table["Zip"][0], table["ListDate"][0]) == ("32824", pd.Timestamp("2010-03-31"))
    new = gw.read(shared / "tables/junk_unlabelled.csv")
    unread = Cleaner().fit(table.drop(columns="Junk")).unread(new)
    assert new.shape == (10948, 30) and unread.count("unreadable") == 0
    assert round(unread.frame().set_index("column")["cells"]["InteriorsStyle"] / len(new), 3) == 0.014


def test_telco_and_insurance(shared):
    telco, claims = (gw.read(shared / "tables" / name) for name in ("telco.csv", "insurance_claims.csv"))
    assert telco["TotalCharges"].dtype == float and telco["TotalCharges"].isna().sum() == 11
    assert list(Cleaner().fit(telco).dropped_) == ["customerID"]
    assert (claims["authorities_contacted"] == "None").sum() == 91 and claims.isna().sum().sum() == 881


def test_air_quality_and_its_twin(shared):
    table, twin = (gw.read(shared / f"tables/AirQualityUCI{end}.csv") for end in ("", "_resaved"))
    pd.testing.assert_frame_equal(table, twin)
    assert (table["Date"][0], table["AH"][0]) == (pd.Timestamp("2004-03-10"), 0.7578)
    assert "-200 is a likely gap marker: 16,701 cells" in repr(gw.inspect(table))
    assert np.isnan(Cleaner().fit_transform(table)).sum() == 16701


def test_adult(shared):
    train, test = (gw.read(shared / f"tables/adult_{part}.csv") for part in ("train", "test"))
    assert train["x1"][0] == "State-gov" and train["x1"].isna().sum() == 1836 and len(test) == 16281
    assert (match_labels(test["x14"], train["x14"].unique()) == test["x14"].str.rstrip(".")).all()


def test_wine_duplicates_stay_together(shared):
    table = gw.read(shared / "tables/winequality-white.csv")
    records = table.groupby(list(table.columns)).ngroup().to_numpy()
    for train, held in folds(table.drop(columns="quality"), table["quality"]):
        assert not set(records[train]) & set(records[held]) and (table["quality"][held] == 9).sum() == 1


@pytest.mark.parametrize("kind", ["amazon", "movie"])
def test_reviews(shared, kind):
    path = shared / f"reviews/{kind}ReviewSnippets_GroundTruth.txt"
    rows = [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]
    table = gw.read(path)
    assert table["x1"].tolist() == [float(row[1]) for row in rows]
    assert table["x2"].str.split().tolist() == [row[2].split() for row in rows]
    assert Cleaner().fit(table.drop(columns="x1")).features_ == ["x2"]


def test_reactor_files_equal_pandas(shared):
    for path in sorted((shared / "reactor").glob("*.csv")):
        expected = pd.read_csv(path)
        pd.testing.assert_frame_equal(gw.read(path), expected, check_dtype=False, rtol=1e-12, atol=0)
