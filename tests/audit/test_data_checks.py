import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from glasswork import audit
from tests.audit.helpers import codes, rows

X, LABELS, VALUES = rows(1500)


def test_each_fault_of_a_column_is_named():
    assert not audit.data_quality(X, LABELS).findings
    spoiled = X.assign(
        a=X["a"].mask(X.index < 5, -999), b=X["b"].mask(X.index < 2, 40), c=X["c"].mask(X.index < 300)
    )
    found = {
        one.code: one.evidence
        for one in audit.data_quality(spoiled, np.where(X.index < 6, "odd", LABELS)).findings
    }
    assert found == {
        "gap-marker": {"column": "a", "values": [-999]},
        "outliers": {"counts": {"b": 2}},
        "gaps": {"shares": {"c": 0.2}},
        "rare-class": {"counts": {"odd": 6}},
    }


def test_an_ordinary_value_in_the_wrong_row_of_a_real_table():
    table = load_breast_cancer(as_frame=True).data
    row = int(table["mean area"].rank().sub(140).abs().idxmin())
    table.loc[row, "mean area"] = table["mean area"].quantile(0.75)
    table.loc[:20, "worst texture"] = np.nan
    first = audit.odd_cells(table).table.iloc[0]
    assert (first["row"], first["column"]) == (row, "mean area")
    assert abs(first["expected"] / table["mean area"].quantile(0.25) - 1) < 0.05


def test_a_town_in_the_wrong_state():
    assert not audit.odd_cells(X).findings
    towns = pd.DataFrame(
        {"town": [f"t{at % 30}" for at in range(900)], "state": [f"s{at % 3}" for at in range(900)]}
    )
    towns.loc[60, "state"] = "s2"
    assert audit.odd_cells(towns).table.iloc[:, :5].to_numpy().tolist() == [[60, "state", "s2", "s0", "town"]]


def test_shared_rows_are_told_from_coincidences():
    found = audit.shared_rows(X[:1000], X[997:])
    assert codes(found) == ["shared-rows"] and found.table["row"].tolist() == [997, 998, 999]
    coarse = X[list("abcd")].mul(2).round()
    by_chance = audit.shared_rows(coarse[:1000], coarse[1000:])
    assert len(by_chance.table) > 50 and not by_chance.findings
    assert audit.shared_rows(coarse[:1000], coarse[700:1200]).findings[0].severity == "error"


def test_leaks():
    assert codes(audit.leaks(X.assign(copy=np.where(LABELS, "p", "q")), LABELS)) == ["target-copy"]
    assert audit.leaks(X.assign(later=VALUES + 0.01 * X["d"]), VALUES).findings[0].severity == "warning"


def test_shift_must_be_both_sure_and_large():
    other = rows(1500, 1)[0]
    assert not audit.shift(X, other).findings
    moved = other.assign(b=other["b"] + 0.3)
    assert [one.evidence["column"] for one in audit.shift(X, moved).findings] == ["b"]
    assert not audit.shift(X, moved, least=0.3).findings
