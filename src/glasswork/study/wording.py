"""A study in sentences, for the terminal and the report alike."""

from typing import TYPE_CHECKING

import numpy as np

from glasswork.core.goals import Cost, CutoffGoal, Floor, parse_goal
from glasswork.core.page import format_cell
from glasswork.study.assessment import GIVEN_COSTS

if TYPE_CHECKING:
    from glasswork.study.study import Study

METRIC_NAMES = {
    "auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "mape": "MAPE",
    "rmspe": "RMSPE",
}


def percent(share: float) -> str:
    """Whole percents, and a decimal where they would round to 0 or 100."""
    return f"{share:.1%}" if 0 < share < 0.02 or 0.98 < share < 1 else f"{share:.0%}"


def sought(study: "Study") -> str:
    """The positive class as a phrase, since a bare 1 or "yes" says little."""
    return f"{study.targets[0]} = {study.positive}"


def verdict(study: "Study") -> str:
    """What the model does, in a sentence."""
    table, goal = study.frame(), parse_goal(study.record.goal)
    value = table["value"]
    if study.classes_ is None:
        explained = percent(max(value["r2"], 0))
        if len(study.targets) > 1:
            return f"The model explains {explained} of the variation in its {len(study.targets)} targets, on average."
        return (
            f"The model predicts {study.targets[0]} with an average error of {format_cell(value['mae'])}, "
            f"and explains {explained} of its variation."
        )
    if study.rule.positive is None:
        truth = (study.test_rows or study.kept).truth
        if GIVEN_COSTS in value:
            without = np.asarray(study.rule.costs)[truth].mean(axis=0).min()
            return (
                f"The model's decisions on {study.targets[0]} cost {value[GIVEN_COSTS]:.3g} a row, "
                f"against {without:.3g} without a model."
            )
        return (
            f"The model names the right {study.targets[0]} for {percent(value['accuracy'])} of rows; always naming "
            f"the commonest would be right for {percent(np.bincount(truth).max() / len(truth))}."
        )
    flagged, recall, precision = (percent(value[name]) for name in ("flagged", "recall", "precision"))
    rows = f"the rows with {sought(study)}"
    if isinstance(goal, Floor):
        level, sure = f"{goal.level * 100:g}%", f"With {study.record.confidence * 100:g}% confidence,"
        return {
            "recall": f"{sure} the model catches at least {level} of {rows}, by flagging {flagged} of all rows.",
            "precision": f"{sure} at least {level} of the model's flags are right, and it catches about {recall} of {rows}.",
            "specificity": f"{sure} the model passes at least {level} of other rows, and catches {recall} of {rows}.",
        }[goal.rate]
    if isinstance(goal, Cost):
        without = study.cutoff().alternatives()[goal.name][["flag all", "flag none"]].min()
        return (
            f"Flagging {flagged} of rows for {sought(study)} costs {value[goal.name]:.3g} a row, "
            f"against {without:.3g} without a model."
        )
    if isinstance(goal, CutoffGoal):
        return f"The model catches {recall} of {rows}, and {precision} of its flags are right."
    return (
        f"The model ranks a row with {sought(study)} above another row {percent(value['auc'])} of the time; "
        f"flagging {flagged} of rows catches {recall} of them."
    )


def basis(study: "Study") -> str:
    """Where the figures come from."""
    record = study.record
    if study.test_rows is not None:
        source = f"the {len(study.test_rows.truth):,} test rows, which played no part in making the model"
    else:
        source = (
            f"{len(study.kept.truth):,} rows, each predicted by models and a blend that were made without it"
        )
        if study.floor_rows is not None:
            source += f", and for the cut-off from {len(study.floor_rows.truth):,} further rows that were set aside for it"
    return f"Figures come from {source}. Intervals are at {record.confidence * 100:g}%."


def alerts(study: "Study") -> list[str]:
    """What the owner must know before using the model, gravest first."""
    record, evidence = study.record, study.kept
    name = evidence.main_metric
    found = []
    for leak in record.leaks:
        if leak["kind"] == "copy":
            fate = (
                "It was kept on request."
                if leak["used"]
                else "It was left out; keep= (--keep) overrides that."
            )
            found.append(f"{leak['reason']} {fate}")
            continue
        scores = ""
        if "without" in leak:
            scores = f" {METRIC_NAMES[name]} is {evidence.value(name):.3f} with it and {leak['without']:.3f} without it."
        found.append(
            f"Possible leak: {leak['reason']}{scores} If it is not, leave it out with drop= (--drop)."
        )
    if not study.frame().loc[name, "low"] > (0.5 if name == "auc" else 0):
        found.append("These rows do not show that the model is better than guessing.")
    if study.rule.positive is not None:
        found += study.cutoff().remarks()
    goal = parse_goal(record.goal)
    if isinstance(goal, Floor) and study.frame().loc[goal.rate, "high"] < goal.level:
        found.append(
            f"The floor {goal.name} does not hold on the test rows, so they differ from the training rows."
        )
    if record.time is not None:
        found.append(
            f"Models were tested on rows later than those that they learned from, by {record.time!r}. The future may "
            "differ from the latest period, and no figure or floor here allows for that."
        )
    if record.interrupted:
        found.append(f"The search was interrupted after {record.trials} trials. Run it again to finish it.")
    return found
