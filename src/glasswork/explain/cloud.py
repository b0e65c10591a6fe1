"""Asking a model about made-up rows that lie close together."""

from dataclasses import dataclass, replace

from glasswork.core.model import Model, Structure
from glasswork.core.types import Array
from glasswork.models.calling import Function, call_structure
from glasswork.trees import Forest


@dataclass(frozen=True)
class CloudForest:
    """An engine that gives what `forest` gives, several times faster when the rows are alike."""

    forest: Forest
    n_jobs: int

    def raw(self, matrix: Array) -> Array:
        return self.forest.raw(matrix, self.n_jobs, alike=True)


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
