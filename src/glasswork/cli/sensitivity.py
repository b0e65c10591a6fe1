"""`glasswork sensitivity`: which inputs drive a simulator or a model."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from glasswork.cli.options import Reading
from glasswork.cli.outputs import check_outputs, draw
from glasswork.core.errors import GlassworkError

sensitivity = App(name="sensitivity", help="Find which inputs drive a simulator or a model.")
Out = Annotated[Path | None, Parameter(name=["--out", "-o"])]


@Parameter(name="*", group="Method")
@dataclass(frozen=True, kw_only=True)
class Sizes:
    """The size and shape of a design.

    Parameters
    ----------
    n
        Blocks of runs: base points, trajectories, runs on a curve, or plain runs.
    second_order
        Also an index for each pair of inputs.
    levels
        Morris: grid points along each input.
    candidates
        Morris: draw this many trajectories and keep the most spread out.
    seed
        The same seed gives the same runs.
    """

    n: Annotated[int | None, Parameter(name=["-n", "--n"])] = None
    second_order: bool | None = None
    levels: int | None = None
    candidates: int | None = None
    seed: int = 0


@Parameter(name="*", group="Results")
@dataclass(frozen=True, kw_only=True)
class Report:
    """What to make of the results.

    Parameters
    ----------
    out
        Also write the table of indices to this file.
    chart
        Also draw them to this .png or .svg file.
    confidence
        The intervals' level.
    components
        Analyse this many principal components of the outputs.
    max_failed
        The largest share of blocks of runs that may be left out for want of a result.
    """

    out: Out = None
    chart: Path | None = None
    confidence: float = 0.95
    components: int | None = None
    max_failed: float | None = None

    def options(self, *sources: Path | str | None) -> dict[str, Any]:
        """Keywords for the analysis. Files that cannot be written are refused now, before any run."""
        check_outputs(sources, self.out, chart=self.chart)
        return _given(confidence=self.confidence, components=self.components, max_failed=self.max_failed)

    def show(self, result: Any) -> None:
        from glasswork.tables import write

        print(result)
        if getattr(result, "second", None) is not None:
            print(f"\n{result.interactions()}")
        if self.out is not None:
            write(result.frame().reset_index(), self.out)
        if self.chart is not None:
            draw(result, self.chart)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@sensitivity.command(sort_key=0)
def sample(
    inputs: Path,
    *,
    method: str = "sobol",
    out: Out = None,
    output: list[str] | None = None,
    sizes: Sizes | None = None,
) -> None:
    """Write the runs that a method needs, with an empty column for their results.

    Parameters
    ----------
    inputs
        A SALib parameter file, or a TOML or JSON description.
    method
        sobol, morris, efast, dgsm or factorial; even for an emulator; random for other any-data methods.
    out
        The file to write, or to extend if it holds the first runs of this design. By default they are printed.
    output
        A name for a column of results, in place of "result". May be repeated.
    """
    from glasswork.sensitivity import offline, sheets

    if method == "shapley":
        raise GlassworkError(
            "A Shapley design cannot be read back from a file. Use `run`, or --method even and emulate."
        )
    design = offline.sample(inputs, method, **_given(**asdict(sizes or Sizes())))
    kept = sheets.write_design(design, out, output or [sheets.RESULT])
    if out is not None:
        new = max(design.runs - kept, 0)
        print(f"{out} holds {kept + new:,} runs, {new:,} of them new. Fill in their results.")


@sensitivity.command(sort_key=1)
def analyze(
    runs: Path,
    results: Path | None = None,
    *,
    inputs: Path | None = None,
    method: str | None = None,
    output: list[str] | None = None,
    report: Report | None = None,
    reading: Reading | None = None,
) -> None:
    """Analyse a file of runs. Its design, ours or SALib's, is recognised from its rows.

    Parameters
    ----------
    runs
        A table of runs, usually with their results.
    results
        A separate file with one row of results for each run.
    inputs
        The inputs' description: for groups, for DGSM, and to name the columns of SALib's files.
    method
        For data with no design: first_order, delta, pawn, regional, hdmr, rbd_fast, emulate or propagate.
    output
        A column that holds results, if not "result". May be repeated.
    """
    from glasswork.sensitivity import Inputs, offline, sheets

    report, described = report or Report(), None if inputs is None else Inputs(inputs)
    options = report.options(runs, results, inputs)
    table, outputs = (
        None if path is None else sheets.read_runs(path, described, **(reading or Reading()).options())
        for path in (runs, results)
    )
    report.show(offline.analyze(table, outputs, inputs=described, method=method, output=output, **options))


@sensitivity.command(sort_key=2)
def run(
    inputs: Path,
    *command: Annotated[str, Parameter(allow_leading_hyphen=False)],
    function: str | None = None,
    one_at_a_time: bool = False,
    method: str = "auto",
    tolerance: float | None = None,
    output: str | None = None,
    timeout: float | None = None,
    journal: Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    sizes: Sizes | None = None,
    report: Report | None = None,
) -> None:
    """Run a program or a Python function over a design, and analyse its results.

    Parameters
    ----------
    inputs
        A SALib parameter file, or a TOML or JSON description.
    command
        After `--`: a program that prints its result as its last line. `{name}` stands for an input's value.
    function
        In place of a program: module:name of a function of runs × inputs.
    one_at_a_time
        The function takes a single run.
    method
        sobol, shapley, morris, efast, rbd_fast, dgsm, factorial, local, emulate, propagate, first_order, delta,
        pawn, regional or hdmr. The default is sobol, or shapley for dependent inputs.
    tolerance
        Sobol: run until every interval is within this of its index.
    output
        Analyse only this one of the results.
    timeout
        Seconds after which one run of the program counts as failed.
    journal
        A file that keeps every finished run, so that a killed or a larger analysis repeats none.
    jobs
        Runs at once; -1 is every core. Only for a simulator whose runs do not share files.
    cluster
        The address of a Dask scheduler to run on.
    """
    from glasswork.sensitivity import Command, methods
    from glasswork.study.model_files import open_model

    if bool(command) == (function is not None):
        raise GlassworkError("Give either a program after `--`, or --function module:name.")
    if function is not None and timeout is not None:
        raise GlassworkError("--timeout is for a program. A Python function cannot be stopped.")
    report = report or Report()
    options = report.options(inputs, journal) | _given(
        **asdict(sizes or Sizes()),
        tolerance=tolerance,
        output=output,
        journal=journal,
        n_jobs=jobs,
        cluster=cluster,
        vectorized=False if one_at_a_time else None,
    )
    simulator = Command(command, timeout) if function is None else open_model(function)
    report.show(methods.run(simulator, inputs, method=method, **options))


@sensitivity.command(name="next", sort_key=3)
def next_runs(
    inputs: Path,
    runs: Path,
    *,
    count: int | None = None,
    criterion: str = "variance_reduction",
    output: list[str] | None = None,
    seed: int = 0,
    reading: Reading | None = None,
) -> None:
    """Add the most useful experiments to a CSV that you fill in, and show what is known so far.

    Parameters
    ----------
    inputs
        A SALib parameter file, or a TOML or JSON description.
    runs
        The file of runs. It is created if need be. Type each result into it, or "failed".
    count
        How many runs to add. By default one, and none while some still await a result.
    criterion
        variance_reduction or largest_variance.
    output
        A column that holds results, if not "result". May be repeated.
    seed
        The same seed and results give the same runs.
    """
    from glasswork.sensitivity import Experiment, fit_emulator, sheets
    from glasswork.sensitivity.emulators.emulator import FEWEST_RUNS

    experiment = Experiment(inputs, criterion=criterion, seed=seed)
    found = sheets.next_runs(
        experiment, runs, count, output or [sheets.RESULT], **(reading or Reading()).options()
    )
    if found.finished is not None and len(found.finished) >= FEWEST_RUNS:
        try:
            print(fit_emulator(found.finished, seed=seed).indices(), end="\n\n")
        except (
            GlassworkError
        ) as error:  # Such as results that are all alike so far; the new runs still stand.
            print(error, end="\n\n", file=sys.stderr)
    if len(found.waiting):
        print(f"To run ({found.added} new), with the results to be typed into {runs}:")
        print(found.waiting.to_string(index=False))


@sensitivity.command(sort_key=4)
def model(
    model: str,
    data: Path | None = None,
    *,
    inputs: Path | None = None,
    method: str = "auto",
    output: str | None = None,
    independent: bool = False,
    trust_pickle: bool = False,
    sizes: Sizes | None = None,
    report: Report | None = None,
    reading: Reading | None = None,
) -> None:
    """Find which columns drive a fitted model's predictions.

    Parameters
    ----------
    model
        A study, PMML, skops, a LightGBM or XGBoost file, or module:name.
    data
        Typical rows, which give the columns' distributions and dependence. A study has its own.
    inputs
        In place of DATA: a SALib parameter file, or a TOML or JSON description.
    method
        As for `run`. The default is sobol, or shapley where the columns are dependent.
    output
        The class or output to analyse.
    independent
        Treat the columns as independent although they are not.
    trust_pickle
        Open a pickle or joblib file, which can run any code.
    """
    from glasswork.models import as_model
    from glasswork.sensitivity import Inputs, methods
    from glasswork.study.model_files import open_model
    from glasswork.tables import read

    if data is not None and inputs is not None:
        raise GlassworkError("Give either DATA or --inputs.")
    report = report or Report()
    options = report.options(model, data, inputs) | _given(**asdict(sizes or Sizes()), output=output)
    opened = as_model(open_model(model, trust_pickle=trust_pickle))
    source: Any = inputs
    rows = opened.background if data is None else read(data, **(reading or Reading()).options())
    if inputs is None and rows is not None:
        source = Inputs(opened.prepare(rows), independent=independent)
    report.show(methods.run(opened, source, method=method, **options))
