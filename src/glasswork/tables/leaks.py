"""Columns that give the target away."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError
from glasswork.core.frames import as_frame, as_vector, native
from glasswork.core.results import Result
from glasswork.core.seeds import generator
from glasswork.core.types import Array, Table
from glasswork.tables.cells import spell
from glasswork.tables.splits import duplicates
from glasswork.tables.word_rules import tokens

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_MOST_ROWS = 20_000
_FOLDS = 5
_FEWEST_TEXTS, _MOST_TEXTS, _MOST_WORDS = 100, 2000, 300


class Leak(NamedTuple):
    """A "copy" of the target or a "suspect", with its score alone and the reason in a sentence."""

    column: str
    kind: Literal["copy", "suspect"]
    score: float
    reason: str


@dataclass(frozen=True, repr=False, eq=False)
class Leaks(Result):
    """Likely leaks, and how well each column predicts the target alone.

    Attributes:
        found: The leaks, copies first.
        scores: Each column's cross-validated score, best first.
        metric: "AUC" (with many classes, its mean over the classes) or "R²" (of the target's ranks).
    """

    found: tuple[Leak, ...]
    scores: pd.Series
    metric: str

    @property
    def copies(self) -> list[str]:
        """Columns that are the target under other labels or in other units."""
        return [leak.column for leak in self.found if leak.kind == "copy"]

    @property
    def suspects(self) -> list[str]:
        """Columns that alone predict suspiciously well. Only the data's owner can tell if they are leaks."""
        return [leak.column for leak in self.found if leak.kind == "suspect"]

    def frame(self) -> pd.DataFrame:
        kinds = {leak.column: leak.kind for leak in self.found}
        verdicts = [kinds.get(name, "") for name in self.scores.index]
        return pd.DataFrame(
            {"column": self.scores.index, self.metric: self.scores.to_numpy(), "leak": verdicts}
        )

    def summary(self) -> pd.DataFrame:
        return self.frame().head(max(5, len(self.found)))

    def headline(self) -> str:
        count = len(self.found)
        return (
            f"{count} column{'s' * (count != 1)} may give the target away."
            if count
            else "No column looks like a leak."
        )

    def remarks(self) -> list[str]:
        return [leak.reason for leak in self.found]

    def chart(self) -> "Chart":
        from glasswork.tables.charts import leak_bars

        return leak_bars(self)


def find_leaks(frame: Table, y: Any, *, classify: bool | None = None, seed: int = 0) -> Leaks:
    """Look for copies of the target, and for single columns that predict it suspiciously well.

    A copy has the target's classes under other labels, or its values in other units, in 99% of the rows. A
    suspect predicts almost perfectly alone or, for classes, reaches an AUC near 0.8 and beats four or more
    other columns together. Free text is judged by its most telling word. Scores are cross-validated on at most 20,000 rows.

    Args:
        frame: The features, typed as by `read` or `Cleaner.retype`.
        y: The target, or a table of several targets.
        classify: Whether `y` holds classes. By default, yes unless it is numbers with more than 10 values.
    """
    table, y = as_frame(frame), native(y)
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        each = [find_leaks(table, target, classify=classify, seed=seed) for _, target in as_frame(y).items()]
        found = sorted((leak for leaks in each for leak in leaks.found), key=lambda leak: leak.kind)
        first = {leak.column: leak for leak in reversed(found)}
        best = pd.concat([leaks.scores for leaks in each], axis=1).max(axis=1).sort_values(ascending=False)
        return Leaks(tuple(leak for leak in found if first[leak.column] is leak), best, each[0].metric)
    target = pd.Series(as_vector(y)).infer_objects()
    if len(target) != len(table):
        raise GlassworkError(f"y has {len(target):,} values, and the table has {len(table):,} rows.")
    if classify is None:
        classify = target.dtype.kind not in "iuf" or target.nunique() <= 10
    stream = generator(seed, "leaks")
    rows = _sample(target, classify, stream)
    table, target = table.iloc[rows], target.iloc[rows]
    metric = "AUC" if classify else "R²"
    if target.nunique() < 2 or not table.shape[1]:
        return Leaks((), pd.Series(dtype=float), metric)
    records = duplicates(table)
    judge = _Judge(table, target, classify, (stream.permutation(records.max() + 1) % _FOLDS)[records])
    scores = pd.Series({name: judge.score(name) for name in table.columns})
    scores = scores.sort_values(ascending=False, kind="stable")
    copies = [
        Leak(str(name), "copy", score, f"{name!r} is a copy of the target{how}.")
        for name, score in scores.items()
        if (how := judge.copied(table[name], score)) is not None
    ]
    rest = scores.drop([leak.column for leak in copies])
    return Leaks((*copies, *_suspects(rest, judge, metric)), scores, metric)


def _sample(target: pd.Series, classify: bool, stream: np.random.Generator) -> Array:
    rows = stream.permutation(np.flatnonzero(target.notna()))
    if classify and len(rows) > _MOST_ROWS:  # Rare classes keep their rows.
        rows = rows[
            np.argsort(target.iloc[rows].groupby(target.iloc[rows].to_numpy()).cumcount(), kind="stable")
        ]
    return np.asarray(rows[:_MOST_ROWS])


def _suspects(scores: pd.Series, judge: "_Judge", metric: str) -> list[Leak]:
    advice = "Check that it is known before the outcome is."
    perfect = scores[scores - judge.margin >= 0.98]
    # Where many columns do this, the problem is simply easy.
    if 0 < len(perfect) <= max(1, min(3, len(scores) // 4)):
        return [
            Leak(
                str(name),
                "suspect",
                score,
                f"{name!r} alone predicts almost perfectly ({metric} {score:.3f}). {advice}",
            )
            for name, score in perfect.items()
        ]
    if judge.classify and len(scores) >= 5 and scores.iloc[0] - judge.margin >= 0.77:
        name, best, others = str(scores.index[0]), scores.iloc[0], judge.together(scores.index[1:31].tolist())
        if best > others:
            reason = (
                f"{name!r} alone (AUC {best:.2f}) predicts better than the other columns together. {advice}"
            )
            return [Leak(name, "suspect", best, reason)]
    return []


class _Judge:
    """Scores one column at a time, by the target's mean in each of its bins or levels in the other folds."""

    def __init__(self, table: pd.DataFrame, target: pd.Series, classify: bool, folds: Array) -> None:
        self.table, self.classify, self.folds = table, classify, folds
        self.numbers = target.to_numpy(float) if target.dtype.kind in "biuf" else None
        self.labels = pd.factorize(target)[0]
        self.sizes = np.bincount(self.labels)
        if classify:
            common = np.argsort(-self.sizes, kind="stable")[: 1 if len(self.sizes) == 2 else 20]
            self.outcomes = [(self.labels == label).astype(float) for label in common]
        else:
            self.outcomes = [target.rank(pct=True).to_numpy()]
        #: About one standard error of a high score.
        self.margin = 0.25 / np.sqrt(len(self.labels) - self.sizes.max()) if classify else 0.0

    def score(self, name: str) -> float:
        binnings = _binnings(self.table[name], 4 if self.classify else 1) + self._by_word(self.table[name])
        return max(
            self._mean([self._grade(y, *self._predict(y, bins)) for y in self.outcomes]) for bins in binnings
        )

    def _by_word(self, column: pd.Series) -> list[Array]:
        """For free text, whose cells never repeat: which rows have the word that goes most with the target."""
        if not isinstance(column.dtype, pd.StringDtype) or len(column) < _FEWEST_TEXTS:
            return []
        sample = column.iloc[:_MOST_TEXTS].fillna("")
        if sample.nunique() < 0.3 * len(sample):
            return []
        cells = [set(tokens(text)) for text in sample]
        counts = Counter(word for cell in cells for word in sorted(cell))
        words = [word for word, count in counts.most_common(_MOST_WORDS) if 5 <= count < len(cells)]
        if not words:
            return []
        has, outcome = (
            np.array([[word in cell for cell in cells] for word in words]),
            self.outcomes[0][: len(cells)],
        )
        word = words[np.argmax(np.abs(has @ (outcome - outcome.mean())) / has.std(axis=1))]
        return [np.array([word in tokens(text) for text in column.fillna("")], dtype=np.int64)]

    def together(self, names: list[str]) -> float:
        """The score of the best weighted sum of these columns' own predictions."""
        binnings = [_binnings(self.table[name], 4)[0] for name in names]
        scores = []
        for outcome in self.outcomes:
            guesses = [means[cells] for means, cells in (self._predict(outcome, bins) for bins in binnings)]
            design = np.column_stack([np.ones(len(outcome)), *guesses])
            weights = np.linalg.lstsq(design.T @ design, design.T @ outcome)[0]
            scores.append(self._grade(outcome, design @ weights, np.arange(len(outcome))))
        return self._mean(scores)

    def _mean(self, scores: list[float]) -> float:
        return float(np.average(scores, weights=[outcome.sum() for outcome in self.outcomes]))

    def _predict(self, outcome: Array, bins: Array) -> tuple[Array, Array]:
        """A prediction for each pair of bin and fold, and each row's pair."""
        cells, size = bins * _FOLDS + self.folds, (bins.max() + 1) * _FOLDS
        sums, counts = (np.bincount(cells, weights, size).reshape(-1, _FOLDS) for weights in (outcome, None))
        sums, counts = (tally.sum(axis=1, keepdims=True) - tally for tally in (sums, counts))
        return ((sums + 0.1 * outcome.mean()) / (counts + 0.1)).ravel(), cells

    def _grade(self, outcome: Array, means: Array, cells: Array) -> float:
        if not self.classify:
            return float(max(0, 1 - np.mean((outcome - means[cells]) ** 2) / outcome.var()))
        ranks = np.unique(means, return_inverse=True)[1][cells]
        hits, misses = np.bincount(ranks, outcome), np.bincount(ranks, 1 - outcome)
        return float(max(0.5, hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum())))

    def copied(self, column: pd.Series, score: float) -> str | None:
        """How the column copies the target, as the end of a sentence; None if it does not."""
        if len(column) < 10:
            return None
        if self.classify:
            levels, filled = _levels(column), column.notna().to_numpy()
            # A gap may stand for one class, or just be a gap.
            tries = [np.ones_like(filled), *([filled] if 0.5 <= filled.mean() < 1 else [])]
            is_copy = any(_is_relabelling(levels[rows], self.labels[rows], len(self.sizes)) for rows in tries)
            return ", perhaps under other labels" if is_copy else None
        if column.dtype.kind not in "iuf" or self.numbers is None or score < 0.3:
            return None
        values = column.to_numpy(float, na_value=np.nan)
        filled = np.isfinite(values) & np.isfinite(self.numbers)
        values, numbers = values[filled], self.numbers[filled]
        if filled.mean() < 0.5 or np.ptp(values) == 0 or np.ptp(numbers) == 0:
            return None
        if (
            np.mean(values == numbers) >= 0.99
            and np.mean((values == numbers)[numbers != np.median(numbers)]) >= 0.95
        ):
            return ""
        # Other units or a logarithm. A smooth law of a simulator's one input is no copy, so no other curve counts.
        with np.errstate(all="ignore"):
            curves = [(values, numbers), *((f(values), numbers) for f in (np.log, np.log1p))]
            curves += [(values, f(numbers)) for f in (np.log, np.log1p)]
            fits = [abs(np.corrcoef(*curve)[0, 1]) for curve in curves]
        return ", in other units" if np.nanmax(fits) > 1 - 1e-5 else None


def _is_relabelling(levels: Array, labels: Array, classes: int) -> bool:
    size = levels.max() + 1
    if size > classes + 3:
        return False
    table = np.bincount(labels * size + levels, minlength=classes * size).reshape(classes, size)
    partner, matched, sizes = table.argmax(axis=1), table.max(axis=1), table.sum(axis=1)
    is_one_to_one = (table.argmax(axis=0)[partner] == np.arange(classes)).all()
    return bool(
        is_one_to_one and matched.sum() >= 0.99 * len(levels) and np.mean(matched / sizes.clip(1)) >= 0.97
    )


def _levels(column: pd.Series) -> Array:
    return np.asarray(
        pd.factorize(column.map(spell) if column.dtype == object else column, use_na_sentinel=False)[0]
    )


def _binnings(column: pd.Series, coarseness: int) -> list[Array]:
    """Ways to group the rows by a column: its levels, or for numbers, bins of equal count and one for gaps."""
    if column.dtype.kind not in "iufM":
        return [_levels(column)]
    gaps = column.isna().to_numpy()
    values, ranks, counts = np.unique(column.to_numpy()[~gaps], return_inverse=True, return_counts=True)
    binnings = []
    for count in (max(2, int(len(column) ** 0.3)), max(4, int(2 * np.sqrt(len(column)) / coarseness))):
        middles = (np.cumsum(counts) - counts / 2) * count // max(1, len(ranks))
        bins = np.zeros(len(column), dtype=np.int64)
        bins[~gaps] = 1 + (ranks if len(values) <= count else middles[ranks])
        binnings.append(bins)
    return binnings
