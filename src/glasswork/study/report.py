"""The report: one offline page, for a reader who must sign the model off."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from glasswork import decide, explain, sensitivity
from glasswork.audit.outcome import findings_section
from glasswork.core.errors import GlassworkError, listing
from glasswork.core.goals import FBeta, Floor, parse_goal
from glasswork.core.page import bullets, figure, format_cell, join, page, section, table, tag
from glasswork.core.version import VERSION
from glasswork.study import charts, wording
from glasswork.study.assessment import baseline_loss, by_output, cut_off
from glasswork.study.wording import percent

if TYPE_CHECKING:
    from glasswork.study.study import Study

# A measure's name, what it means, and whether it is shown as a percentage.
_MEASURES = {
    "recall": ("Caught", "of the rows sought, the share flagged (recall)", True),
    "precision": ("Flags that are right", "of the flagged rows, the share sought (precision)", True),
    "specificity": ("Left alone", "of the other rows, the share not flagged (specificity)", True),
    "flagged": ("Flagged", "of all rows, the share flagged: the workload", True),
    "accuracy": ("Right", "the share of rows given the right label (accuracy)", True),
    "balanced_accuracy": ("Right, by class", "the same, with each class counting equally", True),
    "auc": ("AUC", "how well it ranks rows: 0.5 is guessing, 1 is perfect", False),
    "average_precision": ("Average precision", "precision, averaged over all cut-offs", False),
    "log_loss": ("Log loss", "how far off the probabilities are; lower is better", False),
    "rmse": ("RMSE", "the typical error, with large ones counting more", False),
    "mae": ("Average error", "the mean absolute error", False),
    "mape": ("Relative error", "the mean error as a share of the actual value", True),
    "r2": ("R²", "the share of the variation that is explained", False),
}
_EXPLAINED_ROWS, _SAMPLED_ROWS = 200, 40
# Global sensitivity takes this many predictions, fewer from a slow model, and none if the columns need too many.
_RUNS, _TREE_WALKS, _SMOOTH_RUNS, _MOST_DRIVERS = 20_000, 16_000_000, 2000, 120


def render(study: "Study", n_jobs: int) -> str:
    record = study.record
    title = f"Predicting {listing(study.targets, 4)}".replace("'", "")
    return page(
        title,
        tag("p", f"{title} · goal: {record.goal} · {record.rows:,} rows", kind="eyebrow"),
        tag("h1", study.headline()),
        *(tag("p", alert, kind="alert") for alert in wording.alerts(study)),
        _cards(study),
        _performance(study),
        _threshold(study) if study.rule.positive is not None else "",
        _why(study, n_jobs),
        _sensitivity(study),
        _findings(study),
        _leaderboard(study),
        _data(study),
        tag(
            "p",
            f"Glasswork {VERSION} · seed {record.seed} · {record.trials} trials",
            kind="note",
        ),
    )


def _describe(name: str) -> tuple[str, str, Any]:
    if name.startswith("cost"):
        return "Cost a row", f"the mean cost, at {name}", format_cell
    label, meaning, is_share = _MEASURES.get(
        name, (wording.METRIC_NAMES.get(name, name.capitalize()), "the goal", False)
    )
    return label, meaning, "{:.1%}".format if is_share else _figure


def _figure(value: float) -> str:
    return f"{value:.3f}" if 0.01 <= abs(value) < 0.9995 else format_cell(value)


def _span(show: Any, low: float, high: float) -> str:
    return f"at least {show(low)}" if show(high) == "100.0%" else f"{show(low)} to {show(high)}"


def _cards(study: "Study") -> Markup:
    shown = study.frame().drop(["specificity", "average_precision"], errors="ignore")
    if study.rule.positive is not None:
        goal = parse_goal(study.record.goal)
        first = goal.rate if isinstance(goal, Floor) else study.record.goal
        order = dict.fromkeys([first, "recall", "precision", "flagged", "auc"])
        shown = study.frame().loc[[name for name in order if name in study.frame().index]]
    cards = []
    for name, (value, low, high) in shown.head(5).iterrows():
        label, _, show = _describe(str(name))
        cards.append(
            tag(
                "div",
                tag("span", label),
                tag("b", show(value)),
                tag("span", _span(show, low, high), kind="note"),
                kind="card",
            )
        )
    return tag("div", *cards, kind="cards")


def _row(*drawn: Any) -> Markup:
    return tag("div", *map(figure, drawn), kind="row")


def _details(title: str, *content: str) -> Markup:
    return tag("details", tag("summary", title), *content)


def _performance(study: "Study") -> Markup:
    lines = []
    for name, (value, low, high) in study.frame().iterrows():
        label, meaning, show = _describe(str(name))
        lines.append((label, show(value), _span(show, low, high), meaning))
    parts = [
        tag("p", wording.basis(study)),
        table(pd.DataFrame(lines, columns=["Measure", "Expected", "Interval", "Meaning"])),
    ]
    if study.classes_ is None:
        worst = 0
        if len(study.targets) > 1:
            outputs = by_output(study)
            worst = int(outputs["R²"].argmin())
            parts += [
                table(outputs.reset_index()),
                tag("p", f"The charts show the hardest target, {study.targets[worst]}."),
            ]
        if np.isfinite(margin := study.kept.margins(0.9)[worst]):
            parts.append(
                tag(
                    "p",
                    f"Nine predictions in ten should fall within {format_cell(margin)} of the actual value.",
                )
            )
        parts.append(_row(*charts.residuals(study, worst)))
    elif study.rule.positive is not None:
        parts.append(_row(study.cutoff().chart("roc"), charts.calibration(study)))
    else:
        parts.append(_row(*[study.chart()] * (len(study.classes_) <= 30), charts.calibration(study)))
    return section("What to expect on new rows", *parts)


def _rates(frame: pd.DataFrame) -> Markup:
    shown = frame.rename(columns={"cutoff": "Cut-off", "f_beta": "F-beta"})
    for name in frame.columns.intersection(list(_MEASURES)):
        shown[name] = frame[name].map("{:.1%}".format)
    if "precision" in frame:
        shown.loc[frame["flagged"] == 0, "precision"] = ""
    labels = {
        name: _describe(name)[0] for name in frame.columns if name in _MEASURES or name.startswith("cost")
    }
    return table(shown.rename(columns=labels).rename_axis(str(frame.index.name).capitalize()).reset_index())


def _threshold(study: "Study") -> Markup:
    cut, where_set = study.cutoff(), cut_off(study, where_set=True)
    others = where_set.alternatives()
    parts = [
        tag("p", f"Flag a row when its probability of {wording.sought(study)} is at least {cut.value:.4g}.")
    ]
    if isinstance(cut.goal, Floor):
        safe, bare = others.loc["this cut-off"], others.loc["no safety margin"]
        if cut.goal.rate == "recall":
            price = f"flags {percent(safe['flagged'])} of rows in place of {percent(bare['flagged'])}"
        else:
            price = f"catches {percent(safe['recall'])} in place of {percent(bare['recall'])}"
        parts.append(
            tag(
                "p",
                f"A cut-off that only just met {cut.goal.name} on the {len(where_set.rows.scores):,} rows set aside "
                "would miss it "
                f"on new rows about half the time. Being {cut.confidence * 100:g}% sure has a price: the model {price}. "
                "More labelled rows would lower it.",
            )
        )
    parts += [_rates(others), _row(cut.chart(), cut.chart("confusion"))]
    betas = sorted({0.5, 1, 2, 5, *([cut.goal.beta] if isinstance(cut.goal, FBeta) else [])})
    by_beta = decide.BetaComparison.of(where_set, betas)
    note = tag(
        "p", f"{by_beta.headline()} Each was picked on the rows that score it, so it flatters a little."
    )
    parts.append(
        _details("Other trade-offs", note, _rates(by_beta.frame()), _row(cut.chart("precision_recall")))
    )
    return section("The cut-off", *parts)


def _why(study: "Study", n_jobs: int) -> Markup:
    exact = all(part.view is None for part in study.predictor.parts)
    rows = study.background.head(_EXPLAINED_ROWS if exact else _SAMPLED_ROWS)
    # Contributions to different outputs cannot share an axis.
    output, subject = None, ""
    if study.classes_ is None and len(study.targets) > 1:
        output, subject = study.targets[0], f" of {study.targets[0]}"
    elif study.classes_ is not None and len(study.classes_) > 2:
        output = study.classes_[np.bincount(study.kept.truth).argmax()]
        subject = f" of the commonest class, {output}"
    found = explain.contributions(study, rows, output=output, n_jobs=n_jobs)
    top = found.importance().head(3)
    text = (
        f"{listing(top['feature'])} account for {percent(top['share'].sum())} of what moves a prediction"
        + subject
        + f", over {len(rows)} training rows. That describes the model; it does not show what causes the outcome."
    )
    return section(
        "Why: what mattered",
        tag("p", text),
        *(tag("p", remark, kind="note") for remark in found.remarks()),
        _row(found.bars(top=10), found.beeswarm()),
    )


def _sensitivity(study: "Study") -> str:
    if study.background.shape[1] > _MOST_DRIVERS:
        return ""
    parts = study.predictor.parts
    runs = min(_RUNS, _TREE_WALKS // max(sum(getattr(part.engine, "trees", 0) for part in parts), 1))
    if any(part.view is not None for part in parts):
        runs = min(runs, _SMOOTH_RUNS)
    try:
        found = sensitivity.drivers(
            study, runs=max(runs, 1), confidence=study.record.confidence, seed=study.seed
        )
    except GlassworkError:  # The prediction never varies, or there are too few rows to draw from.
        return ""
    top = int(found.effects.argmax())
    low, high = map(percent, found.effects_interval[top].clip(0, 1))
    text = (
        f"Of the variation in the predictions over rows like the training rows, {found.names[top]!r} has the largest "
        f"share: {percent(min(found.effects[top], 1))} ({low} to {high}). "
        "Columns that move together share their credit, so one that the model barely reads can still matter here."
    )
    return section("Global sensitivity", tag("p", text), figure(found.chart()))


def _findings(study: "Study") -> str:
    if study.record.findings:
        return findings_section(pd.DataFrame(study.record.findings))
    text = "The quick checks for bias, weak spots and odd data found nothing. The command glasswork audit runs the rest."
    return section("What could go wrong", tag("p", text))


def _leaderboard(study: "Study") -> Markup:
    loss = "Log loss" if study.classes_ is not None else "RMSE" if len(study.targets) == 1 else "1 − R²"
    board = study.leaderboard()
    shown = board[(board.index < 10) | (board["weight"] > 0)]
    lines = [
        ("The blend, which is the model", study.kept.loss(), ""),
        *(
            (model, value, percent(weight) if weight else "")
            for model, value, weight, _ in shown.itertuples(index=False)
        ),
        ("The same prediction for every row", baseline_loss(study.kept), ""),
    ]
    text = (
        f"{len(board)} models were tried, and scored on rows that they had not learned from. The best single score "
        "flatters, since it was picked as the best. The blend's does not: it was chosen afresh without each fold."
    )
    return section(
        "Models tried",
        tag("p", text),
        table(pd.DataFrame(lines, columns=["Model", loss, "Weight in the blend"])),
    )


def _data(study: "Study") -> Markup:
    record, plan = study.record, study.cleaner.plan()
    notes = [*record.notes, *plan.remarks()]
    if record.unused:
        notes.append(
            f"The model does as well without {listing(record.unused, 30)}, so new tables need not have them."
        )
    notes += [
        f"The prediction never {'falls' if sign > 0 else 'rises'} as {name!r} rises."
        for name, sign in record.monotone.items()
    ]
    if not record.leaks:
        notes.append(
            "No column looks like a leak: none copies the target or predicts it suspiciously well alone."
        )
    steps = (
        plan.frame().drop(columns="kind").set_axis(["Column", "What was done", "Gaps", "Unreadable"], axis=1)
    )
    return section(
        "What was done to the data",
        join([tag("p", plan.headline()), bullets(notes)]),
        _details("Column by column", table(steps, limit=1000)),
    )
