"""A row's paths through trees, read back as conditions on the user's own columns."""

import numpy as np
import pandas as pd

from glasswork.core.model import Model
from glasswork.core.types import Array
from glasswork.explain.conditions import Condition, separating
from glasswork.explain.neighbourhood import Draw, Neighbourhood
from glasswork.explain.question import usable_structure
from glasswork.explain.subgroups import Pool, pack
from glasswork.trees import Forest, read

#: The conditions, and each distinct path as positions among them.
Paths = tuple[Pool, list[Array]]
_MOST_TREES, _MOST_DEPTH = 150, 12


def own_paths(model: Model, region: Neighbourhood, draw: Draw) -> Paths | None:
    """The row's paths in the model's trees, if it has any that part the region."""
    terms = [term for term in usable_structure(model, draw.frame).terms if isinstance(term.engine, Forest)]
    reader = _PathReader(draw.frame)
    for term in terms:
        reader.read(
            term.engine,
            term.encode(region.row),
            term.encode(draw.frame),
            term.source,
            _MOST_TREES // len(terms) + 1,
        )
    return reader.result() if reader.paths else None


def fitted_paths(region: Neighbourhood, draw: Draw, same: Array, seed: int) -> Paths:
    """The row's paths in a small forest that is fitted to the model's decisions."""
    from sklearn.ensemble import RandomForestClassifier

    fitted = RandomForestClassifier(
        24,
        max_depth=6,
        max_features=0.4,
        max_samples=min(len(same), 1500),
        min_samples_leaf=5,
        random_state=seed,
    ).fit(draw.design, same)
    reader = _PathReader(draw.frame)
    reader.read(read(fitted), np.zeros((1, len(region.source))), draw.design, region.source, _MOST_TREES)
    # The design matrix knows nothing of words, so the plain tests that the row passes join the pool.
    plain = Pool.of(draw.frame.iloc[:, np.unique(region.source[len(region.moving) :])])
    for position, condition in enumerate(plain.conditions):
        if (inside := plain.covers([position]))[0]:
            reader.add(condition, pack(inside))
    return reader.result()


class _PathReader:
    def __init__(self, frame: pd.DataFrame) -> None:
        self._columns = [cells for _, cells in frame.items()]
        self._conditions: list[Condition] = []
        self._bits: list[Array] = []
        #: From a column and the samples that go the row's way, to the condition's position.
        self._known: dict[tuple[int, bytes], int | None] = {}
        self.paths: dict[tuple[int, ...], None] = {}

    def read(self, forest: Forest, row: Array, matrix: Array, source: Array, most: int) -> None:
        own, columns = forest.cells(row)[0], forest.cells(matrix).T.copy()
        # A booster's first trees carry its main effects; a forest's are as good as any.
        first = np.arange(forest.trees) < most * 0.5
        spaced = np.arange(forest.trees) % max(1, 2 * forest.trees // most) == 0
        for node in forest.start[:-1][first | spaced].tolist():
            path = set()
            for _ in range(_MOST_DEPTH):
                if forest.child[node] == node:
                    break
                column = forest.feature[node]
                left = bool(_go_left(forest, node, own[column : column + 1])[0])
                path.add(self._position(int(source[column]), _go_left(forest, node, columns[column]) == left))
                node = int(forest.child[node]) + (not left)
            if found := sorted(position for position in path if position is not None):
                self.paths[tuple(found)] = None

    def add(self, condition: Condition, bits: Array) -> int:
        self._conditions.append(condition)
        self._bits.append(bits)
        return len(self._bits) - 1

    def result(self) -> Paths:
        return Pool(self._conditions, self._bits, len(self._columns[0])), [
            np.array(path) for path in self.paths
        ]

    def _position(self, feature: int, inside: Array) -> int | None:
        bits = pack(inside)
        key = (feature, bits.tobytes())
        if key not in self._known:
            # The first sample is the row itself, so the rounded condition is sure to admit it.
            condition = separating(self._columns[feature], inside)
            self._known[key] = None if condition is None else self.add(condition, bits)
        return self._known[key]


def _go_left(forest: Forest, node: int, cells: Array) -> Array:
    threshold = forest.threshold[node]
    left = np.isin(cells, forest.categories(node)) if np.isnan(threshold) else cells <= threshold
    return left | np.isnan(cells) if forest.missing_left[node] else left
