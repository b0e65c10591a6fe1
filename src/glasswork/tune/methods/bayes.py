"""Methods that model the scores so far."""

import math
from dataclasses import dataclass

from glasswork.core.errors import check_count
from glasswork.tune.engine import Engine
from glasswork.tune.problem import Problem
from glasswork.tune.space import Space


@dataclass(frozen=True)
class _Guided:
    batch: int = 2

    def length(self, problem: Problem, space: Space) -> float:
        check_count("batch", self.batch)
        return math.inf


@dataclass(frozen=True)
class Bayes(_Guided):
    """Expected improvement under a Gaussian process. A conditional space goes to `TPE`.

    Args:
        batch: Candidates a round. Their folds run side by side, so raise it for a large cluster.
    """

    def explore(self, engine: Engine, space: Space, seed: int) -> None:
        from glasswork.tune.methods.improvement import explore

        explore(engine, space, seed, self.batch)


@dataclass(frozen=True)
class TPE(_Guided):
    """Optuna's tree-structured Parzen estimator, which suits parameters that exist only under others.

    Args:
        batch: Candidates a round.
    """

    def explore(self, engine: Engine, space: Space, seed: int) -> None:
        from glasswork.tune.methods.parzen import explore

        explore(engine, space, seed, self.batch)
