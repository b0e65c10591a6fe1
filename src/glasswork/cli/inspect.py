"""`glasswork inspect`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from glasswork.cli.options import Reading


def inspect(
    data: Path,
    /,
    *,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    reading: Reading | None = None,
) -> None:
    """Profile each column of a table: type, gaps, quartiles, outliers and levels.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet or JSON Lines file.
    out
        Also write the profile to this file, one row a column.
    """
    from glasswork import tables
    from glasswork.core.errors import GlassworkError

    profile = tables.inspect(data, **(reading or Reading()).options())
    if out is not None:
        if out.exists() and out.samefile(data):
            raise GlassworkError(f"--out would overwrite {data}. Name another file.")
        tables.write(profile.frame(), out)
    print(profile.text(), flush=True)
    print("\n".join(profile.reading), file=sys.stderr)
