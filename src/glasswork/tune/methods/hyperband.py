"""Hyperband (Li et al., 2018): many candidates with little training, and more for the best of them."""

import math
from dataclasses import dataclass
from itertools import count, islice
from numbers import Integral

from glasswork.core.errors import GlassworkError, check_count, unknown
from glasswork.tune.engine import Candidate, Engine
from glasswork.tune.estimators import Params
from glasswork.tune.evaluate import Effort
from glasswork.tune.problem import Problem
from glasswork.tune.space import Space
from glasswork.tune.trial import Trial

ROWS = "rows"
_DEFAULT_RUNGS = 4
_LEAST_ROWS = 40


@dataclass(frozen=True)
class Hyperband:
    """Brackets of successive halving, from the boldest to plain random search. Each rung of a candidate is a trial.

    Args:
        resource: The parameter that counts effort, or "rows" for the amount of training data. By default a
            resumable estimator's own (which then goes on training when promoted), else its number of trees,
            else rows.
        least: The smallest effort; by default a 27th of the most.
        most: The full effort; by default the estimator's present value.
        factor: One in so many is promoted, with that many times the effort.
    """

    resource: str | None = None
    least: int | None = None
    most: int | None = None
    factor: int = 3

    def _rungs(self, problem: Problem, space: Space) -> tuple[str, list[int]]:
        """The resource's name, and its amount on each rung of the longest bracket."""
        check_count("factor", self.factor, least=2)
        estimator, own = problem.estimator, problem.estimator.get_params(deep=True)
        searched = {name: axis for branch in space.branches for name, axis in branch.items()}
        name = self.resource
        if name is None and hasattr(estimator, "resource_param"):
            name = estimator.resource_param()
        last_step = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
        counters = (last_step + key for key in ("epochs", "n_estimators"))
        name = name or next((key for key in counters if isinstance(own.get(key), Integral)), ROWS)
        if name != ROWS and name not in own:
            raise unknown("parameter", name, [*own, ROWS])
        rows = min(len(train) for train, _ in problem.splits)
        present = max(searched[name].levels or [0]) if name in searched else own.get(name, rows)
        most = present if self.most is None else self.most
        check_count(f"The most {name} for Hyperband", most)
        floor = min(_LEAST_ROWS, most) if name == ROWS else 1
        least = max(floor, most / self.factor ** (_DEFAULT_RUNGS - 1)) if self.least is None else self.least
        if not 1 <= least <= most or (name == ROWS and most > rows):
            raise GlassworkError(
                f"Hyperband needs 1 ≤ least ≤ most {name} that there are; got {least} and {most}."
            )
        steps = int(math.log(most / least, self.factor) + 1e-9)
        return name, [round(most / self.factor**step) for step in range(steps, -1, -1)]

    def _brackets(self, rungs: int) -> list[list[int]]:
        """For each bracket, how many candidates stand on each of its rungs."""
        starts = [
            (depth, math.ceil(rungs / (depth + 1) * self.factor**depth)) for depth in reversed(range(rungs))
        ]
        return [[max(1, first // self.factor**rung) for rung in range(depth + 1)] for depth, first in starts]

    def length(self, problem: Problem, space: Space) -> float:
        return sum(map(sum, self._brackets(len(self._rungs(problem, space)[1]))))

    def explore(self, engine: Engine, space: Space, seed: int) -> None:
        name, amounts = self._rungs(engine.problem, space)
        estimator = engine.problem.estimator
        resumes = hasattr(estimator, "resume") and estimator.resource_param() == name
        rows = min(len(train) for train, _ in engine.problem.splits)

        def candidate(params: Params, ladder: list[int], parent: Trial | None) -> Candidate:
            progress = ladder[-1] / amounts[-1]
            if name == ROWS:
                return Candidate(params, Effort(share=ladder[-1] / rows), progress)
            return Candidate(
                params | {name: ladder[-1]}, Effort(1.0, tuple(ladder) * resumes), progress, parent
            )

        # A trial count beyond one pass through the brackets buys further passes.
        for sweep in (
            count()
            if math.isfinite(engine.limit) and engine.limit > self.length(engine.problem, space)
            else [0]
        ):
            before = len(engine.trials)
            for bracket, sizes in enumerate(self._brackets(len(amounts))):
                ladder = amounts[bracket:]
                points = islice(space.draws(seed, sweep, bracket), sizes[0])
                trials = engine.run(candidate(params, ladder[:1], None) for params in points)
                for rung, size in enumerate(sizes[1:], 2):
                    promoted = engine.ranked(list(dict.fromkeys(trials)))[:size]
                    trials = engine.run(candidate(trial.params, ladder[:rung], trial) for trial in promoted)
            if len(engine.trials) == before:
                return
