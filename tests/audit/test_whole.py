import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import glasswork as gw
from glasswork import audit
from glasswork.audit.findings import ADVICE, RISK_SHARES
from glasswork.audit.outcome import CHECKS
from glasswork.study.checking import DriftWatch
from tests.audit.helpers import chance, codes, rows, signal

X, LABELS, VALUES = rows(1200)
NUMBERS = X[list("abcd")]


def test_the_budget_adds_up_and_every_code_is_in_the_manual():
    assert sum(RISK_SHARES.values()) == pytest.approx(1)
    manual = (Path(__file__).parents[2] / "docs" / "audit.md").read_text("utf-8")
    assert [code for code in ADVICE if f"| `{code}` |" not in manual] == []


def test_findings_are_ranked_and_come_out_in_every_form():
    table = NUMBERS.rename(columns={"a": "<script>a.b[0]", "b": "self"})
    model = LogisticRegression().fit(table[:700], LABELS[:700])
    found = audit.check(
        model, table[600:], LABELS[600:], train=(table[:700], LABELS[:700]), batch=table + np.eye(4)[0]
    )
    assert codes(found)[:2] == ["shared-rows", "batch-shift"] and not found.skipped
    assert found.fails("error") and found.fails(["batch-shift"]) and not found.fails("weak-spot")
    stored = json.loads(found.to_json())
    assert stored["findings"][0]["evidence"]["rows"] == 100 and stored["findings"][0]["advice"]
    assert "ERROR  shared-rows" in repr(found) and found.chart().to_dict()
    page = found.report()
    assert "<script>" not in page and "&lt;script&gt;a.b[0]" in page and page.count("<svg") > 10


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (
            RandomForestClassifier(5, max_depth=3, random_state=0),
            np.array(["x", "y", "z"])[np.digitize(VALUES, [-1, 1])],
        ),
        (KNeighborsClassifier(1), LABELS),
        (Ridge(), np.column_stack([VALUES, 1e6 * X["d"]])),
    ],
)
def test_other_kinds_of_model_give_the_same_audit_on_any_cores(model, y):
    cells = NUMBERS.to_numpy()
    train = cells[:400], y[:400]
    first, second = (
        audit.check(model.fit(*train), cells[400:800], y[400:800], train=train, n_jobs=jobs)
        for jobs in (1, 2)
    )
    assert first.to_json() == second.to_json() and set(first.skipped) <= {"monotonicity", "slopes", "batch"}


def test_what_cannot_run_is_said():
    found = audit.check(signal, X[:15], np.append(VALUES[:14], np.nan), skip="leaks")
    assert "train=" in found.skipped["learning_curve"] and "too few" in found.skipped["uncertainty"]
    assert "leaks" not in found.checks and "1 test rows have no outcome" in repr(found)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (VALUES[:50], {}, "y has 50"),
        (X["kind"], {}, "holds labels"),
        (VALUES, {"train": X}, "pair"),
        (VALUES, {"skip": "leak"}, "leaks"),
        (VALUES, {"metric": "auc"}, "does not suit"),
        (VALUES, {"confidence": 95}, "between 0 and 1"),
        (VALUES, {"time": "a"}, "train="),
        (VALUES, {"transforms": "noise"}, "function"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(gw.GlassworkError, match=message):
        audit.check(signal, X, y, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    table = X.assign(y=np.where(LABELS, "yes", "no"))
    gw.run(table[:600], target="y", trials=2, monotone={"a": 1}, n_jobs=1).save(folder / "model.study")
    table[:600].to_csv(folder / "train.csv", index=False)
    table[600:].to_csv(folder / "test.csv", index=False)
    return folder


def test_the_command_passes_a_sound_study_and_proves_its_constraint(cli, folder):
    files = folder / "model.study", folder / "test.csv", "--train", folder / "train.csv"
    status, out, _ = cli(
        "audit", *files, "--format", "json", "--fail-on", "warning", "-o", folder / "audit.txt"
    )
    checks = json.loads(out)["checks"]
    assert status == 0 and checks["monotonicity"]["table"][0]["verdict"] == "proved"
    assert "stand-in" in checks["learning_curve"]["verdict"] and "no alarm" in (
        folder / "audit.txt"
    ).read_text("utf-8")


def test_a_studys_constraint_is_about_its_positive_class_or_all_its_outputs(folder):
    others = [name for name in CHECKS if name != "monotonicity"]
    found = audit.check(
        gw.load(folder / "model.study"), X, np.where(LABELS, "yes", "no"), output="no", skip=others
    )
    assert found.checks["monotonicity"].table["verdict"].tolist() == ["proved"]
    table = X.assign(u=VALUES, v=VALUES + X["d"])
    study = gw.run(table[:300], target=["u", "v"], trials=2, monotone={"A": 1}, n_jobs=1)
    lines = audit.check(study, X, table[["u", "v"]], skip=others).checks["monotonicity"].table
    assert lines[["output", "verdict"]].to_numpy().tolist() == [["u", "proved"], ["v", "proved"]]


def test_a_check_that_did_not_run_cannot_pass():
    nothing = audit.check(signal, X, VALUES, skip=CHECKS)
    assert not nothing.fails("note")
    for code in ADVICE:
        with pytest.raises(gw.GlassworkError, match="did not run"):
            nothing.fails(code)


def test_one_group_is_refused():
    with pytest.raises(gw.GlassworkError, match="one group"):
        audit.check(signal, X, VALUES, groups=np.zeros(len(X)))


def test_the_command_never_writes_over_an_input(cli, folder):
    (batch := folder / "batch.txt").write_text("a,b\n1,2\n", "utf-8")
    status, _, error = cli(
        "audit", folder / "model.study", folder / "test.csv", "--batch", batch, "-o", batch
    )
    assert status == 2 and "replace an input" in error


def test_the_command_fails_a_study_on_its_own_training_rows(cli, folder):
    files = folder / "model.study", folder / "train.csv"
    status, out, _ = cli("audit", *files, "--target", "Y", "--fail-on", "error")
    assert status == 1 and "shared-rows" in out
    for options in (("--fail-on", "eror"), ("-o", "audit.pdf"), ("--rising", "a", "--falling", "a")):
        assert cli("audit", *files, *options)[0] == 2


def test_the_command_keeps_other_columns_from_a_model_without_names(cli, tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(Ridge().fit(NUMBERS[:600].to_numpy(), VALUES[:600])))
    table = NUMBERS.assign(y=VALUES, day=np.arange(1200), shop=np.arange(1200) // 3)
    table[:600].to_csv(tmp_path / "train.csv", index=False)
    table[600:].to_csv(tmp_path / "test.csv", index=False)
    files = tmp_path / "m.pkl", tmp_path / "test.csv", "--trust-pickle"
    roles = "--target", "y", "--train", tmp_path / "train.csv", "--time", "day", "--group", "shop"
    status, out, _ = cli("audit", *files, *roles, "--rising", "b")
    assert status == 0 and "not-monotone" in out and "Twice the history" in out
    assert "--target" in cli("audit", *files)[2]


def test_a_run_keeps_its_findings_and_reports_them(tmp_path):
    y = signal(X) + (VALUES - signal(X)) * np.where(X["d"] > 0.8, 4, 1)
    gw.run(X.assign(y=y), target="y", trials=1, n_jobs=1, out=tmp_path)
    first = gw.load(tmp_path / "model.study").record.findings[0]
    assert first["code"] == "weak-spot" and first["message"].startswith("Where d >")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "weak-spot" in page and "Global sensitivity" in page


def test_predict_tells_of_drift_that_matters(cli, folder):
    new = rows(2000, 5)[0]
    for change, drifted in ((0, False), (0.1, False), (0.8, True)):
        new.assign(b=new["b"] + change).to_csv(folder / "new.csv", index=False)
        err = cli("predict", folder / "model.study", folder / "new.csv")[2]
        assert ("drifted from the training rows in 'b'," in err) == drifted == ("drifted" in err)


def test_the_sample_for_drift_is_bounded_and_from_the_whole_stream(folder):
    study = gw.load(folder / "model.study")
    watch, typed = DriftWatch(study), study.retype(rows(4000, 6)[0])
    for batch in range(10):
        watch.see(typed.assign(a=float(batch)))
    shares = watch._sample["a"].value_counts(normalize=True)
    assert len(watch._sample) == 3000 and len(shares) == 10 and shares.between(0.08, 0.12).all()


@pytest.mark.slow
@pytest.mark.parametrize("classify", [True, False])
def test_sound_models_raise_an_alarm_in_at_most_one_seed_of_twenty(classify):
    alarms = 0
    for seed in range(60):
        table, labels, values = rows(1500, seed)
        table, y = pd.get_dummies(table, dtype=float), labels if classify else values
        train = table[:500], y[:500]
        model = (LogisticRegression() if classify else Ridge()).fit(*train)
        alarms += audit.check(
            model, table[500:1000], y[500:1000], train=train, batch=table[1000:], seed=seed
        ).fails()
    assert alarms <= 3


@pytest.mark.slow
def test_the_tests_keep_their_level_at_the_edge_of_the_tolerance():
    weak = off = 0
    for seed in range(100):
        table, _, y = rows(1000, seed)
        error = y - signal(table)
        weak += bool(audit.weak_spots(signal, table, y + 0.15 * error * (table["d"] > 0)).findings)
        odds = np.exp(0.15) * chance(table) / (1 - chance(table))
        off += bool(
            audit.scores(
                chance, table, np.random.default_rng(seed + 999).random(1000) < odds / (1 + odds)
            ).findings
        )
    assert weak <= 5 and off <= 5
