"""Reading and cleaning tables"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import DATA, Row, seconds
from glasswork import tables

_CHILD = """
import json, re, sys, time
import pandas as pd, pyarrow as pa
from glasswork import tables
pa.set_cpu_count(1)
pd.set_option("mode.max_threads", 1)
path, cleaner = sys.argv[1], tables.Cleaner()
started = time.perf_counter()
{work}
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([time.perf_counter() - started, peak]))
"""


def case_small() -> Iterator[Row]:
    """junk_labelled.csv (12,407 × 31), after imports. Cleaning is `Cleaner.fit` and `transform`. The loop job is
    what explanations repeat: `retype` and `encode` of rows that are typed already.
    """
    path = DATA / "tables" / "junk_labelled.csv"
    table = tables.read(path)
    features = table.drop(columns="Junk")
    cleaner = tables.Cleaner().fit(features)
    typed = cleaner.retype(features)
    yield Row("Read", seconds(lambda: tables.read(path)))
    yield Row(
        "Read and clean", seconds(lambda: tables.Cleaner().fit_transform(tables.read(path))), target=0.3
    )
    for rows in (1, 100):
        few = typed[:rows]
        took = seconds(lambda few=few: cleaner.encode(cleaner.retype(few)), repeats=50)
        yield Row(f"Loop job, {rows} × 30", 1000 * took, target=2, unit="ms")
    yield Row("Five stratified folds", seconds(lambda: tables.folds(typed, table["Junk"])))
    yield Row("Leak check", seconds(lambda: tables.find_leaks(typed, table["Junk"])))
    yield Row(
        "Drift from 300 reference rows", seconds(lambda: tables.drift(typed[:300], typed[300:]), repeats=2)
    )


def _write_large(path: Path, rows: int) -> None:
    stream = np.random.default_rng(0)

    def pick(cells: list[str]) -> pa.Array:
        return pa.array(cells).take(stream.integers(0, len(cells), rows))

    columns = {f"real{at}": stream.normal(size=rows).round(5) for at in range(12)}
    columns |= {f"count{at}": stream.integers(0, 10**at, rows) for at in range(1, 7)}
    columns |= {f"price{at}": pick([*map(str, range(20_000)), *["missing"] * 500]) for at in range(3)}
    columns |= {f"kind{at}": pick([f"level {level}" for level in range(3**at)]) for at in range(1, 7)}
    columns["cost"] = pick([f"${amount:,}" for amount in range(50_000)])
    columns["when"] = pick(list(pd.date_range("2020-01-01", periods=1500).strftime("%m/%d/%Y")))
    columns["id"] = pa.array([f"R{row}" for row in range(rows)])
    csv.write_csv(pa.table(columns), path)


def case_large() -> Iterator[Row]:
    """A made-up CSV of a million rows × 30 columns (about 250 MB): reals, counts, prices with the word `missing`,
    categories, dollar amounts, dates and an identifier. Each job runs in a fresh process on Linux; its peak memory
    includes about 200 MB of libraries. `pandas.read_csv` leaves five of the columns as text.
    """
    jobs = {
        "Read": "tables.read(path)",
        "pandas": "pd.read_csv(path)",
        "Read and clean": "cleaner.fit_transform(tables.read(path))",
        "Stream and clean": "cleaner.fit(next(tables.read_batches(path)))\n"
        "for batch in tables.read_batches(path): cleaner.transform(batch)",
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.csv"
        _write_large(path, 1_000_000)
        found = {
            job: json.loads(subprocess.check_output([sys.executable, "-c", _CHILD.format(work=work), path]))
            for job, work in jobs.items()
        }
    yield Row("Read", found["Read"][0], "pandas.read_csv", found["pandas"][0])
    for job in ("Read and clean", "Stream and clean"):
        yield Row(job, found[job][0])
        yield Row(f"{job}, peak memory", found[job][1], target=2000, unit="MB")
