import os
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import glasswork as gw
from glasswork import GlassworkError, sensitivity
from glasswork.sensitivity import Command, Inputs, sobol
from tests.sensitivity.helpers import ISHIGAMI, Counted, cube, ishigami

INPUTS = ISHIGAMI.inputs


def one_run(x1, x2, x3):
    return np.sin(x1) * (1 + 0.1 * x3**4) + 7 * np.sin(x2) ** 2


def python(code, *arguments, **options):
    return Command([sys.executable, "-S", "-c", code, *arguments], **options)


def test_every_form_of_function_gives_the_same_indices():
    expected = sobol(ishigami, INPUTS, n=32).frame()

    def scribbler(X):
        results = ishigami(X)
        X[:] = 0
        return results

    for function, options in [
        (one_run, {}),
        (one_run, {"vectorized": True}),
        (lambda x: one_run(*x), {"vectorized": False}),
        (lambda **run: {"height": one_run(**run)}, {}),
        (scribbler, {"batch": 7}),
        (one_run, {"n_jobs": 2}),
    ]:
        np.testing.assert_allclose(sobol(function, INPUTS, n=32, **options).frame(), expected)


def test_a_run_that_raises_is_counted_with_its_cause():
    def brittle(x1, x2, x3):
        return one_run(x1, x2, x3) if x1 + x2 + x3 < 8 else 1 / 0

    assert "ZeroDivisionError" in repr(sobol(brittle, INPUTS, n=512))
    with pytest.raises(GlassworkError, match=r"first 10 runs all failed.*KeyError"):
        sobol(lambda x1, x2, x3: {}["oops"], INPUTS)
    with pytest.raises(GlassworkError, match="fixed steps"):
        sobol(lambda x1, x2, x3: np.ones(2 + (x1 > 0)), INPUTS)


def test_a_larger_n_makes_only_the_new_runs(tmp_path):
    made = Counted(ishigami)
    small = sobol(made, INPUTS, n=512)
    large = sobol(made, INPUTS, n=1024, reuse=small)
    assert made.runs == 5120 and large.frame().equals(sobol(ishigami, INPUTS).frame())

    log = tmp_path / "count"

    def logged(X):
        with log.open("a") as file:
            file.write("." * len(X))
        return ishigami(X)

    for n, second_order, runs in [
        (512, False, 2560),
        (1024, False, 5120),
        (256, False, 5120),
        (1024, True, 8192),
    ]:
        found = sobol(logged, INPUTS, n=n, second_order=second_order, journal=tmp_path / "journal")
        assert len(log.read_text()) == runs
    np.testing.assert_allclose(found.total, large.total, atol=1e-4)


@pytest.mark.slow
def test_a_killed_analysis_resumes(tmp_path):
    script = tmp_path / "analysis.py"
    script.write_text(
        "import os, sys\nimport glasswork as gw\n"
        "def slow(a, b):\n"
        "    with open('log', 'a') as log:\n        log.write('.')\n"
        "    if sys.argv[1:] and os.path.getsize('log') == 30:\n        os._exit(9)\n"
        "    return a + 2 * b\n"
        "print(gw.sensitivity.sobol(slow, {'a': (0, 1), 'b': (0, 1)}, n=16, journal='runs.journal').total.tolist())\n"
    )
    assert subprocess.run([sys.executable, script, "die"], cwd=tmp_path).returncode == 9
    printed = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    assert len((tmp_path / "log").read_text()) == 64 + 1
    assert printed.strip() == str(sobol(lambda X: X[:, 0] + 2 * X[:, 1], cube(2), n=16).total.tolist())


def test_a_journal_is_refused_once_the_simulator_gives_other_results(tmp_path):
    journal = tmp_path / "journal"
    sobol(ishigami, INPUTS, n=16, journal=journal)
    reworded = Counted(lambda X: one_run(*X.T))
    sobol(reworded, INPUTS, n=16, journal=journal)
    assert reworded.runs <= 2
    with pytest.raises(GlassworkError, match="simulator has changed"):
        sobol(lambda X: ishigami(X) + X[:, 0], INPUTS, n=16, journal=journal)
    with pytest.raises(GlassworkError, match="different work"):
        sobol(ishigami, cube(4), n=16, journal=journal)


def test_a_command_gets_values_as_arguments_and_never_through_a_shell(tmp_path):
    levels = ["a b", "$(touch made); {x}"]
    code = "import sys; print('log'); print(sys.argv[1][4:], len(sys.argv[2]), len(sys.argv))"
    command = python(code, "--x={x}", "{word}", cwd=tmp_path)
    found = sensitivity.factorial(command, {"x": (0.1, 2), "word": gw.Choice(levels)}, n_jobs=2)
    runs = found.data.X
    np.testing.assert_array_equal(found.data.y, np.column_stack([runs["x"], runs["word"].str.len(), [3] * 4]))
    assert not list(tmp_path.iterdir())
    named = python("""import sys; print('{"twice": %d}' % (2 * int(sys.argv[1])))""")
    assert sensitivity.factorial(named, {"count": gw.Int(1, 4)}).data.frame()["twice"].tolist() == [8, 2]


def test_commands_that_fail_say_why():
    for command, message in [
        (python("import time; time.sleep(600)", timeout=0.05), "stopped after 0.05 s"),
        (python("raise SystemExit('no licence')"), "no licence"),
        (python("print('done')"), "'done', is neither numbers"),
        (Command("./absent"), "Cannot start"),
        (python("", "{x1}", "{x22}"), "but not '{x2}'"),
    ]:
        with pytest.raises(GlassworkError, match=message):
            sensitivity.factorial(command, cube(2))


@pytest.mark.slow
def test_runs_go_to_a_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    here = threading.get_ident()

    def elsewhere(X):
        assert threading.get_ident() != here
        return X[:, 0] + 2 * X[:, 1]

    with distributed.LocalCluster(n_workers=2, processes=False, dashboard_address=None) as cluster:
        found = sobol(elsewhere, cube(2), cluster=cluster, journal=tmp_path / "journal")
    np.testing.assert_allclose(found.total, [0.2, 0.8], atol=0.01)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size, other, idle = rng.normal(size=(3, 1500))
    frame = pd.DataFrame({"size": size, "rooms": 0.8 * size + 0.6 * other, "idle": idle})
    return frame.assign(kind=rng.choice(["flat", "house"], 1500), age=np.where(idle > 9, 0, rng.random(1500)))


def test_a_model_on_dependent_columns_is_not_treated_as_independent(table):
    numbers = table[["size", "rooms", "idle"]]
    model = LinearRegression().fit(numbers, numbers["size"] + numbers["rooms"])
    with pytest.raises(GlassworkError, match=r"'size' and 'rooms' move together.*independent=True"):
        sobol(model, table)
    found = sensitivity.run(model, table)
    np.testing.assert_allclose(found.effects, [0.5, 0.5, 0], atol=0.04)
    assert "Gaussian copula" in repr(found)
    assert "as asked" in repr(sobol(model, Inputs(numbers, independent=True)))
    np.testing.assert_allclose(
        sobol(model, {"idle": (0, 1), "rooms": (0, 2), "size": (0, 1)}).total, [0, 0.8, 0.2], atol=0.01
    )


def test_drivers_take_categories_and_gaps(table):
    gappy = table.assign(age=table["age"].mask(table["age"] > 0.7))
    y = 2.0 * (gappy["kind"] == "house") + gappy["size"] + 2.0 * gappy["age"].isna()
    coder = make_column_transformer((OrdinalEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(coder, HistGradientBoostingRegressor(max_iter=40)).fit(gappy, y)
    found = sensitivity.drivers(model, gappy, runs=8000)
    assert found.runs <= 8000 and found.effects.sum() == pytest.approx(1)
    np.testing.assert_allclose(found.effects, np.array([0.68, 0.32, 0, 1, 0.84]) / 2.84, atol=0.05)


def test_classifiers_give_the_positive_class_or_all(table):
    X = table[["size", "idle"]]
    binary = LogisticRegression().fit(X, np.where(X["size"] > 0, "yes", "no"))
    assert sobol(binary, X, n=64).data.output_names == ("yes",)
    three = LogisticRegression().fit(X, np.digitize(X["size"], [-1, 1]) + 1)
    assert sobol(three, X, n=64).outputs == ("1", "2", "3")
    assert sobol(three, X, n=64, output=2).data.output_names == ("2",)
    assert sensitivity.drivers(three, X).effects[0] > 0.98


def test_whole_numbers_arrive_as_integers():
    found = sensitivity.factorial(
        lambda count, rate: sum(rate for _ in range(count)), {"count": gw.Int(1, 3), "rate": (0, 1)}
    )
    np.testing.assert_allclose(found.main, [0.5, 1])
    model = gw.as_model(lambda rows: rows["code"].astype(str) == "7", features=["code"])
    assert sensitivity.propagate(model, pd.DataFrame({"code": [7, 7, 7, 8]})).mean == 0.75


@pytest.mark.slow
def test_slow_runs_go_to_other_processes(tmp_path):
    def slow(a, b):
        time.sleep(0.3)
        return {"y": a + 2 * b, "process": os.getpid()}

    inputs = {"a": stats.norm(), "b": gw.Int(1, 3)}
    found = sensitivity.propagate(slow, inputs, n=24, n_jobs=2, journal=tmp_path / "journal")
    np.testing.assert_allclose(found.data.y[:, 0], found.data.X @ [1, 2])
    assert set(found.data.y[:, 1]) - {os.getpid()}
