"""Turns a layout and a recipe into the compiled loop's arrays."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from glasswork.core.types import Array
from glasswork.nets.compiled.epoch import ACTIVATE, DROP, LINEAR, NORMALISE, OPERATION, Scratch, run_epoch
from glasswork.nets.compiled.pointwise import ACTIVATION_NAMES, LOSS_NAMES
from glasswork.nets.compiled.updates import OPTIMIZER_NAMES, Rule
from glasswork.nets.layers import BatchNorm, Dense, Dropout
from glasswork.nets.layout import Layout
from glasswork.nets.training import Recipe, Rows, Run, Turn

_ROWS_SCORED_AT_ONCE = 128


class CompiledTrainer:
    """A `Trainer` for dense stacks on the CPU."""

    stacks_runs = False

    def __init__(self, layout: Layout, recipe: Recipe, runs: Sequence[Run]) -> None:
        self.stack = np.array(list(_operations(layout)), dtype=OPERATION)
        self.rule = _rule(recipe)
        self.loss = (LOSS_NAMES.index(recipe.loss), float(recipe.huber_delta))
        self.batch_size = min(recipe.batch_size, max(len(run.training.inputs) for run in runs))
        widest = max(prod(layout.input_shape), self.stack["outputs"].max())
        room, steps = widest * max(self.batch_size, _ROWS_SCORED_AT_ONCE), len(self.stack)
        shapes = [(steps + 1, room), (steps, room), (2, room), (steps, widest), layout.trained]
        self.scratch = Scratch(*(np.empty(shape, dtype=np.float32) for shape in shapes))

    def epoch(self, turns: Sequence[Turn]) -> list[Array]:
        return [self._pass(turn, turn.run.training, self.batch_size, training=True) for turn in turns]

    def validate(self, run: Run, rows: Rows) -> float:
        order = np.arange(len(rows.inputs))
        losses = self._pass(Turn(run, order, 0.0, 0), rows, _ROWS_SCORED_AT_ONCE, training=False)
        return float(losses[order // _ROWS_SCORED_AT_ONCE].mean())

    def dropout_keys(self, turn: Turn, batches: int) -> Array:
        shape = (batches, len(self.stack))
        if DROP not in self.stack["kind"]:
            return np.zeros(shape, dtype=np.int64)
        return np.random.default_rng(turn.seed).integers(2**32, size=shape)

    def _pass(self, turn: Turn, rows: Rows, batch_size: int, *, training: bool) -> Array:
        state, keys = turn.run.state, self.dropout_keys(turn, -(-len(turn.order) // batch_size))
        return run_epoch(
            self.stack,
            self.rule,
            self.loss,
            (rows.inputs, rows.targets, rows.weights),
            turn.order,
            batch_size,
            turn.learning_rate,
            state.steps,
            keys,
            state.weights,
            state.moments,
            self.scratch,
            training,
        )


def _operations(layout: Layout) -> Iterator[tuple[float, ...]]:
    for layer, input_shape, output_shape, slots in layout.steps:
        width = prod(output_shape)
        if isinstance(layer, Dense):
            yield LINEAR, prod(input_shape), width, slots["kernel"].start, 0, 0, 0, 0
        elif isinstance(layer, BatchNorm):
            starts = slots["gain"].start, slots["mean"].start
            yield NORMALISE, width, width, *starts, 0, layer.momentum, layer.epsilon
        elif isinstance(layer, Dropout) and layer.rate:
            yield DROP, width, width, 0, 0, 0, layer.rate, 0
        if (activation := getattr(layer, "activation", "linear")) != "linear":
            yield ACTIVATE, width, width, 0, 0, ACTIVATION_NAMES.index(activation), 0, 0


def _rule(recipe: Recipe) -> Rule:
    settings = recipe.optimizer.settings()
    return Rule(
        OPTIMIZER_NAMES.index(type(recipe.optimizer).__name__),
        float(settings.get("beta1", settings.get("momentum", 0))),
        float(settings.get("beta2", settings.get("rho", 0))),
        float(settings.get("epsilon", 0)),
        bool(settings.get("nesterov", False)),
        float(recipe.weight_decay),
        float(recipe.clip_norm or np.inf),
        float(recipe.clip_value or np.inf),
    )
