"""The way to each kind of term's contributions: trees, additive models, and everything else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.model import Model, Term
from glasswork.core.parallel import blocks
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.explain.coalitions import Enumeration, KernelSample
from glasswork.explain.question import Mixer, usable_structure
from glasswork.models.calling import Opaque
from glasswork.trees import Forest
from glasswork.trees.build import sum_by_source

_MOST_ENUMERATED = 12
# Past this many model runs for one row, the background is thinned, though never below the next figure.
_MOST_RUNS, _LEAST_BACKGROUND = 2**20, 100
# Rows enough to pay for the trees' tables, and few enough to stay in the cache.
_MOST_ROWS, _MOST_CELLS = 8192, 2**21

#: From rows, and an array for their interactions or None, to rows × players: values, and variances if sampled.
Solver = Callable[[pd.DataFrame, Any], tuple[Array, Array | None]]


@dataclass(frozen=True)
class Route:
    """How to explain one term: `solve` takes up to `rows` rows, and its values add up to the term less `base`."""

    players: Array
    base: float
    solve: Solver
    rows: int
    threads: bool = True
    sampled: str = ""


@dataclass(frozen=True)
class Options:
    """`given` says that the caller passed the background, where otherwise it came with the model."""

    method: str
    background: pd.DataFrame | None
    given: bool
    samples: int | None
    seed: int
    pairs: bool


def needs_background(model: Model, frame: pd.DataFrame) -> bool:
    """Whether contributions for these rows would have nothing to compare with."""
    engines = [term.engine for term in usable_structure(model, frame).terms]
    return model.background is None and not all(
        isinstance(one, Forest) and one.cover is not None for one in engines
    )


def find_route(term: Term, weights: Array, rows: int, options: Options, number: int) -> Route:
    if isinstance(term.engine, Forest):
        return _through_trees(term, weights, rows, options)
    if options.background is None:
        raise GlassworkError(
            "Contributions compare a row with typical ones, and this model holds none. "
            "Pass background=, such as 100 training rows."
        )
    if hasattr(term.engine, "parts"):
        return _through_parts(term, weights, options.background)
    return _through_mixtures(term, weights, options.background, options, number)


def _block_rows(term: Term, pairs: bool = False) -> int:
    return int(np.clip(_MOST_CELLS // len(term.source) ** (1 + pairs), 128, _MOST_ROWS))


def _through_trees(term: Term, weights: Array, rows: int, options: Options) -> Route:
    from glasswork.trees.explainer import TreeExplainer

    explainer = TreeExplainer.of(term.engine, weights, np.asarray(term.source))
    players, background, size = explainer.players, options.background, _block_rows(term, options.pairs)
    if not explainer.forest.trees:
        return Route(
            players, explainer.mean, lambda part, _: (np.zeros((len(part), len(players))), None), size
        )
    if background is None and term.engine.cover is None:
        raise GlassworkError(
            "These trees do not record how many rows reached each node. Pass background=, such as 100 training rows."
        )
    if options.method == "path":
        if background is not None and (options.given or term.engine.cover is None):
            explainer = explainer.recounted(term.encode(background))
        return Route(players, explainer.mean, lambda part, _: (explainer.path(term.encode(part)), None), size)
    if background is None:
        explainer.prepare()
        return Route(
            players,
            explainer.mean,
            lambda part, pairs: (explainer.shap(term.encode(part), pairs), None),
            size,
        )
    comparison, batch = explainer.against(term.encode(background)), min(rows, size)
    return Route(
        players,
        comparison.mean,
        lambda part, pairs: (comparison.shap(term.encode(part), batch, pairs), None),
        size,
    )


def _through_parts(term: Term, weights: Array, background: pd.DataFrame) -> Route:
    """In an additive model a column earns its own part, less that part's mean over the background."""
    players, source = np.unique(term.source, return_inverse=True)
    size = _block_rows(term)

    def parts(rows: pd.DataFrame) -> Array:
        return sum_by_source(term.engine.parts(term.encode(rows)) @ weights, source, len(players))

    typical = sum(parts(background.iloc[rows]).sum(axis=0) for rows in blocks(len(background), size)) / len(
        background
    )
    base = float(np.sum(typical) + term.engine.intercept @ weights)
    return Route(players, base, lambda part, _: (parts(part) - typical, None), size)


def _through_mixtures(
    term: Term, weights: Array, background: pd.DataFrame, options: Options, number: int
) -> Route:
    players, rng = np.unique(term.source), generator(options.seed, "coalitions", number)
    plan = _plan(len(players), options, rng)
    notes = [f"KernelSHAP on {len(plan.masks):,} coalitions"] if isinstance(plan, KernelSample) else []
    if len(background) > (most := max(_LEAST_BACKGROUND, _MOST_RUNS // len(plan.masks))):
        notes.append(f"{most:,} of the {len(background):,} background rows")
        background = background.iloc[np.sort(rng.choice(len(background), most, replace=False))]
    kept = np.zeros((len(plan.masks), background.shape[1]), bool)
    kept[:, players] = plan.masks
    base = float((term.engine.raw(term.encode(background)) @ weights).mean())

    def solve(part: pd.DataFrame, pairs: Any) -> tuple[Array, Array | None]:
        mixer, worth = Mixer(term, part, background), np.empty(len(part) * len(kept))
        others = np.arange(len(background))
        for chunk in blocks(len(worth), max(1, mixer.room // len(others))):
            row, coalition = np.divmod(np.arange(chunk.start, chunk.stop), len(kept))
            worth[chunk] = (mixer.raw(row[:, None], others, kept[coalition, None]) @ weights).mean(axis=1)
        if not np.isfinite(worth).all():
            raise GlassworkError(
                "The model gave NaN or infinity for some mixtures of these rows and the background. "
                "Check both for gaps and for values that it cannot take."
            )
        by_row = worth.reshape(len(part), -1)
        if pairs is not None and isinstance(plan, Enumeration):
            plan.add_pairs(by_row, pairs)
        return plan.solve(by_row)

    rows = max(1, 2**18 // (len(kept) * len(background)))
    # Other people's code may not be safe in threads.
    return Route(players, base, solve, rows, not isinstance(term.engine, Opaque), " and ".join(notes))


def _plan(players: int, options: Options, rng: np.random.Generator) -> Enumeration | KernelSample:
    if 2**players <= (options.samples or 2**_MOST_ENUMERATED) or players < 4:
        return Enumeration(players)
    if options.pairs:
        raise GlassworkError(
            f"Interactions of a model that is not trees or linear need all {2**players:,} coalitions of its {players} "
            "features. Pass samples= of that many if you can wait, or use dependence on a pair of features."
        )
    samples = options.samples or 1024 + 4 * players
    if samples < 4 * players:
        raise GlassworkError(f"samples must be at least {4 * players}, four for each feature; got {samples}.")
    return KernelSample(players, samples, rng)
