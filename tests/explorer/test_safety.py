import pickle
import signal
import subprocess
import sys
import webbrowser
from queue import Queue
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from glasswork import GlassworkError, explore
from glasswork.explorer import workspace
from glasswork.explorer.app import VIEWS
from tests.explorer.helpers import MARKUP, Client, start


def test_only_its_own_link_gets_in(explorer, client):
    link = urlsplit(explorer.url)
    assert link.hostname == "127.0.0.1"
    page = client.get(explorer.url, headers={"X-Token": ""})
    assert page.status_code == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
    strangers = [
        {"X-Token": ""},
        {"X-Token": "guess"},
        {"Host": f"elsewhere.invalid:{link.port}"},
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "null"},
    ]
    for headers in strangers:
        assert client.get("/", headers=headers).status_code == 403
        for route in [*VIEWS, "workspace", "example", "upload/table"]:
            assert client.post(f"/api/{route}", json={}, headers=headers).status_code == 403
    assert client.post("/api/workspace", headers={"Origin": f"http://{link.netloc}"}).status_code == 200


def test_the_browser_is_started_with_a_link_that_works_once(monkeypatch):
    opened = Queue()
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr(webbrowser, "open", opened.put)
    with explore(wait=False) as explorer, Client(explorer) as client:
        link = opened.get(timeout=60)
        assert client.headers.pop("X-Token") not in link
        assert client.get(link, headers={"Origin": "null"}).status_code == 403
        page = client.get(link, follow_redirects=True)
        assert page.status_code == 200 and page.url == explorer.url
        assert client.get(link).status_code == 403


def test_a_request_cannot_name_a_path(client, tmp_path):
    (private := tmp_path / "private.csv").write_text("secret\n1\n2\n")
    assert client.post("/api/describe", json={"table": str(private)}).status_code == 400
    assert client.get("/static/%2e%2e/guard.py").status_code == 404
    assert client.upload("table", str(private), b"a,b\n1,2\n3,4\n").status_code == 200
    assert client.ask("workspace")["tables"][-1]["columns"] == ["a", "b"]
    assert private.read_text() == "secret\n1\n2\n"


@pytest.mark.parametrize(
    ("view", "fields", "message"),
    [
        ("faithfulness", {"samples": 10**9}, "samples must be between 50 and 20,000"),
        ("lines", {"explainer": "surrogate", "samples": 20_001}, "samples must be between"),
        ("context", {"width": 1e9}, "width must be between"),
        ("context", {"features": [["amount"]]}, "no feature"),
        ("local", {"row": 600}, "row must be between 0 and 599"),
        ("local", {"row": True}, "row cannot be"),
        ("local", {"edits": {"amount": "lots"}}, "amount takes a number"),
        ("local", {"edits": {"amont": 1}}, "Did you mean 'amount'"),
        ("local", {"model": 7}, "That model is not open"),
        ("describe", {"target": "amount"}, "not among"),
        ("subgroup", {"brushes": {"prediction": [1]}}, "two numbers"),
        ("decision", {"fn": 0}, "must cost more"),
        ("nothing", {}, "no view"),
        ("local", [], "JSON object"),
    ],
)
def test_bad_requests_get_a_message(client, view, fields, message):
    answer = client.post(f"/api/{view}", json=fields)
    assert answer.status_code == 400 and message in answer.json()["error"]


def test_uploads_are_limited_and_run_no_code(client, model, monkeypatch):
    before = client.ask("workspace")
    refusal = client.upload("model", "mine.pkl", pickle.dumps(model)).json()["error"]
    assert "mine.pkl looks like a pickle" in refusal
    assert (
        "notes.txt is not a model file" in client.upload("model", "notes.txt", b"json:loads").json()["error"]
    )
    refusal = client.upload("table", "empty.csv", b"").json()["error"]
    assert "empty.csv" in refusal and "glasswork-" not in refusal
    monkeypatch.setattr(workspace, "MOST_UPLOAD_BYTES", 1000)
    for content in (b"1\n" * 600, iter([b"1\n" * 300] * 2)):  # With and without a stated length.
        assert client.upload("table", "large.csv", content).status_code == 413
    assert (
        client.ask("workspace")["tables"] == before["tables"] and len(client.ask("workspace")["models"]) == 1
    )


def test_an_exported_case_keeps_text_as_text(client):
    page = client.ask("export", row=599, edits={"region": MARKUP, "age": 30})["page"]
    assert "<img" not in page and "<script" not in page and "&lt;img src=x" in page
    assert "A what-if" in page and page.count("<svg") == 6


def test_a_table_that_does_not_suit_and_a_busy_port_are_refused(explorer, model, table):
    with pytest.raises(GlassworkError, match="no column 'age'"):
        start(model, table.drop(columns="age"))
    with pytest.raises(GlassworkError, match="Cannot listen on port"):
        start(port=urlsplit(explorer.url).port)


def test_the_command_refuses_a_pickle(cli, model, tmp_path):
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    status, _, message = cli("explore", path, "--no-browser")
    assert status == 2 and "--trust-pickle" in message


@pytest.mark.slow
def test_the_command_serves_until_interrupted(model, table, tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    table.to_csv(tmp_path / "claims.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "glasswork",
        "explore",
        "model.pkl",
        "claims.csv",
        "--trust-pickle",
        "--no-browser",
    ]

    def hear_interrupts():  # A test runner in the background passes on its own deafness to them.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, preexec_fn=hear_interrupts
    ) as process:
        try:
            with Client(SimpleNamespace(url=process.stdout.readline().split()[-1])) as client:
                assert client.ask("describe")["targets"] == ["fraud", "fraud"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
