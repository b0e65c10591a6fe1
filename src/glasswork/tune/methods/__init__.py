"""Ways to choose the next candidates. Each proposes rounds that depend only on the seed and on earlier rounds."""

from typing import Protocol

from glasswork.core.errors import unknown
from glasswork.tune.engine import Engine
from glasswork.tune.methods.bayes import TPE, Bayes
from glasswork.tune.methods.hyperband import Hyperband
from glasswork.tune.methods.plain import Grid, Random, Stagewise
from glasswork.tune.problem import Problem
from glasswork.tune.space import Space

__all__ = ["TPE", "Bayes", "Hyperband", "Method", "choose_method"]


class Method(Protocol):
    def length(self, problem: Problem, space: Space) -> float:
        """How many trials it makes if left to finish; infinite if it never does."""
        ...

    def explore(self, engine: Engine, space: Space, seed: int) -> None: ...


_BY_NAME: dict[str, type[Method]] = {
    kind.__name__.lower(): kind for kind in (Grid, Random, Bayes, TPE, Hyperband, Stagewise)
}


def choose_method(method: str | Method, space: Space) -> Method:
    if method == "auto":
        method = "grid" if space.listed else "bayes"
    if isinstance(method, str):
        name = "bayes" if method == "bayesian" else method
        if name not in _BY_NAME:
            raise unknown("method", method, ["auto", *_BY_NAME])
        method = _BY_NAME[name]()
    elif not hasattr(method, "explore"):
        raise unknown("method", method, ["auto", *_BY_NAME])
    return TPE(method.batch) if isinstance(method, Bayes) and space.conditional else method
