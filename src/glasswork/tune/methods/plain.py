"""Methods that need no model of the scores."""

import math
from collections.abc import Iterator
from itertools import islice

from glasswork.core.errors import GlassworkError
from glasswork.tune.engine import Candidate, Engine
from glasswork.tune.estimators import Params
from glasswork.tune.problem import Problem
from glasswork.tune.space import Axis, Space, combinations
from glasswork.tune.trial import Trial

#: Pruning looks only at earlier rounds, so these are short. Otherwise long ones share more work.
_PRUNING_ROUND, _OPEN_ROUND, _LONG_ROUND = 6, 64, 4096


def _in_rounds(engine: Engine, points: Iterator[Params], endless: bool = False) -> list[Trial]:
    size = _PRUNING_ROUND if engine.prunes else _OPEN_ROUND if endless else _LONG_ROUND
    trials: list[Trial] = []
    while batch := list(islice(points, int(min(size, engine.limit - len(engine.trials))))):
        trials += engine.run(map(Candidate, batch))
    return trials


class Grid:
    """Every combination, in GridSearchCV's order."""

    def length(self, problem: Problem, space: Space) -> float:
        for branch in space.branches:
            combinations(branch)
        return space.size

    def explore(self, engine: Engine, space: Space, seed: int) -> None:
        _in_rounds(engine, space.grid())


class Random:
    """Distinct random points."""

    def length(self, problem: Problem, space: Space) -> float:
        return math.inf

    def explore(self, engine: Engine, space: Space, seed: int) -> None:
        _in_rounds(engine, space.draws(seed), endless=math.isinf(engine.limit))


class Stagewise:
    """A grid over one group of parameters after another, each starting from the best so far.

    A list of dicts gives the groups; one dict is searched a parameter at a time.
    """

    def _stages(self, space: Space) -> list[dict[str, Axis]]:
        stages = space.written
        if len(stages) == 1:
            stages = [{name: axis} for name, axis in stages[0].items()]
        rest = [name for name in space.embedded if not any(name in stage for stage in stages)]
        return [*stages, *({name: space.embedded[name]} for name in rest)] or [{}]

    def length(self, problem: Problem, space: Space) -> float:
        sizes = []
        for stage in self._stages(space):
            for name, axis in stage.items():
                if axis.levels is None:
                    raise GlassworkError(f"A stage tries every value, so give {name!r} a list or a step.")
            sizes.append(math.prod(len(axis.levels or ()) for axis in stage.values()))
        return sum(sizes)

    def explore(self, engine: Engine, space: Space, seed: int) -> None:
        own = engine.problem.estimator.get_params(deep=True) | space.defaults
        stages = self._stages(space)
        # Spelling out the values that later stages start from lets a repeat of them be recognised.
        start = {name: own[name] for stage in stages for name in stage if name in own}
        for stage in stages:
            best = start | next((trial.params for trial in engine.ranked()), {})
            _in_rounds(engine, (space.active(best | params) for params in combinations(stage)))
