"""Predictions and gradients of a fitted network whose layers need PyTorch."""

import numpy as np
import torch

from glasswork.core.types import Array
from glasswork.nets.layout import Layout
from glasswork.nets.stacked.forward import forward
from glasswork.nets.stacked.rules import DeepLift, Rules


class TorchNetwork:
    """Works on scaled rows, in float64 on the CPU, so that a row's result does not depend on its neighbours."""

    def __init__(self, layout: Layout, weights: Array) -> None:
        self.layout = layout
        self.weights = torch.from_numpy(weights.astype(np.float64))

    def forward(self, rows: Array) -> Array:
        with torch.no_grad():
            return self._run(torch.from_numpy(rows)[None], Rules())[0].numpy()

    def backward(self, ends: Array, slopes: Array) -> Array:
        """`ends` is the rows alone, or the rows and their references, on a first axis."""
        with torch.enable_grad():
            inputs = torch.from_numpy(ends).requires_grad_()
            raw = self._run(inputs, Rules() if len(ends) == 1 else DeepLift())[0]
            return torch.autograd.grad(raw, inputs, torch.tensor(slopes))[0][0].numpy()

    def _run(self, inputs: torch.Tensor, rules: Rules) -> torch.Tensor:
        weights, trained = self.weights.expand(len(inputs), -1), self.layout.trained
        return forward(self.layout, weights[:, :trained], weights[:, trained:], inputs, rules)
