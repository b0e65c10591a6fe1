"""Running the plan through the search engine, and blending what comes out."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Any

import numpy as np

from glasswork import tune
from glasswork.core.errors import GlassworkError
from glasswork.core.losses import loss_and_slope
from glasswork.core.parallel import map_threads
from glasswork.core.protocols import Split
from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array
from glasswork.models.probes import probe_gains, probe_p_values
from glasswork.study.portfolio import plan, smooth
from glasswork.study.portfolio.blend import cross_blend, fit_blend
from glasswork.study.portfolio.boosted import Boosted
from glasswork.study.portfolio.member import Member, RawLoss
from glasswork.study.portfolio.predictor import Predictor
from glasswork.study.portfolio.splines import Splines
from glasswork.study.portfolio.task import Candidate, Clock, Learner, OutOfTime, Problem, Size, best_of

_PROBE_ROUNDS, _PROBE_RISK, _PROBE_CELLS = 4, 0.1, 30_000
_FEWEST_COLUMNS_TO_SELECT = 8
_PREDICTORS_HELD = 24


@dataclass(frozen=True)
class Effort:
    """How long to go on and where to run. `deadline` is by `time.time`; with neither it nor `trials`, the plan decides."""

    trials: int | None = None
    deadline: float | None = None
    class_weights: bool = False
    select: bool = True
    n_jobs: int = -1
    journal: Any = None
    cluster: Any = None


@dataclass(frozen=True, eq=False)
class Trained:
    """The blend, and what is known of it on the rows that some fold held out.

    Attributes:
        rows: Positions of those rows; `fold` says which fold held out each.
        raw: Their raw scores from models and a blend that were made without their fold.
        shares: Each candidate's mean weight in the blend.
        trials: How many were made, failures included.
    """

    predictor: Predictor
    rows: Array
    fold: Array
    raw: Array
    candidates: list[Candidate]
    shares: Array
    trials: int
    failures: list[str]
    interrupted: bool


@dataclass(eq=False)
class Trainer:
    """`source` gives the user's column behind each of the matrix's."""

    problem: Problem
    matrix: Array
    truth: Array
    splits: Sequence[Split]
    weight: Array | None
    source: Array
    effort: Effort
    advance: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self.history: list[Candidate] = []
        self.failures: list[str] = []
        self._rows = np.concatenate([test for _, test in self.splits])
        self._allowed: Array | None = None
        self._clock, self._over, self._interrupted = Clock(), False, False

    @property
    def _trials(self) -> int:
        return len(self.history) + len(self.failures)

    def on_columns(self, chosen: Array, effort: Effort) -> "Trainer":
        """A fresh trainer for the same rows, with only some columns of the matrix."""
        traits = {
            name: tuple(compress(getattr(self.problem, name), chosen))
            for name in ("kinds", "levels", "monotone")
        }
        problem = replace(self.problem, **traits)  # type: ignore[arg-type]
        return replace(
            self, problem=problem, matrix=self.matrix[:, chosen], source=self.source[chosen], effort=effort
        )

    def train(self) -> Trained:
        try:
            for learners in self._rounds():
                self._try(learners, self._allowed)
                if self._over:
                    break
        except OutOfTime:
            pass
        except KeyboardInterrupt:
            if not self.history:
                raise
            self._interrupted = True
        finally:
            self._clock.deadline = -np.inf  # Ends any fit that is still running in a thread.
        if not self.history:
            raise GlassworkError(f"No model could be fitted. {self.failures[0]}")
        return self._blended()

    def _rounds(self) -> Iterator[list[Learner]]:
        size = Size(len(self.splits[-1][0]), self.matrix.shape[1], self.truth.shape[1], len(self.splits))
        first = plan.first_round(size)
        if self.effort.deadline is not None:
            # One trial is always finished, whatever the budget.
            yield [first.pop(0)]
        open_ended = self.effort.trials is not None or self.effort.deadline is not None
        if smooth.suits_a_process(self.problem, size):
            settled = yield from smooth.process_rounds(first, size, self.history, self.truth[self._rows])
            if settled and not open_ended:
                return
            first = [learner for learner in first if all(learner != each.learner for each in self.history)]
        yield first
        self._select_columns()
        yield plan.second_round(self.problem, size, self.history, self.effort.class_weights)
        yield smooth.later_learners(self.problem, size, self.history, self.truth[self._rows])
        search = plan.search_rounds(size, self.history, self.problem.seed)
        yield from islice(search, None if open_ended else plan.default_search_rounds(size))

    def _wind_clock(self) -> None:
        if self.effort.deadline is not None and self.history:
            # Blending is still to come, and grows with the candidates' scores.
            cells = self.history[0].raw.size * (len(self.history) + 4)
            self._clock.deadline = (
                self.effort.deadline
                - 0.03 * self.truth.shape[1] ** 0.5
                - min(6e-7 * cells, 0.5 + 1e-7 * cells)
            )

    def _try(self, learners: list[Learner], allowed: Array | None) -> None:
        if self.effort.trials is not None:
            learners = learners[: self.effort.trials - self._trials]
        self._wind_clock()
        if not learners or time.time() > self._clock.deadline:
            self._over = self._over or bool(learners)
            return
        spread = np.ones(self.truth.shape[1]) if self.problem.classifies else self.truth.std(axis=0)
        try:
            found = tune.search(
                Member(self.problem, self._clock, allowed=allowed),
                {"learner": learners},
                self.matrix,
                self.truth,
                method="grid",
                objective=RawLoss(self.problem.loss, tuple(np.where(spread > 0, spread, 1))),
                cv=list(self.splits),
                refit=False,
                sample_weight=self.weight,
                keep_predictions=True,
                keep_estimators=True,
                journal=self.effort.journal,
                cluster=self.effort.cluster,
                threads=True,
                seed=self.problem.seed,
                n_jobs=self.effort.n_jobs,
            )
        except tune.AllFailed as error:
            self._over = self._over or time.time() > self._clock.deadline
            self.failures += [] if self._over else [str(error)] * len(learners)
        else:
            self._record(found, allowed is not None)
        self._over = self._over or self._trials == self.effort.trials

    def _record(self, found: Any, selected: bool) -> None:
        self._over = self._interrupted = found.stopped == "interrupt"
        for trial in found.trials:
            learner = trial.params["learner"]
            if trial.error is not None and trial.error.startswith(OutOfTime.__name__):
                # Later trials of this round may have finished, but `trials=` could not reproduce them.
                self._over = True
                break
            self.advance()
            if trial.error is not None:
                self.failures.append(f"{learner.name}: {trial.error}")
                continue
            first = trial.estimators[0]
            shipped = first.final_ or Predictor.mean([member.predictor_ for member in trial.estimators])
            raw = trial.predictions[self._rows]
            self.history.append(
                Candidate(learner, trial.score, raw, shipped, first.facts_, trial.seconds, selected)
            )
        for behind in sorted(self.history[_PREDICTORS_HELD // 2 :], key=lambda each: each.loss)[
            _PREDICTORS_HELD // 2 :
        ]:
            behind.predictor = None

    def _select_columns(self) -> None:
        """Each fold selects from its own training rows. Selection stays if the best score is no worse for it."""
        scout = best_of(self.history, Boosted)
        one_output = self.problem.classifies or self.truth.shape[1] == 1
        if not (
            self.effort.select and scout and one_output and self.source.max() + 1 >= _FEWEST_COLUMNS_TO_SELECT
        ):
            return
        self._wind_clock()
        rounds = _PROBE_ROUNDS * (2 if len(self.splits) == 1 or self.matrix.size < _PROBE_CELLS * 2 else 1)

        def one_round(number: int) -> Array:
            self._clock.check()
            train, seed = self.splits[number // rounds][0], derive_seed(self.problem.seed, "probe", number)
            cells = max(_PROBE_CELLS, len(train) * self.matrix.shape[1] // 20)
            return probe_gains(
                self.matrix, self.truth, self.problem.loss, self.source, train, seed, cells=cells
            )

        gains = np.array(map_threads(one_round, range(rounds * len(self.splits)), self.effort.n_jobs))
        kept = np.array([probe_p_values(own) <= _PROBE_RISK for own in np.split(gains, len(self.splits))])
        if kept.mean() > 0.7 or not kept.any(axis=1).all():
            return
        before = min(each.loss for each in self.history)
        additive = best_of(self.history, Splines) or scout
        self._try([additive.learner, scout.learner], kept[:, self.source])
        if any(each.selected and each.loss <= before for each in self.history):
            self._allowed = kept[:, self.source]

    def _blended(self) -> Trained:
        fold = np.repeat(np.arange(len(self.splits)), [len(test) for _, test in self.splits])
        truth, weight = self.truth[self._rows], None if self.weight is None else self.weight[self._rows]
        loss, scores = self.problem.loss, np.array([each.raw for each in self.history])
        costly = np.array([each.learner.costly for each in self.history])
        held = np.array([each.predictor is not None for each in self.history])

        def judged(pool: Array) -> tuple[float, Array, Array]:
            raw = cross_blend(scores[pool], truth, loss, weight, costly[pool], fold)
            return float(np.average(loss_and_slope(loss, raw, truth)[0], weights=weight)), pool, raw

        # A column is gone only if no member reads it, so the members that kept to the selection go first.
        pools = [np.array([each.selected for each in self.history])] * (self._allowed is not None)
        _, pool, raw = min(map(judged, [*pools, np.ones_like(held)]), key=lambda found: found[0])
        blend = fit_blend(scores[pool & held], truth, loss, weight, costly[pool & held])
        predictors = [each.predictor for each in compress(self.history, pool) if each.predictor is not None]
        members = [predictor.scaled(own) for predictor, own in zip(predictors, blend.weights, strict=True)]
        shares = np.zeros(len(self.history))
        shares[pool & held] = blend.weights.mean(axis=1)
        return Trained(
            predictor=Predictor.total(members).scaled(blend.scale, blend.shift).merged(),
            rows=self._rows,
            fold=fold,
            raw=raw,
            candidates=self.history,
            shares=shares,
            trials=self._trials,
            failures=self.failures,
            interrupted=self._interrupted,
        )
