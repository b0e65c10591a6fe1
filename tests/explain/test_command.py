import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import glasswork as gw
from tests.explain.test_contributions import LABEL, NUMBERS, TABLE, VALUE, booster


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    TABLE.assign(sold=LABEL).to_csv(folder / "data.csv", index=False)
    booster().fit(TABLE, LABEL).booster_.save_model(folder / "model.txt")
    gw.run(folder / "data.csv", target="sold", trials=2, n_jobs=1).save(folder / "model.study")
    return folder


def test_one_row_of_a_booster_file(cli, folder):
    status, out, _ = cli("explain", folder / "model.txt", folder / "data.csv", "--row", 3)
    probability = booster().fit(TABLE, LABEL).predict_proba(TABLE)[3, 1]
    assert status == 0 and f"(probability {probability:.3g})" in out and "list price" in out


def test_a_studys_written_contributions_add_up_to_its_predictions(cli, folder, tmp_path):
    files = ["-o", tmp_path / "why.csv", "--chart", tmp_path / "why.html"]
    assert cli("explain", folder / "model.study", folder / "data.csv", *files)[0] == 0
    written = pd.read_csv(tmp_path / "why.csv")
    total = written["base"] + written.filter(like="contribution_").sum(axis=1)
    expected = gw.load(folder / "model.study").predict_proba(TABLE)[:, 1]
    np.testing.assert_allclose(1 / (1 + np.exp(-total)), expected)
    assert "<svg" in (tmp_path / "why.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("--method path --limit 20 --class no", "picked at random from 200"),
        ("--show interactions --row 0", "SHAP interactions of 1 row"),
        ("--show dependence --feature city --pair age rooms", "age × rooms"),
        ("--show dependence --row 0", "ICE curves"),
        ("--show ale --points 5", "Accumulated local effects"),
        ("--show curves --row 0 --feature age", "Contribution curves"),
        ("--show surrogate --row 0 --samples 200 --width 0.5", "R²"),
        ("--show rules --row 0 --samples 200", "rooms"),
        ("--show importance --target sold", "rooms"),
    ],
)
def test_each_analysis(cli, folder, tmp_path, words, says):
    status, out, error = cli(
        "explain", folder / "model.study", folder / "data.csv", *words.split(), "-o", tmp_path / "a.csv"
    )
    assert (status, error) == (0, "") and says in out
    assert len(pd.read_csv(tmp_path / "a.csv"))


def test_a_study_finds_its_columns_under_other_spellings(folder):
    study = gw.load(folder / "model.study")
    shouted = TABLE[:3].rename(columns=str.upper)
    np.testing.assert_allclose(
        gw.explain.contributions(study, shouted).values, study.explain(TABLE[:3]).values
    )


def test_a_model_with_no_names_and_no_background(cli, tmp_path):
    NUMBERS.assign(price=VALUE).to_csv(tmp_path / "data.csv", index=False)
    joblib.dump(LinearRegression().fit(NUMBERS.to_numpy(), VALUE), tmp_path / "model.joblib")
    files = tmp_path / "model.joblib", tmp_path / "data.csv"
    assert "--trust-pickle" in cli("explain", *files)[2]
    status, out, error = cli("explain", *files, "--trust-pickle", "--target", "price")
    assert status == 0 and "list price" in out and "background is 100 rows" in error


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("--row 200", "from 0 to 199"),
        ("--show rules", "--row"),
        ("--show importance", "--target"),
        ("--show importance --target sol", "'sold'"),
        ("--points 5", "--points does not apply"),
        ("--class maybe", "no class 'maybe'"),
        ("--chart why.gif", ".png"),
        ("-o DATA", "would replace an input"),
    ],
)
def test_bad_requests_are_refused(cli, folder, words, says):
    given = [folder / "data.csv" if word == "DATA" else word for word in words.split()]
    status, _, error = cli("explain", folder / "model.txt", folder / "data.csv", *given)
    assert status == 2 and says in error
