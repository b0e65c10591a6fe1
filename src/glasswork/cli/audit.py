"""`glasswork audit`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from glasswork.cli.options import Reading
from glasswork.cli.outputs import check_outputs
from glasswork.core.errors import GlassworkError, listing

_FORMATS = (".html", ".json", ".txt")


def audit(
    model: str,
    data: Path,
    *,
    target: list[str] | None = None,
    train: Path | None = None,
    batch: Path | None = None,
    fail_on: list[str] | None = None,
    format: Literal["text", "json"] = "text",
    output: Annotated[list[Path] | None, Parameter(name=["--output", "--out", "-o"])] = None,
    metric: str | None = None,
    rising: list[str] | None = None,
    falling: list[str] | None = None,
    of: Annotated[str | None, Parameter(name=["--class", "--of"])] = None,
    group: str | None = None,
    time: str | None = None,
    skip: list[str] | None = None,
    confidence: float = 0.95,
    trust_pickle: bool = False,
    seed: int = 0,
    jobs: int = -1,
    reading: Reading | None = None,
) -> int:
    """Check what could go wrong with a model, on labelled rows that it did not learn from.

    Parameters
    ----------
    model
        A study, PMML, skops, a LightGBM or XGBoost model file, or module:name.
    data
        The test rows. Their columns are matched by name.
    target
        The column of outcomes. May be repeated. A study knows its own.
    train
        The training rows, to check for shared rows and shift, and for a learning curve.
    batch
        New rows, to check for shift.
    fail_on
        Exit with 1 on a finding this grave (error, warning or note), or with this code. May be repeated.
    format
        What to print.
    output
        Also write the audit to this file: .html, .json or .txt. May be repeated.
    metric
        The score to follow. By default auc or r2.
    rising
        A column with which the prediction must never fall. May be repeated.
    falling
        A column with which the prediction must never rise. May be repeated.
    of
        The class or output for --rising, --falling and slopes, where the model has many.
    group
        A column whose rows belong together, such as a customer.
    time
        The training rows' column of dates or numbers, for a learning curve by length of history.
    skip
        A check to leave out, such as learning_curve. May be repeated.
    confidence
        The level of the intervals. The chance of any false alarm is at most one minus this.
    trust_pickle
        Open a pickle or joblib file. It can run any code.
    seed
        For the samples and splits.
    jobs
        How many cores to use; -1 for all.
    """
    from glasswork.audit import check
    from glasswork.audit.outcome import gates
    from glasswork.audit.rows import per_row
    from glasswork.core.files import write_text
    from glasswork.study import open_model

    failing = gates(fail_on or ())
    for path in output or ():
        if path.suffix.lower() not in _FORMATS:
            raise GlassworkError(f"--output must end in .html, .json or .txt; got {path}.")
    check_outputs([model, data, train, batch], *output or ())
    if both := set(rising or ()) & set(falling or ()):
        raise GlassworkError(f"{listing(both)} is given to both --rising and --falling. Name it once.")
    opened = open_model(model, trust_pickle=trust_pickle)
    targets = target or list(getattr(opened, "targets", ()))
    if not targets:
        raise GlassworkError("Name the column of outcomes with --target.")
    files = _Files(opened, targets, [name for name in (group, time) if name], reading or Reading())
    X, y, table = files.labelled(data)
    learned = None
    groups: Any = group
    moments: Any = time
    if group and not files.by_name:
        groups = per_row(table, group, "--group")
    if train is not None:
        features, outcomes, table = files.labelled(train)
        learned, moments = (features, outcomes), time and per_row(table, time, "--time")
    found = check(
        opened,
        X,
        y,
        train=learned,
        batch=None if batch is None else files.features(files.read(batch)),
        metric=metric,
        monotone=(dict.fromkeys(rising or (), 1) | dict.fromkeys(falling or (), -1)) or None,
        groups=groups,
        time=moments,
        output=of,
        skip=skip or (),
        confidence=confidence,
        seed=seed,
        n_jobs=jobs,
    )
    writers = {".html": found.report, ".json": found.to_json, ".txt": lambda: f"{found!r}\n"}
    for path in output or ():
        write_text(path, writers[path.suffix.lower()]())
        print(f"Wrote {path}.", file=sys.stderr)
    print(writers[".json" if format == "json" else ".txt"](), end="")
    return int(found.fails(failing))


class _Files:
    """Reads tables for a model. `roles` are the columns of groups and times."""

    def __init__(self, opened: Any, targets: list[str], roles: list[str], reading: Reading) -> None:
        from glasswork.models import as_model

        self.opened, self.targets, self.roles, self.reading = opened, targets, roles, reading
        self.by_name = as_model(opened).features is not None

    def read(self, path: Path) -> Any:
        import pandas as pd

        from glasswork import tables
        from glasswork.study import Study

        if not isinstance(self.opened, Study):
            return tables.read(path, **self.reading.options())
        # A study types the cells as it did in training.
        table = pd.concat(tables.read_batches(path, **self.reading.options()))
        if (unread := self.opened.cleaner.unread(self.opened.complete(table))).count():
            print(unread, file=sys.stderr)
        return table

    def features(self, table: Any) -> Any:
        """A model that takes columns by position must not be given the others."""
        others = {name.casefold() for name in (*self.targets, *self.roles)}
        return table if self.by_name else table[[name for name in table if name.casefold() not in others]]

    def labelled(self, path: Path) -> tuple[Any, Any, Any]:
        """The features, the outcomes, and the whole table."""
        from glasswork import tables

        table = self.read(path)
        return self.features(table), tables.targets(table, self.targets)[0], table
