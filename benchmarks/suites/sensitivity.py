"""Sensitivity analysis"""

import os
import subprocess
import sys
import warnings
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.harness import Row, race, seconds
from glasswork import sensitivity
from tests.sensitivity import simulations
from tests.sensitivity.engineering import MODELS, solved
from tests.sensitivity.helpers import ISHIGAMI, G, cube, g_function


def _problem(inputs):
    return {
        "num_vars": len(inputs),
        "names": list(inputs),
        "bounds": [list(span) for span in inputs.values()],
    }


def _replay(outputs):
    """A model that takes no time: it hands out results that were computed beforehand."""
    done = 0

    def model(X):
        nonlocal done
        done += len(X)
        return outputs[done - len(X) : done]

    return model


def _salib(kind, name):
    warnings.simplefilter("ignore")
    return getattr(import_module(f"SALib.{kind}.{name}"), kind)


def case_sobol():
    """Design and analysis with intervals at n = 16,384, on stored results of Sobol's G function.

    OpenTURNS's bootstrap is timed with 2 and 5 resamples of 1 and 3 outputs, and read off those lines at its default
    of 100 resamples. SALib takes one output a call, so its analysis is timed once and multiplied.
    """
    import openturns as ot

    n = 16_384
    ot.ResourceMap.SetAsString("SobolIndicesExperiment-SamplingMethod", "QMC")

    def line(work, small, large, wanted):
        low, high = (seconds(work(size), repeats=3, patience=0.3) for size in (small, large))
        return low + (high - low) * (wanted - small) / (large - small)

    for width in (3, 20):
        inputs = cube(width)
        y = np.concatenate(
            [*map(g_function(np.arange(width)).function, sensitivity.sample(inputs, n=n).batches())]
        )
        Y = y[:, None] ** np.linspace(1, 2, 100)
        experiment = ot.SobolIndicesExperiment(ot.JointDistribution([ot.Uniform(0, 1)] * width), n)
        design, drawing = experiment.generate(), seconds(experiment.generate)
        stacked = np.roll(Y.reshape(n, -1, 100), 1, axis=1).transpose(1, 0, 2)[[1, 0, *range(2, width + 2)]]

        def openturns(outputs, resamples, design=design, stacked=stacked):
            results = ot.Sample(stacked.reshape(-1, 100)[:, :outputs].copy())

            def work():
                algorithm = ot.SaltelliSensitivityAlgorithm(design, results, n)
                algorithm.setUseAsymptoticDistribution(not resamples)
                algorithm.setBootstrapSize(resamples or 1)
                algorithm.getFirstOrderIndicesInterval(), algorithm.getTotalOrderIndicesInterval()

            return work

        problem = _problem(inputs)
        salib_design = seconds(partial(_salib("sample", "sobol"), problem, n, calc_second_order=False))
        salib_analysis = seconds(partial(_salib("analyze", "sobol"), problem, y, calc_second_order=False))
        one, three = (line(partial(openturns, outputs), 2, 5, 100) for outputs in (1, 3))
        for outputs, results in ((1, y), (100, Y)):
            job = f"{width} inputs, {outputs} output{'s' * (outputs > 1)}"
            ours = seconds(lambda: sensitivity.sobol(_replay(results), inputs, n=n))  # noqa: B023
            yield Row(
                job, ours, "OpenTURNS, bootstrap", drawing + one + (three - one) * (outputs - 1) / 2, 10
            )
            yield Row(job, ours, "OpenTURNS, asymptotic", drawing + seconds(openturns(outputs, 0)), 2)
            yield Row(job, ours, "SALib", salib_design + outputs * salib_analysis, 20)


def case_designs():
    """Design and analysis on stored results, with SALib's default resamples. Both make the same number of runs."""
    for width, scale in ((3, 1), (20, 4)):
        inputs, function = cube(width), g_function(np.arange(width)).function
        for job, method, options, sampler, analyser, arguments, target in (
            ("Morris", "morris", {"n": 50 * scale}, "morris", "morris", (50 * scale,), 2),
            (
                "Morris, best 10",
                "morris",
                {"n": 10, "candidates": 50 * scale},
                "morris",
                "morris",
                (50 * scale, 4, 10),
                10,
            ),
            ("eFAST", "efast", {"n": 1025 * scale, "repeats": 1}, "fast_sampler", "fast", (1025 * scale,), 2),
            ("RBD-FAST", "rbd_fast", {"n": 1024 * scale}, "latin", "rbd_fast", (1024 * scale,), 2),
            ("DGSM", "dgsm", {"n": 512 * scale}, "finite_diff", "dgsm", (512 * scale,), 2),
            ("Factorial", "factorial", {}, "ff", "ff", (), 2),
        ):
            ours = partial(getattr(sensitivity, method), inputs=inputs, **options)
            y, draw, analyse = ours(function).data.y, _salib("sample", sampler), _salib("analyze", analyser)

            def theirs(
                y=y, draw=draw, analyse=analyse, arguments=arguments, inputs=inputs, bare=method == "efast"
            ):
                problem = _problem(inputs)
                X = draw(problem, *arguments)
                return analyse(problem, y) if bare else analyse(problem, X, y)

            job = f"{job}: {width} inputs, {len(y):,} runs"
            yield race(job, lambda ours=ours, y=y: ours(_replay(y)), {"SALib": theirs}, target)


def case_wide_factorial():
    """The factorial design again, with many inputs. Most of either side is setting up, and ours checks more."""
    inputs, y = cube(500), np.random.default_rng(0).random(1024)

    def theirs():
        problem = _problem(inputs)
        return _salib("analyze", "ff")(problem, _salib("sample", "ff")(problem), y)

    yield race(
        "500 inputs, 1,024 runs", lambda: sensitivity.factorial(_replay(y), inputs), {"SALib": theirs}, 2
    )


def case_any_data():
    """Analysis of given runs of Sobol's G function.

    SALib's delta is timed with 2 resamples and scaled to its default of 100; as it computes up to three variants,
    that time is divided by the two that it computes here. Its HDMR runs 2 resamples, scaled to its default of 20.
    """
    for rows, width in ((1000, 3), (10_000, 10)):
        X = np.random.default_rng(0).random((rows, width))
        y, problem, job = (
            g_function(np.arange(width)).function(X),
            _problem(cube(width)),
            f"{rows:,} rows × {width}",
        )
        for method, analyser, options, factor, target in (
            ("first_order", "delta", {"method": "sobol"}, 1, 2),
            ("delta", "delta", {"method": "delta", "num_resamples": 2}, 101 / 3 / 2, 10),
            ("pawn", "pawn", {}, 1, 2),
            ("regional", "rsa", {"bins": 10}, 1, 2),
            ("hdmr", "hdmr", {"K": 2}, 10, 2),
        ):
            theirs = factor * seconds(
                partial(_salib("analyze", analyser), problem, X, y, **options), patience=0.5
            )
            yield Row(
                f"{method}: {job}",
                seconds(partial(getattr(sensitivity, method), X, y)),
                "SALib",
                theirs,
                target,
            )


_EMUKIT = """
import sys, time, GPy, numpy as np
from emukit.core import ContinuousParameter, ParameterSpace
from emukit.model_wrappers import GPyModelWrapper
from emukit.sensitivity.monte_carlo import MonteCarloSensitivity
runs, width = map(int, sys.argv[1:])
X = np.random.default_rng(0).random((runs, width))
model = GPyModelWrapper(GPy.models.GPRegression(X, X.sum(axis=1, keepdims=True), GPy.kern.RBF(width, ARD=True)))
space = ParameterSpace([ContinuousParameter(f"x{index}", 0, 1) for index in range(width)])
times = []
for _ in range(2):
    started = time.perf_counter()
    MonteCarloSensitivity(model, space).compute_effects(num_monte_carlo_points=10_000)
    times.append(time.perf_counter() - started)
print(min(times))
"""


def case_fitted_process():
    """Indices from a fitted Gaussian process: ours in closed form with intervals, Emukit's from 10,000 points.

    Emukit and GPy are not in the `bench` group: install them, or set EMUKIT_PYTHON to an interpreter that has them.
    """
    for problem, runs in ((ISHIGAMI, 50), (G, 100), (G, 400)):
        emulator, width = sensitivity.emulate(*problem[:2], runs=runs, kind="gp"), len(problem.inputs)
        command = [os.environ.get("EMUKIT_PYTHON", sys.executable), "-c", _EMUKIT, str(runs), str(width)]
        theirs = float(subprocess.check_output(command, text=True).split()[-1])
        yield Row(f"{runs} runs, {width} inputs", seconds(emulator.sobol), "Emukit", theirs, 50)


def _needed(problem, ladder, estimate, seeds):
    """The first size at which most seeds have every index within 0.01."""
    for size in ladder:
        misses = hits = 0
        for seed in range(seeds):
            first, total = estimate(problem, size, seed)
            close = max(np.abs(first - problem.first).max(), np.abs(total - problem.total).max()) <= 0.01
            hits, misses = hits + close, misses + (not close)
            if max(hits, misses) > seeds / 2:
                break
        if hits > misses:
            return size
    return ladder[-1]


def _ours(problem, runs, seed):
    found = sensitivity.emulate(*problem[:2], runs=runs, seed=seed).sobol()
    return found.first, found.total


def _salib_sobol(problem, n, seed):
    unit = _problem(cube(len(problem.inputs)))
    X = sensitivity.Inputs(problem.inputs).from_unit(
        _salib("sample", "sobol")(unit, n, calc_second_order=False, seed=seed)
    )
    return _salib("analyze", "sobol")(unit, problem.function(X), calc_second_order=False, seed=seed + 1)


def _salib_indices(problem, n, seed):
    found = _salib_sobol(problem, n, seed)
    return found["S1"], found["ST"]


def _openturns_chaos(problem, runs, seed):
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)

    def marginal(given):
        if isinstance(given, tuple):
            return ot.Uniform(*map(float, given))
        if given.dist.name == "lognorm":
            return ot.LogNormal(np.log(given.median()), given.args[0])
        return ot.Normal(given.mean(), given.std())

    marginals = [marginal(given) for given in problem.inputs.values()]
    X, width, fits = sensitivity.sample(problem.inputs, "even", n=runs, seed=seed).X, len(marginals), []
    for norm, degree in (
        (1.0, 1),
        (1.0, 2),
        (1.0, 3),
        (0.75, 4),
        (1.0, 4),
        (0.75, 6),
        (0.75, 8),
        (0.75, 10),
        (0.75, 12),
    ):
        enumeration = ot.HyperbolicAnisotropicEnumerateFunction(width, norm)
        if norm < 1 and width * degree > 48:
            continue
        size = enumeration.getBasisSizeFromTotalDegree(degree)
        if size > 1000:
            continue
        families = [ot.StandardDistributionPolynomialFactory(each) for each in marginals]
        algorithm = ot.FunctionalChaosAlgorithm(
            X,
            problem.function(X)[:, None],
            ot.JointDistribution(marginals),
            ot.FixedStrategy(ot.OrthogonalProductPolynomialFactory(families, enumeration), size),
            ot.LeastSquaresStrategy(
                ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
            ),
        )
        algorithm.run()
        fits.append(algorithm.getResult())
    indices = ot.FunctionalChaosSobolIndices(min(fits, key=lambda fit: min(fit.getErrorHistory())))
    return (
        np.array([read(column) for column in range(width)])
        for read in (indices.getSobolIndex, indices.getSobolTotalIndex)
    )


def case_runs():
    """Runs until every first-order and total index is within 0.01, for most of five seeds, on sizes √2 apart.

    None of these models played a part in setting the emulators' constants. OpenTURNS gets the same runs, and the
    best by its own corrected leave-one-out error of up to nine LARS fits, of degree 1 to 12. Emulators stop at 512,
    so that count is only a lower bound.
    """
    budgets, table = [round(8 * 2 ** (step / 2)) for step in range(13)], []
    for name in MODELS:
        problem = solved(name)
        ours, chaos = (_needed(problem, budgets, estimate, 5) for estimate in (_ours, _openturns_chaos))
        sampled = _needed(problem, [2**power for power in range(5, 17)], _salib_indices, 5) * (
            len(problem.inputs) + 2
        )
        table.append((ours, chaos, sampled))
        yield Row(name, ours, "OpenTURNS", chaos, unit="runs")
        yield Row(name, ours, "SALib", sampled, unit="runs")
    ours, chaos, sampled = np.exp(np.log(table).mean(axis=0))
    yield Row("Geometric mean", ours, "OpenTURNS", chaos, 1, "runs")
    yield Row("Geometric mean", ours, "SALib", sampled, 30, "runs")


def case_tolerance():
    """Runs until every interval is within ±0.01: `tolerance=0.01`, as the median of five seeds.

    SALib's count is read from its widest interval at n = 8,192, which shrinks as 1 / √n; it is not rounded up to
    the power of two that it would need in practice.
    """
    for name, problem in {
        "Ishigami": ISHIGAMI,
        "Sobol' G": G,
        **{name: solved(name) for name in MODELS},
    }.items():
        ours = np.median(
            [sensitivity.sobol(*problem[:2], tolerance=0.01, seed=seed).runs for seed in range(5)]
        )
        found = _salib_sobol(problem, 8192, 0)
        widest = max(found["S1_conf"].max(), found["ST_conf"].max())
        yield Row(name, ours, "SALib", 8192 * (widest / 0.01) ** 2 * (len(problem.inputs) + 2), 2, "runs")


def _coverage_rows(studies, seeds, *slack):
    for name, study in studies.items():
        found = simulations.measure(study, seeds, *slack)
        job = f"{name}: half-width {found.half_width:.2g}, error {found.error:.2g}"
        yield Row(job, 100 * (1 - found.share), target=8, unit="% missed")


def case_coverage():
    """How often 95% intervals miss, over 400 seeds and all indices, with their mean half-width and the mean error.

    The functions are Ishigami, Sobol' G, an exponential of normal inputs and a product of steps, or sums of normal
    inputs; see tests/sensitivity/simulations.py. An exact interval has a half-width of 2.5 mean errors.
    """
    return _coverage_rows(simulations.SAMPLED, 400)


def case_emulated_coverage():
    """The same for emulators, over 64 fits of the eight models of `sensitivity:runs`.

    Main effects are in standard deviations of the output. A miss by under 0.0001, the references' own error, is
    not counted.
    """
    return _coverage_rows(simulations.EMULATED, 64, simulations.REFERENCE_ERROR)


def case_whole_calls():
    """Whole calls with no rival, the model's time included. The table has correlated, gappy and text columns."""
    import pandas as pd
    from lightgbm import LGBMRegressor

    rng = np.random.default_rng(0)
    for rows, width in ((2000, 10), (200_000, 40)):
        table = pd.DataFrame(rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))).add_prefix("x")
        table = table.assign(
            x1=table["x1"].mask(table["x2"] > 1), x3=pd.cut(table["x3"], 6).astype(str).astype("category")
        )
        model = LGBMRegressor(n_estimators=300, verbose=-1).fit(
            table[:2000], table["x0"][:2000] * table["x2"][:2000]
        )
        sensitivity.drivers(model, table[:100])
        yield Row(
            f"drivers: 300 trees, {rows:,} rows × {width}",
            seconds(partial(sensitivity.drivers, model, table)),
            target=0.3,
        )
    for width, runs in ((3, 50), (8, 200), (20, 2000)):
        problem = g_function(np.arange(width))
        work = partial(sensitivity.emulate, *problem[:2], runs=runs)
        yield Row(f"emulate, all three kinds: {runs:,} runs, {width} inputs", seconds(work))
