"""Run benchmarks, one thread a side, and optionally rewrite their sections under docs/benchmarks/."""

import argparse
import inspect
import os
import pkgutil
import re
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent
HEAD = "| Job | Glasswork | Best rival | Ratio | Target |\n|---|---|---|---|---|"


def run_suite(name: str, wanted: str, write: bool) -> None:
    suite = import_module(f"benchmarks.suites.{name}")
    cases = {key.removeprefix("case_"): case for key, case in vars(suite).items() if key.startswith("case_")}
    page = HERE.parent / "docs" / "benchmarks" / f"{name}.md"
    for key, case in cases.items():
        if wanted and key not in wanted.split(","):
            continue
        lines = []
        for row in case():
            lines.append(f"| {' | '.join(row.cells())} |")
            print(lines[-1], flush=True)
        if write:
            parts = re.split(r"^## (\S+)\n", page.read_text("utf-8") if page.exists() else "", flags=re.M)
            sections = dict(zip(parts[1::2], parts[2::2], strict=True))
            sections[f"{name}:{key}"] = "\n".join(["", inspect.getdoc(case) or "", "", HEAD, *lines])
            titles = [f"{name}:{key}" for key in cases if f"{name}:{key}" in sections]
            body = [f"## {title}\n{sections[title].rstrip()}" for title in titles]
            page.write_text("\n\n".join([f"# {inspect.getdoc(suite)}", *body]) + "\n", "utf-8")


def main() -> None:
    suites = [module.name for module in pkgutil.iter_modules([str(HERE / "suites")])]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=suites, help=f"SUITE or SUITE:CASE,CASE; suites: {', '.join(suites)}"
    )
    parser.add_argument("--write", action="store_true", help="store the figures in docs/benchmarks/")
    options = parser.parse_args()
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    for name in options.names:
        suite, _, wanted = name.partition(":")
        run_suite(suite, wanted, options.write)


main()
