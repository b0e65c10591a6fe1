import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glasswork as gw
from glasswork import GlassworkError
from glasswork.datasets import listings
from glasswork.tables import drift, find_leaks, folds, holdout, match_labels, outliers, write


def noise(rows, columns=6, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, columns)), columns=list("abcdefghij"[:columns])
    )


@given(st.integers(0, 10_000), st.booleans())
def test_folds_cover_the_rows_and_split_no_group_or_copy(seed, grouped):
    stream = np.random.default_rng(seed)
    records = stream.integers(0, 150, 200)
    table, y, groups = noise(150).iloc[records], records % 3, records // 4 if grouped else None
    splits = folds(table, y, groups=groups, seed=seed)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(200))
    for train, held in [*splits, holdout(table, y, share=0.2, groups=groups, seed=seed)]:
        units = records if groups is None else groups
        assert not set(units[train]) & set(units[held]) and len(train) + len(held) == 200
        assert abs(len(held) - 40) <= (8 if grouped else 3)


def test_each_fold_gets_its_share_of_a_small_class():
    y = np.array(["common"] * 94 + ["few"] * 5 + ["one"])
    for seed in range(5):
        splits = folds(noise(100), y, seed=seed)
        assert [(y[held] == "few").sum() for _, held in splits] == [1] * 5
        assert all(99 in train for train, _ in splits)
    assert folds(noise(100), y, seed=1)[0][1].tolist() != folds(noise(100), y, seed=2)[0][1].tolist()


def test_rows_of_a_coarse_table_are_not_copies():
    table = (noise(400, 2) > 0).astype(int)
    assert all(len(table.iloc[train].drop_duplicates()) == 4 for train, _ in folds(table))


def test_time_folds_train_on_the_past():
    days = np.random.default_rng(0).integers(0, 40, 300)
    table = noise(300).assign(
        when=(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
    )
    splits = [*folds(table, count=4, time="when"), holdout(table, share=0.2, time="when")]
    assert all(days[train].max() < days[held].min() and abs(len(held) - 60) < 15 for train, held in splits)
    assert [len(held) for _, held in folds(noise(300), count=2, time=np.repeat([1, 2, 3], [290, 5, 5]))] == [
        5,
        5,
    ]
    train, held = holdout(table, time=days, groups=days // 7)
    assert not set(days[train] // 7) & set(days[held] // 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1, 2] * 10}, "at least 5 groups"),
        ({"groups": [1, 2]}, "2 values"),
        ({"time": [1] * 20}, "different times"),
        ({"time": [np.nan, *range(19)]}, "empty"),
        ({"time": range(20), "groups": [0, 1, 2, 3, 4] * 4, "count": 2}, "both"),
    ],
)
def test_impossible_splits_say_why(options, message):
    with pytest.raises(GlassworkError, match=message):
        folds(noise(20), **options)


def test_copies_of_the_target():
    table = noise(500)
    y = (table["a"] + noise(500, seed=1)["a"] * 3 > 2).to_numpy()
    more = {
        "renamed": np.where(y, "gone", "here"),
        "flipped": 5.0 - 2 * y,
        "only_if": np.where(y, "x", None),
        "id": np.arange(500).astype(str),
    }
    leaks = find_leaks(table.assign(**more, refund=y * np.abs(table["b"])), y)
    assert (sorted(leaks.copies), leaks.suspects) == (["flipped", "only_if", "renamed"], ["refund"])
    assert find_leaks(table.assign(patchy=np.where(table["c"] > 1, np.nan, y)), y).copies == ["patchy"]
    assert leaks.chart().to_dict()
    price = np.exp(table["a"] + table["b"])
    more = {"same": price, "euros": 0.9 * price + 3, "log": np.log(price)}
    assert sorted(find_leaks(table.assign(**more), price).copies) == ["euros", "log", "same"]
    assert find_leaks(
        table.assign(same=price), pd.DataFrame({"y": table["c"] + table["d"], "z": price})
    ).copies == ["same"]


def test_ordinary_columns_are_no_leaks():
    for seed in range(10):
        table, rest = noise(60 + 100 * seed, seed=seed), noise(60 + 100 * seed, seed=99)["a"]
        assert not find_leaks(table, rest > 1).found
        assert not find_leaks(table, table.sum(axis=1) + rest > 0).found
    assert not find_leaks(table, np.tanh(table["a"])).copies


def test_labels_are_matched_or_both_spellings_shown():
    assert match_labels([" >50K.", "<=50k"], ["<=50K", ">50K"]).tolist() == [">50K", "<=50K"]
    assert match_labels(["1.0", "no"], [0, 1]).tolist() == [1, 0]
    assert pd.isna(match_labels(["Y", None], ["No", "Yes"])).tolist() == [False, True]
    with pytest.raises(GlassworkError, match=r"'rich'.*'>50K'"):
        match_labels(["rich"], ["<=50K", ">50K"])


def test_outliers():
    values = np.append(np.random.default_rng(0).normal(size=999), [40, np.nan])
    assert np.flatnonzero(outliers(values)).tolist() == [999]
    assert not outliers(np.arange(100) < 5).any()


def test_drift_names_the_columns_that_moved():
    reference, batch = listings(300), listings(2000, seed=1)
    assert drift(reference, batch).drifted == []
    batch["photos"] = batch["photos"].astype(int) + 4
    batch.loc[:400, "town"], batch.loc[:500, "area_m2"] = "Newtown", ""
    found = drift(reference, batch.rename(columns=str.upper))
    assert sorted(found.drifted) == ["area_m2", "photos", "town"]
    assert "'Newtown' 0.0% → 20" in repr(found) and "gaps" in repr(found)
    assert found.chart().to_dict()


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [(200, 3000), (300, 300), (500, 12)])
def test_drift_keeps_its_family_wise_error(before, after):
    stream, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        rows = before + after
        table = pd.DataFrame(
            {
                "normal": stream.normal(size=rows),
                "gappy": np.where(stream.random(rows) < 0.1, np.nan, stream.exponential(size=rows)),
                "counts": stream.poisson(2, rows),
                "flag": stream.random(rows) < 0.02,
                "levels": pd.Categorical(np.char.add("k", stream.zipf(1.5, rows).astype(str))),
            }
        )
        alarms += bool(drift(table[:before], table[before:]).drifted)
    assert alarms <= 15


def test_inspect(cli, tmp_path):
    table = listings(200).assign(depth=[-999] * 5 + [900] + [*range(97)] * 2)
    write(table, tmp_path / "t.csv")
    profile = gw.inspect(tmp_path / "t.csv")
    facts = profile.frame().set_index("column")
    assert facts.loc["depth", ["gaps", "min", "median", "outliers"]].tolist() == [5, 0, 48, 1]
    assert facts["type"][["listing_id", "listed", "zip", "town"]].tolist() == [
        "identifier",
        "date",
        "code",
        "category",
    ]
    assert profile.chart().to_dict() and "<table>" in profile._repr_html_()
    status, out, err = cli("inspect", tmp_path / "t.csv", "-o", tmp_path / "profile.csv")
    assert (
        status == 0
        and "200 rows × 16 columns" in out
        and "-999 is a likely gap marker" in out
        and "commas" in err
    )
    assert len(gw.read(tmp_path / "profile.csv")) == 16
    assert cli("inspect", tmp_path / "t.csv", "-o", tmp_path / "t.csv")[0] == 2
