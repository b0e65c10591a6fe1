"""A forest's predictions for many rows at once, 64 rows to a machine word.

Rows go down a tree as one set of bits: a split is an AND with the set of rows below its threshold, and branches
that no row enters are skipped. That pays where many rows share a path: in small trees, or when the rows are alike.
"""

import numpy as np

from glasswork.core.jit import inline, kernel
from glasswork.core.types import Array
from glasswork.trees.forest import Splits
from glasswork.trees.walk import goes_left

_WORDS, _BUCKETS = 32, 128
#: The most rows in one call.
ROWS = 64 * _WORDS
_ONE, _SIX, _LAST = np.uint64(1), np.uint64(6), np.uint64(63)


@inline
def _bucket(cell: float, least: float, scale: float) -> np.uint64:
    """Never falls as the cell rises, so only rows in a threshold's own bucket need comparing with it."""
    return np.uint64(min(max((cell - least) * scale + 1.0, 0.0), _BUCKETS - 1.0))


@kernel
def _index(cells: Array, below: Array, starts: Array, members: Array, ranges: Array) -> bool:
    """Sort one column into buckets. `below[b]` is the rows in earlier buckets, and `below[-1]` the gaps.

    Returns whether each bucket holds one value only, as it does for the codes of a category.
    """
    least, most = np.inf, -np.inf
    for cell in cells:
        if abs(cell) < 1e300:
            least, most = min(least, cell), max(most, cell)
    least, scale = (least, (_BUCKETS - 2) / (most - least)) if most - least > 1e-300 else (0.0, 1.0)
    ranges[0], ranges[1] = least, scale
    below[:], starts[:] = 0, 0
    buckets = np.empty(len(cells), np.uint8)
    for row in range(len(cells)):
        buckets[row] = bucket = (
            _bucket(cells[row], least, scale) if cells[row] == cells[row] else np.uint64(_BUCKETS)
        )
        below[bucket + _ONE, np.uint64(row) >> _SIX] |= _ONE << (np.uint64(row) & _LAST)
        starts[bucket] += 1
    for earlier in range(_BUCKETS):
        for word in range(_WORDS):
            below[earlier + 1, word] |= below[earlier, word]
        starts[earlier + 1] += starts[earlier]
    for row in range(len(cells)):
        starts[buckets[row]] -= 1
        members[starts[buckets[row]]] = row
    for row in range(len(cells)):
        if buckets[row] < _BUCKETS and cells[row] != cells[members[starts[buckets[row]]]]:
            return False
    return True


@kernel
def add_crowd_values(splits: Splits, value: Array, output: Array, columns: Array, raw: Array) -> None:
    """Add each row's leaf values to `raw`, outputs × `ROWS`. `columns` is columns × rows, at most `ROWS` of them."""
    count, rows = columns.shape
    # Only the columns that a split reads are indexed, so the rest of this memory is never touched.
    below = np.empty((count, _BUCKETS + 2, _WORDS), np.uint64)
    starts, members = np.empty((count, _BUCKETS + 1), np.uint16), np.empty((count, rows), np.uint16)
    ranges, indexed, coded = np.empty((count, 2)), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    everyone, left = np.zeros(_WORDS, np.uint64), np.empty(_WORDS, np.uint64)
    for position in range(rows):
        everyone[position >> 6] |= _ONE << np.uint64(position & 63)
    # No two nodes on the stack share a row, and none is empty.
    nodes, reaching = np.empty(rows + 1, np.uint32), np.empty((rows + 1, _WORDS), np.uint64)
    for tree in range(len(output)):
        top, nodes[0] = 0, splits.start[tree]
        for word in range(_WORDS):
            reaching[0, word] = everyone[word]
        while top >= 0:
            at = np.uint64(top)
            node = nodes[at]
            if splits.child[node] == node:
                for part in range(value.shape[1]):
                    amount, target = value[node, part], np.uint64(output[tree] + part)
                    for word in range(_WORDS if amount != 0 else 0):
                        bits, first = reaching[at, word], np.uint64(64 * word)
                        if bits:
                            # All 64 at once, in vector instructions, beats finding the set ones.
                            for lane in range(64):
                                raw[target, first + np.uint64(lane)] += (
                                    amount if (bits >> np.uint64(lane)) & _ONE else 0.0
                                )
                top -= 1
                continue
            column, threshold = splits.feature[node], splits.threshold[node]
            if not indexed[column]:
                coded[column] = _index(
                    columns[column], below[column], starts[column], members[column], ranges[column]
                )
                indexed[column] = True
            gaps = np.uint64(0) - np.uint64(splits.missing_left[node])
            if threshold != threshold and coded[column]:
                # A bucket's first row speaks for it. Each change of side flips all the rows before it.
                for word in range(_WORDS):
                    left[word] = below[column, _BUCKETS + 1, word] & gaps
                member, side = np.uint64(0), False
                while member < starts[column, _BUCKETS]:
                    cell = columns[column, members[column, member]]
                    bucket = _bucket(cell, ranges[column, 0], ranges[column, 1])
                    member, flips = (
                        np.uint64(starts[column, bucket + _ONE]),
                        goes_left(splits, node, cell) != side,
                    )
                    for word in range(_WORDS if flips else 0):
                        left[word] ^= below[column, bucket, word]
                    side ^= flips
                for word in range(_WORDS if side else 0):
                    left[word] ^= below[column, _BUCKETS, word]
            elif threshold != threshold:
                left[:] = 0
                for row in range(rows):
                    left[row >> 6] |= np.uint64(goes_left(splits, node, columns[column, row])) << np.uint64(
                        row & 63
                    )
            else:
                bucket = _bucket(threshold, ranges[column, 0], ranges[column, 1])
                last = np.uint64(starts[column, bucket + _ONE])
                if coded[column] and last > starts[column, bucket]:
                    bucket += np.uint64(columns[column, members[column, last - _ONE]] <= threshold)
                for word in range(_WORDS):
                    left[word] = below[column, bucket, word] | (below[column, _BUCKETS + 1, word] & gaps)
                for place in range(starts[column, bucket], 0 if coded[column] else np.int64(last)):
                    own = np.uint64(members[column, np.uint64(place)])
                    left[own >> _SIX] |= np.uint64(columns[column, own] <= threshold) << (own & _LAST)
            any_left = any_right = np.uint64(0)
            for word in range(_WORDS):
                left[word] &= reaching[at, word]
                any_left |= left[word]
                any_right |= left[word] ^ reaching[at, word]
            nodes[at] = splits.child[node] + np.uint32(any_right != 0)
            if any_left and any_right:
                top, nodes[at + _ONE] = top + 1, splits.child[node]
                for word in range(_WORDS):
                    reaching[at, word] ^= left[word]
                for word in range(_WORDS):
                    reaching[at + _ONE, word] = left[word]
