"""A search's use of a journal: each candidate's outcome on each fold, under a digest of the problem.

A resumed search proposes the same candidates again and finds their outcomes here, so no method stores a state.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from glasswork.core.journal import Journal
from glasswork.tune.estimators import Params
from glasswork.tune.evaluate import Outcome
from glasswork.tune.problem import Problem

_WORK = "tune.search"
_STATE = "state/"


class Memory:
    def __init__(self, journal: Journal, problem: Problem, digest: str) -> None:
        self._journal, self._problem, self._digest = journal, problem, digest

    def recall(self, key: str, fold: int, params: Params) -> Outcome | None:
        record = self._journal.get(f"{self._digest}/{fold}/{key}")
        wanted = self._problem.keep_predictions
        if record is None or (wanted and record.values["predictions"] != wanted):
            return None
        outcome = Outcome(record.values["scores"], record.values["seconds"])
        if wanted:
            outcome.prediction = record.arrays["prediction"]
        if record.values["stored"] and self._problem.keep_estimators:
            state = {
                name[len(_STATE) :]: part for name, part in record.arrays.items() if name.startswith(_STATE)
            }
            outcome.estimator = self._problem.configured(params).restore(state)
        return outcome

    def store(self, key: str, fold: int, outcome: Outcome) -> None:
        if outcome.error is not None:  # It may have been the machine's fault, so a later run tries again.
            return
        arrays = {} if outcome.prediction is None else {"prediction": outcome.prediction}
        stored = self._problem.keep_estimators and all(
            hasattr(outcome.estimator, method) for method in ("state", "restore")
        )
        if stored:
            arrays |= {_STATE + name: part for name, part in outcome.estimator.state().items()}
        values = {"scores": outcome.scores, "seconds": outcome.seconds, "stored": stored}
        self._journal.put(
            f"{self._digest}/{fold}/{key}", values | {"predictions": self._problem.keep_predictions}, arrays
        )


@contextmanager
def open_memory(journal: Any, problem: Problem) -> Iterator[Memory | None]:
    """From an open journal, a file, or a folder (one that exists, or a path with no extension)."""
    if journal is None:
        yield None
        return
    digest = problem.digest()
    if isinstance(journal, Journal):
        yield Memory(journal, problem, digest)
        return
    path = Path(journal)
    if path.is_dir() or not (path.suffix or path.exists()):
        path /= f"{digest}.journal"
    with Journal(path, _WORK) as opened:
        yield Memory(opened, problem, digest)
