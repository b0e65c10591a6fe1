"""Finding the short rule that best picks out a set of rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.frames import as_frame, as_vector
from glasswork.core.sweep import ratio
from glasswork.core.types import Array, Table
from glasswork.explain.columns import as_numbers, kind_of
from glasswork.explain.conditions import Condition, Rule, cut_between, merged, words_of

#: How good rules are, from the number of rows that each covers and the number of those that are wanted.
Quality = Callable[[Array, Array], Array]
_CUTS, _LEVELS, _PAIRED_LEVELS, _WORDS = 48, 16, 6, 24
#: A condition stays in a rule only if it raises the quality by this share.
_WORTH = 0.02


def pack(masks: Array) -> Array:
    """Booleans along the last axis as 64-bit words, so that a count over rows is a population count."""
    bits = np.packbits(masks, axis=-1)
    padded = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 8) * 8), dtype=np.uint8)
    padded[..., : bits.shape[-1]] = bits
    return padded.view(np.uint64)


def _count(bits: Array) -> Array:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


class Pool:
    """Conditions, each with the rows that pass it, and a local search for their best conjunction.

    A rule is a tuple of positions in `conditions`.
    """

    def __init__(self, conditions: Sequence[Condition], bits: Sequence[Array], rows: int) -> None:
        self.conditions, self.rows = list(conditions), rows
        self._all = pack(np.ones(rows, dtype=bool))
        self._bits = np.array(bits, dtype=np.uint64).reshape(len(conditions), len(self._all))

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Pool":
        """Round cut-offs near each column's quantiles, its common levels and words, and its gaps."""
        conditions, bits = [], []
        for name in frame.columns:
            cells = frame[name]
            gaps = cells.isna().to_numpy()
            for condition, passed in _candidates(cells, gaps):
                conditions.append(condition)
                bits.append(pack(np.where(gaps, condition.missing, passed)))
        return cls(conditions, bits, len(frame))

    def rule(self, chosen: Sequence[int]) -> Rule:
        return Rule(merged(self.conditions[position] for position in chosen))

    def covers(self, chosen: Sequence[int]) -> Array:
        """For each row, whether it passes the chosen conditions."""
        return np.unpackbits(self._passing(chosen).view(np.uint8), count=self.rows).astype(bool)

    def search(
        self, wanted: Array, quality: Quality, length: int, starts: int = 6
    ) -> list[tuple[float, tuple[int, ...]]]:
        """Distinct (quality, rule) pairs, best first, grown from the best single conditions of different columns."""
        bits = pack(wanted)
        firsts: dict[str, int] = {}
        for position in np.argsort(-quality(_count(self._bits), _count(self._bits & bits)), kind="stable"):
            firsts.setdefault(self.conditions[position].feature, int(position))
            if len(firsts) == starts:
                break
        grown = [self.improve(start, bits, quality, length) for start in [(), *zip(firsts.values())]]
        distinct = {frozenset(chosen): (score, chosen) for score, chosen in grown}
        return sorted(distinct.values(), key=lambda found: -found[0] / (1 + _WORTH) ** len(found[1]))

    def improve(
        self, start: tuple[int, ...], wanted: Array, quality: Quality, length: int, among: Array | None = None
    ) -> tuple[float, tuple[int, ...]]:
        """Add, swap and drop conditions while that helps. `wanted` is packed; `among` limits what may join."""
        options = np.arange(len(self.conditions)) if among is None else among
        bits = self._bits if among is None else self._bits[among]

        def score(chosen: tuple[int, ...]) -> float:
            passing = self._passing(chosen)
            return float(quality(_count(passing), _count(passing & wanted)))

        def extended(chosen: tuple[int, ...]) -> tuple[float, tuple[int, ...]]:
            passing = bits & self._passing(chosen)
            scores = quality(_count(passing), _count(passing & wanted))
            best = int(np.argmax(scores))
            return float(scores[best]), (*chosen, int(options[best]))

        def merit(found: tuple[float, tuple[int, ...]]) -> float:
            return found[0] / (1 + _WORTH) ** len(found[1])

        current = (score(start), start)
        while len(options):
            shorter = [current[1][:at] + current[1][at + 1 :] for at in range(len(current[1]))]
            moves = [(score(rest), rest) for rest in shorter] + [extended(rest) for rest in shorter]
            if len(current[1]) < length:
                moves.append(extended(current[1]))
            best = max(moves, key=merit)
            if merit(best) <= merit(current):
                break
            current = best
        return current

    def _passing(self, chosen: Sequence[int]) -> Array:
        passing = self._all
        for position in chosen:
            passing = passing & self._bits[position]
        return passing


@dataclass(frozen=True)
class Description(Rule):
    """A rule that describes a set of rows.

    Attributes:
        precision: Of the rows that pass, the share that are in the set.
        recall: Of the rows in the set, the share that pass.
    """

    precision: float
    recall: float


def describe(table: Table, chosen: Array, *, length: int = 3) -> Description:
    """The rule of at most `length` conditions that best tells the chosen rows from the rest, by F1.

    `chosen` has one boolean a row. Precision and recall are counted on these same rows.
    """
    frame, chosen = as_frame(table), as_vector(chosen, "chosen")
    check_count("length", length)
    if chosen.dtype != bool or len(chosen) != len(frame):
        raise GlassworkError(f"chosen must hold one True or False for each of the {len(frame):,} rows.")
    return describe_in(Pool.of(frame), chosen, length)


def describe_in(pool: Pool, chosen: Array, length: int = 3) -> Description:
    """`describe`, with the table's conditions already made."""
    size = int(chosen.sum())
    _, best = pool.search(chosen, lambda covered, hits: 2 * hits / np.maximum(covered + size, 1), length)[0]
    passing = pool.covers(best)
    hits = int((passing & chosen).sum())
    return Description(
        pool.rule(best).conditions, float(ratio(hits, passing.sum())), float(ratio(hits, size))
    )


def _candidates(cells: pd.Series, gaps: Array) -> Iterator[tuple[Condition, Array]]:
    """Conditions worth trying on a column, each with the cells that pass it, gaps aside."""
    name, kind = str(cells.name), kind_of(cells)
    with_gaps = (False, True) if gaps.any() else (False,)
    if gaps.any():
        yield Condition(name, levels=(), missing=True), gaps
        yield Condition(name), ~gaps
    if kind in ("number", "date"):
        for cut in _cuts(np.sort(as_numbers(cells)[~gaps]), cells.dtype):
            within = Condition(name, high=cut).passes(cells)
            for missing in with_gaps:
                yield Condition(name, high=cut, missing=missing), within
                yield Condition(name, low=cut, missing=missing), ~within
        return
    codes, levels = pd.factorize(cells)
    if kind == "text":
        bags = [*map(words_of, levels.tolist()), frozenset()]
        for word, _ in Counter(word for bag in bags for word in sorted(bag)).most_common(_WORDS):
            found = np.array([word in bag for bag in bags])[codes]
            yield Condition(name, word=word), found
            yield Condition(name, word=word, negated=True, missing=with_gaps[-1]), ~found
        return
    common = np.argsort(-np.bincount(codes[~gaps]), kind="stable")[:_LEVELS]
    for code, level in zip(common, levels[common].tolist(), strict=True):
        yield Condition(name, levels=(level,)), codes == code
        if len(levels) > 2 or gaps.any():
            yield Condition(name, levels=(level,), negated=True, missing=with_gaps[-1]), codes != code
    # Among few levels, naming two reads better than ruling out the others one by one.
    for pair in combinations(common.tolist() if 3 < len(levels) <= _PAIRED_LEVELS else [], 2):
        yield Condition(name, levels=tuple(levels[list(pair)].tolist())), np.isin(codes, pair)


def _cuts(ordered: Array, dtype: object) -> list[object]:
    distinct = np.unique(ordered)
    if len(distinct) <= _CUTS:
        edges = distinct
    else:
        # The roundest number between each pair of quantiles, with finer steps in the tails.
        shares = (1 - np.cos(np.linspace(0, np.pi, _CUTS + 2))) / 4 + np.linspace(0, 0.5, _CUTS + 2)
        edges = np.unique(ordered[np.round(shares * (len(ordered) - 1)).astype(int)])
    return [cut_between(low, high, dtype) for low, high in pairwise(edges)]
