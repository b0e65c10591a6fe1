"""Learners for regression with little noise, such as a simulator's runs, and their place in the plan."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from glasswork import gp, nets
from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array
from glasswork.nets.network import Scaling
from glasswork.study.portfolio.boosted import Boosted
from glasswork.study.portfolio.jumps import find_jumps
from glasswork.study.portfolio.predictor import Predictor, View
from glasswork.study.portfolio.task import Candidate, Fit, Learner, Problem, Size, Task, best_of

# Shares of the variance left unexplained: below the first a table counts as having little noise, and below
# the second an output is so nearly right that trees would not improve it.
_LITTLE_NOISE, _NEARLY_RIGHT = 0.1, 0.01
# A column that is never negative has a log scale worth trying if its values span this factor.
_WIDE_SPAN = 3


@dataclass(frozen=True)
class Process(Learner):
    """A Gaussian process. Each fold fits its own length scales; what ships is conditioned on all rows.

    A product kernel also learns which inputs act alone. With `jumps`, each jump that is found in a fold's rows
    becomes one more input, which says on which side of it a row lies.
    """

    costly = True

    kernel: str = "matern52"
    jumps: bool = False

    @property
    def name(self) -> str:
        return "Gaussian process" + " (product kernel)" * self._is_product + " with jumps" * self.jumps

    @property
    def _is_product(self) -> bool:
        return self.kernel.startswith("product")

    def fit(self, task: Task) -> Fit:
        plain = View.of(task.matrix, task.problem.levels)
        fitted = [self._fit_rows(task, plain, train) for train, _ in task.splits]
        process, view = fitted[-1]
        if self.jumps:  # More rows place a jump more exactly.
            process, view = self._fit_rows(task, plain, np.arange(len(task.matrix)))
        else:
            process = process.condition(view(task.matrix), task.truth)
        folds = [Predictor.of(engine, task.outputs, own) for engine, own in fitted]
        wide = float(_knees(plain.cells(task.matrix)).any())
        return Fit(folds, Predictor.of(process, task.outputs, view), {"wide_columns": wide})

    def _fit_rows(self, task: Task, view: View, rows: Array) -> tuple[gp.GaussianProcess, View]:
        task.clock.check()
        matrix, truth, seed = task.matrix[rows], task.truth[rows], task.problem.seed
        if self.jumps:
            view = view.with_steps(find_jumps(view(matrix), truth, seed))
        # The dearer kinds fit one set of length scales for all outputs.
        shared = self._is_product or self.jumps or task.outputs > 5
        subsample = (
            250 if self._is_product else 500 if self.jumps else 350 if shared or task.outputs == 1 else 250
        )
        return gp.fit(
            view(matrix), truth, kernel=self.kernel, shared=shared, subsample=subsample, seed=seed
        ), view


@dataclass(frozen=True)
class DenseNet(Learner):
    """A small dense network for each fold, trained for about `steps` batches.

    With `logs`, it reads wide, positive columns on a log scale, where power laws are plain.
    """

    costly = True

    activation: str = "relu"
    steps: int = 6000
    batch_size: int = 32
    logs: bool = False

    @property
    def name(self) -> str:
        return f"Neural network (3 × 64, {self.activation}{', log scales' * self.logs})"

    def fit(self, task: Task) -> Fit:
        view = View.of(task.matrix, task.problem.levels)
        cells, folds = view(task.matrix), []
        if self.logs:
            scaling = _log_scaling(view, task.matrix)
            cells = np.arcsinh(scaling.apply(cells))
        for position, (train, _) in enumerate(task.splits):
            task.clock.check()
            net = nets.NetRegressor(
                [nets.Dense(64, self.activation)] * 3,
                optimizer="adamw",
                learning_rate=0.01,
                weight_decay=0.05,
                schedule="cosine",
                loss="mae" if task.problem.loss == "absolute" else "mse",
                epochs=int(np.clip(self.steps * self.batch_size / len(train), 2, 400)),
                batch_size=self.batch_size,
                random_state=derive_seed(task.problem.seed, "network", position),
            ).fit(cells[train], task.truth[train], None if task.weight is None else task.weight[train])
            network = net.network_.after(scaling, "asinh") if self.logs else net.network_
            folds.append(Predictor.of(network, task.outputs, view))
        return Fit(folds)


def _knees(cells: Array) -> Array:
    """For each wide column that is never negative, a value just below its usual ones; for the others, zero."""
    knees = np.zeros(cells.shape[1])
    for position, column in enumerate(cells.T):
        if (column > 0).any() and not (column < 0).any():
            low, high = np.percentile(column[column > 0], [1, 99])
            knees[position] = low / 2 * (high > _WIDE_SPAN * low)
    return knees


def _log_scaling(view: View, matrix: Array) -> Scaling:
    """From the view's columns to the argument of asinh, which is a logarithm above 1 and a line near 0.

    So a new row with a zero or a negative value is safe, and a column with no knee is shrunk to stay on the line.
    """
    knees = _knees(view.cells(matrix))
    return Scaling(
        np.where(knees > 0, -view.centre / view.spread, 0), np.where(knees > 0, knees / view.spread, 1000)
    )


def suits_a_process(problem: Problem, size: Size) -> bool:
    return not problem.classifies and not any(problem.monotone) and size.rows <= 2500 and size.columns <= 30


def process_rounds(
    first: list[Learner], size: Size, history: Sequence[Candidate], truth: Array
) -> Generator[list[Learner], None, bool]:
    """The rounds for a table that suits a process, beginning with what is worth trying of the usual `first`.

    Returns whether they leave trees nothing to add. `truth` is that of the candidates' held-out rows.
    """

    def left_by(*kinds: type) -> Array:
        """For each output, the least share of its variance that a learner of these kinds leaves."""
        errors = [
            ((each.raw - truth) ** 2).mean(axis=0) for each in history if isinstance(each.learner, kinds)
        ]
        return np.min(errors or [np.inf], axis=0) / np.where(
            np.ptp(truth, axis=0) > 0, truth.var(axis=0), np.inf
        )

    scouts = [learner for learner in first if isinstance(learner, Boosted)]
    yield [learner for learner in first if learner not in scouts]
    # A table that is probably noisy will need the boosters anyway, so they run beside the process.
    yield [Process(), *(scouts if left_by(Learner).mean() > 3 * _LITTLE_NOISE else [])]
    if not best_of(history, Process) or left_by(Learner).mean() > _LITTLE_NOISE:
        return False
    plain = left_by(Process)
    # Without noise to average away, a booster does best with every column and tiny leaves.
    scout = Boosted(16, 0.2, 1.0, smallest_leaf=3, ridge=0.1, most_rounds=max(40, 150 // size.outputs))
    rough = left_by(Learner).max() > _NEARLY_RIGHT
    yield [Process("product_matern52"), *[scout] * int(rough)]
    # On a smooth response a process is far ahead of trees; where it is not, the response may jump.
    if rough and (left_by(Boosted) < 2 * plain)[plain > _NEARLY_RIGHT].any():
        yield [Process(jumps=True)]
    # A network seldom adds to a process that is nearly exact, or to one that has found the table's structure.
    if left_by(Process).mean() > max(_NEARLY_RIGHT / 5, plain.mean() / 2):
        yield [DenseNet(), *[DenseNet(logs=True)] * _has_wide_columns(history)]
    return not rough or bool(left_by(Process, DenseNet).mean() < left_by(Boosted).mean())


def later_learners(problem: Problem, size: Size, history: Sequence[Candidate], truth: Array) -> list[Learner]:
    """A network, once the trees have shown that there is little noise, where a process was too dear or too poor."""
    best = best_of(history)
    if best is None or problem.classifies or any(problem.monotone) or size.columns > 100:
        return []
    if (((best.raw - truth) ** 2).mean(axis=0) > _LITTLE_NOISE * truth.var(axis=0)).mean() > 0.5:
        return []
    if not suits_a_process(problem, size):
        return [DenseNet("silu", steps=10_000, batch_size=int(np.clip(size.rows // 200, 32, 512)))]
    # Columns that span decades defeat a process, and the table then looks noisy at first.
    overlooked = not isinstance(best.learner, Process) and not best_of(history, DenseNet)
    return [DenseNet(logs=True)] if overlooked and _has_wide_columns(history) else []


def _has_wide_columns(history: Sequence[Candidate]) -> bool:
    return any(each.facts.get("wide_columns") for each in history)
