"""Bayesian search: the candidates with the greatest expected improvement under a Gaussian process."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import ndtr

from glasswork import gp
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.tune.engine import Candidate, Engine
from glasswork.tune.estimators import Params, params_key
from glasswork.tune.pruning import LEAST_COMPLETE
from glasswork.tune.space import Space

_SPREAD_OUT, _NEARBY = 128, 384
#: The process is conditioned on at most this many trials, so that a long search does not slow down.
_MOST_ROWS = 200


def explore(engine: Engine, space: Space, seed: int, batch: int) -> None:
    surface = _Surface(space)
    if not surface.axes:
        engine.run([Candidate({})])
        return
    random = generator(seed, "bayes")
    tried = np.empty((0, len(surface.axes)))
    opening = list(_new(surface, _first_positions(len(surface.axes), random), engine, set()))
    # The first few are enough to prune the rest by.
    engine.run(Candidate(params) for _, params in opening[: LEAST_COMPLETE + 1])
    chosen = opening
    while chosen:
        engine.run(Candidate(params) for _, params in chosen)
        tried = np.vstack([tried, *(position for position, _ in chosen)])
        chosen = _next_round(surface, tried, engine, batch, random)
    # Only a nearly exhausted finite space gets here.
    rest = space.grid() if space.size < np.inf else space.draws(seed)
    while left := list(islice((params for params in rest if not engine.has_tried(params)), batch)):
        engine.run(map(Candidate, left))


def _first_positions(dimensions: int, random: np.random.Generator) -> Array:
    """The centre, then a Latin hypercube."""
    count = min(dimensions + 3, 11)
    strata = random.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
    return np.vstack([np.full(dimensions, 0.5), (strata + random.random(strata.shape)) / count])


class _Surface:
    """The space as the unit cube, and the model of the loss over it."""

    def __init__(self, space: Space) -> None:
        self.space, self.axes = space, list(space.branches[0].values())
        self._process: gp.GaussianProcess | None = None
        self._tuned_on = 0

    def features(self, positions: Array) -> Array:
        """An ordered axis is one column, and an unordered one has a column for each level."""
        columns = []
        for axis, along in zip(self.axes, positions.T, strict=True):
            levels = 0 if axis.ordered else len(axis.levels or ())
            snapped = axis.snap(along)
            columns.append(np.eye(levels)[(snapped * levels).astype(int)] if levels else snapped)
        return np.column_stack(columns)

    def model(self, features: Array, losses: Array, seen: int) -> gp.GaussianProcess:
        """Hyperparameters move little from round to round, so they are tuned as the trials grow by a fifth."""
        if self._process is None or seen >= 1.2 * self._tuned_on:
            self._process, self._tuned_on = gp.fit(features, losses, steps=15), seen
            return self._process
        return self._process.condition(features, losses)


def _new(
    surface: _Surface, positions: Array, engine: Engine, taken: set[str]
) -> Iterator[tuple[Array, Params]]:
    """The positions whose points have been neither tried nor taken."""
    for position in positions:
        params = surface.space.point(position)
        if (key := params_key(params)) not in taken and not engine.has_tried(params):
            taken.add(key)
            yield position, params


def _warped(losses: Array) -> Array:
    """Failures count as the worst, and a logarithm keeps very bad trials from flattening the good ones."""
    known = np.isfinite(losses)
    if not known.any():
        return np.zeros(len(losses))
    excess = np.where(known, losses, losses[known].max()) - losses[known].min()
    typical = np.median(excess[excess > 0]) if excess.any() else 1.0
    return np.log(excess / typical + 0.5) + ~known


def _next_round(
    surface: _Surface, tried: Array, engine: Engine, batch: int, random: np.random.Generator
) -> list[tuple[Array, Params]]:
    losses = _warped(engine.losses(engine.trials))
    order = np.argsort(losses, kind="stable")
    if len(order) > _MOST_ROWS:
        half = _MOST_ROWS // 2
        order = np.concatenate([order[:half], random.choice(order[half:], half, replace=False)])
    tried, losses = tried[order], losses[order]
    features = surface.features(tried)
    process = surface.model(features, losses, len(engine.trials))
    pool = _pool(tried[:3], random)
    pool_features = surface.features(pool)
    best = process.raw(features).min()
    chosen: list[tuple[Array, Params]] = []
    taken: set[str] = set()
    while len(chosen) < batch:
        if chosen:
            # Believing the model about the last pick sends the next one elsewhere.
            picked = surface.features(chosen[-1][0][None])
            features, losses = np.vstack([features, picked]), np.append(losses, process.raw(picked))
            process, best = process.condition(features, losses), min(best, losses[-1])
        gain = expected_improvement(*process.predict(pool_features), best)
        if (pick := next(_new(surface, pool[np.argsort(-gain, kind="stable")], engine, taken), None)) is None:
            break
        chosen.append(pick)
    return chosen


def _pool(leaders: Array, random: np.random.Generator) -> Array:
    """Points all over the cube, and at short and long steps from the leaders along some of the axes."""
    shape = _NEARBY, leaders.shape[1]
    steps = random.normal(size=shape) * 0.02 * 20 ** random.random((_NEARBY, 1))
    moved = random.random(shape) < max(0.6, 1 / shape[1])
    nearby = leaders[random.integers(len(leaders), size=_NEARBY)] + steps * moved
    # Steps bounce off the walls. Clipping would pile points there, where the model is always least sure.
    inside = np.abs((nearby + 1) % 2 - 1)
    return np.vstack([random.random((_SPREAD_OUT, shape[1])), inside[moved.any(axis=1)]])


def expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    """E[max(best − loss, 0)] for a normal loss."""
    deviation = np.maximum(deviation, 1e-12)
    lead = (best - mean) / deviation
    return deviation * (lead * ndtr(lead) + np.exp(-0.5 * lead**2) / np.sqrt(2 * np.pi))
