"""LSTM and GRU over networks × rows × steps × channels, with PyTorch's order of gates."""

import torch
from torch import Tensor

from glasswork.nets.layers import LSTM, Recurrent
from glasswork.nets.stacked.rules import Rules


def recur(layer: Recurrent, weights: dict[str, Tensor], inputs: Tensor, rules: Rules) -> Tensor:
    networks, rows, steps, channels = inputs.shape
    # PyTorch has no fused GRU for the CPU, so there several GRUs go faster as one stack.
    has_kernel = isinstance(layer, LSTM) or networks == 1 or not inputs.is_cpu
    if rules.ordinary and layer.activation == "tanh" and has_kernel:
        return _fused(layer, weights, inputs, rules.training)
    by_step = inputs.transpose(1, 2).reshape(networks, steps * rows, channels)
    # The inputs' share of every gate, for all steps in one product.
    driven = torch.baddbmm(weights["bias"][:, None], by_step, weights["kernel"]).view(
        networks, steps, rows, -1
    )
    states = (_lstm if isinstance(layer, LSTM) else _gru)(layer, weights, driven, rules)
    return torch.stack(states, dim=2) if layer.return_sequences else states[-1]


def _fused(layer: Recurrent, weights: dict[str, Tensor], inputs: Tensor, training: bool) -> Tensor:
    """Each network in turn through the kernel behind torch.nn.LSTM or torch.nn.GRU."""
    kernels = [weights[name].mT.contiguous() for name in ("kernel", "recurrent")]
    biases = [weights["bias"], weights.get("recurrent_bias", torch.zeros_like(weights["bias"]))]
    blank = inputs.new_zeros((1, inputs.shape[1], layer.units))
    run, start = (torch.lstm, (blank, blank)) if isinstance(layer, LSTM) else (torch.gru, blank)
    results = []
    for rows, *own in zip(inputs.transpose(1, 2).contiguous(), *kernels, *biases, strict=True):
        # With biases, one layer, no dropout, one direction, and steps on the first axis.
        every, last, *_ = run(rows, start, own, True, 1, 0.0, training, False, False)
        results.append(every.transpose(0, 1) if layer.return_sequences else last[0])
    return torch.stack(results)


def _lstm(layer: Recurrent, weights: dict[str, Tensor], driven: Tensor, rules: Rules) -> list[Tensor]:
    state = cell = driven.new_zeros((len(driven), driven.shape[2], layer.units))
    states = []
    for step in driven.unbind(1):
        write, keep, fresh, show = torch.baddbmm(step, state, weights["recurrent"]).chunk(4, dim=-1)
        written = rules.multiply(rules.activate("sigmoid", write), rules.activate(layer.activation, fresh))
        cell = rules.multiply(rules.activate("sigmoid", keep), cell) + written
        state = rules.multiply(rules.activate("sigmoid", show), rules.activate(layer.activation, cell))
        states.append(state)
    return states


def _gru(layer: Recurrent, weights: dict[str, Tensor], driven: Tensor, rules: Rules) -> list[Tensor]:
    state = driven.new_zeros((len(driven), driven.shape[2], layer.units))
    bias, states = weights["recurrent_bias"][:, None], []
    driven_gates, driven_fresh = driven.split(2 * layer.units, dim=-1)
    for gates, fresh in zip(driven_gates.unbind(1), driven_fresh.unbind(1), strict=True):
        echo_gates, echo = torch.baddbmm(bias, state, weights["recurrent"]).split(2 * layer.units, dim=-1)
        reset, keep = rules.activate("sigmoid", gates + echo_gates).chunk(2, dim=-1)
        proposed = rules.activate(layer.activation, fresh + rules.multiply(reset, echo))
        state = proposed + rules.multiply(keep, state - proposed)
        states.append(state)
    return states
