"""`glasswork quantify`."""

import sys
import warnings
from pathlib import Path
from typing import Literal

from glasswork.cli.options import Reading
from glasswork.cli.outputs import Output, check_outputs, draw


def quantify(
    study: Path,
    data: Path,
    *,
    by: str | None = None,
    every: Literal["day", "week", "month", "quarter", "year"] = "month",
    shift: Literal["auto", "prior", "covariate"] = "auto",
    confidence: float = 0.95,
    output: Output = None,
    chart: Path | None = None,
    jobs: int = -1,
    reading: Reading | None = None,
) -> None:
    """Estimate how common each class is in a table, with intervals. The table may be larger than memory.

    Parameters
    ----------
    study
        A study that `glasswork run` wrote.
    data
        The table. Its columns are matched by name.
    by
        A column, such as a region or a date, for an estimate at each of its values.
    every
        The period, if --by holds dates.
    shift
        What moved since training: the mix of classes (prior) or the features (covariate). By default it is tested.
    confidence
        How often the intervals hold.
    output
        Also write the estimates to this file: .csv, .tsv, .parquet or .jsonl.
    chart
        Also draw them in this file: .png, .svg or .html.
    jobs
        How many cores to use; -1 for all.
    """
    from glasswork import tables
    from glasswork.core.page import format_cell
    from glasswork.study import load
    from glasswork.study.prevalence import ROWS_AT_ONCE

    check_outputs([study, data], output, chart=chart)
    batches = tables.read_batches(data, ROWS_AT_ONCE, **(reading or Reading()).options())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", tables.ReadingWarning)
        found = load(study).prevalence(
            batches, by=by, every=every, shift=shift, confidence=confidence, n_jobs=jobs
        )
    for warning in caught:
        print(warning.message, file=sys.stderr)
    if output is not None:
        tables.write(found.frame().astype({found.frame().columns[0]: str}), output)
    if chart is not None:
        draw(found, chart)
    print(
        found.headline(),
        found.summary().to_string(index=False, float_format=format_cell),
        *found.remarks(),
        sep="\n",
    )
