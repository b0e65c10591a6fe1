"""Contributions and interactions as results."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, unknown
from glasswork.core.page import format_cell
from glasswork.core.results import Result
from glasswork.core.types import Array
from glasswork.explain.columns import spell

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_METHODS = {
    "shap": "SHAP values",
    "path": "Path contributions",
    "integrated_gradients": "Integrated gradients",
    "deeplift": "DeepLIFT contributions",
}
_LONGEST_CELL = 40


def quantity(scale: str, output: Any) -> str:
    """What is being explained, as in "log-odds of fraud"."""
    if "prediction" in scale:
        return scale if output == "prediction" else scale.replace("prediction", f"predicted {output}")
    return (
        f"{scale} of {output}"
        if isinstance(output, str) and output[:1].isalpha()
        else f"{scale} of class {output}"
    )


def in_words(cells: pd.Series) -> Array:
    """Each cell as short text. Each distinct one is spelled only once."""
    codes, distinct = pd.factorize(cells)
    rounded = (
        float(f"{cell:.6g}") if isinstance(cell, float) and abs(cell) < 1e5 else cell
        for cell in distinct.tolist()
    )
    words = [" ".join(spell(cell).split()) for cell in (*rounded, None)]
    short = [word if len(word) <= _LONGEST_CELL else word[: _LONGEST_CELL - 1] + "…" for word in words]
    return np.asarray(np.array(short, dtype=object)[codes])


@dataclass(frozen=True, repr=False, eq=False)
class Contributions(Result):
    """What each column adds to each row's prediction.

    Attributes:
        values: Rows × features.
        base: One a row: the typical prediction, from which the values start.
        scale: Where `base + values.sum(axis=1)` is the prediction: "probability", "log-odds", "raw score" (before
            the softmax), "decision score", "prediction", or "log of the prediction".
        data: The rows that were explained.
        outputs: For each row, the class or output that was explained.
        method: How the prediction was shared out.
        sampled: What had to be sampled, in words; empty if nothing was.
        standard_error: Rows × features, from sampling coalitions; None if nothing was sampled.
    """

    values: Array
    base: Array
    scale: str
    data: pd.DataFrame
    outputs: Array
    method: str = "shap"
    sampled: str = ""
    standard_error: Array | None = None

    @property
    def features(self) -> list[str]:
        return list(self.data.columns.tolist())

    @property
    def total(self) -> Array:
        """Each row's prediction, on `scale`."""
        return np.asarray(self.base + self.values.sum(axis=1))

    @property
    def quantity(self) -> str:
        """The scale and the output, in words."""
        if (self.outputs != self.outputs[0]).any():
            return f"{self.scale} of each row's predicted class"
        return quantity(self.scale, self.outputs[0])

    def take(self, rows: Any) -> "Contributions":
        """Only some rows, by position or by a mask."""
        try:
            at = np.atleast_1d(np.arange(len(self.base))[rows])
        except IndexError:
            raise GlassworkError(f"Rows are counted from 0 to {len(self.base) - 1}; got {rows!r}.") from None
        errors = None if self.standard_error is None else self.standard_error[at]
        parts = {"values": self.values[at], "base": self.base[at], "outputs": self.outputs[at]}
        return replace(self, data=self.data.iloc[at], standard_error=errors, **parts)  # type: ignore[arg-type]

    def frame(self) -> pd.DataFrame:
        """The values, with the rows' own index and column names."""
        return pd.DataFrame(self.values, index=self.data.index, columns=self.data.columns)

    def importance(self) -> pd.DataFrame:
        """Each feature's mean absolute contribution and its share of them all, largest first."""
        size = np.abs(self.values).mean(axis=0)
        table = pd.DataFrame(
            {"feature": self.features, "importance": size, "share": size / (size.sum() or 1)}
        )
        return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    def reasons(self, k: int = 3, *, raising: bool = False) -> pd.DataFrame:
        """Each row's `k` largest contributions in words, as columns `reason_1` to `reason_k`.

        With `raising`, only those that push the prediction up count. A row with fewer has empty text.
        """
        check_count("k", k)
        size = np.maximum(self.values, 0) if raising else np.abs(self.values)
        top = np.argsort(-size, axis=1, kind="stable")[:, :k]
        amount, size = (np.take_along_axis(table, top, axis=1) for table in (self.values, size))
        counts = size > 1e-9 * size[:, :1]
        text = np.full((len(top), k), "", dtype=object)
        for feature in np.unique(top[counts]):
            row, rank = np.nonzero(counts & (top == feature))
            text[row, rank] = f"{self.features[feature]} is " + in_words(self.data.iloc[row, feature])
        unit = 10 ** (np.floor(np.log10(size[counts])) - 1)
        codes, amounts = pd.factorize(np.round(amount[counts] / unit) * unit)
        effects = [
            f", which {'raises' if change > 0 else 'lowers'} the {self.scale} by {format_cell(abs(change))}"
            for change in amounts
        ]
        text[np.nonzero(counts)] += np.array(effects, dtype=object)[codes]
        return pd.DataFrame(
            text, index=self.data.index, columns=[f"reason_{n + 1}" for n in range(k)], dtype="str"
        )

    def headline(self) -> str:
        method = _METHODS[self.method]
        if len(self.base) > 1:
            return f"{method} of {len(self.base):,} rows, in the {self.quantity}."
        (total,), (base,) = self.total, self.base
        odds = f" (probability {np.exp(-np.logaddexp(0, -total)):.3g})" if self.scale == "log-odds" else ""
        return f"{method} take the {self.quantity} from {format_cell(base)} to {format_cell(total)}{odds}."

    def remarks(self) -> list[str]:
        if not self.sampled or self.standard_error is None:
            return []
        largest = self.standard_error.max()
        return [
            f"Sampled: {self.sampled}."
            + (f" The largest standard error is {largest:.2g}." if largest else "")
        ]

    def summary(self) -> pd.DataFrame:
        if len(self.base) > 1:
            return self.importance()
        cells = [in_words(cells)[0] for _, cells in self.data.items()]
        table = pd.DataFrame({"feature": self.features, "value": cells, "contribution": self.values[0]})
        if self.standard_error is not None:
            table["standard error"] = self.standard_error[0]
        return table.sort_values("contribution", key=abs, ascending=False, kind="stable", ignore_index=True)

    def chart(self) -> "Chart":
        """A waterfall for one row, and a beeswarm for more."""
        return self.waterfall() if len(self.base) == 1 else self.beeswarm()

    def waterfall(self, row: int = 0, *, top: int = 10) -> "Chart":
        """One row's steps from the base to its prediction."""
        from glasswork.explain.charts import waterfall

        check_count("top", top)
        return waterfall(self.take(row), top)

    def beeswarm(self, *, top: int = 10) -> "Chart":
        """A dot for each row and feature, coloured by the feature's value."""
        from glasswork.explain.charts import beeswarm

        check_count("top", top)
        return beeswarm(self, top)

    def bars(self, *, top: int = 15) -> "Chart":
        """The features by mean absolute contribution."""
        from glasswork.explain.charts import bars

        check_count("top", top)
        return bars(self, top)

    def scatter(self, feature: str | None = None, *, color: str | None = None) -> "Chart":
        """A feature's contribution against its value, by default the most important one's; `color` is another."""
        from glasswork.explain.charts import scatter

        for name in (feature, color):
            if name is not None and name not in self.features:
                raise unknown("feature", name, self.features)
        return scatter(self, feature or self.importance()["feature"][0], color)


@dataclass(frozen=True, repr=False, eq=False)
class Interactions(Result):
    """Pairwise SHAP interactions.

    Attributes:
        values: Rows × features × features. The diagonal holds main effects, and each interaction is halved
            between its two places, so that summing over the last axis gives the contributions.
        contributions: Those sums, with the base and the scale.
    """

    values: Array
    contributions: Contributions

    @property
    def base(self) -> Array:
        return self.contributions.base

    @property
    def scale(self) -> str:
        return self.contributions.scale

    @property
    def features(self) -> list[str]:
        return self.contributions.features

    def frame(self) -> pd.DataFrame:
        """Each pair with the mean and the mean absolute size of its whole interaction, strongest first."""
        one, two = np.triu_indices(len(self.features), 1)
        whole, names = 2 * self.values[:, one, two], np.array(self.features, dtype=object)
        table = {"feature": names[one], "other": names[two], "strength": np.abs(whole).mean(axis=0)}
        ranked = pd.DataFrame(table).assign(mean=whole.mean(axis=0))
        return ranked.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    def headline(self) -> str:
        rows = len(self.values)
        return f"SHAP interactions of {rows:,} row{'s' * (rows > 1)}, in the {self.contributions.quantity}."

    def remarks(self) -> list[str]:
        return self.contributions.remarks()

    def chart(self, *, top: int = 10) -> "Chart":
        """A heat map of the pairs among the most important features."""
        from glasswork.explain.charts import pair_map

        check_count("top", top)
        return pair_map(self, top)
