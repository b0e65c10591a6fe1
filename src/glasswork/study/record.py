"""How a study came about."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Record:
    """Plain data, stored in the study's manifest.

    Attributes:
        goal: As it would be typed.
        rows: How many rows had an outcome.
        trials: With the same table, options and seed, `trials=` this many gives the same model.
        leaderboard: For each trial: "model", "loss" (out of fold), "weight" (in the blend) and "seconds".
        leaks: For each: "column", "kind" ("copy" or "suspect"), "reason", "used" and, for a suspect, "without".
        unused: Columns that feature selection dropped. New tables need not have them.
        notes: What else was done to the data.
        findings: What the audit's cheap checks found: "code", "severity", "message" and "advice".
    """

    goal: str
    confidence: float
    rows: int
    seed: int
    trials: int
    seconds: float
    interrupted: bool = False
    group: str | None = None
    time: str | None = None
    monotone: dict[str, int] = field(default_factory=dict)
    leaderboard: list[dict[str, Any]] = field(default_factory=list)
    leaks: list[dict[str, Any]] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
