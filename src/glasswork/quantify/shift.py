"""Prevalences when it is not known what moved: the mix of classes (prior shift) or the features (covariate shift).

Prior shift is testable: every column, and the score, must be the same mixture of the training classes.
Covariate shift is not, so its simplest forms stand in for it: one column moved, or the score's logits slid.
The interval spans whatever the batch leaves standing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glasswork.core.errors import listing
from glasswork.core.sweep import ratio
from glasswork.core.types import Array
from glasswork.quantify.base import ScoreQuantifier, invert_scores
from glasswork.quantify.batches import Spool, Stream
from glasswork.quantify.estimates import Estimate
from glasswork.quantify.intervals import Inversion, wilson
from glasswork.quantify.mixture import MISFIT, Misfit, cell_misfit, cross_counts, score_misfit
from glasswork.quantify.profile import Column
from glasswork.quantify.scorer import Scorer
from glasswork.quantify.solvers import normalise

SHIFTS = ("auto", "prior", "covariate")
# A form of covariate shift stands until it is this many standard errors from the batch.
_FALLS = 1.7
# Ruling out prior shift takes more: real rows repeat and cluster, and the shipped model is a little steadier
# than the fold models that scored the kept rows.
_MIXTURE_FALLS, _DISPERSION = 3.5, 2.0
# With this many columns out of the mixture, the features have moved even if none accounts for the scores.
_BROAD = 3
# Before its held-out rows are looked at, a model's log-odds in one cell of a column may be off by about this.
_CELL_ERROR = 0.35


@dataclass
class Tally:
    """Rows that have streamed past: their probabilities, and how many fall in each cell of each column."""

    scores: Stream
    cells: list[Array]

    def absorb(self, other: "Tally") -> None:
        self.scores.absorb(other.scores)
        self.cells = [own + more for own, more in zip(self.cells, other.cells, strict=True)]


@dataclass(frozen=True)
class Reference:
    """What the training rows showed. `quantifier` serves under prior shift; None takes the interval's own centre.

    `unused` names the columns that the model does not read.
    """

    scorer: Scorer
    columns: list[Column]
    quantifier: ScoreQuantifier | None = None
    unused: tuple[str, ...] = ()

    def tally(self, typed: pd.DataFrame, probability: Array, groups: Array, spool: Spool) -> list[Tally]:
        """A tally for each group of the rows; `groups` numbers them from 0."""
        count = int(groups.max()) + 1
        cells = [cross_counts(one.cells(typed[one.name]), one.size, groups, count) for one in self.columns]
        parts = np.split(probability[np.argsort(groups, kind="stable")], np.bincount(groups).cumsum()[:-1])
        return [Tally(Stream(part, spool=spool), [one[at] for one in cells]) for at, part in enumerate(parts)]

    def estimate(self, tally: Tally, shift: str, confidence: float) -> Estimate:
        scorer, batch = self.scorer, tally.scores
        shares = [counts / batch.rows for counts in tally.cells]
        mean = batch.mean(np.asarray)[0]
        rough = invert_scores(scorer, batch, mean, confidence, np.asarray).value
        found = invert_scores(scorer, batch, rough, confidence)
        # The class whose mean score moved most, in standard deviations, speaks for the batch.
        lead = int(np.argmax(ratio(np.abs(mean - scorer.held_out.mean(axis=0)), scorer.held_out.std(axis=0))))
        score_fit = score_misfit(scorer.held_out, scorer.codes, batch, found)
        fits = [
            cell_misfit(seen, batch.rows, column.counts, found)
            for column, seen in zip(self.columns, shares, strict=True)
        ]
        reason, lean = "", 1.0
        if shift == "auto":
            moves = [_move(*pair, batch.rows, lead) for pair in zip(self.columns, shares, strict=True)]
            moved = mean[lead] - scorer.held_out[:, lead].mean()
            shift, reason, lean = self._choose(
                moved, moves, fits, score_fit, _slide_or_mixture(scorer, batch, found.value)
            )

        prior_value = found.value if self.quantifier is None else self.quantifier.solve({scorer: batch})[0]
        value, low, high = (
            prior_value,
            np.minimum(found.low, prior_value),
            np.maximum(found.high, prior_value),
        )
        method = "re-weighted PACC" if self.quantifier is None else type(self.quantifier).__name__
        if shift != "prior":
            steady, steady_low, steady_high = self._under_covariate_shift(
                batch, shares, mean, lead, confidence
            )
            if shift == "covariate":
                value, low, high, method = steady, steady_low, steady_high, "PCC"
            else:
                value = steady + lean * _beyond_noise(value - steady, found) * (value - steady)
                low, high, method = (
                    np.minimum(low, steady_low),
                    np.maximum(high, steady_high),
                    f"PCC and {method}",
                )
        blind = () if shift == "covariate" else tuple(scorer.classes[found.blind].tolist())
        p_value = min(
            [score_fit.p_value(_DISPERSION), *(fit.p_value(_DISPERSION) * len(fits) for fit in fits)]
        )
        facts = (confidence, batch.rows, scorer.prior, method, shift, p_value, blind, reason)
        unfamiliar = tuple(
            column.name
            for column, seen in zip(self.columns, shares, strict=True)
            if seen[~column.counts.any(axis=0)].sum() > 0.5 and column.name not in self.unused
        )
        return Estimate(scorer.classes, value, low, high, *facts, unfamiliar)

    def _choose(
        self,
        moved: float,
        moves: list[tuple[float, float]],
        fits: list[Misfit],
        score_fit: Misfit,
        departures: tuple[float, float],
    ) -> tuple[str, str, float]:
        """The kind of shift, the evidence, and how far the estimate may lean to prior shift if both stand."""
        stands = [(moved - move) * np.sign(moved) < _FALLS * error for move, error in moves]
        slid = departures[0] < _FALLS
        scores_misfit = score_fit.p_value(_DISPERSION) < MISFIT or departures[1] > _MIXTURE_FALLS
        # A column that accounts for the scores by itself needs less proof.
        p_values = [
            fit.p_value(1 if alone else _DISPERSION) * len(fits)
            for fit, alone in zip(fits, stands, strict=True)
        ]
        misfits = [at for at in np.argsort(p_values) if p_values[at] < MISFIT]
        if misfits:
            names = listing((self.columns[at].name for at in misfits), 3)
            evidence = f"No mixture of the classes gives its values of {names}"
            explained = sum(moves[at][0] for at in misfits) * np.sign(moved) >= abs(moved) / 2
            if explained or len(misfits) >= _BROAD or scores_misfit or any(stands[at] for at in misfits):
                return "covariate", f"{evidence}.", 0.0
            return "either", f"{evidence}, yet that does not account for its scores.", 0.5
        if scores_misfit:
            return "covariate" if slid else "either", "No mixture of the classes gives its scores.", 0.5
        if slid or any(stands):
            return (
                "either",
                "It fits both a new mix of classes and moved features.",
                0.5 if any(stands) else 1.0,
            )
        return (
            "prior",
            "It fits a new mix of classes, and no simple move of the features gives its scores.",
            1.0,
        )

    def _under_covariate_shift(
        self, batch: Stream, shares: list[Array], mean: Array, lead: int, confidence: float
    ) -> tuple[Array, Array, Array]:
        """The mean probability, corrected by the held-out errors along the column that moved most."""
        scorer = self.scorer
        score = Column.of("", pd.Series(scorer.held_out[:, lead]), scorer.codes, scorer.held_out)
        score_shares = next(
            batch.histograms(lambda scores: score.cells(pd.Series(scores[:, lead])), score.size)
        )[0]
        errors = [
            _model_error(*pair) for pair in zip([score, *self.columns], [score_shares, *shares], strict=True)
        ]
        _, correction, _ = max(errors, key=lambda error: error[0])
        overall = scorer.prior - scorer.held_out.mean(axis=0)
        # Errors were measured on the scale of probabilities, so a batch near 0 or 1 takes only what it has room for.
        room = np.minimum(mean, 1 - mean) / 2
        value = normalise(mean + (correction + overall).clip(-room, room), mean)

        squares = batch.mean(np.square)[0]
        of_rows, of_labels = (squares - mean**2) / batch.rows, (mean - squares).clip(0) / batch.rows
        of_model = (mean - squares) / len(scorer.codes) + errors[0][2]
        of_model += np.max([np.zeros(len(mean)), *(error[2] for error in errors[1:])], axis=0)

        def worth(variance: Array) -> Array:
            return (value * (1 - value) + 1e-12) / (variance + 1e-12 / batch.rows)

        # The larger of the two makes the interval hold for the population, and for these very rows.
        low, high = wilson(value, worth(np.maximum(of_rows, of_labels) + of_model), confidence)
        # Wilson's interval leans towards one half, but these rows' own share scatters as far the other way.
        own_low, own_high = wilson(value, worth(of_model), confidence, of_labels)
        low, high = np.minimum(low, own_low), np.maximum(high, own_high)
        # Half a row either way, since a small batch's own share comes in whole rows and is often none.
        return value, (low - 0.5 / batch.rows).clip(0), (high + 0.5 / batch.rows).clip(max=1)


def _beyond_noise(gap: Array, found: Inversion) -> float:
    """The share of a gap between two estimates that the noisier one's variance does not account for."""
    return max(0.0, 1 - float(found.covariance.trace() / (gap @ gap + 1e-300))) * (not found.blind.all())


def _move(column: Column, shares: Array, rows: int, code: int) -> tuple[float, float]:
    """How far the mean probability of one class moves if only this column did, and the standard error."""
    sizes, sums, squares = column.counts.sum(axis=0), column.sums[code], column.squares[code]
    overall = sums.sum() / sizes.sum()
    means = np.where(sizes > 0, ratio(sums, sizes), overall)
    scatter = (squares - sums * means).clip(0)
    variances = (scatter + scatter.sum() / sizes.sum()) / sizes.clip(1)
    return float(shares @ means - overall), float(
        np.sqrt(variances @ (shares / rows + shares**2 / sizes.clip(1)))
    )


def _model_error(column: Column, shares: Array) -> tuple[float, Array, Array]:
    """How far the column moved, and the mean and variance of the error that this adds to the mean probabilities.

    Each cell's error is its held-out residual, shrunk towards zero by how few rows it has.
    """
    sizes = column.counts.sum(axis=0)
    training = sizes / sizes.sum()
    noise = column.sums - column.squares
    noise = (noise + noise.sum(axis=1, keepdims=True) / sizes.sum()) / (sizes + 1)
    residual = column.counts - column.sums
    residual -= residual.sum(axis=1, keepdims=True) * training
    # The posterior variance of a cell's error, over the variance of one label.
    doubt = 1 / (sizes + 1 / (_CELL_ERROR**2 * noise + 1e-12))
    distance = shares @ np.log((shares + 1e-12) / (training + 1 / sizes.sum()))
    return float(distance), residual * doubt @ (shares - training), noise * doubt @ (shares - training) ** 2


def _slide_or_mixture(scorer: Scorer, batch: Stream, mixture: Array) -> tuple[float, float]:
    """Standard errors by which the batch departs from slid logits towards the mixture, and the reverse.

    Both can give the batch's mean logits. What tells them apart best is the mixture's log density ratio, less
    its linear part: mixing spreads the scores out, and sliding does not.
    """

    def statistics(scores: Array) -> Array:
        logits = scorer.calibrator.logits(scores)
        free = logits if logits.shape[1] == 1 else logits[:, 1:] - logits.mean(axis=1, keepdims=True)
        return np.column_stack([free, np.log(scores @ (0.98 * mixture / scorer.prior + 0.02))])

    offsets = statistics(scorer.held_out) - batch.mean(statistics)
    logits, density_ratio = offsets[:, :-1], offsets[:, -1]
    slope = np.zeros(logits.shape[1])
    for _ in range(50):
        exponent = logits @ slope
        slid = np.exp(exponent - exponent.max())
        slid /= slid.sum()
        gap = slid @ logits
        precision = np.linalg.pinv((logits - gap).T * slid @ (logits - gap))
        distance = np.sqrt(max(gap @ precision @ gap, 0))
        if distance < 1e-6:
            break
        slope -= precision @ gap / (1 + distance)
    # Scores beyond the held-out ones leave too few rows to judge by.
    if distance > 1e-3 or slid @ slid > 0.05:
        return 0.0, 0.0
    residual = density_ratio - logits @ (precision @ ((slid * density_ratio) @ (logits - gap)))

    def departure(weight: Array) -> float:
        mean = weight @ residual
        return float(mean / np.sqrt((weight / batch.rows + weight**2) @ (residual - mean) ** 2 + 1e-24))

    return -departure(slid), departure((mixture / scorer.counts)[scorer.codes])
