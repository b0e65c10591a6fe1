"""A worker's job: fit some candidates on some folds, and score them."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.estimators import fit
from glasswork.core.frames import take
from glasswork.core.labels import encode_labels
from glasswork.core.protocols import Fold, Split
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.tune.estimators import Params, with_params
from glasswork.tune.outputs import with_all_classes
from glasswork.tune.problem import Problem
from glasswork.tune.sharing import Fitted, Rows, fit_variants, restaged


class Effort(NamedTuple):
    """How much training a candidate gets, where Hyperband gives it less than all."""

    #: The share of each fold's training rows to use.
    share: float = 1.0
    #: For a resumable estimator, the totals at which it pauses, ending with the present one.
    ladder: tuple[int, ...] = ()


@dataclass(frozen=True)
class Task:
    """Candidates that have `base` in common, and differ by `variants` in ways that share work."""

    base: Params
    variants: list[Params]
    folds: list[int]
    effort: Effort = field(default_factory=Effort)
    #: The folds' estimators at the ladder's previous step, if they are at hand.
    start: list[Any] | None = None


@dataclass
class Outcome:
    """One candidate on one fold."""

    scores: list[float] = field(default_factory=list)
    seconds: float = 0.0
    prediction: Array | None = None
    estimator: Any = None
    error: str | None = None


def evaluate(problem: Problem, task: Task) -> list[dict[int, Outcome]]:
    """For each variant, its outcome on each of the task's folds."""
    started = time.perf_counter()
    outcomes: list[dict[int, Outcome]] = [{} for _ in task.variants]
    held_out = {}
    for fold in task.folds:
        test = problem.splits[fold][1]
        held_out[fold] = problem.y[test], take(problem.weight, test)
    try:
        for variant, fold, fitted in _fits(problem, task):
            outcomes[variant][fold] = _score(problem, fitted, *held_out[fold], bool(task.effort.ladder))
    except Exception as error:
        for by_fold in outcomes:
            by_fold.update({fold: _failure(error) for fold in task.folds if fold not in by_fold})
    seconds = (time.perf_counter() - started) / (len(outcomes) * len(task.folds))
    for by_fold in outcomes:
        for outcome in by_fold.values():
            outcome.seconds = seconds
    return outcomes


def _failure(error: Exception) -> Outcome:
    return Outcome(
        error=str(error) if isinstance(error, GlassworkError) else f"{type(error).__name__}: {error}"
    )


def _fits(problem: Problem, task: Task) -> Iterator[tuple[int, int, Fitted | Exception]]:
    splits = [_thinned(problem, fold, task.effort.share) for fold in task.folds]
    estimator = problem.configured(task.base)
    if not task.effort.ladder and not hasattr(estimator, "fit_folds"):
        for fold, (train, test) in zip(task.folds, splits, strict=True):
            if fold != task.folds[0]:  # A lone variant is fitted in place.
                estimator = problem.configured(task.base)
            cache = problem.cache.setdefault(fold, {}) if task.effort.share == 1 else {}
            rows = Rows(*_training(problem, train), problem.inputs(test, train))
            for variant, fitted in enumerate(
                fit_variants(estimator, task.variants, rows, problem.outputs_suffice, cache)
            ):
                yield variant, fold, fitted
        return
    tests = [problem.inputs(test, train) for train, test in splits]
    by_variant = restaged(estimator, task.variants, lambda one: _train(problem, one, splits, task))
    for variant, models in enumerate(by_variant):
        for position, fold in enumerate(task.folds):
            yield (
                variant,
                fold,
                models if isinstance(models, Exception) else Fitted(models[position], tests[position]),
            )


def _training(problem: Problem, train: Array) -> tuple[Any, Array, Array | None]:
    return problem.inputs(train, train), problem.y[train], take(problem.weight, train)


def _train(problem: Problem, estimator: Any, splits: list[Split], task: Task) -> list[Any]:
    """One estimator a split, trained through every step of the ladder that `task.start` has not had."""
    X, y, weight, ladder = problem.X, problem.y, problem.weight, task.effort.ladder
    if task.start is not None:
        models, totals = copy.deepcopy(task.start) if problem.keep_estimators else task.start, ladder[-1:]
    else:
        first, totals = {estimator.resource_param(): ladder[0]} if ladder else {}, ladder[1:]
        if hasattr(estimator, "fit_folds"):
            models = with_params(estimator, first).fit_folds(X, y, splits, weight)
        else:
            models = [fit(with_params(estimator, first), *_training(problem, train)) for train, _ in splits]
    for total in totals:
        if hasattr(estimator, "resume_folds"):
            models = estimator.resume_folds(models, X, y, splits, total, weight)
        else:
            parts = (_training(problem, train) for train, _ in splits)
            models = [
                model.resume(*part[:2], total, part[2]) for model, part in zip(models, parts, strict=True)
            ]
    return list(models)


def _thinned(problem: Problem, fold: int, share: float) -> Split:
    """The fold with a share of its training rows, keeping some of every class."""
    train, test = problem.splits[fold]
    if share == 1:
        return train, test
    shuffled = generator(problem.seed, "rows", fold).permutation(train)
    labels = problem.y[shuffled]
    strata = (
        [shuffled] if problem.classes is None else [shuffled[labels == label] for label in problem.classes]
    )
    return np.sort(np.concatenate([rows[: max(2, round(share * len(rows)))] for rows in strata])), test


def _score(
    problem: Problem, fitted: Fitted | Exception, y: Array, weight: Array | None, resumable: bool
) -> Outcome:
    if isinstance(fitted, Exception):
        return _failure(fitted)
    try:
        fold = Fold(y, fitted.X, fitted.estimator, weight, problem.classes, dict(fitted.outputs or {}))
        _cover_all_classes(fold, getattr(fitted.estimator, "classes_", fitted.classes))
        scores = [float(objective.score(fold)) for objective in problem.objectives.values()]
        if not np.isfinite(scores[0]):
            raise GlassworkError(
                f"{problem.objective.name} is {scores[0]} on a fold: the fit diverged, or the fold lacks a class."
            )
        prediction = _prediction(fold, problem.keep_predictions) if problem.keep_predictions else None
    except Exception as error:
        return _failure(error)
    return Outcome(
        scores, 0.0, prediction, fitted.estimator if problem.keep_estimators or resumable else None
    )


def _cover_all_classes(fold: Fold, seen: Any) -> None:
    if fold.classes is None or seen is None or len(seen) >= len(fold.classes):
        return
    for method in "predict_proba", "decision_function":
        if fold.offers(method):
            fold.outputs[method] = with_all_classes(fold.output(method), method, seen, fold.classes)


def _prediction(fold: Fold, wanted: bool | str) -> Array:
    if isinstance(wanted, str):
        return np.asarray(fold.output(wanted), dtype=float)
    if fold.offers("predict_proba"):
        return np.asarray(fold.output("predict_proba"), dtype=float)
    if fold.classes is None:
        return np.asarray(fold.output("predict"), dtype=float)
    return np.eye(len(fold.classes))[encode_labels(fold.output("predict"), fold.classes)[0]]
