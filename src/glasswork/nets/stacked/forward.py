"""Each layer's arithmetic, on networks × rows × the layer's own shape."""

from functools import singledispatch
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from glasswork.nets import layers as kinds
from glasswork.nets.layout import Layout
from glasswork.nets.stacked.recurrent import recur
from glasswork.nets.stacked.rules import Rules

Weights = dict[str, Tensor]


def forward(layout: Layout, trained: Tensor, statistics: Tensor, inputs: Tensor, rules: Rules) -> Tensor:
    """From networks × rows × flat inputs to flat raw outputs. Training updates `statistics` in place."""
    slots = [slot for step in layout.steps for slot in step.slots.values()]
    pieces = {
        is_trained: iter(
            vector.split(
                [prod(slot.weight.shape) for slot in slots if slot.weight.trained == is_trained], dim=1
            )
        )
        for is_trained, vector in ((True, trained), (False, statistics))
        if vector.numel()
    }
    values = inputs.unflatten(2, layout.input_shape)
    for step in layout.steps:
        weights = {
            name: next(pieces[slot.weight.trained]).unflatten(1, tuple(map(int, slot.weight.shape)))
            for name, slot in step.slots.items()
        }
        values = apply(step.layer, weights, values, rules)
    return values.flatten(2)


@singledispatch
def apply(layer: Any, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    """One layer; by default one that only changes the shape."""
    return values.reshape(*values.shape[:2], *layer.output_shape(tuple(values.shape[2:])))


@apply.register
def _dense(layer: kinds.Dense, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    product = torch.baddbmm(weights["bias"][:, None], values.flatten(1, -2), weights["kernel"])
    return rules.activate(layer.activation, product.unflatten(1, values.shape[1:-1]))


@apply.register
def _activation(layer: kinds.Activation, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    return rules.activate(layer.activation, values)


@apply.register
def _dropout(layer: kinds.Dropout, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    if not rules.training or not layer.rate:
        return values
    draws = [
        torch.rand(values.shape[1:], generator=source, device=values.device) for source in rules.generators
    ]
    return values * torch.stack(draws).ge_(layer.rate).div_(1 - layer.rate)


@apply.register
def _batch_norm(layer: kinds.BatchNorm, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    cells, mean, variance = values.flatten(1, -2), weights["mean"], weights["variance"]
    if rules.training:
        variance, mean = torch.var_mean(cells, dim=1, correction=0)
        unbiased = variance.detach() * cells.shape[1] / (cells.shape[1] - 1)
        weights["mean"].lerp_(mean.detach(), 1 - layer.momentum)
        weights["variance"].lerp_(unbiased, 1 - layer.momentum)
    gain = weights["gain"] * torch.rsqrt(variance + layer.epsilon)
    return torch.addcmul(weights["bias"][:, None], cells - mean[:, None], gain[:, None]).reshape(values.shape)


apply.register(kinds.Recurrent, recur)


@apply.register
def _bidirectional(layer: kinds.Bidirectional, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    # The backward half is just one more network in the stack.
    names = layer.layer.weights(tuple(values.shape[2:]))
    if rules.ordinary:
        both = {name: torch.cat([weights[name], weights[f"backward_{name}"]]) for name in names}
        ahead, behind = recur(layer.layer, both, torch.cat([values, values.flip(2)]), rules).chunk(2)
    else:
        ahead = recur(layer.layer, weights, values, rules)
        behind = recur(
            layer.layer, {name: weights[f"backward_{name}"] for name in names}, values.flip(2), rules
        )
    return torch.cat([ahead, behind.flip(2) if layer.layer.return_sequences else behind], dim=-1)


@apply.register
def _time_distributed(layer: kinds.TimeDistributed, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    return apply(layer.layer, weights, values.flatten(1, 2), rules).unflatten(1, values.shape[1:3])


@apply.register
def _global_average(layer: kinds.GlobalAveragePool, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    return values.flatten(2, -2).mean(dim=2)


def _padded(layer: kinds.Sliding, values: Tensor, filler: float) -> Tensor:
    margins = [side for margin in reversed(layer.margins(tuple(values.shape[2:]))) for side in margin]
    return functional.pad(values, (0, 0, *margins), value=filler) if any(margins) else values


@apply.register
def _convolution(layer: kinds.Conv, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    """One group of channels a network."""
    networks = len(values)
    images = _padded(layer, values, 0.0).movedim(0, -2).flatten(-2).movedim(-1, 1)
    kernels = weights["kernel"].movedim((-1, -2), (1, 2)).flatten(0, 1)
    convolve = getattr(functional, f"conv{layer.axes}d")
    result = convolve(images, kernels, weights["bias"].flatten(), layer.window()[1], groups=networks)
    return rules.activate(
        layer.activation, result.movedim(1, -1).unflatten(-1, (networks, -1)).movedim(-2, 0)
    )


@apply.register
def _max_pool(layer: kinds.MaxPool, weights: Weights, values: Tensor, rules: Rules) -> Tensor:
    size, stride = layer.window()
    if rules.ordinary:
        images = _padded(layer, values, -torch.inf).flatten(0, 1).movedim(-1, 1)
        pooled = getattr(functional, f"max_pool{layer.axes}d")(images, size, stride)
        return pooled.movedim(1, -1).unflatten(0, values.shape[:2])
    # max(a, b) = a + relu(b − a), one pair and one axis at a time. The padding is below every value.
    values = _padded(layer, values, float(values.detach().min()) - 1)
    for axis in range(layer.axes):
        values, *others = values.unfold(2 + axis, size[axis], stride[axis]).unbind(-1)
        for other in others:
            values = values + rules.activate("relu", other - values)
    return values
