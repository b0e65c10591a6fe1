"""Which learners to try, from cheap to dear, each round chosen in the light of the last.

Nothing here reads a clock: the same table and seed give the same sequence, and a budget only cuts it short.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from glasswork.core.seeds import generator
from glasswork.study.portfolio.boosted import Boosted
from glasswork.study.portfolio.forests import RandomTrees
from glasswork.study.portfolio.member import Reweighted
from glasswork.study.portfolio.splines import Splines
from glasswork.study.portfolio.task import Candidate, Learner, Problem, Size, best_of

# What one booster may cost on a table of ordinary size, in the rough seconds of `rounds_for`.
_BOOSTER_SECONDS = 1.0
_PENALTIES = ("ridge", "stiffness", "shrinkage")


def rounds_for(size: Size, leaves: int, share: float) -> int:
    """How many rounds a booster can afford. Past 25,000 rows it may take longer, since more rows repay it."""
    columns = max(1.0, size.columns * share)
    tree = (
        30e-6 + leaves * (2e-6 + 0.6e-6 * columns) + size.rows * (15e-9 + 0.8e-9 * columns * np.log2(leaves))
    )
    allowed = _BOOSTER_SECONDS * max(1, size.rows / 25_000) ** 0.9 * size.outputs**0.25
    return int(np.clip(allowed / (tree * size.outputs * size.folds), 60, min(3000, 200 + size.rows)))


def first_round(size: Size) -> list[Learner]:
    """A linear model, splines, a small booster and a larger one: which of them wins says what the table is like."""
    small = Boosted(4, 0.2, most_levels=40, most_rounds=rounds_for(size, 4, 0.5) // 2)
    return [
        Splines(knots=2),
        Splines(),
        small,
        Boosted(20, 0.2, most_rounds=rounds_for(size, 20, 0.5) * 3 // 4),
    ]


def second_round(
    problem: Problem, size: Size, history: Sequence[Candidate], class_weights: bool
) -> list[Learner]:
    additive, booster = best_of(history, Splines), best_of(history, Boosted)
    if booster is None or additive is None:
        return []
    scout: Any = booster.learner
    # Whether columns act together, and not just each by itself.
    tangled = scout.leaves > 4 and booster.loss < 0.97 * additive.loss
    # Many rows of a few columns can pin down fine detail in a quantity.
    detailed = tangled and not problem.classifies and size.rows >= max(10_000, 500 * size.columns)
    unfinished = booster.facts["rounds"] >= 0.9 * scout.most_rounds
    distance = booster.facts["rounds"] * scout.rate * (2 if unfinished else 1)

    def boosted(leaves: int, columns: float, further: float = 1.0, **options: Any) -> Boosted:
        # Fewer boosters are tried on a tangled table, and they need more rounds.
        rounds = int(rounds_for(size, leaves, columns) * (5.5 if detailed else 1.4 if tangled else 1))
        rate = float(
            np.clip(further * distance / min(0.6 * rounds, 130 + distance * 10), 0.04, 0.15).round(3)
        )
        return Boosted(leaves, rate, columns, most_levels=scout.most_levels, most_rounds=rounds, **options)

    learners: list[Learner] = []
    wide = int(np.clip(size.rows / 300, 24, 128))
    if detailed:
        learners.append(boosted(2 * wide, 0.6, 0.4, smallest_leaf=10, ridge=20, bins=1023))
    elif tangled:
        learners.append(boosted(wide, 0.6, smallest_leaf=10))
        if size.rows < 10_000:
            learners.append(boosted(wide, 0.8, 2, smallest_leaf=5, random_cuts=True))
        else:
            learners.append(boosted(wide // 2, 0.4))
    else:
        learners += [boosted(12, 0.5, 2, random_cuts=True), boosted(8, 0.3)]
    if additive.loss < 1.1 * booster.loss:
        learners.append(boosted(12, 0.5, 0.5, base=additive.learner))
    if additive.loss < booster.loss:
        tuned: Any = additive.learner
        for factor in (0.25, 4):
            learners.append(replace(tuned, **{name: getattr(tuned, name) * factor for name in _PENALTIES}))
    # Each node holds a value for every output, so many outputs leave room for fewer trees.
    trees = min(60, 100_000 // size.rows, 800_000 // (size.rows * size.outputs))
    small = trees >= 25 and size.columns <= 100
    if small and not any(problem.monotone) and (additive.loss < 1.1 * booster.loss or not problem.classifies):
        base = additive.learner if problem.classifies or additive.loss < booster.loss else None
        learners.insert(0, RandomTrees(count=trees, base=base))
    if class_weights:
        learners += [Reweighted(base, power) for base in (additive.learner, scout) for power in (0.5, 1.0)]
    return learners


def default_search_rounds(size: Size) -> int:
    return 1 if size.rows * size.columns * size.outputs < 60_000 else 0


def search_rounds(size: Size, history: Sequence[Candidate], seed: int) -> Iterator[list[Learner]]:
    """Without end: random steps from the best settings so far, four a round."""
    for number in count():
        rng = generator(seed, "search", number)
        parents = sorted(
            (each for each in history if isinstance(each.learner, Boosted)), key=lambda each: each.loss
        )
        additive = best_of(history, Splines)
        learners: list[Learner] = []
        if additive is not None and (not parents or additive.loss < 1.05 * parents[0].loss):
            learners += [_vary_splines(additive.learner, rng) for _ in range(1 + (number == 0))]
        while parents and len(learners) < 4:
            parent = parents[min(rng.geometric(0.5), len(parents)) - 1]
            learners.append(_vary_booster(parent, size, number, rng))
        yield learners


def _step(value: float, low: float, high: float, rng: np.random.Generator, reach: float = 0.5) -> float:
    return float(f"{np.clip(value * np.exp(reach * rng.normal()), low, high):.2g}")


def _vary_splines(parent: Any, rng: np.random.Generator) -> Splines:
    return Splines(
        knots=parent.knots if rng.random() < 0.7 else int(rng.choice([2, 6, 10, 20])),
        ridge=_step(parent.ridge, 1e-4, 1e3, rng, 1.5),
        stiffness=_step(parent.stiffness, 1e-3, 1e4, rng, 1.5),
        shrinkage=_step(parent.shrinkage, 0.1, 1e3, rng, 1.0),
    )


def _vary_booster(parent: Candidate, size: Size, number: int, rng: np.random.Generator) -> Boosted:
    learner: Any = parent.learner
    leaves, columns = round(_step(learner.leaves, 2, 512, rng)), _step(learner.columns, 0.1, 1, rng, 0.35)
    # A longer search affords slower, better boosters.
    rounds = rounds_for(size, leaves, columns) * (1 + number // 2)
    least_rate = max(0.01, parent.facts["rounds"] * learner.rate / rounds)
    return replace(
        learner,
        leaves=leaves,
        columns=columns,
        rate=_step(0.7 * learner.rate, min(least_rate, 0.2), 0.2, rng, 0.3),
        smallest_leaf=round(_step(learner.smallest_leaf, 2, 500, rng, 0.8)),
        ridge=_step(learner.ridge, 0.01, 200, rng, 1.2),
        random_cuts=learner.random_cuts != (rng.random() < 0.2),
        most_rounds=rounds,
    )
