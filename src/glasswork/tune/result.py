"""What a search found."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from glasswork.core.errors import check_count
from glasswork.core.fingerprint import SCALARS
from glasswork.core.parallel import one_thread
from glasswork.core.protocols import Objective, Split
from glasswork.core.results import Result
from glasswork.tune.estimators import Params
from glasswork.tune.problem import Problem
from glasswork.tune.trial import Trial, ranked

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


#: Metrics that come out the same whichever class is positive.
_SYMMETRIC = ("accuracy", "balanced_accuracy", "auc")


@dataclass(frozen=True, repr=False, eq=False)
class Search(Result):
    """Every trial of a search, and the best of them.

    Attributes:
        trials: In the order proposed. A point proposed twice stands once.
        best: The winning trial.
        best_estimator: Its settings fitted on all rows; None without `refit`.
        stopped: "budget" or "interrupt" (Ctrl-C) if the search was cut short, else None.
        seconds: The time that the whole call took.
    """

    trials: list[Trial]
    best: Trial
    best_estimator: Any
    stopped: Literal["budget", "interrupt"] | None
    seconds: float
    problem: Problem = field(repr=False)
    #: The target's column names, where it had any.
    output_names: list[str] | None = None

    @property
    def best_params(self) -> Params:
        return dict(self.best.params)

    @property
    def best_score(self) -> float:
        """The winner's mean score over the folds. Having been picked as the best, it flatters a little."""
        return self.best.score

    @property
    def objective(self) -> Objective:
        """The objective that decided."""
        return self.problem.objective

    @property
    def splits(self) -> list[Split]:
        """Each fold's training and held-out row positions."""
        return self.problem.splits

    def top(self, count: int = 5) -> list[Trial]:
        """The best complete trials, best first."""
        check_count("count", count)
        return ranked(self.trials, self.objective.greater_is_better)[:count]

    def fit(self, trial: Trial | None = None, /, **overrides: Any) -> Any:
        """A trial's settings (by default the best) fitted on all rows, with `overrides` such as more epochs."""
        with one_thread():
            return self.problem.fit_all_rows((trial or self.best).params | overrides)

    def frame(self) -> pd.DataFrame:
        """One row a trial: its parameters, mean scores, time and fate."""
        return self._table(self.trials)

    def summary(self) -> pd.DataFrame:
        return self._table(self.top()).drop(columns=["state", "error"])

    def _table(self, trials: list[Trial]) -> pd.DataFrame:
        facts = pd.DataFrame([trial.scores for trial in trials]).assign(
            spread=[trial.fold_scores.std() for trial in trials],
            seconds=[trial.seconds for trial in trials],
            state=[
                "pruned" if trial.pruned else "complete" if trial.complete else "failed" for trial in trials
            ],
            error=[trial.error for trial in trials],
        )
        if any(trial.effort < 1 for trial in self.trials):
            facts.insert(0, "effort", [trial.effort for trial in trials])
        cells = [{name: _shown(value) for name, value in trial.params.items()} for trial in trials]
        params = pd.DataFrame(cells, index=facts.index).rename(
            columns={name: f"{name} (parameter)" for name in facts}
        )
        table = pd.concat([params, facts], axis=1)
        return table.set_axis(pd.Index([trial.number for trial in trials], name="trial"))

    def headline(self) -> str:
        name, folds = next(iter(self.problem.objectives)), len(self.splits)
        where = f"over {folds} folds" if folds > 1 else "on the held-out rows"
        return f"Best of {len(self.trials):,} trials: {name} {self.best_score:.4g} {where}."

    def remarks(self) -> list[str]:
        remarks = []
        if self.stopped == "budget":
            remarks.append(f"The time ran out; trials={len(self.trials)} repeats this search.")
        elif self.stopped == "interrupt":
            remarks.append("The search was interrupted; this is the best so far.")
        needs = getattr(self.objective, "needs", "label")
        positive = getattr(self.objective, "positive", None)
        if positive is not None and needs != "probability" and self.objective.name not in _SYMMETRIC:
            remarks.append(f"The positive class is {str(positive)!r}; positive= changes it.")
        if failed := [trial for trial in self.trials if trial.error is not None]:
            remarks.append(f"{len(failed):,} failed. The first, {failed[0].params}: {failed[0].error}")
        if pruned := sum(trial.pruned for trial in self.trials):
            remarks.append(f"{pruned:,} were pruned after their first folds.")
        if len(self.trials) > 1:
            remarks.append("The best of many scores flatters: judge the winner on other rows.")
        return remarks

    def chart(self) -> "Chart":
        """Convergence: each trial's score, and the best so far."""
        from glasswork.tune.charts import convergence

        return convergence({"search": self})


def _shown(value: Any) -> Any:
    return value if isinstance(value, SCALARS) and value is not None else repr(value)
