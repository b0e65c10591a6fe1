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
from glasswork.quantify.mixture import MISFIT, cross_counts, mixture_p_value, score_p_value
from glasswork.quantify.profile import Column
from glasswork.quantify.scorer import Scorer
from glasswork.quantify.solvers import normalise

SHIFTS = ("auto", "prior", "covariate")
# A form of covariate shift stands until it is this many standard errors from the batch's mean score.
_FALLS = 2.0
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
    """What the training rows showed. `quantifier` serves under prior shift; None takes the interval's own centre."""

    scorer: Scorer
    columns: list[Column]
    quantifier: ScoreQuantifier | None = None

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
        score_fit = score_p_value(scorer.held_out, scorer.codes, batch, found)
        fits = [
            mixture_p_value(seen, batch.rows, column.counts, found) * len(shares)
            for column, seen in zip(self.columns, shares, strict=True)
        ]
        reason, lean = "", 1.0
        if shift == "auto":
            shift, reason, lean = self._choose(batch, shares, mean, lead, score_fit, fits)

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
        facts = (
            confidence,
            batch.rows,
            scorer.prior,
            method,
            shift,
            min(score_fit, *fits, 1.0),
            blind,
            reason,
        )
        return Estimate(scorer.classes, value, low, high, *facts)

    def _choose(
        self, batch: Stream, shares: list[Array], mean: Array, lead: int, score_fit: float, fits: list[float]
    ) -> tuple[str, str, float]:
        """The kind of shift, the evidence, and how far the estimate may lean to prior shift if both stand."""
        moves = [_move(*pair, batch.rows, lead) for pair in zip(self.columns, shares, strict=True)]
        moved = mean[lead] - self.scorer.held_out[:, lead].mean()
        stands = [(moved - move) * np.sign(moved) < _FALLS * error for move, error in moves]
        misfits = [at for at in np.argsort(fits) if fits[at] < MISFIT]
        if misfits:
            evidence = (
                f"No mixture of the classes gives its {listing((self.columns[at].name for at in misfits), 3)}"
            )
            explained = sum(moves[at][0] for at in misfits) * np.sign(moved) >= abs(moved) / 2
            if explained or len(misfits) >= _BROAD or score_fit < MISFIT or any(stands[at] for at in misfits):
                return "covariate", f"{evidence}.", 0.0
            return "either", f"{evidence}, yet that does not account for its scores.", 1.0
        slid = _slide_stands(self.scorer, batch, mean[lead], lead)
        if score_fit < MISFIT:
            standing = slid or any(stands)
            return "covariate" if standing else "either", "No mixture of the classes gives its scores.", 0.5
        if slid or any(stands):
            reason = "It fits a mixture of the classes, and also moved features."
            return "either", reason, 0.5 if any(stands) else 1.0
        return (
            "prior",
            "It fits a mixture of the classes, and no simple move of the features gives its scores.",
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
        # The larger of the two makes the interval hold for the population, and for these very rows.
        variance = np.maximum(squares - mean**2, mean - squares) / batch.rows + (mean - squares) / len(
            scorer.codes
        )
        variance += errors[0][2] + np.max([np.zeros(len(mean)), *(error[2] for error in errors[1:])], axis=0)
        worth = (value * (1 - value) + 1e-12) / (variance + 1e-12 / batch.rows)
        return value, *wilson(value, worth, confidence)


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


def _slide_stands(scorer: Scorer, batch: Stream, mean: float, code: int) -> bool:
    """Whether held-out rows, tilted exponentially to the batch's mean logits, give its mean probability too."""

    def centred(scores: Array) -> Array:
        logits = scorer.calibrator.logits(scores)
        return logits if logits.shape[1] == 1 else logits[:, 1:] - logits.mean(axis=1, keepdims=True)

    offsets, target = centred(scorer.held_out) - batch.mean(centred), scorer.held_out[:, code]
    slope = np.zeros(offsets.shape[1])
    for _ in range(50):
        exponent = offsets @ slope
        weight = np.exp(exponent - exponent.max())
        weight /= weight.sum()
        gap = weight @ offsets
        spread = np.linalg.pinv((offsets - gap).T * weight @ (offsets - gap))
        distance = np.sqrt(max(gap @ spread @ gap, 0))
        if distance < 1e-6:
            break
        slope -= spread @ gap / (1 + distance)
    residual = target - weight @ target
    residual -= (offsets - gap) @ (spread @ ((weight * residual) @ offsets))
    variance = (weight / batch.rows + weight**2) @ residual**2
    # Scores beyond the held-out ones leave too few rows to judge by.
    return bool(
        distance > 1e-3 or weight @ weight > 0.05 or (mean - weight @ target) ** 2 <= _FALLS**2 * variance
    )
