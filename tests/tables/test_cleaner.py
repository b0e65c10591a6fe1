import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.estimator_checks import check_estimator

import glasswork as gw
from glasswork import GlassworkError
from glasswork.datasets import listings
from glasswork.tables import Cleaner, read_batches, targets, write

pytestmark = pytest.mark.filterwarnings("ignore::glasswork.tables.ReadingWarning")

HEAD = "part,police,price,rate,when,term\n"
ROWS = [
    f"{part},{police},{price},{rate}%,{day}/3/2010,{term}\n"
    for part, police, price, rate, day, term in zip(
        ["00123", "7857", "AB1"] * 10,
        ["None", "Fire"] * 15,
        range(7580, 10580, 100),
        range(12, 42),
        range(1, 31),
        ["1 year", "1 month", "open"] * 10,
        strict=True,
    )
]
DOORS = {
    "read": gw.read,
    "batches": lambda path: next(read_batches(path)),
    "pandas": lambda path: pd.read_csv(path, sep=";" if ";" in path.read_text() else ","),
    "polars": lambda path: pl.read_csv(path, separator=";" if ";" in path.read_text() else ","),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("train") / "train.csv"
    path.write_text("y," + HEAD + "".join(f"{row % 2},{line}" for row, line in enumerate(ROWS)))
    table = gw.read(path).drop(columns="y")
    cleaner = Cleaner.from_dict(json.loads(json.dumps(Cleaner().fit(table).to_dict())))
    return cleaner, cleaner.transform(table)


@pytest.fixture(scope="module")
def listed():
    table = listings(400, labelled=False)
    return table, Cleaner().fit(table)


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    ("text", "row"),
    [
        (HEAD + ROWS[0], 0),
        (HEAD + ROWS[1], 1),
        (HEAD + '00123,None,"7,580",12%,1/3/2010,1 year\n', 0),
        (HEAD + "123,none,$7580.00,0.12,2010-03-01,1 year\n", 0),
        (HEAD + "7857.0,FIRE,7680,13,40239,1 month\n", 1),
        (HEAD.replace(",", ";") + "00123;None;7.580,0;12,0%;01.03.2010;1 year\n", 0),
        (HEAD.replace(",", ";") + "00123;None;7580,0;0,12;1/3/2010;1 year\n", 0),
        ("Term,extra,WHEN,rate,price,police,part\n1 year,x,1/3/2010,12%,7580,None,00123\n", 0),
    ],
)
def test_a_new_row_is_typed_by_the_plan(trained, file, door, text, row):
    cleaner, matrix = trained
    new = DOORS[door](file(text))
    np.testing.assert_array_equal(cleaner.transform(new), matrix[[row]])
    assert not cleaner.unread(new)


@pytest.mark.parametrize("door", ["read", "batches"])
def test_the_training_values_settle_a_lone_mark(trained, file, door):
    cleaner, matrix = trained
    for price in ("7.580", "7,580"):
        new = DOORS[door](file(HEAD.replace(",", ";") + f"00123;None;{price};12%;1/3/2010;1 year\n"))
        np.testing.assert_array_equal(cleaner.transform(new), matrix[[0]])


@pytest.mark.parametrize("door", ["read", "batches"])
@pytest.mark.parametrize("target", ["", "1,"])
def test_a_new_file_needs_no_header(trained, file, door, target):
    cleaner, matrix = trained
    np.testing.assert_array_equal(cleaner.transform(DOORS[door](file(target + ROWS[2]))), matrix[[2]])


def test_unnamed_columns_shift_when_the_target_is_absent(file):
    table = gw.read(file("".join(f"{row % 2},{row * 7 % 11},{row * 0.5}\n" for row in range(20))))
    cleaner = Cleaner().fit(table.drop(columns="x0"))
    assert cleaner.transform(gw.read(file("3,4.5\n"))).tolist() == [[3, 4.5]]
    with pytest.raises(GlassworkError, match="no header"):
        cleaner.transform(gw.read(file("3\n4\n")))
    with pytest.raises(GlassworkError, match="no header"):
        Cleaner().fit(table.drop(columns="x2")).transform(gw.read(file("9,1,3,4.5\n")))


def test_a_resaved_date_order_holds_for_every_batch(trained, file):
    cleaner, matrix = trained
    lines = [line.replace(f",{day}/3/", f",3/{day}/") for day, line in enumerate(ROWS, 1)]
    batches = read_batches(file(HEAD + "".join(lines)), rows=4)
    np.testing.assert_array_equal(np.vstack([cleaner.transform(batch) for batch in batches]), matrix)


def test_an_order_that_training_never_showed_is_asked_for():
    cleaner = Cleaner().fit(pd.DataFrame({"when": ["2010-01-05", "2010-02-07"]}))
    with pytest.raises(GlassworkError, match=r"'when'.*dates="):
        cleaner.transform({"when": "1/2/2010"})


@pytest.mark.parametrize("door", ["read", "batches", "pandas"])
def test_unreadable_cells_and_new_levels_are_counted(trained, file, door):
    cleaner, _ = trained
    lines = [line.replace("00123", "7857").replace("AB1", "7857") for line in ROWS]
    lines[2], lines[4] = ROWS[2], "7857,Army,lots,16%,5/3/2010,open\n"
    new = DOORS[door](file(HEAD + "".join(lines)))
    unread = cleaner.unread(new[:3]) + cleaner.unread(new[3:])
    assert unread.frame().to_numpy().tolist() == [
        ["police", "unseen", 1, "'Army'", 4],
        ["price", "unreadable", 1, "'lots'", 4],
    ]
    assert cleaner.retype(new)["part"][2] == "AB1"
    assert cleaner.transform(new)[4, 1] == cleaner.columns_[1].levels - 1


def test_a_missing_or_foreign_column_is_named(trained, file):
    cleaner, _ = trained
    table = next(read_batches(file(HEAD + "".join(ROWS))))
    with pytest.raises(GlassworkError, match="'price'"):
        cleaner.transform(table.drop(columns="price"))
    with pytest.raises(GlassworkError, match=r"'price'.*'Fire'"):
        cleaner.transform(table.assign(price=table["police"].replace("None", "Fire")))
    weights = Cleaner().fit(pd.DataFrame({"weight": ["5 kg", "7 kg"]}))
    with pytest.raises(GlassworkError, match=r"'weight'.*'lb'.*'kg'"):
        weights.transform(gw.read(file("weight\n11 lb\n")))


def test_percentages_mean_what_bare_numbers_did(file):
    cleaner = Cleaner().fit(pd.DataFrame({"rate": [5, 12, 40]}))
    assert cleaner.transform({"rate": "12%"}) == cleaner.transform(gw.read(file("rate\n12%\n"))) == 12


def test_the_plan_of_a_messy_table(listed):
    _, cleaner = listed
    kinds = cleaner.plan().frame().set_index("column")["kind"]
    assert kinds[["listing_id", "country", "listed", "zip", "price", "description"]].tolist() == [
        "left out", "left out", "date", "category", "number", "text"
    ]  # fmt: skip
    assert "month/day/year" in repr(cleaner.plan())
    assert cleaner.plan().chart().to_dict()
    assert "listing_id" in Cleaner(keep=["listing_id"]).fit(listed[0]).features_


def test_every_door_gives_one_matrix_and_retyping_changes_nothing(listed, tmp_path):
    table, cleaner = listed
    typed = cleaner.retype(table)
    assert cleaner.retype(typed) is typed
    write(table, tmp_path / "t.csv")
    for same in (
        typed.astype({"town": "category", "seller": object}),
        pl.from_pandas(typed),
        gw.read(tmp_path / "t.csv"),
    ):
        np.testing.assert_array_equal(cleaner.transform(same), cleaner.encode(typed))
    for twin in (pickle.loads(pickle.dumps(cleaner)), clone(cleaner).fit(gw.read(tmp_path / "t.csv"))):
        np.testing.assert_array_equal(twin.transform(table[:9]), cleaner.encode(typed)[:9])
    assert cleaner.transform(table[:0]).shape == (0, len(cleaner.columns_))


def test_codes_go_by_falling_frequency_and_rare_levels_share_one():
    table = pd.DataFrame({"kind": ["b"] * 5 + ["a"] * 3 + ["c", "d", None]})
    cleaner = Cleaner(min_count=2).fit(table)
    np.testing.assert_array_equal(cleaner.transform(table)[:, 0], [0] * 5 + [1] * 3 + [2, 2, np.nan])
    assert cleaner.columns_[0].levels == 3


def test_tf_idf_matches_scikit_learn():
    stream = np.random.default_rng(0)
    texts = [" ".join(stream.choice([f"w{word}" for word in range(30)], 6)) for _ in range(300)] * 2
    cleaner, oracle = (
        Cleaner().fit(pd.DataFrame({"text": texts})),
        TfidfVectorizer(sublinear_tf=True).fit(texts),
    )
    order = [oracle.vocabulary_[column.name.removeprefix("text: ")] for column in cleaner.columns_]
    np.testing.assert_allclose(
        cleaner.transform({"text": [*texts, ""]}), oracle.transform([*texts, ""]).toarray()[:, order]
    )


def test_dates_and_times_become_numbers():
    when = pd.date_range("2020-01-01", periods=40, freq="301h")
    table = pd.DataFrame({"when": when, "clock": when.strftime("%H.%M.%S")})
    days = (when - pd.Timestamp(0)) / pd.Timedelta(days=1)
    expected = np.column_stack([days, when.month, when.day, when.day_of_week, when.hour, when.hour])
    np.testing.assert_allclose(Cleaner().fit_transform(table), expected)


def test_identifiers_go_and_quantities_stay():
    count, noise = np.arange(100), np.random.default_rng(0).permutation(100)
    table = pd.DataFrame(
        {
            "record": count + 1,
            "orderNo": noise * 9,
            "store_id": count % 4,
            "year": 1900 + count,
            "amount": noise,
        }
    )
    cleaner = Cleaner().fit(table)
    assert [(column.name, column.kind) for column in cleaner.columns_] == [
        ("store_id", "category"),
        ("year", "number"),
        ("amount", "number"),
    ]


def test_gap_markers():
    values = np.random.default_rng(0).uniform(1, 50, 100).round()
    marked = lambda marker: np.where(np.arange(100) < 10, marker, values)  # noqa: E731
    table = pd.DataFrame(
        {
            "a": marked(-200),
            "b": marked(-200),
            "nines": marked(999),
            "loss": marked(-100),
            "wide": values * 20 - 1,
        }
    )
    assert np.isnan(Cleaner().fit_transform(table)).sum(axis=0).tolist() == [10, 10, 10, 0, 0]
    assert not np.isnan(Cleaner(keep=["a"]).fit_transform(table)[:, 0]).any()
    outcomes, remarks = targets(table, ["A", "loss"])
    assert outcomes.isna().sum().to_dict() == {"a": 10, "loss": 0} and "-200" in remarks[0]


def test_a_stored_plan_is_checked(trained):
    stored = trained[0].to_dict()
    with pytest.raises(GlassworkError, match="later"):
        Cleaner.from_dict(stored | {"version": 99})
    with pytest.raises(GlassworkError, match="damaged"):
        Cleaner.from_dict(stored | {"rules": [{"kind": "number"}]})


@pytest.mark.slow
def test_scikit_learn_checks():
    worded = "refused, in our own words"
    excused = {
        "check_n_features_in_after_fitting": worded,
        "check_complex_data": worded,
        "check_estimators_empty_data_messages": worded,
        "check_fit2d_1sample": worded,
        "check_fit2d_predict1d": "a flat array is one row",
    }
    check_estimator(Cleaner(), expected_failed_checks=excused, on_skip=None)
