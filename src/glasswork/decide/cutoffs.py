"""Choosing a cut-off for a goal, and what it does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasswork.core.errors import GlassworkError, check_share
from glasswork.core.goals import Cost, CutoffGoal, FBeta, Floor, Goal, parse_goal
from glasswork.core.intervals import around_size
from glasswork.core.results import Result
from glasswork.core.sweep import Counts, sweep
from glasswork.core.types import Array
from glasswork.decide.floors import floor_index
from glasswork.decide.scored import Scored, lower_bound, rate_interval, scored

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

RATES = ("recall", "precision", "specificity", "flagged")
_NEARLY_ALL = 0.98
_ADVICE = 'Ask for a floor, such as "recall>=0.9", or a cost, such as "cost(fn=5, fp=1)".'
_TRIVIAL = {
    "recall": "The best rule for recall alone flags every row.",
    "specificity": "The best rule for specificity alone flags no row.",
    "precision": "The best rule for precision alone flags next to no rows.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Threshold(Result):
    """A cut-off: flag a row when its score is at least `value`.

    `recall`, `precision`, `specificity` and `flagged` (the share of rows) are as seen on the given rows;
    `frame()` adds their intervals. `guaranteed` says that a floor holds on new rows with `confidence`.
    """

    value: float
    goal: CutoffGoal | None
    confidence: float
    guaranteed: bool
    rows: Scored

    @property
    def counts(self) -> Counts:
        return self.rows.counts_at(self.value)

    @property
    def recall(self) -> float:
        return float(self.counts.recall[0])

    @property
    def precision(self) -> float:
        return float(self.counts.precision[0])

    @property
    def specificity(self) -> float:
        return float(self.counts.specificity[0])

    @property
    def flagged(self) -> float:
        return float(self.counts.flagged[0])

    def frame(self) -> pd.DataFrame:
        """Each rate, and the cost or F-beta if that is the goal, with its interval."""
        positive, flags = self.rows.is_positive, self.rows.scores >= self.value
        among = {
            "recall": positive,
            "precision": flags,
            "specificity": ~positive,
            "flagged": np.ones_like(flags),
        }
        lines = {}
        for name in RATES:
            rate = getattr(self, name)
            lines[name] = (rate, *rate_interval(rate, self.rows.worth(among[name]), self.confidence))
        if self.guaranteed and isinstance(self.goal, Floor):
            # A floor is a one-sided promise, so its interval is too.
            rate, size = getattr(self, self.goal.rate), self.rows.worth(among[self.goal.rate])
            lines[self.goal.rate] = (rate, float(lower_bound(rate, size, 1 - self.confidence)), 1.0)
        if isinstance(self.goal, Cost | FBeta):
            lines[self.goal.name] = self._goal_with_interval(self.goal, flags)
        return pd.DataFrame.from_dict(lines, orient="index", columns=["value", "low", "high"]).rename_axis(
            "measure"
        )

    def _goal_with_interval(self, goal: Cost | FBeta, flags: Array) -> tuple[float, float, float]:
        """Both goals are a ratio of two sums over rows, so the delta method serves both."""
        positive, value = self.rows.is_positive, float(goal.values(self.counts)[0])
        if isinstance(goal, Cost):
            top, bottom = (
                np.array([[goal.tn, goal.fp], [goal.fn, goal.tp]])[1 * positive, 1 * flags],
                np.ones(len(flags)),
            )
        else:
            top, bottom = (1 + goal.beta**2) * (positive & flags), goal.beta**2 * positive + flags
        pull = (top - value * bottom) / bottom.sum()
        if self.rows.groups is not None:
            pull = np.bincount(self.rows.groups, pull)
        margin = float(ndtri((1 + self.confidence) / 2) * np.linalg.norm(pull))
        if isinstance(goal, FBeta):
            return value, max(0.0, value - margin), min(1.0, value + margin)
        # A cost from few mistakes is skewed, and never below that of making none.
        least = min(goal.tp, goal.tn)
        low, high = around_size(value - least, margin)
        return value, least + low, least + high

    def confusion(self) -> pd.DataFrame:
        """Counts of rows, by their true class and by whether they are flagged."""
        counts = self.counts
        flagged = np.array([counts.true_positives[0], counts.false_positives[0]], dtype=int)
        totals = np.array([counts.positives, counts.negatives], dtype=int)
        classes = pd.Index([str(self.rows.positive), "other"], name="actual")
        return pd.DataFrame({"flagged": flagged, "passed": totals - flagged}, index=classes)

    def alternatives(self) -> pd.DataFrame:
        """This cut-off beside flagging all or none, and beside one that only just meets a guaranteed floor."""
        cutoffs = {"this cut-off": self.value}
        if self.guaranteed and self.goal is not None:
            cutoffs["no safety margin"] = self.rows.counts.cutoff[_best_index(self.rows, self.goal)]
        cutoffs |= {"flag all": -np.inf, "flag none": np.inf}
        lines = {name: _describe(self.rows.counts_at(cutoff), self.goal) for name, cutoff in cutoffs.items()}
        return pd.DataFrame.from_dict(lines, orient="index").rename_axis("rule")

    def headline(self) -> str:
        promise = f" for {self.goal.name}" if self.goal else ""
        if self.guaranteed:
            promise += f", which holds on new rows with {self.confidence * 100:g}% confidence"
        return f"Flag a row as {self.rows.positive!r} when its score is at least {self.value:.4g}{promise}."

    def remarks(self) -> list[str]:
        if self.goal is None:
            return []
        advice = "Raise the floor." if isinstance(self.goal, Floor) else _ADVICE
        if isinstance(self.goal, Cost):
            advice = "At these costs the scores add little; check the costs, or ask for a floor."
        if self.flagged == 0:
            return [f"The best rule for {self.goal.name} flags no row. {advice}"]
        here, everything = (
            self.goal.values(self.rows.counts_at(cutoff))[0] for cutoff in (self.value, -np.inf)
        )
        no_gain = isinstance(self.goal, FBeta) and here < everything * 1.002
        if self.flagged >= _NEARLY_ALL or no_gain:
            if isinstance(self.goal, Floor) and self.goal.rate != "precision":
                advice = "The scores can hardly tell the classes apart at this floor."
            rule = "flags every row" if self.flagged == 1 else "is hardly better than flagging every row"
            return [f"The best rule for {self.goal.name} {rule}. {advice}"]
        return []

    def chart(self, kind: str = "tradeoff") -> "Chart":
        """`kind` is "tradeoff" (rates against the cut-off), "roc", "precision_recall" or "confusion"."""
        from glasswork.decide import charts

        if kind == "confusion":
            return charts.confusion(self.confusion())
        return charts.curve(self.rows.counts, kind, self.counts)


def _describe(counts: Counts, goal: CutoffGoal | None) -> dict[str, float]:
    line = {"cutoff": counts.cutoff[0] if np.isfinite(counts.cutoff[0]) else np.nan}
    line |= {name: getattr(counts, name)[0] for name in RATES}
    if isinstance(goal, Cost | FBeta):
        line[goal.name] = goal.values(counts)[0]
    return line


def cutoff_goal(goal: str | Goal, prevalence: float = 0.5) -> CutoffGoal:
    """The goal as one that a cut-off can serve. Accuracy and balanced accuracy are costs in disguise."""
    parsed = parse_goal(goal)
    if isinstance(parsed, CutoffGoal):
        return parsed
    if parsed.name == "accuracy":
        return Cost()
    if parsed.name == "balanced_accuracy":
        return Cost(fn=0.5 / prevalence, fp=0.5 / (1 - prevalence))
    cause = _TRIVIAL.get(
        parsed.name, f"{parsed.name} does not depend on the cut-off, so it cannot choose one."
    )
    raise GlassworkError(f"{cause} {_ADVICE}")


def threshold(
    y: Any,
    scores: Any,
    *,
    goal: str | Goal,
    confidence: float | None = 0.95,
    positive: Any = None,
    groups: Any = None,
    calibrated: bool = False,
    pilot: tuple[Any, Any] | None = None,
) -> Threshold:
    """The best cut-off for a goal, from an exact sweep of all of them.

    Args:
        y: True labels.
        scores: Higher for the positive class. A floor holds only if these rows played no part in making the model.
        goal: A cost, an F-beta, a floor, "accuracy" or "balanced_accuracy".
        confidence: How surely a floor holds on new rows. None meets it on these rows alone.
        positive: The class to flag; by default the one that says yes, else the rarer.
        groups: A label a row. Rows of one group then count as one piece of evidence.
        calibrated: Take the scores as true probabilities, and choose by expected counts. That is steadier
            than the labels when positives are few. It does not affect floors.
        pilot: Labels and scores of other rows, such as out-of-fold ones, which show a precision floor where
            to start its tests.
    """
    if confidence is not None:
        check_share("confidence", confidence)
    wanted = parse_goal(goal)
    rows = scored(y, scores, getattr(wanted, "positive", None) if positive is None else positive, groups)
    target = cutoff_goal(wanted, rows.is_positive.mean())
    guaranteed = False
    if isinstance(target, Floor) and confidence is not None:
        guide = None if pilot is None else scored(*pilot, rows.positive)
        value, guaranteed = rows.counts.cutoff[floor_index(rows, target, confidence, guide)], True
    elif calibrated and not isinstance(target, Floor):
        value = _calibrated_cutoff(rows.scores, target)
    else:
        value = rows.counts.cutoff[_best_index(rows, target)]
    return Threshold(float(value), target, confidence or 0.95, guaranteed, rows)


def _best_index(rows: Scored, goal: CutoffGoal) -> int:
    index = goal.best(rows.counts)
    if isinstance(goal, Floor) and goal.values(rows.counts)[index] == 0:
        best = getattr(rows.counts, goal.rate)[rows.counts.true_positives > 0].max()
        raise GlassworkError(f"No cut-off meets {goal.name}. The best reachable {goal.rate} is {best:.3g}.")
    return index


def _calibrated_cutoff(probability: Array, goal: CutoffGoal) -> float:
    if probability.min() < 0 or probability.max() > 1:
        raise GlassworkError("calibrated=True needs probabilities, and some scores lie outside 0 to 1.")
    if isinstance(goal, Cost):
        return (goal.fp - goal.tn) / (goal.fp - goal.tn + goal.fn - goal.tp)
    # Each row counts as a positive by its probability, and as a negative by the rest.
    as_positive = np.repeat([True, False], len(probability))
    expected = sweep(as_positive, np.tile(probability, 2), np.concatenate([probability, 1 - probability]))
    return float(expected.cutoff[goal.best(expected)])


def at(
    y: Any,
    scores: Any,
    cutoff: float,
    *,
    goal: str | Goal | None = None,
    confidence: float = 0.95,
    positive: Any = None,
    groups: Any = None,
) -> Threshold:
    """What a cut-off of your own does on these rows. With a cost or an F-beta as `goal`, that is measured too."""
    check_share("confidence", confidence)
    if np.isnan(cutoff):
        raise GlassworkError("cutoff must be a number.")
    rows = scored(y, scores, positive, groups)
    target = None if goal is None else cutoff_goal(goal, rows.is_positive.mean())
    return Threshold(float(cutoff), target, confidence, False, rows)


@dataclass(frozen=True, repr=False, eq=False)
class BetaComparison(Result):
    """The best cut-off for each of several F-beta goals; `thresholds` holds them by beta."""

    thresholds: dict[float, Threshold]

    @classmethod
    def of(cls, cut: Threshold, betas: Sequence[float]) -> "BetaComparison":
        """On the same rows as `cut`."""
        counts = cut.rows.counts
        cutoffs = {beta: float(counts.cutoff[FBeta(beta).best(counts)]) for beta in betas}
        return cls(
            {
                beta: replace(cut, value=value, goal=FBeta(beta), guaranteed=False)
                for beta, value in cutoffs.items()
            }
        )

    def frame(self) -> pd.DataFrame:
        lines = {
            beta: _describe(cut.counts, None) | {"f_beta": FBeta(beta).values(cut.counts)[0]}
            for beta, cut in self.thresholds.items()
        }
        return pd.DataFrame.from_dict(lines, orient="index").rename_axis("beta")

    def headline(self) -> str:
        return "The best cut-off for each F-beta. A larger beta favours recall over precision."

    def remarks(self) -> list[str]:
        return [remark for cut in self.thresholds.values() for remark in cut.remarks()]

    def chart(self) -> "Chart":
        from glasswork.decide import charts

        return charts.betas(self.frame())


def compare_betas(
    y: Any, scores: Any, *, betas: Sequence[float] = (0.5, 1, 2, 5), positive: Any = None
) -> BetaComparison:
    """Several F-beta goals side by side, from one sweep."""
    if not len(betas) or min(betas) <= 0:
        raise GlassworkError(f"betas must be numbers above zero; got {betas!r}.")
    return BetaComparison.of(at(y, scores, 0, positive=positive), betas)
