import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import glasswork as gw
from glasswork import GlassworkError
from glasswork.sensitivity import Inputs, sample

PROBLEM = {
    "num_vars": 7,
    "names": list("abcdefg"),
    "bounds": [[1, 3], [1, 100], [1, 3, 0.25], [5, 2], [0, 4, 1, 2], [0.5, 0.3], [2, 3, 1]],
    "dists": ["unif", "logunif", "triang", "norm", "truncnorm", "lognorm", "weibull"],
}


def draws(inputs, n=4096):
    return sample(inputs, "even", n=n).frame().drop(columns="run")


def test_every_way_to_describe_an_input():
    runs = draws(
        {
            "range": [2, 4],
            "frozen": stats.gamma(3),
            "new": stats.Normal(mu=7, sigma=1),
            "count": stats.poisson(4),
            "whole": gw.Int(1, 3),
            "log": gw.Float(1, np.e, log=True),
            "stepped": gw.Float(0, 1, step=0.5),
            "fixed": 9.5,
            "flag": gw.Boolean(),
        }
    )
    np.testing.assert_allclose(
        runs.astype(float).mean(), [3, 3, 7, 4, 2, np.e - 1, 0.5, 9.5, 0.5], atol=0.005
    )
    assert set(runs["whole"]) == {1, 2, 3} and runs["flag"].dtype == bool


def test_a_salib_problem_works_unchanged():
    given = copy.deepcopy(PROBLEM)
    means = [
        2,
        99 / np.log(100),
        5.5 / 3,
        5,
        stats.truncnorm(-0.5, 1.5, 1, 2).mean(),
        np.exp(0.545),
        1 + 1.5 * np.pi**0.5,
    ]
    np.testing.assert_allclose(draws(given).mean(), means, rtol=2e-3)
    assert given == PROBLEM
    assert Inputs(PROBLEM | {"groups": list("uuvvwwu")}).factors == ("u", "v", "w")
    assert Inputs({"bounds": (0, 1), "names": (2, 3)}).names == ("bounds", "names")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("a,0,1.5,g\nβ,5,2,g,norm\nc,-1,1,NA\n", "utf-8"),
        ("# name lower upper\na  0   1.5 g\nβ 5 2 g norm\n\nc -1 1", "utf-8-sig"),
        ("a\t0\t1.5\tg\r\nβ\t5\t2\tg\tnorm\r\nc\t-1\t1\t\t\r\n", "utf-16"),
        ("name;lower;upper;group;dist\na;0;1,5;g;unif\nβ;5;2;g;norm\nc;-1;1;NA;unif\n;;;;\n", "utf-8"),
    ],
)
def test_parameter_files_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "inputs.txt").write_text(text, encoding, newline="")
    inputs = Inputs(tmp_path / "inputs.txt")
    assert inputs.factors == ("g", "c")
    pd.testing.assert_frame_equal(
        draws(inputs, 8), draws({"a": (0, 1.5), "β": stats.norm(5, 2), "c": (-1, 1)}, 8)
    )


def test_a_toml_file_with_a_copula(tmp_path):
    (tmp_path / "inputs.toml").write_text(
        '[inputs]\na = [0, 1]\nb = {distribution = "expon", scale = 2}\nc = {levels = ["x", "y"]}\n'
        'd = {integers = [1, 6]}\n[groups]\nab = ["a", "b"]\n[correlation]\na.b = 0.7\n'
    )
    runs = draws(tmp_path / "inputs.toml")
    assert runs["b"].mean() == pytest.approx(2, abs=0.02) and set(runs["c"]) == {"x", "y"}
    assert stats.spearmanr(runs["a"], runs["b"])[0] == pytest.approx(6 / np.pi * np.arcsin(0.35), abs=0.01)


def test_dependence_in_a_table_is_found_and_kept():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2000))
    free = pd.DataFrame(
        {"x": x, "gappy": np.where(noise > 1, np.nan, noise), "kind": rng.choice(list("pqr"), 2000)}
    )
    assert Inputs(free).tie() is None and Inputs(pl.from_pandas(free)).tie() is None
    assert Inputs(free.assign(curve=x**2)).tie()[:2] == ("x", "curve")
    assert Inputs(free.assign(curve=x**2), independent=True).tie() is None

    runs = draws(free.assign(band=np.array(list("mazb"))[np.digitize(x, [-1, 0, 1])]))
    assert runs.groupby("band")["x"].mean()[list("mazb")].diff().dropna().gt(0.6).all()
    assert runs["gappy"].isna().mean() == pytest.approx(0.16, abs=0.02)


def test_independent_tables_are_seldom_called_dependent():
    rng = np.random.default_rng(0)
    alarms = 0
    for rows in rng.choice([15, 60, 400], 100):
        table = pd.DataFrame(rng.lognormal(size=(rows, 6))).assign(
            rare=rng.random(rows) < 0.1, kind=rng.choice(list("abcdefgh"), rows)
        )
        alarms += Inputs(table).tie() is not None
    assert alarms <= 2


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({}, {}, "no inputs"),
        ({"a": (2, 1)}, {}, "range of 'a'"),
        ({"a": ["soft", "hard"]}, {}, "gw.Choice"),
        ({"a": [1, 2, 3]}, {}, "gw.Choice"),
        ({"a": stats.norm(0, -1)}, {}, "valid parameters"),
        ({"a": (0, 1)}, {"groups": {"g": ["A"]}}, "Did you mean 'a'"),
        ({"a": (0, 1), "b": (0, 1)}, {"groups": {"g": ["a"], "h": ["a"]}}, "two groups"),
        ({"a": (0, 1), "b": (0, 1)}, {"correlation": [[1, 2], [2, 1]]}, "positive definite"),
        (PROBLEM | {"num_vars": 3}, {}, "num_vars"),
        (PROBLEM | {"dists": ["truncnorm"] * 7}, {}, "takes: low, high, mean"),
        ("absent.txt", {}, "no file of inputs"),
    ],
)
def test_bad_inputs_are_named(source, options, message):
    with pytest.raises(GlassworkError, match=message):
        Inputs(source, **options)
