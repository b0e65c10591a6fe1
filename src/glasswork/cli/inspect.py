"""`glasswork inspect`."""

import sys
from pathlib import Path

from glasswork.cli.options import Reading
from glasswork.cli.outputs import Output, check_outputs


def inspect(
    data: Path,
    /,
    *,
    output: Output = None,
    reading: Reading | None = None,
) -> None:
    """Profile each column of a table: type, gaps, quartiles, outliers and levels.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet or JSON Lines file.
    output
        Also write the profile to this file, one row a column.
    """
    from glasswork import tables

    check_outputs([data], output)
    profile = tables.inspect(data, **(reading or Reading()).options())
    if output is not None:
        tables.write(profile.frame(), output)
    print(profile.text(), flush=True)
    print("\n".join(profile.reading), file=sys.stderr)
