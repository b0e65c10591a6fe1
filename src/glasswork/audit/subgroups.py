"""Weak spots: rules are searched for on half of the rows, and tested and measured on the other half."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork.audit.findings import Check, Finding, p_above_zero
from glasswork.audit.rows import Tested, risk_at
from glasswork.core.errors import check_count
from glasswork.core.page import format_cell
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.explain.conditions import Rule
from glasswork.explain.subgroups import Pool

#: A subgroup's error must exceed what is expected of it by this factor.
TOLERANCE = 1.15
_CANDIDATES, _FEWEST_ROWS, _FEWEST_INSIDE, _MOST_ROWS = 3, 100, 15, 100_000
_COLUMNS = ["rule", "kind", "share", "error", "elsewhere", "expected", "p_value"]


@dataclass(frozen=True, repr=False, eq=False)
class WeakSpots(Check):
    """Subgroups with larger errors. `rules` has one for each line of the table; `rule.holds(table)` picks its rows."""

    rules: tuple[Rule, ...] = ()


def weak_spots(
    model: Any,
    X: Table,
    y: Any,
    *,
    length: int = 3,
    groups: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> WeakSpots:
    """Subgroups, each of at most `length` conditions, where the model does worse than elsewhere.

    Every classifier errs more near its boundary. So a subgroup is "weak" only if its error also exceeds what
    the model's own probabilities imply; otherwise it is "hard".
    """
    check_count("length", length)
    return of_weak_spots(Tested.of(model, X, y, groups, None, n_jobs), risk_at(confidence), seed, length)


def of_weak_spots(
    rows: Tested, risk: float, seed: int, length: int = 3, *, draws: int = 8000, hard: bool = True
) -> WeakSpots:
    searched, held = rows.sample(_MOST_ROWS, seed).halves(seed)
    if min(len(searched), len(held)) < _FEWEST_ROWS / 2:
        return WeakSpots(f"Weak spots need {_FEWEST_ROWS} rows or more.", pd.DataFrame(columns=_COLUMNS))
    kinds = ["weak"] * (rows.classes is None or rows.has_probabilities)
    kinds += ["hard"] * (rows.classes is not None and hard)
    lines, rules = [], []
    taken = np.zeros(len(held), dtype=bool)
    for kind in kinds:
        error, expected = _errors(held, kind)
        for rule in _candidates(searched, kind, length, draws, seed):
            inside = rule.holds(held.frame)
            p_value = _CANDIDATES * _p_value(inside, error, expected, held.units)
            # A rule that mostly repeats an earlier one must hold without that one's rows too.
            fresh = ~taken
            if (
                p_value > risk
                or _p_value(inside[fresh], error[fresh], expected[fresh], held.units[fresh]) > risk
            ):
                continue
            own = expected[inside].mean() if kind == "weak" and rows.classes is not None else np.nan
            lines.append(
                (str(rule), kind, inside.mean(), error[inside].mean(), error[~inside].mean(), own, p_value)
            )
            rules.append(rule)
            taken |= inside
    table = pd.DataFrame(lines, columns=_COLUMNS)
    measure = _measure(rows)
    return WeakSpots(
        f"Subgroups with a significantly larger {measure}: {len(table)}."
        if lines
        else "No subgroup does significantly worse.",
        table,
        tuple(_finding(line, measure) for line in table.to_dict("records")),
        (f"Rules came from {len(searched):,} rows; their figures are from the other {len(held):,}.",),
        lambda charts: [charts.weak_spots(table, measure)],
        tuple(rules),
    )


def _measure(rows: Tested) -> str:
    if rows.classes is not None:
        return "Brier score"
    return "mean absolute error" + " in standard deviations" * (rows.truth.shape[1] > 1)


def _errors(rows: Tested, kind: str) -> tuple[Array, Array]:
    """Each row's error, and what is expected of it, up to a factor."""
    if rows.classes is None:
        sizes = np.abs(rows.truth - rows.prediction)
        error = sizes[:, 0] if sizes.shape[1] == 1 else np.sqrt(rows.losses())
        # Errors in the last digits are all alike.
        least = 1e-6 * (rows.truth.std() if sizes.shape[1] == 1 else 1)
        return np.maximum(error, least), np.ones(len(rows))
    if kind == "hard":
        return rows.losses(), np.ones(len(rows))
    doubt = 1 - (rows.prediction**2).sum(axis=1)
    return rows.losses(), np.maximum(doubt / (2 if len(rows.classes) == 2 else 1), 1e-3)


def _candidates(rows: Tested, kind: str, length: int, draws: int, seed: int) -> list[Rule]:
    """The best few rules, each for the rows that the earlier ones leave.

    The pool counts rows, so rows are drawn in proportion to how far their error is from the expected one. A
    rule's draws above, less its draws below, then measure its summed excess.
    """
    error, expected = _errors(rows, kind)
    excess = np.minimum(error, np.quantile(error, 0.995))
    excess = excess - expected * excess.sum() / expected.sum()
    reach = np.cumsum(np.abs(excess))
    if reach[-1] <= 1e-9 * error.sum():
        return []
    draws = min(draws, 3 * len(rows))
    drawn = np.searchsorted(reach, (np.arange(draws) + generator(seed, kind).random()) / draws * reach[-1])
    pool, above = Pool.of(rows.frame.iloc[drawn]), excess[drawn] > 0
    # Keeps a few rows that were drawn many times from winning.
    damping = draws * max(0.01, 30 / len(rows))

    def quality(covered: Array, hits: Array) -> Array:
        lead = (2 * hits - covered) / np.sqrt(covered + damping)
        return np.where(covered <= 0.75 * draws, np.maximum(lead, 0), 0)

    rules: list[Rule] = []
    for _ in range(_CANDIDATES if pool.conditions else 0):
        merit, chosen = pool.search(above, quality, length, starts=3)[0]
        if merit <= 0:
            break
        # One condition fewer often loses only noise.
        for shorter in range(len(chosen) - 1, 0, -1):
            nearly, simpler = pool.search(above, quality, shorter, starts=1)[0]
            if nearly >= merit * 0.88 ** (len(chosen) - shorter):
                merit, chosen = nearly, simpler
        rules.append(pool.rule(chosen))
        above = np.where(pool.covers(chosen), np.arange(draws) % 5 < 2, above)
    return rules


def _p_value(inside: Array, error: Array, expected: Array, units: Array) -> float:
    """For the claim that error over expectation is higher inside than outside, by more than the tolerance."""
    outside = ~inside
    if min(len(np.unique(units[side])) for side in (inside, outside)) < _FEWEST_INSIDE:
        return 1.0
    if error[inside].mean() <= TOLERANCE * error[outside].mean():
        return 1.0
    usual = error[outside].sum() / expected[outside].sum()
    # The rows outside add nothing to the sum, but bring in the uncertainty of `usual`.
    weight = TOLERANCE * expected[inside].sum() / expected[outside].sum()
    excess = np.where(inside, error - TOLERANCE * usual * expected, weight * (usual * expected - error))
    return p_above_zero(excess, units)


def _finding(line: dict[Any, Any], measure: str) -> Finding:
    message = (
        f"Where {line['rule']} ({line['share']:.1%} of rows), the {measure} is {format_cell(line['error'])}, "
        f"against {format_cell(line['elsewhere'])} elsewhere."
    )
    if line["kind"] == "hard":
        return Finding("hard-spot", "note", message, line)
    if not np.isnan(line["expected"]):
        message += f" The model's own probabilities imply {format_cell(line['expected'])}."
    return Finding("weak-spot", "warning", message, line)
