"""What the explorer takes from a study: its targets, its costs and its decision rule."""

import numpy as np
import pytest

import glasswork as gw
from tests.explorer.helpers import Client, start

pytestmark = pytest.mark.slow
QUICK = {"trials": 2, "n_jobs": 1}


@pytest.fixture(scope="module")
def few(table):
    return table[["amount", "age", "fraud"]].head(200)


@pytest.fixture(scope="module")
def study(few):
    return gw.run(few, "fraud", "cost(fn=8, fp=2)", **QUICK)


def test_costs_start_as_the_goal_has_them(study, few):
    with start(study, few) as explorer, Client(explorer) as client:
        assert client.ask("describe")["costs"] == [{"fn": 2, "fp": 8}, {"fn": 8, "fp": 2}]
        cost = client.ask("decision")["measures"]["cost"]
        assert cost["value"] == pytest.approx(study.cutoff().frame().loc["cost(fn=8, fp=2)", "value"])


def test_the_interval_of_a_cost_is_never_negative(study, few):
    one_miss = float(np.sort(study.predict_proba(few)[few.fraud == "yes", 1])[:2].mean())
    with start(study, few) as explorer, Client(explorer) as client:
        answer = client.ask("decision", basis="table", threshold=one_miss, fn=1000, fp=1)
    assert answer["confusion"][0][1]["count"] == 1 and answer["measures"]["cost"]["low"] >= 0


@pytest.mark.parametrize(("labels", "notes"), [(np.nan, 0), (["yes", "pending"] * 100, 1)])
def test_a_target_column_that_cannot_be_used_is_set_aside(study, few, labels, notes):
    with start(study, few.assign(fraud=labels)) as explorer, Client(explorer) as client:
        about = client.ask("describe")
        assert about["targets"] == ["", ""] and sum("pending" in note for note in about["notes"]) == notes
        assert client.ask("evidence")["groups"] == ["Flagged as yes", "Passed"]


def test_each_output_has_its_own_true_outcome(few):
    noise = np.random.default_rng(0).integers(0, 200, (2, len(few)))
    table = few[["amount", "age"]].assign(
        paid=few.amount.astype(int) + 40 * noise[0], days=few.age + noise[1]
    )
    with start(gw.run(table, ["paid", "days"], **QUICK), table) as explorer, Client(explorer) as client:
        for output, name in enumerate(["paid", "days"]):
            assert client.ask("cases", output=output)["columns"] == {"name": None, "actual": name}
            assert client.ask("local", output=output, row=3)["actual"] == str(table[name][3])
        assert client.ask("local", target="")["actual"] is None


def test_the_predicted_class_follows_the_study_s_costs(few):
    table = few.assign(fraud=np.where(np.arange(200) % 4, few.fraud, "unsure"))
    study = gw.run(table, "fraud", costs=[[0, 1, 1], [9, 0, 9], [1, 1, 0]], **QUICK)
    predicted = study.predict(table)
    row = int(np.flatnonzero(predicted != study.classes_[study.predict_proba(table).argmax(axis=1)])[0])
    with start(study, table) as explorer, Client(explorer) as client:
        for view in ("local", "evidence"):
            assert client.ask(view, row=row)["predicted"] == predicted[row]
