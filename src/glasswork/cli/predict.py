"""`glasswork predict`."""

import sys
from pathlib import Path

from glasswork.cli.options import Reading
from glasswork.cli.outputs import Output, check_outputs


def predict(
    study: Path,
    data: Path,
    *,
    output: Output = None,
    reasons: int = 0,
    interval: float | None = None,
    include: list[str] | None = None,
    jobs: int = -1,
    reading: Reading | None = None,
) -> None:
    """Predict each row of a table, in order. The table may be larger than memory.

    Parameters
    ----------
    study
        A study that `glasswork run` wrote.
    data
        The table. Its columns are matched by name.
    output
        The file to write: .csv, .tsv, .parquet or .jsonl. By default CSV is printed.
    reasons
        Add this many of each row's top reasons, in words.
    interval
        For quantities, add low and high ends at this confidence, such as 0.9.
    include
        A column of the table to copy to the output, or "all". May be repeated. By default, identifiers.
    jobs
        How many cores to use; -1 for all.
    """
    from glasswork import tables
    from glasswork.study import load
    from glasswork.study.streaming import Stream

    check_outputs([study, data], output)
    stream = Stream(load(study), include, reasons, interval, jobs)
    tables.write(
        map(stream.predict, tables.read_batches(data, 50_000, **(reading or Reading()).options())), output
    )
    print(*stream.remarks(), *([] if output is None else [f"Wrote {output}."]), sep="\n", file=sys.stderr)
