"""Exact SHAP where an absent player takes its value from background rows: interventional TreeSHAP.

Take the row, one background row and a leaf. Let the row fail the splits of n players on the leaf's path, and the
background row those of b players. If both fail the same player, no mixture of the two reaches the leaf. Otherwise,
with B = b! n! / (b + n)!, each of the b earns value · B / b, and each of the n loses value · B / n.
"""

# To numba, integers of every width are integers.
# mypy: disable-error-code="arg-type, assignment"

from typing import Any, NamedTuple

import numpy as np

from glasswork.core.jit import helper, kernel
from glasswork.core.types import Array
from glasswork.trees.forest import Splits
from glasswork.trees.paths import Paths
from glasswork.trees.walk import ONE, count_bits, goes_left, mark_left

#: Background rows that travel together, as two words of bits.
PARTY = 128
_NOBODY = np.uint64(0)


def shapley_weights(most: int) -> Array:
    """B / b at [b, n]. Its transpose holds B / n."""
    count = np.arange(most + 2.0)
    steps = np.ones((most + 2, most + 2))
    steps[:, 1:] = count[1:] / (count[:, None] + count[1:])
    return np.cumprod(steps, axis=1) * np.append(0, 1 / count[1:])[:, None]


@kernel
def explain_by_tables(
    splits: Splits,
    paths: Paths,
    value: Array,
    trees: Array,
    weights: Array,
    depth: int,
    most: int,
    cells: Array,
    rows: int,
    out: Array,
) -> None:
    """Add the sum over background rows to `out`, players × rows. `cells` is columns × (rows, then background).

    A row's "pattern" at a node has a bit for each player that it has failed so far. Each split above a leaf gets a
    table of credits by pattern and direction, so a row costs leaves × players on a path, whatever the background.
    """
    child, total = splits.child, cells.shape[1]
    patterns, went = np.zeros((2 * depth + 2, total), np.uint32), np.empty(total, np.bool_)
    players, stack = np.zeros(most + 1, np.uint32), np.zeros(depth + 2, np.uint32)
    credits, table = np.zeros((most + 1, 1 << most)), np.zeros((most + 1, 2 << most))
    counts, index = np.zeros(1 << most), np.zeros(rows, np.uint32)
    for tree in trees:
        stack[0] = root = splits.start[tree]
        pending = 1 if child[root] != root else 0
        while pending:
            pending -= 1
            node = stack[pending]
            level, left, slot = paths.level[node], child[node], paths.slot[node]
            here, below = 2 * level + (node > child[paths.parent[node]]), 2 * level + 2
            players[slot], bit = paths.player[node], np.uint32(1 << slot)
            mark_left(splits, node, cells, went)
            for row in range(total):
                pattern = patterns[here, row]
                patterns[below, row] = pattern if went[row] else pattern | bit
                patterns[below + 1, row] = pattern | bit if went[row] else pattern
            slots, known, leaves = np.int64(paths.distinct[left]), 1 << np.int64(paths.distinct[node]), 0
            for side in range(2):
                end = np.uint32(left + side)
                if child[end] != end:
                    stack[pending] = end
                    pending += 1
                    continue
                _fill_credits(patterns[below + side, rows:], slots, weights, counts, credits)
                # A row that goes the other way fails this split's player too.
                fails = (np.uint64(bit), _NOBODY) if side else (_NOBODY, np.uint64(bit))
                for place in range(slots):
                    for way in range(2):
                        for failed in range(known):
                            at = np.uint64(way * known + failed)
                            credit = value[end] * credits[place, np.uint64(failed) | fails[way]]
                            table[place, at] = table[place, at] + credit if leaves else credit
                leaves += 1
            if leaves:
                for row in range(rows):
                    index[row] = patterns[here, row] + (0 if went[row] else known)
                _look_up(table, index, players, slots, out)


@helper
def _fill_credits(background: Array, slots: int, weights: Array, counts: Array, credits: Array) -> None:
    """For a leaf of value 1: what the player in each slot earns, for every pattern that a row could have."""
    size = 1 << slots
    for place in range(slots + 1):
        for pattern in range(size):
            credits[place, pattern] = 0.0
    for failed in background:
        counts[failed] += 1
    for failed in background:
        count, theirs = counts[failed], np.uint64(failed)
        if count == 0:
            continue
        counts[failed] = 0
        free, b = np.uint64(size - 1) ^ theirs, count_bits(theirs)
        # The players that earn, and last the loss that all the row's failed players share.
        for place in range(slots + 1):
            if place == slots or (theirs >> np.uint64(place)) & ONE:
                own = free
                while True:  # Every subset of `free`.
                    n = count_bits(own)
                    credits[place, own] += count * (weights[n, b] if place == slots else weights[b, n])
                    if own == 0:
                        break
                    own = (own - ONE) & free
    for place in range(slots):
        for pattern in range(size):
            credits[place, pattern] -= credits[slots, pattern] * ((pattern >> place) & 1)


@helper
def _look_up(table: Array, index: Array, players: Array, slots: int, out: Array) -> None:
    for place in range(slots):
        player = players[place]
        for row in range(len(index)):
            out[player, row] += table[place, index[row]]


@kernel
def route_party(splits: Splits, paths: Paths, cells: Array) -> Array:
    """Nodes × 2 words: which background rows pass the edge into each node, and its player's edges above."""
    passes, went = np.zeros((len(splits.child), 2), np.uint64), np.empty(cells.shape[1], np.bool_)
    for node in range(len(passes)):
        left = splits.child[node]
        if paths.parent[node] == node:
            for row in range(len(went)):
                passes[node, row >> 6] |= np.uint64(1) << np.uint64(row & 63)
        if left != node:
            mark_left(splits, np.uint32(node), cells, went)
            for word in range(2):
                bits, before = _NOBODY, passes[paths.previous[node], word]
                for row in range(min(64, len(went) - 64 * word)):
                    bits |= np.uint64(went[np.uint64(64 * word + row)]) << np.uint64(row)
                passes[left, word], passes[left + ONE, word] = before & bits, before & ~bits
    return passes


#: Background rows that reach a node, mixed with the row, and have failed the same players. `theirs` and `own`
#: count the players that they and the row have failed. `account` is where this step's credit goes: 3 × player,
#: plus 1 if they failed it here, or 2 if the row did.
VISIT = np.dtype(
    [
        *[(name, np.uint64) for name in ("low", "high")],
        *[(name, np.float64) for name in ("earned", "lost")],
        *[(name, np.uint32) for name in ("node", "origin", "theirs", "own", "account")],
    ],
    align=True,
)


class Party(NamedTuple):
    """Up to PARTY background rows as `route_party` sent them, with the weights and the leaves' values."""

    passes: Array
    weights: Array
    value: Array


@helper
def _queue(visits: Array, end: int, node: int, who: Any, origin: int, failed: Any, account: int) -> int:
    """Write a visit, and keep it only if somebody is in it. That costs less than a branch."""
    visit, (low, high) = visits[np.uint64(end)], who
    visit.node, visit.low, visit.high, visit.origin, visit.account = node, low, high, origin, account
    visit.theirs, visit.own = failed
    visit.earned = visit.lost = 0.0
    return end + ((low | high) != 0)


@kernel
def explain_by_visits(
    splits: Splits,
    paths: Paths,
    party: Party,
    trees: Array,
    cells: Array,
    visits: Array,
    out: Array,
    pairs: Any,
) -> bool:
    """Add the sum over the party to `out`, rows × players, and to `pairs` unless it is None.

    It visits only the nodes that some mixture reaches, so depth and the number of players set no limit.
    Returns False if `visits` is too short.
    """
    child, passes, weights = splits.child, party.passes, party.weights
    passed, accounts = np.ones(len(child), np.bool_), np.zeros((len(cells), 3 * out.shape[1]))
    for tree in trees:
        root = splits.start[tree]
        for row in range(len(cells)):
            at, end = 0, _queue(visits, 0, root, (passes[root, 0], passes[root, 1]), 0, (0, 0), 0)
            while at < end:
                if end + 3 >= len(visits):
                    return False
                visit = visits[np.uint64(at)]
                node, low, high = visit.node, visit.low, visit.high
                theirs, own, left = np.int64(visit.theirs), np.int64(visit.own), child[node]
                if left != node:
                    went = goes_left(splits, node, cells[row, splits.feature[node]])
                    hot, cold = np.uint32(left + (not went)), np.uint32(left + went)
                    alive, account = passed[paths.previous[node]], 3 * paths.player[node]
                    passed[hot], passed[cold] = alive, False
                    # Those who turn away from the row here; nobody, if they have failed this player already.
                    away = (low & passes[cold, 0], high & passes[cold, 1])
                    along = (low ^ away[0], high ^ away[1])
                    # They can follow the row instead, unless it has failed this player too.
                    led = away if alive else (_NOBODY, _NOBODY)
                    end = _queue(visits, end, hot, along, at, (theirs, own), account)
                    end = _queue(visits, end, cold, away, at, (theirs, own + alive), account + 2 * alive)
                    end = _queue(visits, end, hot, led, at, (theirs + 1, own), account + 1)
                at += 1
            for back in range(1, end):
                visit = visits[np.uint64(end - back)]
                worth = party.value[visit.node] * np.int64(count_bits(visit.low) + count_bits(visit.high))
                earned = visit.earned + worth * weights[visit.theirs, visit.own]
                lost = visit.lost + worth * weights[visit.own, visit.theirs]
                visits[visit.origin].earned += earned
                visits[visit.origin].lost += lost
                accounts[row, visit.account] += earned if visit.account % np.uint32(3) == 1 else lost
                if pairs is not None and worth != 0:
                    _credit_pairs(visits, end - back, worth, weights, pairs[row])
    for row in range(len(cells)):
        for player in range(out.shape[1]):
            out[row, player] += accounts[row, 3 * player + 1] - accounts[row, 3 * player + 2]
    return True


@helper
def _credit_pairs(visits: Array, leaf: int, worth: float, weights: Array, pairs: Array) -> None:
    """Add the interaction of each two failed players on the way to a leaf to one of their two places."""
    b, n = np.int64(visits[leaf].theirs), np.int64(visits[leaf].own)
    one = leaf
    while one:
        two, first = np.int64(visits[one].origin), np.int64(visits[one].account)
        while two and first % 3:
            second = np.int64(visits[two].account)
            if second % 3:
                kind = first % 3 + second % 3
                weight = (
                    weights[b - 1, n] if kind == 2 else weights[n - 1, b] if kind == 4 else -weights[b, n - 1]
                )
                pairs[first // 3, second // 3] += worth * weight
            two = np.int64(visits[two].origin)
        one = np.int64(visits[one].origin)
