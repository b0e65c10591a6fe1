"""A few short rules that say where, around one row, the model decides as it does for that row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from glasswork.core.errors import check_count, check_share
from glasswork.core.model import Model
from glasswork.core.results import Result
from glasswork.core.seeds import derive_seed, generator
from glasswork.core.sweep import ratio
from glasswork.core.types import Array, Table
from glasswork.explain.cloud import cloud_function
from glasswork.explain.conditions import Condition, Rule, rounded
from glasswork.explain.neighbourhood import (
    Draw,
    Neighbourhood,
    Spread,
    answered,
    check_width,
    choose_output,
    one_row,
)
from glasswork.explain.rule_paths import fitted_paths, own_paths
from glasswork.explain.subgroups import Pool, pack
from glasswork.models import as_model
from glasswork.models.importance import decisions

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_WIDTHS = (0.5, 1.0, 2.0, 4.0)
#: The automatic width is the narrowest in which the model decides otherwise for this share of the samples.
_CONTRAST = 0.15
_REFINED_PATHS = 24
#: A rule is kept only if it accounts for this much more of the variation in the model's decision.
_LEAST_GAIN = 0.02
#: And only if it gains this share of the precision that the best rule gains over no rule.
_LEAST_LIFT = 0.75


@dataclass(frozen=True)
class LocalRule(Rule):
    """A rule that the explained row passes. Its figures are from fresh samples of the region.

    Attributes:
        coverage: The share of the region that passes.
        precision: Of those, the share where the model decides as for the row.
        precision_interval: Its exact binomial interval.
        importance: Its share of what the rules together account for.
        flow: (coverage, precision) after each condition in turn.
        data_coverage: The share of the real rows that pass.
        data_precision: Its precision on those; NaN if there are none.
    """

    coverage: float
    precision: float
    precision_interval: tuple[float, float]
    importance: float
    flow: tuple[tuple[float, float], ...]
    data_coverage: float
    data_precision: float


@dataclass(frozen=True, repr=False, eq=False)
class Rules(Result):
    """Short rules for one row, the most important first. Iterate over it, or index it.

    Attributes:
        outcome: What the rules lead to, in words.
        base_rate: The share of the whole region with that outcome: the precision of no rule at all.
        width: The region's size, in standard deviations.
        own_trees: Whether the conditions come from the model's own trees.
    """

    rules: tuple[LocalRule, ...]
    outcome: str
    base_rate: float
    width: float
    own_trees: bool
    region: Neighbourhood

    def __iter__(self) -> Iterator[LocalRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, position: int) -> LocalRule:
        return self.rules[position]

    def frame(self) -> pd.DataFrame:
        lines = [
            (
                str(rule),
                rule.importance,
                rule.coverage,
                rule.precision,
                *rule.precision_interval,
                rule.data_coverage,
                rule.data_precision,
            )
            for rule in self.rules
        ]
        names = [
            "rule",
            "importance",
            "coverage",
            "precision",
            "low",
            "high",
            "data_coverage",
            "data_precision",
        ]
        return pd.DataFrame(lines, columns=names)

    def headline(self) -> str:
        return f"Where {self.outcome}, as it does for {self.base_rate:.0%} of the region at width {self.width:g}."

    def remarks(self) -> list[str]:
        if self.rules:
            return []
        if self.base_rate > 0.98:
            return ["The model decides the same almost everywhere in this region, so no rule is needed."]
        return [
            "No short rule accounts for the model's decision here. Try another width or a greater length."
        ]

    def chart(self) -> "Chart":
        """A flow diagram: each rule narrows the region, condition by condition."""
        from glasswork.explain.local_charts import rules_chart

        return rules_chart(self)


def rules(
    model: Any,
    row: Table,
    data: Table = None,
    *,
    count: int = 4,
    length: int = 4,
    width: float | Literal["auto"] = "auto",
    samples: int = 5000,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    output: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int = -1,
) -> Rules:
    """At most `count` rules of at most `length` conditions that `row` passes, and that imply the model's decision.

    The decision is the predicted class, by the model's own cut-off if it has one; with `output=`, whether it is
    that class. For a regressor it is the side of the median prediction that the row lies on. Candidates are
    the row's paths in the model's trees, or in a forest fitted to the samples if it has none. `width="auto"`
    widens the region from ½ until the decision changes in a fair part of it. Other options are as in `surrogate`.
    """
    check_count("count", count)
    check_count("length", length)
    check_count("samples", samples, least=100)
    check_share("confidence", confidence)
    check_width(width)
    model = as_model(model)
    spread = Spread.of(model, data, categorical)
    region = Neighbourhood(spread, one_row(model, row, spread), features)
    real = spread.frame.iloc[:: -(-len(spread.frame) // samples)]
    real_outputs = model.function(real)
    decision = _Decision.of(model, model.function(region.row), real_outputs, output)

    def ask(draws: list[Draw]) -> list[tuple[Draw, Array]]:
        return [
            (draw, decision.same(outputs)) for draw, outputs in answered(cloud_function(model, n_jobs), draws)
        ]

    if width == "auto":
        pilots = ask([region.draw(300, generator(seed, "width"), width) for width in _WIDTHS])
        width = _WIDTHS[int(np.argmax([min(1 - same.mean(), _CONTRAST) for _, same in pilots]))]
    (train, same), (test, truth) = ask(
        [
            region.draw(samples, generator(seed, "rules"), float(width), anchored=True),
            region.draw(samples, generator(seed, "precision"), float(width)),
        ]
    )
    paths = own_paths(model, region, train)
    chosen: list[tuple[tuple[Condition, ...], float]] = []
    if 0 < same.sum() < len(same):
        pool, candidates = paths or fitted_paths(region, train, same, derive_seed(seed, "forest"))
        chosen = _select(pool, _shorten(pool, candidates, same, length), same, count)
    chosen = [
        (tuple(rounded(condition, region.row, train.frame, real) for condition in conditions), gain)
        for conditions, gain in chosen
    ]
    total, real_same = sum(gain for _, gain in chosen), decision.same(real_outputs)
    found = [
        _measure(
            _strongest_first(conditions, train.frame, same),
            gain / total,
            test.frame,
            truth,
            real,
            real_same,
            confidence,
        )
        for conditions, gain in chosen
    ]
    found.sort(key=lambda rule: -rule.importance)
    return Rules(tuple(found), decision.words, float(truth.mean()), float(width), paths is not None, region)


@dataclass(frozen=True)
class _Decision:
    """Whether the model's outputs fall on the same side as the row's."""

    model: Model
    position: int
    cut: float | None
    own: bool
    words: str

    @classmethod
    def of(cls, model: Model, own: Array, typical: Array, output: Any) -> "_Decision":
        position, label = choose_output(model, own, output)
        if model.classes is None:
            cut = float(f"{np.nanmedian(typical[:, position]):.4g}")
            above = bool(own[0, position] > cut)
            return cls(
                model,
                position,
                cut,
                above,
                f"the model puts {label} {'above' if above else 'at or below'} {cut:g}",
            )
        predicted = int(decisions(model, own)[0])
        if output is None or len(model.classes) == 2:
            position = predicted
        verb = "predicts" if position == predicted else "does not predict"
        return cls(
            model, position, None, position == predicted, f"the model {verb} {model.classes[position]}"
        )

    def same(self, outputs: Array) -> Array:
        if self.cut is None:
            return (decisions(self.model, outputs) == self.position) == self.own
        return (outputs[:, self.position] > self.cut) == self.own


def _shorten(pool: Pool, paths: list[Array], same: Array, length: int) -> list[tuple[int, ...]]:
    """Keep the conditions of each path that matter, then let the best rules borrow from other paths."""
    wanted, rate = pack(same), same.mean()

    def quality(covered: Array, hits: Array) -> Array:
        # The gain in precision, less one miss so that a few lucky samples do not win. The cube root favours
        # precise rules over broad ones; a rule that the model follows exactly scores best under any root.
        return (hits / (covered + 1) - rate) * np.cbrt(covered)

    pruned = sorted({pool.improve((), wanted, quality, length, among=path) for path in paths}, reverse=True)
    refined = [pool.improve(chosen, wanted, quality, length) for _, chosen in pruned[:_REFINED_PATHS]]
    found = sorted({*refined, *pool.search(same, quality, length)}, reverse=True)
    # Rules that were not refined differ more from each other, and may cover another way to the same decision.
    return [chosen for score, chosen in [*found, *pruned] if chosen and score > 0.5 * found[0][0]]


def _select(
    pool: Pool, candidates: list[tuple[int, ...]], same: Array, count: int
) -> list[tuple[tuple[Condition, ...], float]]:
    """The best rule, then whichever adds most to a least-squares fit of the decision, with what each added."""
    if not candidates:
        return []
    covers = np.array([pool.covers(chosen) for chosen in candidates], dtype=float)
    lift = covers @ same / covers.sum(axis=1) - same.mean()
    eligible = lift >= _LEAST_LIFT * lift[0]
    features = [{pool.conditions[position].feature for position in chosen} for chosen in candidates]
    covers -= covers.mean(axis=1, keepdims=True)
    rest, sizes = same - same.mean(), (covers**2).sum(axis=1)
    total = rest @ rest
    selected: list[tuple[tuple[Condition, ...], float]] = []
    while len(selected) < count:
        novel = (covers**2).sum(axis=1)
        # A rule that is mostly made of those already chosen is redundant.
        gains = ratio(np.maximum(covers @ rest, 0) ** 2, novel) / total * (eligible & (novel > 0.3 * sizes))
        best = int(np.argmax(gains)) if selected else 0
        if gains[best] < _LEAST_GAIN:
            break
        selected.append((pool.rule(candidates[best]).conditions, float(gains[best])))
        # So is one that merely adds a column to this one, or drops one.
        eligible &= [not (named <= features[best] or named >= features[best]) for named in features]
        unit = covers[best] / np.sqrt(novel[best])
        rest, covers = rest - unit * (unit @ rest), covers - np.outer(covers @ unit, unit)
    return selected


def _strongest_first(
    conditions: tuple[Condition, ...], frame: pd.DataFrame, same: Array
) -> tuple[Condition, ...]:
    return tuple(sorted(conditions, key=lambda condition: -same[condition.holds(frame)].mean()))


def _measure(
    conditions: tuple[Condition, ...],
    importance: float,
    fresh: pd.DataFrame,
    same: Array,
    real: pd.DataFrame,
    real_same: Array,
    confidence: float,
) -> LocalRule:
    from scipy.special import betaincinv

    passing = np.logical_and.accumulate([condition.holds(fresh) for condition in conditions])
    covered, hits = passing.sum(axis=1), (passing & same).sum(axis=1)
    flow = tuple(zip((covered / len(same)).tolist(), ratio(hits, covered).tolist(), strict=True))
    right, wrong, tail = int(hits[-1]), int(covered[-1] - hits[-1]), (1 - confidence) / 2
    low = float(betaincinv(right, wrong + 1, tail)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - tail)) if wrong else 1.0
    matching = real_same[Rule(conditions).holds(real)]
    on_data = len(matching) / len(real), float(matching.mean()) if len(matching) else np.nan
    return LocalRule(conditions, *flow[-1], (low, high), importance, flow, *on_data)
