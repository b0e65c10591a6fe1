"""`gw.run`: the main job's steps, in order."""

import math
import time as clock
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError, check_count, check_share
from glasswork.core.goals import Goal
from glasswork.core.parallel import count_workers, one_thread
from glasswork.core.types import FilePath, Table
from glasswork.study.study import Study

# Drawing the report's charts takes about this long, and comes out of a budget.
_REPORT_SECONDS = 1.5


def folder_for(study: Study, out: FilePath) -> Path:
    """Where a run's files go. An interrupted search does not take the place of a finished study."""
    return Path(out) / "interrupted" if study.record.interrupted else Path(out)


def run(
    table: Table,
    target: str | Sequence[str],
    goal: str | Goal | None = None,
    *,
    positive: Any = None,
    task: str | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    test: Table = None,
    confidence: float = 0.95,
    costs: Any = None,
    monotone: Mapping[str, int] | None = None,
    class_weights: bool = False,
    select: bool = True,
    min_count: int | None = None,
    budget: float | None = None,
    trials: int | None = None,
    out: FilePath | None = None,
    journal: FilePath | None = None,
    cluster: Any = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Study:
    """Clean a table, train and blend models, and set the decision rule for a goal.

    Ctrl-C ends the search and goes on with the best models so far, which go to the folder `out`/interrupted.

    Args:
        table: A dataframe, or a file for `gw.read`.
        target: The column to predict, or several columns of quantities.
        goal: A metric ("auc", "log_loss", "f2", "rmse"), a cost ("cost(fn=5, fp=1)"), a floor ("recall>=0.9",
            "precision>=0.3", "specificity>=0.99") or "prevalence". By default log loss or RMSE.
        positive: The class to find. By default the one that says yes, else the rarer. With more than two
            classes, this one is set against the rest.
        task: "classification" or "regression", where neither the goal nor the target makes it plain.
        drop: Columns to leave out.
        keep: Columns to use although they look like identifiers or copies of the target.
        group: A column whose rows belong together, such as a customer. Scores and floors are then for new groups.
        time: A column of dates or numbers. Models are then scored on rows later than those that they learned from.
        test: Further labelled rows, or their file, which play no part except to be scored.
        confidence: How surely a floor holds, and the level of every interval.
        costs: For decisions among classes, `costs[actual][decided]`; see `decide.under_costs`.
        monotone: Columns with which the prediction may only rise (1) or only fall (-1).
        class_weights: Also try models that weight rare classes up. They are calibrated afterwards.
        select: Drop columns that matter no more than random probes, if cross-validation is no worse for it.
        min_count: Levels with fewer rows than this are grouped.
        budget: Seconds for the whole call. By default it follows a fixed plan sized to the table.
        trials: How many models to try. An earlier study's `trials` reproduces it.
        out: A folder for model.study and report.html. A killed run resumes from the journal that it leaves there.
        journal: A file for the finished trials, to keep in place of that one.
        cluster: A Dask scheduler's address, or an open client, to run trials on.
        seed: The same seed gives the same study, for any `n_jobs`.
        n_jobs: How many cores to use.
    """
    started = clock.time()
    check_share("confidence", confidence)
    check_count("seed", seed, least=0)
    count_workers(n_jobs)
    if trials is not None:
        check_count("trials", trials)
    if budget is not None and not (isinstance(budget, Real) and 0 < budget < math.inf):
        raise GlassworkError(f"budget must be a number of seconds above zero; got {budget!r}.")

    # Imported here, so that a program which only loads a study does not wait for the learners.
    from glasswork.core.journal import Journal
    from glasswork.study import building, preparing, unseen
    from glasswork.study.portfolio.training import Effort

    with ExitStack() as stack:
        stack.enter_context(one_thread())
        roles = {"task": task, "positive": positive, "drop": drop, "keep": keep, "group": group, "time": time}
        data = preparing.prepare(
            preparing.as_table(table), target, goal, **roles, min_count=min_count, seed=seed
        )
        del table
        matrix_of_costs = None if costs is None else building.adopt_costs(data, costs, goal is not None)
        tested = None if test is None else unseen.rows_to_score(data, test)
        layout = building.lay_out(data, confidence, seed)

        scratch = None if out is None or journal is not None else Path(out) / "run.journal"
        path = journal or scratch
        effort = Effort(
            trials=trials,
            deadline=None if budget is None else started + budget - _REPORT_SECONDS * (out is not None),
            class_weights=class_weights and data.target.classes is not None,
            select=select,
            n_jobs=n_jobs,
            journal=None if path is None else stack.enter_context(Journal(path, "glasswork run")),
            cluster=cluster,
        )
        study = building.build(
            data, layout, effort, tested, matrix_of_costs, dict(monotone or {}), confidence, seed
        )
        seconds = float(np.round(clock.time() - started, 2))
        study = replace(study, record=replace(study.record, seconds=seconds, group=group, time=time))
        if out is not None:
            study.write(folder_for(study, out), n_jobs=n_jobs)
    if scratch is not None and not study.record.interrupted:
        scratch.unlink()
    return study
