"""The loop over epochs that both engines share: order, rate, validation, stopping and divergence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any, NamedTuple, Protocol

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.progress import progress
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.nets.layers import BatchNorm
from glasswork.nets.layout import Layout
from glasswork.nets.optimizers import Optimizer
from glasswork.nets.schedules import Schedule

#: A fit that ends this many times worse than no training at all has diverged, though its numbers are finite.
_BLOWN_UP = 20
_NOTHING_LEARNED = 0.98


class Diverged(GlassworkError):
    """Training blew up. A search records the trial as failed and goes on."""


@dataclass(frozen=True)
class Recipe:
    """How to train, with every setting checked. `patience` is None without early stopping."""

    optimizer: Optimizer
    learning_rate: float
    schedule: Schedule
    weight_decay: float
    clip_norm: float | None
    clip_value: float | None
    loss: str
    huber_delta: float
    batch_size: int
    shuffle: bool
    patience: int | None


class Rows(NamedTuple):
    """Scaled float32 data. Inputs and targets are flat; a classifier's one target is the class's position."""

    inputs: Array
    targets: Array
    weights: Array


class Epoch(NamedTuple):
    loss: float
    validation_loss: float
    learning_rate: float

    @property
    def watched(self) -> float:
        return self.loss if isnan(self.validation_loss) else self.validation_loss


@dataclass
class State:
    """All that is needed to go on training as if it had never paused."""

    seed: int
    weights: Array
    #: The optimiser's two numbers for each trained weight.
    moments: Array
    steps: int = 0
    history: list[Epoch] = field(default_factory=list)
    #: Under early stopping, the weights of the best epoch so far.
    best_weights: Array | None = None
    untrained_loss: float = 0.0
    #: The settings that must stay as they are for training to go on.
    lasting: dict[str, Any] = field(default_factory=dict)
    #: Each epoch's `watched` loss, so that a long run need not gather them again each epoch.
    watched: list[float] = field(init=False)

    def __post_init__(self) -> None:
        self.watched = [epoch.watched for epoch in self.history]

    def add(self, epoch: Epoch) -> None:
        self.history.append(epoch)
        self.watched.append(epoch.watched)

    @classmethod
    def fresh(cls, layout: Layout, seed: int) -> "State":
        return cls(
            seed, layout.initial(generator(seed, "weights")), np.zeros((2, layout.trained), np.float32)
        )

    @property
    def kept_epoch(self) -> int:
        """The epoch, counted from 1, whose weights predict."""
        if self.best_weights is None:
            return len(self.history)
        return 1 + self.watched.index(min(self.watched))

    def finished(self, epochs: int, patience: int | None) -> bool:
        done = len(self.history)
        return done >= epochs or (patience is not None and done - self.kept_epoch >= patience)


class Run(NamedTuple):
    """One network in training."""

    state: State
    training: Rows
    validation: Rows | None


class Turn(NamedTuple):
    """What one run does in one epoch. `seed` is for its dropout."""

    run: Run
    order: Array
    learning_rate: float
    seed: int


class Trainer(Protocol):
    """An engine. After each epoch, the runs' weights and moments are up to date."""

    #: Whether runs go faster side by side than one after another.
    stacks_runs: bool

    def epoch(self, turns: Sequence[Turn]) -> list[Array]:
        """Train each run for one epoch, and give the mean loss of each of its batches."""
        ...

    def validate(self, run: Run, rows: Rows) -> float: ...


def train(trainer: Trainer, layout: Layout, recipe: Recipe, runs: Sequence[Run], epochs: int) -> None:
    """Bring each run to `epochs` epochs in all, or to its early stop."""
    normalises = any(isinstance(step.layer, BatchNorm) for step in layout.steps)
    if normalises and min(recipe.batch_size, *(len(run.training.inputs) for run in runs)) < 2:
        raise GlassworkError("BatchNorm needs at least 2 rows a batch; got 1 sample. Raise batch_size.")
    with progress("Training", sum(epochs - len(run.state.history) for run in runs)) as advance:
        for group in [runs] if trainer.stacks_runs else [[run] for run in runs]:
            _train_together(trainer, recipe, group, epochs, normalises, advance)
    for run in runs:
        _check_outcome(trainer, recipe, run, normalises)


def _check_outcome(trainer: Trainer, recipe: Recipe, run: Run, normalises: bool) -> None:
    state, start = run.state, run.state.untrained_loss
    final, peak = state.history[state.kept_epoch - 1].loss, max(epoch.loss for epoch in state.history)
    # No batch's loss shows the last step. BatchNorm's running figures lag, so with it this test would misfire.
    if state.best_weights is None and not normalises:
        sample = Rows(*(array[: min(recipe.batch_size, 128)] for array in run.training))
        after = trainer.validate(run, sample)
        final = final if after <= _BLOWN_UP**2 * max(start, peak) else after
    if not np.isfinite(state.weights).all() or not np.isfinite(final) or final > _BLOWN_UP * start > 0:
        raise _diverged(state, recipe, f"the loss went from {start:.3g} to {final:.3g}")
    # A blow-up often kills every unit, which leaves a constant with a modest loss.
    if peak > _BLOWN_UP * start > 0 and final > _NOTHING_LEARNED * _loss_of_a_constant(recipe, run.training):
        raise _diverged(state, recipe, f"the loss rose to {peak:.3g}, and ended no better than a constant's")


def _loss_of_a_constant(recipe: Recipe, rows: Rows) -> float:
    """For Huber's loss, the mean stands in for the best constant."""
    if recipe.loss == "cross_entropy":
        shares = np.bincount(rows.targets[:, 0].astype(int), rows.weights) / len(rows.weights)
        return float(-shares @ np.log(shares.clip(1e-12)))
    mean = np.average(rows.targets, axis=0, weights=rows.weights)
    errors = np.abs(rows.targets - (np.median(rows.targets, axis=0) if recipe.loss == "mae" else mean))
    inner = np.minimum(errors, recipe.huber_delta)
    losses = {"mse": errors**2, "mae": errors, "huber": inner * (errors - inner / 2)}[recipe.loss]
    return float(np.average(losses.mean(axis=1), weights=rows.weights))


def _train_together(
    trainer: Trainer,
    recipe: Recipe,
    runs: Sequence[Run],
    epochs: int,
    normalises: bool,
    advance: Callable[..., None],
) -> None:
    while runs := [run for run in runs if not run.state.finished(epochs, recipe.patience)]:
        turns = [plan_turn(run, recipe, epochs, normalises) for run in runs]
        for turn, losses in zip(turns, trainer.epoch(turns), strict=True):
            _record(trainer, recipe, turn, losses)
        advance(len(runs))


def plan_turn(run: Run, recipe: Recipe, epochs: int, normalises: bool) -> Turn:
    state, rows = run.state, len(run.training.inputs)
    random = generator(state.seed, "epoch", len(state.history))
    order = random.permutation(rows) if recipe.shuffle else np.arange(rows)
    if normalises and rows % recipe.batch_size == 1:  # A batch of one row has no variance.
        order = order[:-1]
    share = recipe.schedule.share(state.watched, epochs)
    return Turn(run, order, recipe.learning_rate * share, int(random.integers(2**63)))


def _record(trainer: Trainer, recipe: Recipe, turn: Turn, losses: Array) -> None:
    state, training, validation = turn.run
    if not state.history:
        # One batch may happen to be easy, so the targets' own size counts too.
        size = np.log(2) if recipe.loss == "cross_entropy" else np.abs(training.targets).mean()
        state.untrained_loss = max(float(losses[0]), float(size) ** (2 if recipe.loss == "mse" else 1))
    state.steps += len(losses)
    short_by = len(losses) * recipe.batch_size - len(turn.order)
    with np.errstate(invalid="ignore"):
        loss = float(losses.sum() * recipe.batch_size - losses[-1] * short_by) / len(turn.order)
    validation_loss = np.nan if validation is None else trainer.validate(turn.run, validation)
    state.add(Epoch(loss, validation_loss, turn.learning_rate))
    if not np.isfinite(loss) or (validation is not None and not np.isfinite(validation_loss)):
        raise _diverged(state, recipe, "the loss is no longer a finite number")
    if recipe.patience is not None and state.kept_epoch == len(state.history):
        state.best_weights = state.weights.copy()


def _diverged(state: State, recipe: Recipe, symptom: str) -> Diverged:
    return Diverged(
        f"Training diverged by epoch {len(state.history)}: {symptom}. Lower learning_rate "
        f"(now {recipe.learning_rate:g}), set clip_norm, or keep scale=True."
    )
