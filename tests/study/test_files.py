import io
import json
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glasswork as gw
from glasswork.study.portfolio.training import Trainer
from tests.study.helpers import quantities, three_classes, two_classes

MARKUP, FORMULA = "<script>alert(1)</script>", "=cmd|' /C calc'!A0"
STORED = Path(__file__).parent / "format_1"


@pytest.fixture(scope="module")
def study():
    table = two_classes(400, labels=("fine", FORMULA)).rename(columns={"a": MARKUP, "y": "<b>y"})
    return gw.run(table.replace({"kind": {"red": "<img src=x>"}}), "<b>y", "recall>=0.7", trials=3, n_jobs=1)


@pytest.fixture
def saved(study, tmp_path):
    study.save(tmp_path / "model.study")
    return tmp_path / "model.study"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in entries.items():
            archive.writestr(entry, change(content) if entry == name else content)


@pytest.mark.parametrize(
    ("make", "target"), [(two_classes, "y"), (three_classes, "y"), (quantities, ["y", "z"])]
)
def test_a_saved_study_opens_whole(make, target, tmp_path):
    table = make(200)
    made = gw.run(table, target, test=make(100, 1), n_jobs=1, out=tmp_path)
    opened = gw.load(tmp_path / "model.study")
    pd.testing.assert_frame_equal(opened.predictions(table), made.predictions(table))
    assert repr(opened) == repr(made) and opened.record == made.record
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.study", "report.html"]
    assert "100 test rows" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "multi_output"])
def test_studies_of_format_1_still_predict_what_they_did(task):
    expected = pd.read_csv(STORED / f"{task}.csv")
    found = gw.load(STORED / f"{task}.study").predictions(STORED / "rows.csv")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5, atol=1e-6)


def test_a_damaged_or_newer_study_is_refused(saved):
    whole = saved.read_bytes()
    saved.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(gw.GlassworkError, match="cut short"):
        gw.load(saved)

    def as_bytes(array):
        np.save(buffer := io.BytesIO(), array)
        return buffer.getvalue()

    faults = [
        (
            "model/offset.npy",
            lambda content: as_bytes(np.load(io.BytesIO(content)) + 0.1),
            "no longer predicts",
        ),
        ("model/offset.npy", lambda content: as_bytes(np.array([print], dtype=object)), "altered"),
        ("model/engines.npy", lambda content: as_bytes(np.array(["system"])), "altered"),
        (
            "manifest.json",
            lambda content: json.dumps(json.loads(content) | {"format": 2}),
            "Upgrade Glasswork",
        ),
        ("probes.npy", lambda content: bytes(2**26), "would unpack to"),
    ]
    for name, change, message in faults:
        saved.write_bytes(whole)
        rewrite(saved, name, change)
        with pytest.raises(gw.GlassworkError, match=message):
            gw.load(saved)


def test_a_failed_save_or_run_leaves_the_earlier_study(study, saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(gw.GlassworkError):
        gw.run(two_classes(300), "y", "precision>=0.999", trials=1, out=saved.parent)

    def full_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(gw.GlassworkError, match="No space left"):
        study.save(saved)
    assert saved.read_bytes() == before and not list(saved.parent.glob(".*"))


def test_an_interrupted_run_keeps_the_earlier_study_and_resumes(saved, monkeypatch):
    before, table = saved.read_bytes(), two_classes(200)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_select_columns", lambda self: (_ for _ in ()).throw(KeyboardInterrupt))
        partial = gw.run(table, "y", out=saved.parent, n_jobs=1)
    assert partial.trials == 4 and "interrupted" in repr(partial)
    assert saved.read_bytes() == before and gw.load(saved.parent / "interrupted").trials == 4
    resumed = gw.run(table, "y", out=saved.parent, n_jobs=1)
    assert resumed.record.leaderboard[0]["seconds"] == partial.record.leaderboard[0]["seconds"]
    assert (resumed.predict_proba(table) == gw.run(table, "y", n_jobs=1).predict_proba(table)).all()


def test_users_text_stays_text_in_the_report(study):
    tags, links = set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for name, value in attributes if name in ("src", "href", "xlink:href"))

    Reader().feed(page := study.report())
    assert "svg" in tags and not tags & {"script", "img"} and not links
    assert "&lt;script&gt;" in page and "<b>y" not in page


def test_predict_writes_safe_cells_in_order(study, saved, cli, tmp_path):
    new = two_classes(60, 1).rename(columns={"a": MARKUP}).assign(note="@SUM(A1)")
    new.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    status, _, said = cli(
        "predict",
        saved,
        tmp_path / "new.csv",
        "-o",
        tmp_path / "out.csv",
        "--include",
        "note",
        "--reasons",
        1,
    )
    written = pd.read_csv(tmp_path / "out.csv")
    assert status == 0 and "of 60 rows" in said
    assert list(written.columns) == ["note", "prediction", "probability", "reason_1"]
    assert set(written["prediction"]) == {"fine", f"'{FORMULA}"} and set(written["note"]) == {"'@SUM(A1)"}
    assert written["probability"].to_numpy() == pytest.approx(
        study.predict_proba(new)[:, study.rule.positive]
    )
    assert cli("predict", saved, tmp_path / "new.csv", "-o", tmp_path / "new.csv")[0] == 2


def test_the_demo_runs_and_bad_input_exits_with_2(cli, tmp_path):
    status, printed, _ = cli("demo", "--out", tmp_path, "--rows", 900)
    assert status == 0 and "synthetic" in printed and "catches at least 90%" in printed
    assert len(pd.read_csv(tmp_path / "flags.csv")) == 500
    status, _, said = cli("run", tmp_path / "synthetic_listings.csv", "--target", "junky", "--out", tmp_path)
    assert status == 2 and "Did you mean 'junk'" in said and said.count("\n") == 1
