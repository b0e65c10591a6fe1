"""`glasswork quantify`."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from glasswork.cli.options import Reading
from glasswork.core.errors import GlassworkError


def quantify(
    study: Path,
    data: Path,
    *,
    by: str | None = None,
    every: Literal["day", "week", "month", "quarter", "year"] = "month",
    shift: Literal["auto", "prior", "covariate"] = "auto",
    confidence: float = 0.95,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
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
    from glasswork.core.files import replacing, write_text
    from glasswork.core.page import bullets, figure, format_cell, page, table
    from glasswork.study import load
    from glasswork.study.prevalence import ROWS_AT_ONCE

    if chart is not None and chart.suffix not in (".png", ".svg", ".html"):
        raise GlassworkError(f"--chart must end in .png, .svg or .html; got {chart}.")
    for written in (output, chart):
        if (
            written
            and written.exists()
            and any(path.exists() and written.samefile(path) for path in (study, data))
        ):
            raise GlassworkError(f"Writing to {written} would replace an input. Name another file.")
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
    if chart is not None and chart.suffix == ".html":
        parts = figure(found.chart()), table(found.summary(), limit=5000), bullets(found.remarks())
        write_text(chart, page(found.headline(), *parts))
    elif chart is not None:
        with replacing(chart) as draft:
            found.chart().save(draft)
    print(
        found.headline(),
        found.summary().to_string(index=False, float_format=format_cell),
        *found.remarks(),
        sep="\n",
    )
