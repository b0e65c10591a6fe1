"""`glasswork run`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from glasswork.cli.options import Reading
from glasswork.core.errors import GlassworkError

if TYPE_CHECKING:
    import pandas as pd

    from glasswork.study import Study


def run(
    data: Path,
    *,
    target: Annotated[list[str], Parameter(allow_leading_hyphen=True)],
    goal: str | None = None,
    out: Path | None = None,
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    task: Literal["classification", "regression"] | None = None,
    drop: list[str] | None = None,
    keep: list[str] | None = None,
    group: str | None = None,
    time: str | None = None,
    test: Path | None = None,
    confidence: float = 0.95,
    costs: Path | None = None,
    rising: list[str] | None = None,
    falling: list[str] | None = None,
    class_weights: bool = False,
    select: Annotated[bool, Parameter(negative="--no-select")] = True,
    min_count: int | None = None,
    budget: float | None = None,
    trials: int | None = None,
    cluster: str | None = None,
    seed: int = 0,
    jobs: int = -1,
    reading: Reading | None = None,
) -> None:
    """Train a model for a goal, and write model.study and report.html.

    Ctrl-C goes on with the best models so far. A run that was killed resumes when it is given again.

    Parameters
    ----------
    data
        The labelled table.
    target
        The column to predict, by name or position (-1 is the last). Repeat it for several quantities.
    goal
        A metric (auc, f2, rmse), "cost(fn=5, fp=1)", a floor such as "recall>=0.9", or prevalence.
    out
        The folder to write to. By default the table's name and "-study", made unique.
    positive
        The class to find.
    task
        Whether the target holds classes or quantities, if that is not plain.
    drop
        A column to leave out. May be repeated.
    keep
        A column to use although it looks like an identifier or a copy of the target. May be repeated.
    group
        A column whose rows belong together, such as a customer.
    time
        A column of dates or numbers; models are then scored on later rows.
    test
        Further labelled rows, which are only scored.
    confidence
        How surely a floor holds, and the level of intervals.
    costs
        A table of costs: a row for each actual class, named in the first column, and a column for each decision.
    rising
        A column with which the prediction may never fall. May be repeated.
    falling
        A column with which the prediction may never rise. May be repeated.
    class_weights
        Also try models that weight rare classes up.
    select
        Drop columns that matter no more than random probes, if that does no harm.
    min_count
        Group the levels that have fewer rows than this.
    budget
        Seconds to spend in all. By default it follows a fixed plan.
    trials
        How many models to try. An earlier run's count reproduces it.
    cluster
        The address of a Dask scheduler to run trials on.
    seed
        The same seed gives the same study.
    jobs
        How many cores to use; -1 for all.
    """
    from time import monotonic

    started = monotonic()
    from glasswork import study, tables
    from glasswork.study.job import folder_for

    options = (reading or Reading()).options()
    folder = out or _fresh_folder(data)
    if folder.exists() and not folder.is_dir():
        raise GlassworkError(f"--out names a folder, and {folder} is a file.")
    matrix = None
    if costs is not None:
        matrix = tables.read(costs, header=True)
        matrix = matrix.set_index(matrix.columns[0])
    table = tables.read(data, **options)
    made = study.run(
        table,
        target,
        goal,
        positive=positive,
        task=task,
        drop=drop or (),
        keep=keep or (),
        group=group,
        time=time,
        test=None if test is None else _test_table(test, options, list(table.columns)),
        confidence=confidence,
        costs=matrix,
        monotone=dict.fromkeys(rising or (), 1) | dict.fromkeys(falling or (), -1),
        class_weights=class_weights,
        select=select,
        min_count=min_count,
        # Starting up and reading the file come out of the budget too.
        budget=budget if budget is None or budget <= 0 else max(budget - (monotonic() - started) - 0.3, 1e-3),
        trials=trials,
        out=folder,
        cluster=cluster,
        seed=seed,
        n_jobs=jobs,
    )
    show(made, folder_for(made, folder))
    if made.record.interrupted:
        raise KeyboardInterrupt  # A script must not go on to use an earlier study in the folder.


def show(made: "Study", folder: Path) -> None:
    print(made.cleaner.plan(), *made.record.notes, sep="\n")
    print(f"\n{made}\n")
    if made.threshold is not None:
        print(
            f"The positive class is {made.positive!r}; a row is flagged from a probability of {made.threshold:.4g}."
        )
    print(
        f"{made.trials} trials, seed {made.seed}. Wrote {folder / 'model.study'} and {folder / 'report.html'}."
    )


def _test_table(path: Path, options: dict[str, Any], columns: list[str]) -> "pd.DataFrame":
    """Read by the training file's options, less those for its layout if they do not fit this file."""
    from glasswork.tables.reading import read_with_doubts

    layout = options.keys() & {"separator", "encoding", "header", "skip", "sheet"}
    if layout:
        with suppress(GlassworkError):
            table = read_with_doubts(path, **options)[0]
            if 2 * table.columns.isin(columns).sum() > min(len(columns), table.shape[1]):
                return table
    return read_with_doubts(path, **{name: options[name] for name in options.keys() - layout})[0]


def _fresh_folder(data: Path) -> Path:
    """A folder that holds no finished study, so that a run with no --out replaces nothing."""
    folder, number = Path(f"{data.stem}-study"), 1
    while (folder / "model.study").exists():
        number += 1
        folder = Path(f"{data.stem}-study-{number}")
    return folder
