import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glasswork import GlassworkError, explain
from glasswork.explain import Condition, Rule
from glasswork.explain.columns import roundest
from glasswork.explain.conditions import merged, separating
from tests.explain.local_cases import claims


@pytest.mark.parametrize(
    ("condition", "words", "passing"),
    [
        (Condition("n", low=1.0), "n > 1", [0, 1, 1, 0]),
        (Condition("n", high=2.0, missing=True), "n ≤ 2 (or missing)", [1, 1, 0, 1]),
        (Condition("n", low=1.0, high=2.5), "1 < n ≤ 2.5", [0, 1, 0, 0]),
        (Condition("n", levels=(), missing=True), "n is missing", [0, 0, 0, 1]),
        (Condition("n"), "n is not missing", [1, 1, 1, 0]),
        (Condition("c", levels=("a b", "Cash")), "c is a b or Cash", [1, 1, 0, 0]),
        (Condition("c", levels=("Cash",), negated=True), "c is not Cash", [1, 0, 1, 0]),
        (
            Condition("c", levels=("a b", "Cash"), negated=True, missing=True),
            "c is neither a b nor Cash (or is missing)",
            [0, 0, 1, 1],
        ),
        (Condition("c", word="cash"), 'c contains "cash"', [0, 1, 0, 0]),
    ],
)
def test_a_condition_does_what_it_says(condition, words, passing):
    table = pd.DataFrame({"n": [1, 2, 3, None], "c": ["a b", "Cash", "cashew", None]})
    assert str(condition) == words
    assert condition.holds(table).tolist() == [bool(flag) for flag in passing]


@given(st.floats(-1e9, 1e9), st.floats(1e-6, 1e6))
def test_a_round_cut_stays_in_its_gap(low, gap):
    assert low <= roundest(low, low + gap) < low + gap


def test_cuts_are_round():
    assert [roundest(*span) for span in [(0.4991, 0.5003), (4987.2, 5011.9), (29, 30), (-3, 2)]] == [
        0.5,
        5000,
        29,
        0,
    ]


@given(st.lists(st.integers(0, 7), min_size=1, max_size=5))
def test_merging_keeps_the_meaning(picks):
    table = claims(200)
    options = [
        *(
            Condition("income", low=30.0, missing=True),
            Condition("income", high=50.0),
            Condition("income", low=35.0),
        ),
        *(Condition("income", levels=(), missing=True), Condition("region", levels=("north", "south"))),
        *(Condition("region", levels=(level,), negated=True) for level in ("north", "east")),
        Condition("note", word="cash"),
    ]
    conditions = tuple(options[pick] for pick in picks)
    assert (Rule(merged(conditions)).holds(table) == Rule(conditions).holds(table)).all()


def test_a_split_is_read_back_in_the_users_units():
    table = claims()
    splits = {
        "amount": (np.log(table.amount.abs()) > np.log(6000), "amount > 6000"),
        "income": (~(table.income > 40), "income ≤ 40 (or missing)"),
        "region": (table.region != "east", "region is not east"),
        "filed": (table.filed.dt.quarter == 1, "filed ≤ 2024-03-31"),
        "note": (~table.note.str.contains("urgent"), 'note lacks "urgent"'),
    }
    for name, (inside, words) in splits.items():
        condition = separating(table[name], inside.to_numpy())
        assert str(condition) == words
        assert (condition.holds(table) == inside).all()
    assert separating(table.filed, (table.filed.dt.day_of_week < 5).to_numpy()) is None


def test_describe_finds_a_planted_subgroup():
    table = claims()
    chosen = ((table.region == "north") & table.income.isna() & table.note.str.contains("cash")).to_numpy()
    found = explain.describe(table, chosen)
    assert set(map(str, found.conditions)) == {"region is north", "income is missing", 'note contains "cash"'}
    assert found.precision == found.recall == 1
    with pytest.raises(GlassworkError, match="one True or False"):
        explain.describe(table, [1, 2])
