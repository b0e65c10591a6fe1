"""The whole audit's result: as text, as JSON and as a page."""

import json
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from glasswork.audit.findings import ADVICE, SEVERITIES, Check, Finding, ranked
from glasswork.core.errors import GlassworkError, check_choice
from glasswork.core.files import write_text
from glasswork.core.page import bullets, figure, format_cell, page, section, table, tag
from glasswork.core.results import Result
from glasswork.core.types import FilePath
from glasswork.core.version import VERSION

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

#: The checks, in the report's order, with their titles.
CHECKS = {
    "scores": "Scores",
    "weak_spots": "Weak spots",
    "uncertainty": "Each prediction's uncertainty",
    "reliance": "Shuffled columns",
    "missing": "Missing columns",
    "stress": "Noise and other changes",
    "monotonicity": "Monotonicity",
    "slopes": "Slopes",
    "learning_curve": "The amount of data",
    "data_quality": "Gaps, outliers and rare classes",
    "odd_cells": "Cells that disagree with their row",
    "leaks": "Leaks",
    "shared_rows": "Rows shared with training",
    "shift": "Shift from training to test",
    "batch": "Shift in the new batch",
}
#: The check that raises each code.
_RAISED_BY = {
    **dict.fromkeys(("no-skill", "miscalibrated", "biased"), "scores"),
    **dict.fromkeys(("weak-spot", "hard-spot"), "weak_spots"),
    **dict.fromkeys(("hurt-by-gaps", "refuses-gaps"), "missing"),
    **dict.fromkeys(("stale-history", "more-data"), "learning_curve"),
    **dict.fromkeys(("gap-marker", "rare-class", "outliers", "gaps"), "data_quality"),
    **dict.fromkeys(("target-copy", "possible-leak"), "leaks"),
    "dominant-column": "reliance",
    "fragile": "stress",
    "not-monotone": "monotonicity",
    "odd-cells": "odd_cells",
    "shared-rows": "shared_rows",
    "shift": "shift",
    "batch-shift": "batch",
}
_LINES_IN_JSON, _LINES_ON_PAGE, _WIDTH = 1000, 40, 100


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Result):
    """What `check` returns.

    Attributes:
        checks: Each check that ran, by name, with its table and charts.
        skipped: Each check that did not, with the reason.
        rows: How many test rows had an outcome.
        notes: What else a reader must know.
    """

    checks: dict[str, Check]
    skipped: dict[str, str]
    rows: int
    confidence: float
    notes: tuple[str, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        """All findings, gravest first."""
        return ranked([finding for check in self.checks.values() for finding in check.findings])

    @property
    def alarms(self) -> tuple[Finding, ...]:
        """The errors and warnings."""
        return tuple(finding for finding in self.findings if finding.severity != "note")

    def fails(self, on: str | Iterable[str] = "warning") -> bool:
        """Whether any finding has one of these codes, or is at least as grave as one of these severities.

        A code whose check did not run cannot pass: unless the audit fails anyway, that is an error.
        """
        wanted = gates(on)
        if any(
            finding.code in wanted or wanted.intersection(SEVERITIES[SEVERITIES.index(finding.severity) :])
            for finding in self.findings
        ):
            return True
        for code in sorted(wanted.intersection(ADVICE)):
            if reason := self.skipped.get(_RAISED_BY[code]):
                raise GlassworkError(f"The check for {code} did not run, so it cannot pass. {reason}")
        return False

    def frame(self) -> pd.DataFrame:
        lines = [(one.severity, one.code, one.message, one.advice) for one in self.findings]
        return pd.DataFrame(lines, columns=["severity", "code", "message", "advice"])

    def chart(self) -> "Chart":
        from glasswork.audit.charts import severities

        return severities(self.frame())

    def headline(self) -> str:
        counts = [(sum(one.severity == name for one in self.findings), name) for name in SEVERITIES]
        found = ", ".join(f"{count} {name}{'s' * (count > 1)}" for count, name in counts if count)
        start = f"{len(self.checks)} checks on {self.rows:,} rows"
        return (
            f"{start} found {found}."
            if self.alarms
            else f"{start} raised no alarm{f' ({found})' * bool(found)}."
        )

    def remarks(self) -> list[str]:
        return [*self.notes, *(f"Not run: {name}. {reason}" for name, reason in self.skipped.items())]

    def __repr__(self) -> str:
        def wrapped(text: str, first: str = "    ") -> str:
            return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent="    ")

        parts = [self.headline()]
        parts += [
            f"{one.severity.upper()}  {one.code}\n{wrapped(one.message)}\n{wrapped(one.advice, '  > ')}"
            for one in self.findings
        ]
        if "scores" in self.checks:
            parts.append(self.checks["scores"].table.to_string(index=False, float_format=format_cell))
        parts.append(
            "\n".join(wrapped(f"{name}: {check.verdict}", "") for name, check in self.checks.items())
        )
        parts.append("\n".join(wrapped(remark, "") for remark in self.remarks()))
        return "\n\n".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        """Plain data. Each check's table is cut at 1,000 lines, and a number that is not finite is None."""
        whole = {
            "glasswork": VERSION,
            "rows": self.rows,
            "confidence": self.confidence,
            "findings": [vars(finding) | {"advice": finding.advice} for finding in self.findings],
            "checks": {
                name: {
                    "verdict": check.verdict,
                    "notes": check.notes,
                    "table": check.table.head(_LINES_IN_JSON).to_dict("records"),
                }
                for name, check in self.checks.items()
            },
            "skipped": self.skipped,
            "notes": self.notes,
        }
        return dict(
            json.loads(pd.Series(whole).to_json(date_format="iso", double_precision=15, default_handler=str))
        )

    def to_json(self, path: FilePath | None = None) -> str:
        """`to_dict` as text, also written to `path` if that is given."""
        return _written(json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n", path)

    def report(self, path: FilePath | None = None) -> str:
        """One offline HTML page, also written to `path` if that is given."""
        text = page(
            "Model audit",
            tag("p", "Model audit", kind="eyebrow"),
            tag("h1", self.headline()),
            *(tag("p", one.message, kind="alert") for one in self.alarms if one.severity == "error"),
            findings_section(self.frame()),
            *(_section(CHECKS[name], check) for name, check in self.checks.items()),
            section("Limits of this audit", bullets(self.remarks())) if self.remarks() else "",
            tag("p", f"Glasswork {VERSION} · intervals and tests at {self.confidence * 100:g}%", kind="note"),
        )
        return _written(text, path)


def gates(on: str | Iterable[str]) -> set[str]:
    """Checked severities and codes."""
    wanted = {on} if isinstance(on, str) else set(on)
    for name in wanted:
        check_choice("severity or code", name, [*SEVERITIES, *ADVICE])
    return wanted


def findings_section(findings: pd.DataFrame) -> str:
    if not len(findings):
        return ""
    lines = findings[["severity", "message", "advice", "code"]]
    return section(
        "What could go wrong", table(lines.set_axis(["Severity", "Finding", "What to do", "Code"], axis=1))
    )


def _section(title: str, check: Check) -> str:
    drawn, lines = check.charts(), check.summary()
    shown = table(lines, _LINES_ON_PAGE) if len(lines) else ""
    if shown and len(lines) > 12:
        shown = tag("details", tag("summary", "The table"), shown)
    figures = [figure(chart) for chart in drawn]
    # Panels need the page's whole width.
    side_by_side = len(drawn) > 1 and not any(hasattr(chart, "spec") for chart in drawn)
    return section(
        title,
        tag("p", check.verdict),
        *([tag("div", *figures, kind="row")] if side_by_side else figures),
        shown,
        *(tag("p", note, kind="note") for note in check.notes),
    )


def _written(text: str, path: FilePath | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
