"""Training on PyTorch. Networks whose next batches are the same size take that step as one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from glasswork.core.types import Array
from glasswork.nets.layout import Layout
from glasswork.nets.stacked.forward import forward
from glasswork.nets.stacked.rules import Rules
from glasswork.nets.training import Recipe, Rows, Run, Turn

_ROWS_SCORED_AT_ONCE = 512
#: PyTorch's names for each optimiser's two moments.
_MOMENTS = {
    "SGD": ("momentum_buffer", "unused"),
    "RMSprop": ("momentum_buffer", "square_avg"),
    "Adam": ("exp_avg", "exp_avg_sq"),
    "AdamW": ("exp_avg", "exp_avg_sq"),
    "Adamax": ("exp_avg", "exp_inf"),
    "Adadelta": ("acc_delta", "square_avg"),
    "Adagrad": ("unused", "sum"),
}


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)


class TorchTrainer:
    """A `Trainer` for any layers on any device. Each run is one row of `weights`."""

    stacks_runs = True

    def __init__(self, layout: Layout, recipe: Recipe, runs: Sequence[Run], device: str) -> None:
        self.layout, self.recipe, self.device = layout, recipe, device
        self.places = {id(run.state): place for place, run in enumerate(runs)}
        # Inputs, targets and weight side by side, so that one gather makes a batch.
        self.rows = [self._tensor(np.column_stack(run.training)) for run in runs]
        self.widths = [runs[0].training.inputs.shape[1], runs[0].training.targets.shape[1], 1]
        self.weights = self._tensor(np.stack([run.state.weights for run in runs]))
        self.moments = self._tensor(np.stack([run.state.moments for run in runs]))
        self.trained = list(self.weights[:, : layout.trained])
        self.rates = [recipe.learning_rate] * len(runs)
        self.optimizer = self._optimizer([run.state.steps for run in runs])

    def epoch(self, turns: Sequence[Turn]) -> list[Array]:
        places = [self.places[id(turn.run.state)] for turn in turns]
        batches, generators = {}, {}
        for place, turn in zip(places, turns, strict=True):
            self.rates[place] = turn.learning_rate
            batches[place] = self._tensor(turn.order).split(self.recipe.batch_size)
            generators[place] = torch.Generator(self.device).manual_seed(turn.seed)
        losses: dict[int, list[Tensor]] = defaultdict(list)
        for step in range(max(map(len, batches.values()))):
            by_size: dict[int, dict[int, Tensor]] = defaultdict(dict)
            for place in places:
                if step < len(batches[place]):
                    by_size[len(batches[place][step])][place] = batches[place][step]
            for group in by_size.values():
                step_losses = self._step(group, Rules([generators[place] for place in group]))
                for place, loss in zip(group, step_losses, strict=True):
                    losses[place].append(loss)
        for place, turn in zip(places, turns, strict=True):
            turn.run.state.weights[:] = self.weights[place].cpu().numpy()
            turn.run.state.moments[:] = self.moments[place].cpu().numpy()
        return [torch.stack(losses[place]).cpu().numpy().astype(np.float64) for place in places]

    def validate(self, run: Run, rows: Rows) -> float:
        weights, trained, total = self.weights[self.places[id(run.state)]][None], self.layout.trained, 0.0
        pieces = (self._tensor(array)[None].split(_ROWS_SCORED_AT_ONCE, dim=1) for array in rows)
        for inputs, targets, row_weights in zip(*pieces, strict=True):
            raw = forward(self.layout, weights[:, :trained], weights[:, trained:], inputs, Rules())
            total += float((self._row_losses(raw, targets) * row_weights).sum())
        return total / len(rows.inputs)

    def _step(self, picked: dict[int, Tensor], rules: Rules) -> Tensor:
        """One step of the networks at these places, each on its own rows."""
        places, count = list(picked), self.layout.trained
        batch = torch.stack([self.rows[place].index_select(0, rows) for place, rows in picked.items()])
        inputs, targets, row_weights = batch.split(self.widths, dim=2)
        everyone = len(places) == len(self.weights)
        weights = self.weights if everyone else self.weights[places]
        # Copied, because autograd must not see the running statistics change beside them.
        trained, statistics = weights[:, :count].clone().requires_grad_(), weights[:, count:]
        raw = forward(self.layout, trained, statistics, inputs, rules)
        losses = (self._row_losses(raw, targets) * row_weights[..., 0]).mean(dim=1)
        gradients = self._clipped(torch.autograd.grad(losses.sum(), trained)[0])
        if not everyone:
            self.weights[places, count:] = statistics
        for place, gradient in zip(places, gradients, strict=True):
            self.trained[place].grad = gradient
        for rate in {self.rates[place] for place in places}:
            moving = [self.trained[place] for place in places if self.rates[place] == rate]
            self.optimizer.param_groups[0].update(params=moving, lr=rate)
            self.optimizer.step()
        return losses.detach()

    def _row_losses(self, raw: Tensor, targets: Tensor) -> Tensor:
        match self.recipe.loss:
            case "mse":
                losses = functional.mse_loss(raw, targets, reduction="none")
            case "mae":
                losses = functional.l1_loss(raw, targets, reduction="none")
            case "huber":
                losses = functional.huber_loss(raw, targets, reduction="none", delta=self.recipe.huber_delta)
            case _ if raw.shape[-1] == 1:
                losses = functional.binary_cross_entropy_with_logits(raw, targets, reduction="none")
            case _:
                losses = -raw.log_softmax(dim=-1).gather(-1, targets.long())
        return losses.mean(dim=-1)

    def _clipped(self, gradients: Tensor) -> Tensor:
        if self.recipe.clip_value:
            gradients.clamp_(-self.recipe.clip_value, self.recipe.clip_value)
        if self.recipe.clip_norm:
            gradients *= (self.recipe.clip_norm / (gradients.norm(dim=1, keepdim=True) + 1e-6)).clamp(max=1)
        return gradients

    def _optimizer(self, steps: Sequence[int]) -> Any:
        name, options = type(self.recipe.optimizer).__name__, self.recipe.optimizer.settings()
        if "epsilon" in options:
            options["eps"] = options.pop("epsilon")
        if "beta1" in options:
            options["betas"] = float(options.pop("beta1")), float(options.pop("beta2"))
        if name == "RMSprop":
            options["alpha"] = options.pop("rho")
        fused = name in ("Adam", "AdamW") and torch.device(self.device).type in ("cpu", "cuda")
        optimizer = getattr(torch.optim, name)(
            self.trained,
            lr=self.recipe.learning_rate,
            weight_decay=self.recipe.weight_decay,
            **options,
            **({"fused": True} if fused else {}),
        )
        for weights, moments, taken in zip(self.trained, self.moments, steps, strict=True):
            step = torch.tensor(float(taken), dtype=torch.float32, device=self.device if fused else "cpu")
            optimizer.state[weights] = {"step": step, **dict(zip(_MOMENTS[name], moments, strict=True))}
        return optimizer

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)
