"""Runs the rounds of candidates that a method proposes: once each, in shared groups, within the limits."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.cluster import Workers
from glasswork.core.errors import GlassworkError
from glasswork.core.parallel import one_thread
from glasswork.core.types import Array
from glasswork.tune.estimators import Params, is_estimator, params_key
from glasswork.tune.evaluate import Effort, Outcome, Task, evaluate
from glasswork.tune.memory import Memory
from glasswork.tune.problem import Problem
from glasswork.tune.pruning import LEAST_COMPLETE, Race, stages
from glasswork.tune.sharing import cheap_params
from glasswork.tune.trial import Trial, ranked


class Stop(Exception):
    """Ends a method's rounds: the trials or the time are used up."""


class Candidate(NamedTuple):
    params: Params
    effort: Effort = Effort()
    #: Its share of the full training effort.
    progress: float = 1.0
    #: The trial whose training this one continues.
    parent: Trial | None = None

    @property
    def key(self) -> str:
        return params_key(self.params) + ("" if self.effort == Effort() else f"@{tuple(self.effort)}")


@dataclass(eq=False)
class _Entry:
    """A candidate under way."""

    candidate: Candidate
    key: str
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    error: str | None = None
    pruned: bool = False
    forecast: float = math.nan


class Engine:
    def __init__(
        self,
        problem: Problem,
        workers: Workers,
        memory: Memory | None,
        *,
        limit: float,
        deadline: float,
        prune: bool,
        advance: Callable[[float], None],
    ) -> None:
        self.problem, self.limit = problem, limit
        self.trials: list[Trial] = []
        self.out_of_time = False
        self._workers, self._memory, self._deadline, self._advance = workers, memory, deadline, advance
        self._folds = len(problem.splits)
        self._together = hasattr(problem.estimator, "fit_folds")
        self.prunes = prune and self._folds > 1 and not self._together
        self._sign = -1.0 if problem.objective.greater_is_better else 1.0
        self._by_key: dict[str, Trial] = {}
        self._paused: dict[int, list[Any]] = {}
        self._cheap: dict[str, set[str]] = {}
        self._forecasts: dict[int, float] = {}

    def ranked(self, trials: list[Trial] | None = None) -> list[Trial]:
        return ranked(self.trials if trials is None else trials, self._sign < 0)

    def has_tried(self, params: Params) -> bool:
        return params_key(params) in self._by_key

    def losses(self, trials: list[Trial]) -> Array:
        """Less is better. A pruned trial's is a forecast, and a failed one's is NaN."""
        return np.array([self._forecasts.get(trial.number, self._sign * trial.score) for trial in trials])

    def run(self, candidates: Iterable[Candidate]) -> list[Trial]:
        """One round: a trial for each candidate, in order. Raises `Stop` once the search must end.

        No trial depends on a later one, so the trials before a cut are those of an uncut search.
        """
        keys: list[str] = []
        entries: dict[str, _Entry] = {}
        for candidate in candidates:
            keys.append(key := candidate.key)
            if key not in self._by_key and len(self.trials) + len(entries) < self.limit:
                entries.setdefault(key, _Entry(candidate, key))
        new = list(entries.values())
        try:
            self._race(new)
        except KeyboardInterrupt:
            self._record(entry for entry in new if self._is_done(entry))
            raise
        done = next((place for place, entry in enumerate(new) if not self._is_done(entry)), len(new))
        self._paused.clear()
        self._record(new[:done])
        self.out_of_time = done < len(new)
        if self.out_of_time or len(self.trials) >= self.limit:
            raise Stop
        return [self._by_key[key] for key in keys]

    def _is_done(self, entry: _Entry) -> bool:
        return entry.pruned or entry.error is not None or len(entry.outcomes) == self._folds

    def _race(self, entries: list[_Entry]) -> None:
        complete = self.ranked() if self.prunes else []
        if len(complete) < LEAST_COMPLETE:
            self._score(entries, list(range(self._folds)))
            return
        race = Race(self._sign * np.array([trial.fold_scores for trial in complete]))
        for folds in stages(self._folds):
            self._score(entries, folds)
            entries = [e for e in entries if not self._is_done(e) and len(e.outcomes) == folds[-1] + 1]
            for entry in entries:
                losses = self._sign * self._scores(entry)[:, 0]
                entry.pruned, entry.forecast = race.is_lost(losses), race.forecast(losses)
                self._advance(entry.pruned * (1 - len(entry.outcomes) / self._folds))
            entries = [entry for entry in entries if not entry.pruned]

    def _score(self, entries: list[_Entry], folds: list[int]) -> None:
        jobs = []
        for base, members in self._groups(entries):
            for part in [folds] if self._together else [[fold] for fold in folds]:
                # A group is fitted whole or not at all, so that a resumed search does the same arithmetic.
                if not self._recall(members, part):
                    jobs.append((members, self._task(base, members, part)))

        def is_late() -> bool:
            if time.monotonic() < self._deadline:
                return False
            first = next((entry for entry in entries if entry.error is None), None)
            return any(trial.complete for trial in self.trials) or first is None or self._is_done(first)

        for position, results in self._workers.map(evaluate, [task for _, task in jobs], is_late):
            for entry, outcomes in zip(jobs[position][0], results, strict=True):
                for fold, outcome in outcomes.items():
                    if self._memory is not None:
                        self._memory.store(entry.key, fold, outcome)
                    entry.outcomes[fold], entry.error = outcome, entry.error or outcome.error
            self._advance(len(results) * len(results[0]) / self._folds)

    def _recall(self, members: list[_Entry], folds: list[int]) -> bool:
        if self._memory is None:
            return False
        found = []
        for entry in members:
            for fold in folds:
                outcome = self._memory.recall(entry.key, fold, entry.candidate.params)
                if outcome is None:
                    return False
                found.append((entry, fold, outcome))
        for entry, fold, outcome in found:
            entry.outcomes[fold] = outcome
        self._advance(len(found) / self._folds)
        return True

    def _groups(self, entries: list[_Entry]) -> list[tuple[Params, list[_Entry]]]:
        """Candidates that differ only in parameters which one fit can serve, with what they have in common."""
        groups: dict[Any, tuple[Params, list[_Entry]]] = {}
        for entry in entries:
            params, effort = entry.candidate.params, entry.candidate.effort
            cheap = set() if effort.ladder else self._cheap_params(params)
            base = {name: value for name, value in params.items() if name not in cheap}
            groups.setdefault((params_key(base), effort), (base, []))[1].append(entry)
        return list(groups.values())

    def _cheap_params(self, params: Params) -> set[str]:
        parts = {name: value for name, value in params.items() if is_estimator(value)}
        key = params_key(parts)
        if key not in self._cheap:
            estimator = self.problem.configured(parts) if parts else self.problem.estimator
            try:
                self._cheap[key] = cheap_params(estimator, self.problem.outputs_suffice)
            except (AttributeError, ValueError, TypeError):  # Its fit will say what is wrong with it.
                self._cheap[key] = set()
        return self._cheap[key]

    def _task(self, base: Params, members: list[_Entry], folds: list[int]) -> Task:
        variants = [
            {name: value for name, value in entry.candidate.params.items() if name not in base}
            for entry in members
        ]
        first = members[0].candidate
        paused = None if first.parent is None else self._paused.get(first.parent.number)
        return Task(base, variants, folds, first.effort, paused and [paused[fold] for fold in folds])

    def _scores(self, entry: _Entry) -> Array:
        return np.array([entry.outcomes[fold].scores for fold in range(len(entry.outcomes))])

    def _record(self, entries: Iterable[_Entry]) -> None:
        for entry in entries:
            if entry.pruned:
                self._forecasts[len(self.trials)] = entry.forecast
            self.trials.append(self._trial(entry))
            self._by_key[entry.key] = self.trials[-1]

    def _trial(self, entry: _Entry) -> Trial:
        number, candidate, names = len(self.trials), entry.candidate, self.problem.objectives
        outcomes = [entry.outcomes[fold] for fold in sorted(entry.outcomes)]
        seconds = sum(outcome.seconds for outcome in outcomes)
        if entry.error is not None:
            error = next(outcome.error for outcome in outcomes if outcome.error is not None)
            nothing = np.full(self._folds, np.nan), dict.fromkeys(names, math.nan)
            return Trial(
                number, candidate.params, math.nan, *nothing, seconds, error, effort=candidate.progress
            )
        table = self._scores(entry)
        means = (table.sum(axis=0) / len(table)).tolist()
        predictions, estimators = None, None
        if not entry.pruned:
            models = [outcome.estimator for outcome in outcomes]
            at_hand = all(model is not None for model in models)
            if candidate.effort.ladder and at_hand:
                self._paused[number] = models
            if self.problem.keep_estimators:
                estimators = models if at_hand else partial(_fit_again, self.problem, candidate)
            if self.problem.keep_predictions:
                predictions = _out_of_fold(self.problem, outcomes)
        scores = means[0], table[:, 0], dict(zip(names, means, strict=True))
        return Trial(
            number,
            candidate.params,
            *scores,
            seconds,
            None,
            entry.pruned,
            candidate.progress,
            predictions,
            estimators,
        )


def _out_of_fold(problem: Problem, outcomes: list[Outcome]) -> Array:
    parts = [np.asarray(outcome.prediction) for outcome in outcomes]
    total, counts = np.zeros((len(problem.y), *parts[0].shape[1:])), np.zeros(len(problem.y))
    for (_, test), part in zip(problem.splits, parts, strict=True):
        total[test] += part
        counts[test] += 1
    return (total.T / np.where(counts > 0, counts, np.nan)).T


def _fit_again(problem: Problem, candidate: Candidate) -> list[Any]:
    with one_thread():
        (outcomes,) = evaluate(
            problem, Task(candidate.params, [{}], list(range(len(problem.splits))), candidate.effort)
        )
    for outcome in outcomes.values():
        if outcome.error is not None:
            raise GlassworkError(
                f"The journal has {candidate.params}, but it cannot be fitted again: {outcome.error}"
            )
    return [outcome.estimator for outcome in outcomes.values()]
