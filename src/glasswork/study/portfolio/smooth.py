"""Learners for small, smooth regression problems."""

from collections.abc import Sequence
from dataclasses import dataclass

from glasswork import gp
from glasswork.study.portfolio.predictor import Predictor, View
from glasswork.study.portfolio.task import Candidate, Fit, Learner, Problem, Size, Task


@dataclass(frozen=True)
class Process(Learner):
    """A Gaussian process. Each fold fits its own length scales; what ships is conditioned on all rows."""

    costly = True

    kernel: str = "matern52"

    @property
    def name(self) -> str:
        return "Gaussian process"

    def fit(self, task: Task) -> Fit:
        view = View.of(task.matrix, task.problem.levels)
        cells = view(task.matrix)
        fitted = []
        for train, _ in task.splits:
            task.clock.check()
            fitted.append(
                gp.fit(
                    cells[train],
                    task.truth[train],
                    kernel=self.kernel,
                    shared=task.outputs > 5,
                    seed=task.problem.seed,
                )
            )
        final = fitted[-1].condition(cells, task.truth)
        return Fit(
            [Predictor.of(process, task.outputs, view) for process in fitted],
            Predictor.of(final, task.outputs, view),
        )


def smooth_learners(problem: Problem, size: Size, history: Sequence[Candidate]) -> list[Learner]:
    """What to try beside the second round's trees."""
    return [Process()] if not problem.classifies and size.rows <= 2500 and size.columns <= 30 else []


def later_learners(problem: Problem, size: Size, history: Sequence[Candidate]) -> list[Learner]:
    """What to try once the second round has shown how smooth the problem is."""
    return []
