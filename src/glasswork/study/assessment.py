"""A study's expected performance, from rows that played no part in choosing it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glasswork import decide
from glasswork.core.goals import Cost, CutoffGoal, FBeta, parse_goal
from glasswork.core.intervals import score_interval
from glasswork.core.metrics import Metric, find_metric
from glasswork.core.types import Array
from glasswork.decide.scored import Scored
from glasswork.study.evidence import Evidence, measures

if TYPE_CHECKING:
    from glasswork.study.study import Study

#: The measure of a study that decides among many classes under a user's matrix of costs.
GIVEN_COSTS = "costs as given"


def cut_off(study: "Study", *, where_set: bool = False) -> decide.Threshold:
    """The threshold on the test rows if there are any, else on the rows that it was set on."""
    assert study.rule.positive is not None and study.threshold is not None
    evidence = (None if where_set else study.test_rows) or study.floor_rows or study.kept
    positive, goal = study.rule.positive, parse_goal(study.record.goal)
    rows = Scored(
        evidence.truth == positive, evidence.prediction[:, positive], study.positive, evidence.groups
    )
    served = goal if isinstance(goal, CutoffGoal) else None
    return decide.Threshold(
        study.threshold, served, study.record.confidence, evidence is study.floor_rows, rows
    )


def assess(study: "Study") -> pd.DataFrame:
    evidence, goal = study.test_rows or study.kept, parse_goal(study.record.goal)
    if study.classes_ is None:
        names = ["rmse", "mae", "r2"] if len(study.targets) == 1 else ["r2"]
    elif study.rule.positive is None:
        names = ["accuracy", "balanced_accuracy", "auc", "log_loss"]
    else:
        names = ["auc", "average_precision", "log_loss"]
    has_cutoff = study.rule.positive is not None
    if find_metric(goal.name) and not (has_cutoff and isinstance(goal, FBeta | Cost)):
        names = list(dict.fromkeys([goal.name, *names]))
    decided = None if study.classes_ is None else study.rule.decide(evidence.prediction)
    options = {"positive": study.rule.positive, "decided": decided, "confidence": study.record.confidence}
    table = measures({name: evidence.score(name, **options) for name in names})  # type: ignore[arg-type]
    if decided is not None and study.rule.costs is not None and goal.name == "log_loss":
        return pd.concat([measures({GIVEN_COSTS: _mean_cost(study, evidence, decided)}), table])
    if not has_cutoff:
        return table
    rates = cut_off(study).frame()
    return pd.concat([rates, table] if isinstance(goal, CutoffGoal) else [table, rates])


def _mean_cost(study: "Study", evidence: Evidence, decided: Array) -> tuple[float, float, float]:
    paid = np.asarray(study.rule.costs)[evidence.truth, decided]
    mean = Metric(GIVEN_COSTS, lambda _, costs: float(np.mean(costs)), greater_is_better=False)
    return score_interval(mean, paid, paid, groups=evidence.groups, confidence=study.record.confidence)


def by_output(study: "Study") -> pd.DataFrame:
    """R² with its interval, and the errors, for each of a regression's targets."""
    evidence = study.test_rows or study.kept

    def line(own: Evidence) -> list[float]:
        return [*own.score("r2", confidence=study.record.confidence), own.value("rmse"), own.value("mae")]

    lines = [line(evidence.output(position)) for position in range(len(study.targets))]
    return pd.DataFrame(lines, pd.Index(study.targets, name="target"), ["R²", "low", "high", "RMSE", "MAE"])


def baseline_loss(evidence: Evidence) -> float:
    """The loss of giving every row the same prediction."""
    classes = evidence.classes
    usual = (
        evidence.truth.mean(axis=0) if classes is None else (evidence.truth[:, None] == classes).mean(axis=0)
    )
    return replace(evidence, prediction=np.tile(usual, (len(evidence.truth), 1))).loss()
