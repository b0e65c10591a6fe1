"""Results that are typed in later, and SALib's designs."""

import numpy as np
import pytest

from glasswork import GlassworkError, sensitivity
from glasswork.sensitivity import Inputs, analyze, sample
from tests.sensitivity.helpers import ISHIGAMI, ishigami

INPUTS = ISHIGAMI.inputs
PROBLEM = {"num_vars": 3, "names": ["x1", "x2", "x3"], "bounds": [[-np.pi, np.pi]] * 3}


def filled(design):
    return design.frame().assign(result=ishigami(design.X))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("sobol", {"n": 64}),
        ("sobol", {"n": 64, "second_order": True}),
        ("morris", {"levels": 6}),
        ("efast", {"n": 129, "repeats": 3}),
        ("dgsm", {"n": 32}),
        ("factorial", {}),
    ],
)
def test_a_table_in_any_order_gives_what_running_gives(method, options):
    expected = getattr(sensitivity, method)(ishigami, INPUTS, **options).frame()
    design = sample(INPUTS, method, **options)
    shuffled = filled(design).sample(frac=1, random_state=0)
    apart = shuffled.drop(columns="result")
    for found in [
        analyze(design, shuffled),
        analyze(design, ishigami(design.X)),
        analyze(shuffled, inputs=INPUTS),
        analyze(apart, shuffled["result"].to_numpy(), inputs=INPUTS),
        analyze(apart, shuffled[["run", "result"]][::-1], inputs=INPUTS),
        *([] if method == "dgsm" else [analyze(shuffled)]),
    ]:
        np.testing.assert_allclose(found.frame(), expected, atol=1e-9)


def test_results_that_do_not_match_are_refused():
    design = sample(INPUTS, n=256)
    table, y = filled(design), ishigami(design.X)
    for arguments, message in [
        ((design, y[:-5]), "1,280 runs, and there are 1,275 results"),
        ((design, np.random.default_rng(0).permutation(y)), "another order"),
        ((design, np.sort(y)), "another order"),
        ((design, y[::-1]), "another order"),
        ((design, np.roll(y, 1)), "another order"),
        ((design.X, y.reshape(-1, 5).T.ravel()), "another order"),
        ((design, filled(sample(INPUTS, n=256, seed=1))), "differs in run 1"),
        ((design, table[:-5]), "1,275 rows"),
        ((table.drop(index=6),), "Run 7 is missing"),
        ((table.sample(frac=1, random_state=0).drop(columns="run"),), "first_order, delta, pawn"),
        ((np.random.default_rng(0).random((1280, 3)), y), "first_order, delta, pawn"),
    ]:
        with pytest.raises(GlassworkError, match=message):
            analyze(*arguments)


def test_groups_are_recognised_from_their_description():
    inputs = Inputs(INPUTS, groups={"odd": ["x1", "x3"]})
    assert analyze(filled(sample(inputs, n=32)), inputs=inputs).names == ("odd", "x2")


def salib(sampler, analyser):
    return pytest.importorskip(f"SALib.sample.{sampler}").sample, pytest.importorskip(
        f"SALib.analyze.{analyser}"
    ).analyze


@pytest.mark.parametrize("groups", [None, ["odd", "even", "odd"]])
def test_sobol_equals_salib_on_its_files(tmp_path, groups):
    draw, theirs = salib("sobol", "sobol")
    problem = PROBLEM | {"groups": groups}
    X = draw(problem, 1024, seed=1)
    np.savetxt(tmp_path / "X.txt", X, "%.8e")
    np.savetxt(tmp_path / "Y.txt", ishigami(X))
    found, expected = (
        analyze(tmp_path / "X.txt", tmp_path / "Y.txt", inputs=problem),
        theirs(problem, ishigami(X), seed=1),
    )
    np.testing.assert_allclose([found.first, found.total], [expected["S1"], expected["ST"]], atol=1e-4)
    np.testing.assert_allclose(found.second[0, 1:], expected["S2"][0, 1:], atol=1e-4)
    assert np.ptp(found.first_interval[0]) / 2 == pytest.approx(expected["S1_conf"][0], rel=0.25)


@pytest.mark.filterwarnings("ignore:FAST confidence")
def test_other_designs_equal_salib():
    draw, theirs = salib("morris", "morris")
    X = draw(dict(PROBLEM), 30, num_levels=6, seed=1)
    expected = theirs(dict(PROBLEM), X, ishigami(X), num_levels=6)
    for found in (analyze(X, ishigami(X), inputs=PROBLEM), analyze(X, ishigami(X))):
        np.testing.assert_allclose(
            [found.mu, found.mu_star, found.sigma], [expected[key] for key in ("mu", "mu_star", "sigma")]
        )

    draw, theirs = salib("fast_sampler", "fast")
    X = draw(PROBLEM, 1000, seed=1)
    found, expected = analyze(X, ishigami(X)), theirs(PROBLEM, ishigami(X))
    np.testing.assert_allclose([found.first, found.total], [expected["S1"], expected["ST"]], atol=1e-12)

    draw, theirs = salib("finite_diff", "dgsm")
    X = draw(PROBLEM, 200)
    found, expected = analyze(X, ishigami(X), inputs=PROBLEM), theirs(PROBLEM, X, ishigami(X))
    np.testing.assert_allclose([found.nu, found.bound], [expected["vi"], expected["dgsm"]])

    draw, theirs = salib("ff", "ff")
    padded = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1], [0, 2], [1, 2]]}
    inputs, X = Inputs(padded), draw(padded)
    np.testing.assert_allclose(
        analyze(X, ishigami(X), inputs=inputs).main, theirs(padded, X, ishigami(X))["ME"][:3]
    )


def test_any_data_methods_agree_with_salib():
    X = salib("latin", "rbd_fast")[0](PROBLEM, 2000, seed=1)
    y = ishigami(X)
    expected = salib("latin", "rbd_fast")[1](PROBLEM, X, y, num_resamples=2)
    np.testing.assert_allclose(analyze(X, y, method="rbd_fast").first, expected["S1"], atol=1e-4)
    np.testing.assert_allclose(
        sensitivity.pawn(X, y).median, salib("latin", "pawn")[1](PROBLEM, X, y)["median"], atol=0.005
    )
    expected = salib("latin", "rsa")[1](PROBLEM, X, y, bins=10)
    np.testing.assert_allclose(
        sensitivity.regional(X, y).profile,
        [expected[name] for name in PROBLEM["names"]],
        rtol=0.05,
        atol=0.02,
    )


@pytest.mark.parametrize("repeats", [4, 5])
def test_repeated_runs_are_no_design(repeats):
    X = np.repeat(np.random.default_rng(0).random((40, 3)), repeats, axis=0)
    with pytest.raises(GlassworkError, match="do not follow the design"):
        analyze(X, ishigami(X))
