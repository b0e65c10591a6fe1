import datetime
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glasswork as gw
from glasswork import GlassworkError
from glasswork.tables import ReadingWarning, read_batches, write

HEAD = "name,city,part,price,count,listed\n"
BODY = """Zoë,Paris,00123,1234.5,3,2024-01-15
Bob,Lyon,75001,20.75,1200,2024-02-03
Ann,Paris,06000,-42.1,7,2024-03-28
Max,Lyon,00123,3.5,15,2023-12-01
Eve,Paris,13001,99.99,9,2023-07-04
"""
CLEAN = HEAD + BODY
EXPECTED = pd.DataFrame(
    {
        "name": ["Zoë", "Bob", "Ann", "Max", "Eve"],
        "city": ["Paris", "Lyon", "Paris", "Lyon", "Paris"],
        "part": ["00123", "75001", "06000", "00123", "13001"],
        "price": [1234.5, 20.75, -42.1, 3.5, 99.99],
        "count": [3, 1200, 7, 15, 9],
        "listed": pd.to_datetime(
            ["2024-01-15", "2024-02-03", "2024-03-28", "2023-12-01", "2023-07-04"]
        ).as_unit("us"),
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def with_dates(spelling):
    text = CLEAN
    for day in EXPECTED["listed"]:
        text = text.replace(f"{day:%Y-%m-%d}", day.strftime(spelling))
    return text


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after": CLEAN.replace(",", ", "),
    "space before a quote": CLEAN.replace("Paris", ' "Paris"'),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1234,5", "1\xa0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "resaved with commas": GERMAN.replace("\n", ",,,\n"),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Sales report,,,,,\n,,,,,\n" + CLEAN,
    "comments": "# Exported: 2024-04-01\n# Rows: 5\n" + CLEAN,
    "details": "Exported,2024-04-01\nRows,5\n\n" + CLEAN,
    "group names": "Who,,,Values,,\n" + CLEAN,
    "codes above": "X1,X2,X3,X4,X5,X6\n" + CLEAN,
    "units": HEAD + ",,,EUR,-,\n" + BODY,
    "total": CLEAN + "Total,,,1316.64,1234,\n",
    "note below": CLEAN + "\nSource: the sales office\nAll rights reserved\n",
    "empty rows": CLEAN.replace("\nAnn", "\n,,,,,\n\n  \nAnn") + ",,,,,\n" * 40,
    "joined files": CLEAN.replace("Ann", HEAD + "Ann"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "fence": f"```csv\n{CLEAN}```\n",
    "brackets": CLEAN.replace("-42.1", "(42.1)"),
    "trailing minus": CLEAN.replace("-42.1", "42.1-"),
    "typographic": CLEAN.replace("-42.1", "−４２.1"),
    "currency": CLEAN.replace("20.75", "$20.75").replace("-42.1", "-$42.1"),
    "whole with point": CLEAN.replace(",7,", ",7.0,"),
    "label case": CLEAN.replace("Ann,Paris", "Ann,PARIS."),
    "combining accent": CLEAN.replace("ë", "e\u0308"),
    **{
        spelling: with_dates(spelling)
        for spelling in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", '"%B %d, %Y"')
    },
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.filterwarnings("error")
def test_a_file_as_people_save_it_equals_the_clean_one(file, how):
    pd.testing.assert_frame_equal(gw.read(file(SAVED[how])), EXPECTED, check_exact=True)


@pytest.mark.parametrize("how", ["title", "total", "empty rows", "joined files", "space before a quote"])
def test_batches_hold_the_same_rows(file, how):
    batches = list(read_batches(file(SAVED[how]), rows=2))
    assert max(map(len, batches)) == 2
    assert pd.concat(batches)["name"].to_dict() == EXPECTED["name"].to_dict()


def test_encodings_and_compression(file, tmp_path):
    pd.testing.assert_frame_equal(gw.read(file(CLEAN, encoding="utf-16")), EXPECTED)
    pd.testing.assert_frame_equal(gw.read(file(CLEAN, encoding="cp1252"), encoding="cp1252"), EXPECTED)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    pd.testing.assert_frame_equal(gw.read(tmp_path / "t.csv.gz"), EXPECTED)
    with pytest.raises(GlassworkError, match="encoding="):
        gw.read(file(CLEAN, encoding="cp1252"), encoding="utf-8")


def test_an_accent_far_down_a_plain_file_is_kept(file):
    assert gw.read(file("a,b\n" + f"{'x' * 100},1\n" * 12_000 + "Zoë,2\n"))["a"].iloc[-1] == "Zoë"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".jsonl", ".json"])
def test_what_is_written_reads_back(tmp_path, suffix):
    write([EXPECTED[:2], EXPECTED[2:]], tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(gw.read(tmp_path / f"t{suffix}"), EXPECTED)
    assert [len(batch) for batch in read_batches(tmp_path / f"t{suffix}", rows=3)] == [3, 2]


def test_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Prices are in euros."]}).to_excel(book, sheet_name="Notes", index=False)
        EXPECTED.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    pd.testing.assert_frame_equal(gw.read(tmp_path / "t.xlsx"), EXPECTED)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        EXPECTED.to_excel(book, sheet_name="2023", index=False)
        pd.DataFrame({"a": [1.234, "2,5", "1.000"], "b": [True, False, True]}).to_excel(
            book, sheet_name="2024", index=False
        )
    with pytest.raises(GlassworkError, match=r"'2023', '2024'.*sheet="):
        gw.read(tmp_path / "t.xlsx")
    assert gw.read(tmp_path / "t.xlsx", sheet="2024", decimal=",").to_dict("list") == {
        "a": [1.234, 2.5, 1000],
        "b": [True, False, True],
    }


def test_nested_json_and_missing_keys(file):
    lines = [{"a": 1, "b": {"c": "x"}}, {"b": {"c": "y"}, "d": [1, 2]}]
    table = gw.read(file("\n".join(map(json.dumps, lines)), "t.jsonl"))
    assert table.fillna({"a": 0, "d": ""}).to_dict("list") == {
        "a": [1, 0],
        "b.c": ["x", "y"],
        "d": ["", "[1, 2]"],
    }


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, "x0 x1 x2 x3 x4 x5", 5),
        (BODY.splitlines()[0], "x0 x1 x2 x3 x4 x5", 1),
        (HEAD + BODY.splitlines()[0], "name city part price count listed", 1),
        (HEAD, "name city part price count listed", 0),
        ("1,2,3\n4,5,6\n7,8,9\n", "x0 x1 x2", 3),
        ("red,big\nblue,big\nred,small\n", "x0 x1", 3),
        ("colour,size\nblue,big\nred,small\n", "colour size", 2),
        ("country,2019,2020\nPeru,3,4\nChad,5,7\nMali,1,2\n", "country 2019 2020", 3),
        ("0,1,2\n0.5,0.25,1.5\n0.75,2.5,3.5\n0.1,0.2,0.4\n", "0 1 2", 3),
        (",a,a\n0,5,6\n1,7,9\n", "x0 a a_2", 2),
        (",a,\n1,2,x\n3,4,y\n", "x0 a x2", 2),
        ("id,label\n1,id\n2,label\n3,x\n", "id label", 3),
        ("Run,12,\nx,m,s\n1,2,3\n4,5,6\n7,8,9\n", "x m s", 3),
        ("grade,n\nA,-\nB,2\nA,3\nB,4\n", "grade n", 4),
        ("2,3,5,8,9\n0.0,4.0,1.0,0.0,2.0\n1.0,0.0,3.0,7.0,0.0\n", "2 3 5 8 9", 2),
        ("y\n1\n\n3\n\n", "y", 3),
        ('y\n1\n2\n3\n""\n', "y", 4),
        ("y\n1,5\n2,25\n3\n", "y", 3),
        ("a  b\n1.5   2\n 2.5  3e-2\n", "a b", 2),
        ("name,score\nAnn,absent\nBob,2\nCat,3\nDan,5\nEve,7\n", "name score", 5),
        ("brand,town,sales\nShell,Lyon,4\nEsso,Nice,5\nTotal,Lyon,6\n", "brand town sales", 3),
        ("a,b\n1,2\n3,4\n5,\n", "a b", 3),
        ('1\t" hello\n2\tsay "hi" now\n3\tbye\n', "x0 x1", 3),
        ('id,note\n1,"one, two\nthree, four"\n2,five\n', "id note", 2),
    ],
)
@pytest.mark.filterwarnings("ignore::glasswork.tables.ReadingWarning")
def test_headers_and_rows_are_told_apart(file, text, names, rows):
    table = gw.read(file(text))
    assert (list(table.columns), len(table)) == (names.split(), rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,000", "$12", "missing"], [1000, 12, np.nan]),
        (["12%", "7.5 %", "0"], [0.12, 0.075, 0]),
        (["5 kg", "7kg", "None"], [5, 7, np.nan]),
        (["1,23,456", "12"], [123456, 12]),
        (["16777217", "16777216"], [16777217, 16777216]),
        (["9007199254740993", "9007199254740992"], [9007199254740993, 9007199254740992]),
        (["9007199254740993", "?"], ["9007199254740993", np.nan]),
        (["00123", "45"], ["00123", "45"]),
        (["None", "Police", "?", "NA"], ["None", "Police", np.nan, np.nan]),
        (["NA", "DE", "FR"], ["NA", "DE", "FR"]),
        (["0", "1", "2"] * 20 + ["3+"] * 3, ["0", "1", "2"] * 20 + ["3+"] * 3),
        (["AA", "Aa", "aa", "Mb", "MB"], ["AA", "Aa", "aa", "Mb", "MB"]),
        (["250/500", "100/300"], ["250/500", "100/300"]),
        (["TRUE", "false"], [True, False]),
        (
            ["2024-01-31T23:30:00-02:00", "31 Jan 2024 1:05 PM"],
            list(pd.to_datetime(["2024-02-01 01:30", "2024-01-31 13:05"])),
        ),
    ],
)
def test_cells(file, cells, expected):
    table = gw.read(file("value,other\n" + "".join(f'"{cell}",1\n' for cell in cells)))
    pd.testing.assert_series_equal(table["value"], pd.Series(expected, name="value"), check_exact=True)


@pytest.mark.parametrize("cell", ["about 5", "#DIV/0!", "inf", "5 million", "12%"])
def test_an_unreadable_cell_is_shown(file, cell):
    with pytest.warns(ReadingWarning, match=f"'a', 1 cell could not be read.*{cell}"):
        table = gw.read(file(f"a,b\n1,1\n2,1\n{cell},1\n3,1\n4,1\n"))
    assert table["a"].isna().tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("text", "option", "value", "expected"),
    [
        ("when,n\n1/1/2010,1\n2/1/2010,2\n3/1/2010,3\n", "dates", "mdy", pd.Timestamp("2010-03-01")),
        ("when,n\n24/01/05,1\n24/01/13,2\n24/02/28,3\n", "dates", "ymd", pd.Timestamp("2024-02-28")),
        ("when;n\n1.234;1\n2.345;2\n", "decimal", ",", 2345),
        ("when\tn\n1,234\t1\n2,345\t2\n", "decimal", ",", 2.345),
    ],
)
def test_an_ambiguous_column_is_named_with_its_option(file, cli, text, option, value, expected):
    with pytest.warns(ReadingWarning, match=f"'when'.*{option}="):
        table = gw.read(file(text))
    with pytest.raises(GlassworkError, match=f"'when'.*{option}="):
        gw.tables.Cleaner().fit(table)
    status, _, message = cli("inspect", file(text))
    assert status == 2 and f"--{option}" in message
    assert cli("inspect", file(text), f"--{option}", value)[0] == 0
    assert gw.read(file(text), **{option: value})["when"].iloc[-1] == expected


def test_one_column_settles_another(file):
    table = gw.read(file("a;b;c;d\n1/2/2010;25/3/2010;1.200;2,5\n"))
    assert table.iloc[0].tolist() == [pd.Timestamp("2010-02-01"), pd.Timestamp("2010-03-25"), 1200, 2.5]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "t.csv", "empty"),
        ("\ufeff", "t.csv", "no filled cells"),
        ("\n,,\n", "t.csv", "no filled cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "t.csv", "Row 3.*outside"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "t.csv", "Row 3.*ragged"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "t.csv", "Row 3.*quote"),
        ("PK\x03\x04 cut short", "t.xlsx", "workbook"),
        ("PAR1 cut short", "t.parquet", "Parquet"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", "Line 2"),
    ],
)
def test_a_broken_file_gets_one_clear_message(file, text, name, message):
    with pytest.raises(GlassworkError, match=f"{name}.*{message}"):
        gw.read(file(text, name))


def test_options(file, tmp_path):
    path = file("a,b\n-200,7\n5,8\nn.d.\n")
    table = gw.read(path, gaps=[-200, "n.d."], codes="B", ragged=True, header=True)
    assert table["a"].isna().tolist() == [True, False, True] and table["b"].tolist()[:2] == ["7", "8"]
    assert gw.read(file(CLEAN), skip=2, header=False).shape == (4, 6)
    with pytest.raises(GlassworkError, match="separator"):
        gw.read(path, sep=";")
    with pytest.raises(GlassworkError, match="No such file"):
        gw.read(tmp_path / "absent.csv")


@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9), st.dates(datetime.date(1900, 1, 1), datetime.date(2200, 1, 1))),
        max_size=8,
    ),
    st.sampled_from([".,", ",.", ", ", ".'"]),
)
def test_numbers_and_dates_survive_any_style(tmp_path_factory, rows, marks):
    style = str.maketrans(".,", marks)
    rows = [(0.5, datetime.date(2001, 12, 31)), *rows]
    path = tmp_path_factory.getbasetemp() / "styled.csv"
    path.write_text(
        "amount;when\n"
        + "".join(f"{f'{number:,.3f}'.translate(style)};{day:%d.%m.%Y}\n" for number, day in rows)
    )
    table = gw.read(path)
    assert table["amount"].tolist() == [round(number, 3) for number, _ in rows]
    assert table["when"].dt.date.tolist() == [day for _, day in rows]


def test_text_is_never_written_as_a_formula(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-cmd", "+x", "-5", "a\r=b"]
    write(pd.DataFrame({"=name": cells, "n": -1.5}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[:6] == [
        "'=name,n", "'=1+1,-1.5", "'@SUM(A1),-1.5", "'-cmd,-1.5", "'+x,-1.5", "-5,-1.5"
    ]  # fmt: skip
    assert gw.read(tmp_path / "t.csv")["=name"].tolist() == [*cells[:-1], "a\n=b"]


def test_a_failed_write_keeps_the_earlier_file(file):
    def frames():
        yield EXPECTED
        raise GlassworkError("no")

    path = file("earlier")
    with pytest.raises(GlassworkError):
        write(frames(), path)
    assert path.read_text() == "earlier" and len(list(path.parent.iterdir())) == 1
