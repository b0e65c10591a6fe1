"""What the server answers, against the Python API. test_browser.py checks that the page shows it."""

import base64
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression

import glasswork as gw
from glasswork.explorer import subject
from glasswork.explorer.app import VIEWS
from tests.explorer.helpers import FEATURES, MARKUP, Client, start


def every_line(client, **fields):
    rows, parts = [], []
    while True:
        answer = client.ask("lines", start=len(rows), **fields)
        rows += answer["rows"]
        parts.append(np.frombuffer(base64.b64decode(answer["lines"]), "<f4"))
        if len(rows) == answer["total"]:
            return np.array(rows), np.concatenate(parts).reshape(len(rows), -1), len(parts)


def test_the_overview_comes_in_parts_and_brushes_select(client, model, table):
    rows, lines, parts = every_line(client)
    risk = model.predict_proba(table[FEATURES])[rows, 1]
    assert parts > 1 and sorted(rows) == list(range(600))
    assert lines[:, 0] == pytest.approx(risk)
    assert lines[:, 2:] == pytest.approx(gw.explain.contributions(model, table).values[rows], abs=1e-6)
    found = client.ask("subgroup", brushes={"f:region": [0.3, 9]})
    assert found["count"] == (table.region == "north").sum()
    assert found["rule"]["text"] == "region is north" and found["differences"][0]["name"] == "region"
    labels = np.array(client.ask("strategies")["labels"])
    assert client.ask("cases", selected=True, strategy=1)["count"] == (labels == 1).sum()


def test_slices_are_the_model_and_the_surrogate_through_the_edited_row(client, model, table):
    answer = client.ask("context", row=3, edits={"age": 30}, features=["amount", "region"], width=0.5)
    row = table[FEATURES].iloc[[3]].assign(age=30)
    near = gw.explain.surrogate(model, row, table, width=0.5, samples=2000)
    amount, region = answer["axes"]
    plane = pd.concat(
        row.assign(amount=x, region=level) for x in amount["grid"] for level in region["levels"]
    )
    assert np.ravel(answer["slices"][2]["model"]) == pytest.approx(model.predict_proba(plane)[:, 1])
    assert np.ravel(answer["slices"][2]["surrogate"]) == pytest.approx(near.predict(plane))
    assert amount["radius"] == pytest.approx(table.amount.std(ddof=0))
    assert set(amount["nearby"]) <= set(table.amount.drop(3))


def test_evidence_has_ice_curves_and_class_histograms(client, model, table):
    features = {feature["name"]: feature for feature in client.ask("evidence", row=5)["features"]}
    swept = pd.concat(table[FEATURES].iloc[[5]].assign(age=age) for age in features["age"]["grid"])
    assert features["age"]["ice"] == pytest.approx(model.predict_proba(swept)[:, 1])
    shares = table.region[table.fraud == "yes"].value_counts(normalize=True)[features["region"]["levels"]]
    assert features["region"]["shares"][0] == pytest.approx([*shares, 0])
    assert features[MARKUP]["shares"][1][-1] == pytest.approx(
        table[MARKUP][table.fraud == "no"].isna().mean()
    )


def test_a_large_table_is_sampled_for_the_overview_alone(model, table, monkeypatch):
    monkeypatch.setattr(subject, "SAMPLE_ROWS", 100)
    with start(model, table) as explorer, Client(explorer) as client:
        assert client.ask("lines")["total"] == 100
        assert client.ask("cases")["count"] == client.ask("decision")["rows"] == 600


def test_a_slow_overview_holds_up_no_other_view(client, monkeypatch):
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setitem(VIEWS, "lines", (lambda *_: (entered.set(), release.wait(60)), "overview"))
    waiting = threading.Thread(target=client.ask, args=("lines",))
    waiting.start()
    assert entered.wait(60)
    assert client.ask("local", row=1)["row"] == 1 and waiting.is_alive()
    release.set()
    waiting.join()


def other_models():
    X, y = load_iris(return_X_y=True)
    dated = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=150, tz="Europe/Paris"),
            "flag": y > 0,
            "same": 1.0,
            "size": X[:, 0],
        }
    )
    return {
        "three classes, an array": (LogisticRegression(max_iter=500).fit(X, y), X, {}),
        "two outputs": (LinearRegression().fit(X[:, :2], X[:, 2:]), X[:, :2], {}),
        "a function of dates": (
            lambda rows: rows.when.dt.day_of_year * rows.flag + rows["size"],
            dated.assign(y=y),
            {"target": "y"},
        ),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", list(other_models()))
def test_every_view_answers_for_other_kinds_of_model(name):
    model, data, options = other_models()[name]
    with start(model, data, **options) as explorer, Client(explorer) as client:
        about = client.ask("describe")
        fields = {"output": len(about["outputs"]) - 1, "row": 60, "brushes": {"prediction": [0.001, 2]}}
        if "dates" in name:
            fields["edits"] = {"when": "2024-02-01", "flag": "True", "size": 2}
            assert client.ask("local", **fields)["prediction"] == 34
        assert about["methods"] == ["shap", "surrogate"]
        for view in VIEWS:
            if view != "decision" or about["classifier"]:
                client.ask(view, **fields)
        if about["classifier"]:
            assert list(client.ask("decision")["measures"]) == ["flagged"]


def test_a_model_that_raises_is_reported_and_the_server_goes_on(table, caplog):
    def picky(rows):
        if (rows.age > 200).any():
            raise RuntimeError("nobody is that old")
        return rows.age

    with start(picky, table[["age", "amount"]]) as explorer, Client(explorer) as client:
        answer = client.post("/api/local", json={"edits": {"age": 300}})
        assert answer.status_code == 500 and "nobody is that old" in answer.json()["error"]
        assert client.ask("local", edits={"age": 50})["prediction"] == 50
