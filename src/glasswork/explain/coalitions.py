"""Shapley values of any model, from its mean output over mixtures of a row and the background."""

from math import comb

import numpy as np

from glasswork.core.types import Array


class Enumeration:
    """Every coalition, so the values are exact. Bit i of a coalition's number says whether player i is in it."""

    def __init__(self, players: int) -> None:
        self.masks = (np.arange(2**players)[:, None] >> np.arange(players) & 1).astype(bool)

    def solve(self, worth: Array) -> tuple[Array, Array | None]:
        """From rows × coalitions to rows × players, with no variance."""
        players, size = self.masks.shape[1], self.masks.sum(axis=1)
        weight = np.array([1 / (players * comb(players - 1, count)) for count in range(players)])
        values = np.empty((len(worth), players))
        for player in range(players):
            without = np.flatnonzero(~self.masks[:, player])
            values[:, player] = (worth[:, without | 1 << player] - worth[:, without]) @ weight[size[without]]
        return values, None

    def add_pairs(self, worth: Array, pairs: Array) -> None:
        """Add each interaction to one of its two places."""
        players, size = self.masks.shape[1], self.masks.sum(axis=1)
        weight = np.array([1 / ((players - 1) * comb(players - 2, count)) for count in range(players - 1)])
        for one, two in zip(*np.triu_indices(players, 1), strict=True):
            rest = np.flatnonzero(~self.masks[:, one] & ~self.masks[:, two])
            with_one, with_two = rest | 1 << one, rest | 1 << two
            joint = worth[:, with_one | with_two] - worth[:, with_one] - worth[:, with_two] + worth[:, rest]
            pairs[:, one, two] += joint @ weight[size[rest]]


class KernelSample:
    """KernelSHAP: weighted least squares on sampled coalitions, held to add up exactly.

    Each coalition comes with its complement, which cancels all two-way interactions. Those of one player carry
    the most weight, so all of them are taken; the rest are drawn in proportion to the Shapley kernel.
    """

    def __init__(self, players: int, samples: int, rng: np.random.Generator) -> None:
        sizes = np.arange(1, players)
        kernel = 1 / (sizes * (players - sizes))
        middle, draws = kernel[1:-1].sum(), samples // 2 - players - 1
        size = rng.choice(sizes[1:-1], draws, p=kernel[1:-1] / middle)
        drawn = rng.permuted(np.arange(players) < size[:, None], axis=1)
        half = np.vstack([np.eye(players, dtype=bool), drawn])
        self.masks = np.vstack([np.zeros(players, bool), half, ~half, np.ones(players, bool)])
        # Measured from equal shares, the values sum to zero and the constraint drops out.
        self.share = half.mean(axis=1)
        self.design = half - self.share[:, None]
        weight = np.append(np.full(players, 2 * kernel[0] / players), np.full(draws, middle / draws))
        weighted = self.design.T * weight
        self.solver = np.linalg.solve(weighted @ self.design + 1 / players, weighted)
        leverage = np.einsum("kp,pk->k", self.design, self.solver)
        self.spread = self.solver[:, players:] ** 2 / (1 - leverage[players:]) ** 2

    def solve(self, worth: Array) -> tuple[Array, Array | None]:
        """From rows × coalitions to rows × players: the values, and their variance by the sandwich estimator."""
        players, total = self.masks.shape[1], worth[:, -1:] - worth[:, :1]
        half, complement = np.split(worth[:, 1:-1], 2, axis=1)
        target = (half - complement) / 2 - total * (self.share - 0.5)
        uneven = target @ self.solver.T
        residual = (target - uneven @ self.design.T)[:, players:]
        uneven -= uneven.mean(axis=1, keepdims=True)
        return total / players + uneven, residual**2 @ self.spread.T
