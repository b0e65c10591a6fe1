"""Asking a model about made-up rows that lie close together."""

from dataclasses import dataclass, replace

import numpy as np

from glasswork.core.model import Model, Structure
from glasswork.core.parallel import map_blocks
from glasswork.core.types import Array
from glasswork.models.calling import Function, call_structure
from glasswork.trees import Forest


@dataclass(frozen=True)
class CloudForest:
    """An engine that gives what `forest` gives, several times faster when the rows are alike."""

    forest: Forest
    n_jobs: int

    def raw(self, matrix: Array) -> Array:
        from glasswork.explain.cloud_kernel import ROWS, add_cloud_values

        forest = self.forest

        def block(rows: slice) -> Array:
            columns = np.array(matrix[rows].T, dtype=float, order="C")
            if not np.isnan(forest.gap_marker).all():
                columns[columns == forest.gap_marker[:, None]] = np.nan
            raw = np.repeat(forest.offset[:, None], ROWS, axis=1)
            add_cloud_values(forest.splits, forest.value, forest.output, columns, raw)
            return raw[:, : columns.shape[1]].T

        return np.concatenate(map_blocks(block, len(matrix), self.n_jobs, ROWS))


def cloud_function(model: Model, n_jobs: int, only: Array | None = None) -> Function:
    """`model.function`, for rows that lie close together; with `only`, a one-hot vector, that output alone."""
    outputs = slice(None) if only is None else only > 0
    structure = model.structure
    if structure is None or not any(isinstance(term.engine, Forest) for term in structure.terms):
        return lambda frame: model.function(frame)[:, outputs]
    holds, kept = structure.holds, outputs
    if only is not None and structure.link == "identity" and len(structure.terms) == 1:
        (term,) = structure.terms
        forest = term.engine.project(only if term.weight is None else term.weight @ only)
        offset = (structure.offset * only).sum()
        structure, kept = Structure((replace(term, engine=forest, weight=None),), offset=offset), slice(None)
    terms = tuple(
        replace(term, engine=CloudForest(term.engine, n_jobs)) if isinstance(term.engine, Forest) else term
        for term in structure.terms
    )
    fast = call_structure(replace(structure, terms=terms))
    return lambda frame: (
        fast(frame)[:, kept] if holds is None or holds(frame) else model.function(frame)[:, outputs]
    )
