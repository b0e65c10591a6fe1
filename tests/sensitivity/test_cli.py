import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inputs.txt").write_text("a,0,1\nb,0,1\n")
    (tmp_path / "rig.toml").write_text(
        '[inputs]\na = [0, 1]\nb = [0, 1]\noil = {levels = ["no", "yes", "None"]}\n'
    )
    return tmp_path


def fill(path, **options):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], **options)
    table["result"] = table["result"].fillna(table["a"] + 2 * table["b"])
    table.to_csv(path, index=False, **options)
    return table


def totals():
    return pd.read_csv("indices.csv")["total"]


def test_sample_fill_in_analyze_and_extend(cli, folder):
    assert cli("sensitivity", "sample", "rig.toml", "-n", 64, "-o", "runs.csv")[0] == 0
    assert "have no result" in cli("sensitivity", "analyze", "runs.csv")[2]
    fill("runs.csv")
    before = (folder / "runs.csv").read_text()
    assert "320 of them new" in cli("sensitivity", "sample", "rig.toml", "-n", 128, "-o", "runs.csv")[1]
    assert (folder / "runs.csv").read_text().startswith(before)
    fill("runs.csv").sort_values("a").to_csv("sorted.csv", sep=";", decimal=",", index=False)
    for arguments in (["runs.csv"], ["sorted.csv", "--inputs", "rig.toml"]):
        status, printed, _ = cli("sensitivity", "analyze", *arguments, "-o", "indices.csv")
        assert status == 0 and "640 runs" in printed
        np.testing.assert_allclose(totals(), [0.2, 0.8, 0], atol=0.03)


def test_files_with_work_in_them_are_never_replaced(cli, folder):
    cli("sensitivity", "sample", "inputs.txt", "-n", 8, "-o", "runs.csv")
    fill("runs.csv")
    before = (folder / "runs.csv").read_text()
    assert cli("sensitivity", "sample", "inputs.txt", "--seed", 1, "-o", "runs.csv")[0] == 2
    assert cli("sensitivity", "analyze", "runs.csv", "-o", "runs.csv")[0] == 2
    assert (folder / "runs.csv").read_text() == before


def test_data_with_no_design_points_to_its_methods(cli):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["a", "b"])
    table.assign(y=table["a"] + 2 * table["b"]).to_csv("data.csv", index=False)
    status, _, message = cli("sensitivity", "analyze", "data.csv", "--output", "y")
    assert status == 2 and "first_order, delta" in message
    assert (
        "Delta indices" in cli("sensitivity", "analyze", "data.csv", "--output", "y", "--method", "delta")[1]
    )


def test_run_a_program_and_a_function(cli, folder):
    program = [
        sys.executable,
        "-S",
        "-c",
        "import sys; print(float(sys.argv[2]) + 2 * float(sys.argv[3]))",
        "--flag",
        "{a}",
        "{b}",
    ]
    arguments = [
        "--method",
        "emulate",
        "-n",
        8,
        "--jobs",
        2,
        "--journal",
        "runs.journal",
        "-o",
        "indices.csv",
    ]
    assert cli("sensitivity", "run", "inputs.txt", *arguments, "--", *program)[0] == 0
    np.testing.assert_allclose(totals(), [0.2, 0.8], atol=1e-3)

    (folder / "my_rig.py").write_text("def lift(a, b):\n    return a * b\n")
    status, printed, _ = cli(
        "sensitivity", "run", "inputs.txt", "--function", "my_rig:lift", "--second-order", "-o", "indices.csv"
    )
    assert status == 0 and "Second-order" in printed
    np.testing.assert_allclose(totals(), [4 / 7, 4 / 7], atol=0.02)
    assert cli("sensitivity", "run", "inputs.txt")[0] == 2


def test_next_over_several_days(cli, folder):
    sheet, ask = folder / "shots.csv", ("sensitivity", "next", "rig.toml", "shots.csv")
    assert "5 new" in cli(*ask)[1] and "0 new" in cli(*ask)[1]
    # Someone fills it in with a spreadsheet that writes decimal commas, and adds notes.
    table = fill(sheet).assign(notes=["wind; gusts", "007", "", "", "café"])
    table.to_csv(sheet, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    before = sheet.read_bytes()
    status, printed, _ = cli(*ask, "--count", 3)
    assert status == 0 and "Sobol' indices from 5 runs" in printed and "3 new" in printed
    assert sheet.read_bytes().startswith(before)
    table = fill(sheet, sep=";", decimal=",", encoding="utf-8-sig")
    assert table["run"].tolist() == list(range(1, 9)) and not table[["a", "b"]].duplicated().any()

    for typed, expected in [
        ("12 m or so", "Cannot read '12 m or so' as the result in row 8"),
        ("failed", "from 7 runs"),
    ]:
        table.astype({"result": object}).assign(result=[*table["result"][:-1], typed]).to_csv(
            sheet, index=False
        )
        assert expected in "".join(cli(*ask)[1:])
    assert len(pd.read_csv(sheet)) == 9


def test_a_models_columns_are_independent_only_if_asked(cli):
    a, noise = np.random.default_rng(0).normal(size=(2, 500))
    table = pd.DataFrame({"a": a, "b": a + noise})
    table.assign(note="x").to_csv("data.csv", index=False)
    joblib.dump(LinearRegression().fit(table, a), "model.joblib")
    command = ("sensitivity", "model", "model.joblib", "data.csv", "--trust-pickle")
    assert "Shapley effects" in cli(*command)[1]
    assert "move together" in cli(*command, "--method", "sobol")[2]
    assert cli(*command, "--independent", "-o", "indices.csv")[0] == 0
    np.testing.assert_allclose(totals(), [1, 0], atol=0.02)
