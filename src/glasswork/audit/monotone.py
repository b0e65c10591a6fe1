"""Does the prediction never fall, or never rise, as a column rises?"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from glasswork import explain, tables
from glasswork.audit.findings import Check, Finding
from glasswork.audit.proofs import Drop, OutOfEffortError, Search, additive_drops
from glasswork.audit.rows import numbers_in, with_columns
from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.model import Term
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.explain.question import Question, engine_weights
from glasswork.linear import Additive
from glasswork.trees import Forest

EFFORT = 1_000_000
_CLAIMS = {1: "never falls", -1: "never rises"}
_POINTS, _DONORS, _PROBES = 40, 2000, 200
#: A sampled drop smaller than this share of the predictions' range may be rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class Monotonicity(Check):
    """For each claim, a `verdict` of "proved", "refuted" or "sampled": not refuted on the rows that were tried.

    Attributes:
        pairs: For each refuted (column, direction), two rows that differ in that column alone.
    """

    pairs: dict[tuple[str, int], pd.DataFrame] = field(default_factory=dict)


def monotonicity(
    model: Any,
    X: Table,
    directions: Mapping[str, int] | Sequence[str] | None = None,
    *,
    output: Any = None,
    effort: int = EFFORT,
    rows: int = 200,
    seed: int = 0,
    n_jobs: int = -1,
) -> Monotonicity:
    """Prove or refute that the prediction never falls (1), or never rises (-1), as a column rises.

    Trees, linear and spline models and their sums get a proof or a pair of rows that refutes the claim. Any
    other model, or a search that runs out of effort, gets a sampled check that is labelled so.

    Args:
        directions: The claims, as in {"price": -1}. For a list of columns, by default all that hold numbers,
            both claims are tried and neither raises a finding.
        output: The class or output. By default the positive class, or the only output.
        effort: The most steps in one search for a proof. A million take about a second.
        rows: How many rows are swept along each column for the sampled check.
    """
    check_count("effort", effort, least=0)
    check_count("rows", rows)
    question = Question.of(model, X)
    frame, count = question.frame, question.count_outputs()
    position = question.model.find_output(output, count)
    if position is None:
        raise GlassworkError("Monotonicity is about one class. Name it with output= (--of).")
    numbers = numbers_in(frame)
    claims = read_claims(frame, list(numbers) if directions is None else directions)
    frame = frame.iloc[generator(seed, "monotone").permutation(len(frame))[:_DONORS]].reset_index(drop=True)
    grids = {name: _grid(numbers[name]) for name, _ in claims}
    curves = explain.dependence(
        question.model, frame.head(rows), features=list(grids), grid=grids, output=output, n_jobs=n_jobs
    )
    prover = _Prover(question, frame, position, count, effort)
    lines, pairs, findings = [], {}, []
    for name, sign in claims:
        pair = prover.refuting(_steepest(frame, name, curves.grid[name], sign * curves.ice[name]), sign)
        verdict, basis = "refuted", ""
        if pair is None:
            verdict, basis, pair = prover.settle(name, sign, grids[name])
        if verdict == "sampled":
            basis = f"{basis}; {min(rows, len(frame)):,} rows at {len(grids[name])} values each"
        if pair is not None:
            pairs[name, sign] = pair
            values, predictions = pair[name].tolist(), prover.predict(pair).tolist()
            basis = "from {} to {} the prediction goes from {} to {}".format(
                *_apart(values), *_apart(predictions)
            )
            if isinstance(directions, Mapping):
                message = f"The claim that the prediction {_CLAIMS[sign]} as {name!r} rises is false: in one row, {basis}."
                evidence = {"column": name, "rows": pair.to_dict("records"), "predictions": predictions}
                findings.append(Finding("not-monotone", "error", message, evidence))
        lines.append((name, _CLAIMS[sign], verdict, basis))
    table = pd.DataFrame(lines, columns=["column", "claim", "verdict", "basis"])
    notes = ("A sampled claim was not refuted on the rows that were tried, which is no proof.",)
    return Monotonicity(
        _tally(table),
        table,
        tuple(findings),
        notes * bool((table["verdict"] == "sampled").any()),
        lambda _: [curves.chart(lines=25)],
        pairs,
    )


def of_outputs(found: Mapping[str, Monotonicity]) -> Check:
    """The same claims about each of a model's outputs, as one check."""
    table = pd.concat({name: one.table for name, one in found.items()}, names=["output"])
    return Check(
        _tally(table),
        table.reset_index("output").reset_index(drop=True),
        tuple(
            replace(finding, message=f"For {name!r}: {finding.message}")
            for name, one in found.items()
            for finding in one.findings
        ),
        tuple(dict.fromkeys(note for one in found.values() for note in one.notes)),
    )


def _tally(table: pd.DataFrame) -> str:
    tally = ", ".join(f"{number} {verdict}" for verdict, number in table["verdict"].value_counts().items())
    return f"Claims about how the prediction moves as a column rises: {tally}."


def read_claims(frame: pd.DataFrame, directions: Mapping[str, int] | Sequence[str]) -> list[tuple[str, int]]:
    claims = []
    for given in [directions] if isinstance(directions, str) else directions:
        name = tables.find_column(frame, given)
        signs = [directions[given]] if isinstance(directions, Mapping) else [1, -1]
        if signs[0] not in (1, -1) or not numbers_in(frame[[name]]):
            raise GlassworkError(
                f"Monotonicity takes varying numbers, with 1 (never falls) or -1 (never rises). Check {name!r}."
            )
        claims += [(name, int(sign)) for sign in signs]
    if not claims:
        raise GlassworkError("There is no column of numbers to move along.")
    return claims


def _grid(values: Array) -> Array:
    """Values that occur, spaced by rank and by distance."""
    ordered = np.sort(values[~np.isnan(values)])
    by_rank = np.linspace(0, len(ordered) - 1, _POINTS - 10).round().astype(int)
    by_distance = np.searchsorted(ordered, np.linspace(ordered[0], ordered[-1], 12)[1:-1])
    return np.unique(ordered[np.concatenate([by_rank, by_distance])])


def _steepest(frame: pd.DataFrame, name: str, grid: Array, curves: Array) -> pd.DataFrame | None:
    """The row and the two values with the largest fall."""
    falls = np.maximum.accumulate(curves, axis=1) - curves
    row, end = np.unravel_index(falls.argmax(), falls.shape)
    if not falls[row, end] > _ROUNDING * np.ptp(curves) + 1e-12 * np.abs(curves).max():
        return None
    return _pair(frame.iloc[[row]], name, grid[curves[row, :end].argmax()], grid[end])


def _pair(row: pd.DataFrame, name: str, *values: float) -> pd.DataFrame:
    return with_columns(
        row.iloc[[0, 0]].reset_index(drop=True), {name: np.sort(np.array(values, dtype=float))}
    )


def _apart(values: list[float]) -> list[str]:
    """Two numbers, with as many digits as tell them apart."""
    digits = next(
        (count for count in range(6, 17) if len({f"{value:.{count}g}" for value in values}) > 1), 17
    )
    return [f"{value:.{digits}g}" for value in values]


class _Prover:
    """A sum of terms never falls if none of them does. A term's drop counts only once the model itself shows it."""

    def __init__(
        self, question: Question, frame: pd.DataFrame, position: int, count: int, effort: int
    ) -> None:
        self.question, self.frame, self.position, self.effort = question, frame, position, effort
        self.selector = question.selector(position, count)

    def predict(self, rows: pd.DataFrame) -> Array:
        return self.question.model.function(rows)[:, self.position]

    def refuting(self, pair: pd.DataFrame | None, sign: int) -> pd.DataFrame | None:
        return pair if pair is not None and sign * np.diff(self.predict(pair))[0] < 0 else None

    def settle(self, name: str, sign: int, grid: Array) -> tuple[str, str, pd.DataFrame | None]:
        structure, source = self.question.structure, self.frame.columns.get_loc(name)
        if structure.link == "softmax":
            return "sampled", "a class's probability depends on all the classes' scores", None
        obstacle, tried = "", 0
        for term in (term for term in structure.terms if source in term.source):
            if not isinstance(term.engine, Forest | Additive):
                obstacle = "only trees, linear and spline models allow a proof"
                continue
            values, encoded = self._reading(term, name, grid)
            along = encoded[np.searchsorted(values, grid)]
            for column in np.flatnonzero(term.source == source).tolist():
                steps = np.diff(encoded[:, column])
                if not ((steps >= 0).all() or (steps <= 0).all()) or _is_code(term.engine, column):
                    obstacle = "the model does not read the column in order"
                    continue
                if values[0] == grid[0] or not _is_straight(values, encoded[:, column]):
                    tried = min(tried or len(values), len(values))
                weights = engine_weights(term, self.selector) * sign * np.sign(steps.sum())
                try:
                    for row, drop in self._drops(term, weights, column) if weights.any() else ():
                        obstacle = "a part of the model goes the wrong way, but no row was found where the whole does"
                        for ends in _ends(drop, along[:, column], grid):
                            with suppress(ValueError):  # The values may lie outside what the model takes.
                                if (pair := self.refuting(_pair(row, name, *ends), sign)) is not None:
                                    return "refuted", "", pair
                except OutOfEffortError:
                    obstacle = f"no proof within {self.effort:,} steps"
        if obstacle:
            return "sampled", obstacle, None
        scope = "for any values of the other columns"
        if structure.holds is not None:
            scope = "for any mix of these rows' values in the other columns"
        return "proved", scope + f", and {tried:,} values of this one" * bool(tried), None

    def _reading(self, term: Term, name: str, grid: Array) -> tuple[Array, Array]:
        """Rising values of a column, and the engine's rows for them.

        Preprocessing may turn between the grid's values or past its ends, so these reach far further if the
        model takes such values.
        """

        def read(values: Array) -> tuple[Array, Array]:
            line = with_columns(self.frame.iloc[np.zeros(len(values), dtype=int)], {name: values})
            return values, term.encode(line)

        seen = np.union1d(grid, numbers_in(self.frame[[name]], 0)[name][:_PROBES])
        seen, reach = seen[~np.isnan(seen)], np.ptp(grid) * 2.0 ** np.arange(-6, 11, 0.5)
        wide = np.concatenate(
            [seen, np.linspace(grid[0], grid[-1], _PROBES), grid[0] - reach, grid[-1] + reach]
        )
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            values, encoded = read(np.unique(wide))
            if np.isfinite(encoded[:, term.source == self.frame.columns.get_loc(name)]).all():
                return values, encoded
        return read(seen)

    def _drops(self, term: Term, weights: Array, column: int) -> Iterator[tuple[pd.DataFrame, Drop]]:
        """Each drop, with a row that should show it."""
        if isinstance(term.engine, Additive):
            yield from ((self.frame.head(1), drop) for drop in additive_drops(term.engine, weights, column))
            return
        matrix = term.engine.cells(term.encode(self.frame))
        gappy = np.isnan(matrix).any(axis=0) | self.question.frame.isna().any().to_numpy()[term.source]
        search = Search(term.engine.project(weights), gappy, self.effort)
        for drop in search.drops(column):
            cells = {}
            for source in np.unique(term.source[list(drop.others)]):
                own, name = (
                    [at for at in drop.others if term.source[at] == source],
                    self.frame.columns[source],
                )
                fits = np.all(
                    [_among(search.representative(at, matrix[:, at]), drop.others[at]) for at in own], axis=0
                )
                if fits.any():
                    cells[name] = self.frame[name].array.take([fits.argmax()])
                elif numbers := numbers_in(self.frame[[name]]):
                    # No row has such a value, so take one from the middle of the first stretch that is allowed.
                    top, cuts = drop.others[own[0]][0], search.cells(own[0])
                    bottom = cuts[cuts < top].max(initial=top - max(1.0, abs(top)))
                    cells[name] = _decode(np.array([(bottom + top) / 2]), matrix[:, own[0]], numbers[name])
            yield with_columns(self.frame.head(1), cells), drop


def _among(values: Array, allowed: Array) -> Array:
    return np.asarray(np.isin(values, allowed) | (np.isnan(values) & np.isnan(allowed).any()))


def _is_straight(values: Array, encoded: Array) -> bool:
    """Whether the engine gets the values as they are, or only rescaled."""
    rise = encoded[-1] - encoded[0]
    line = encoded[0] + rise * (values - values[0]) / np.ptp(values)
    return bool(rise and np.abs(encoded - line).max() <= 1e-9 * np.abs(encoded).max())


def _is_code(engine: Any, column: int) -> bool:
    if not isinstance(engine, Forest):
        return False
    has_sets = np.isnan(engine.threshold[engine.feature == column]).any()
    return bool(has_sets or not np.isnan(engine.gap_marker[column]))


def _ends(drop: Drop, encoded: Array, values: Array) -> Iterator[Array]:
    """The user's values on either side of a drop, ever closer to it."""
    for share in (1e-2, 1e-4, 1e-6, 1e-9, 0):
        reach = share * np.ptp(encoded)
        yield _decode(np.array([drop.below - reach, drop.above + reach]), encoded, values)


def _decode(wanted: Array, encoded: Array, values: Array) -> Array:
    """The user's values for an engine's, by straight lines through the pairs that are known, and beyond them."""
    known = ~np.isnan(encoded + values)
    encoded, first = np.unique(encoded[known], return_index=True)
    values = values[known][first]
    if len(encoded) < 2 or (encoded == values).all():
        return wanted
    at = np.searchsorted(encoded, wanted).clip(1, len(encoded) - 1)
    return np.asarray(
        values[at] + (wanted - encoded[at]) * (values[at] - values[at - 1]) / (encoded[at] - encoded[at - 1])
    )
