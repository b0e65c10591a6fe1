"""Indices from spectra: eFAST, which gives each input a frequency, and RBD-FAST, which reorders any runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from glasswork.core.errors import GlassworkError, check_count, check_share
from glasswork.core.seeds import generator
from glasswork.core.types import Array
from glasswork.sensitivity.conditional_means import FirstOrder, centred, explained, explained_by
from glasswork.sensitivity.dependence import middle_ranks
from glasswork.sensitivity.designs import Design, RandomDesign
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.intervals import critical
from glasswork.sensitivity.order import OUT_OF_ORDER, white
from glasswork.sensitivity.pick_freeze import Sobol
from glasswork.sensitivity.results import Estimate
from glasswork.sensitivity.running import Runner, RunOptions
from glasswork.sensitivity.runs import Runs

_MOST_REPEATS = 64


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Efast(Sobol):
    """Sobol' indices, estimated by eFAST."""

    TITLE = "eFAST indices"


@dataclass(frozen=True, eq=False, repr=False)
class EfastDesign(Design):
    """For each repeat and input, a closed curve of `n` runs on which that input oscillates much the fastest."""

    harmonics: int = 4
    repeats: int = 6

    METHOD = "efast"

    @property
    def block(self) -> int:
        return 1

    @property
    def runs(self) -> int:
        return self.repeats * len(self.inputs) * self.n

    @property
    def frequency(self) -> int:
        return (self.n - 1) // (2 * self.harmonics)

    def check(self) -> None:
        self.inputs.require_independence("eFAST")
        self.inputs.require_no_groups("eFAST")
        check_count("harmonics", self.harmonics)
        check_count("repeats", self.repeats)
        check_count(f"With {self.harmonics} harmonics, n", self.n, 4 * self.harmonics**2 + 1)

    def batches(self, start: int = 0) -> Iterator[Array]:
        width, turns = len(self.inputs), np.arange(self.n) / self.n
        most = self.frequency // (2 * self.harmonics)
        for curve in range(self.repeats * width):
            # Frequencies and phases of their own make the repeats independent, and each run a fair draw.
            rng = generator(self.seed, "curve", curve)
            slow = rng.permutation(np.resize(rng.permutation(most) + 1, width - 1))
            place = np.insert(slow, curve % width, self.frequency)[:, None] * turns + rng.random((width, 1))
            yield self.inputs.from_unit(np.clip(2 * np.abs(place - np.rint(place)), 1e-12, 1 - 1e-12).T)

    @classmethod
    def recognise(cls, inputs: Inputs, values: Array) -> Self | None:
        width = len(inputs)
        for repeats in range(1, _MOST_REPEATS + 1):
            n, rest = divmod(len(values), repeats * width)
            if rest or n < 17:
                continue
            peaks = set()
            for index, curve in enumerate(values.reshape(-1, n, width)):
                power = _power(middle_ranks(curve[:, index % width]))[1:]
                peaks.add(int(power.argmax()) + 1 if power.max() > 0.7 * power.sum() else 0)
                if len(peaks) > 1 or 0 in peaks:
                    break
            else:
                design = cls(inputs, n, harmonics=max((n - 1) // (2 * min(peaks)), 1), repeats=repeats)
                if design.frequency in peaks and n > 4 * design.harmonics**2:
                    return design
        return None

    def analyze(self, data: Runs, confidence: float) -> Efast:
        curves = ((data.outputs - data.centre) * data.varies).T.reshape(-1, self.n)
        sound = np.tile(data.kept.reshape(-1, self.n), (len(data.output_names), 1))
        for row in np.flatnonzero(~sound.all(axis=1)):
            known = np.flatnonzero(sound[row])
            if len(known) < 0.8 * self.n:
                raise data.too_many_failures()
            curves[row] = np.interp(np.arange(self.n), known, curves[row, known], period=self.n)
        power = _power(curves).reshape(-1, self.repeats, len(self.inputs), (self.n + 1) // 2)
        power = np.concatenate([power, power.sum(axis=0, keepdims=True)])
        fast, half = self.frequency, self.frequency // 2
        whole = power[..., 1:].sum(axis=-1)
        harmonics = power[..., fast : fast * self.harmonics + 1 : fast]

        def share(part: Array) -> Array:
            with np.errstate(invalid="ignore"):
                return part.sum(axis=1) / whole.sum(axis=1)

        def estimate(part: Array, below: Array, above: Array) -> Estimate:
            value = share(part)
            if self.repeats == 1:
                return Estimate(value, value * np.nan, value * np.nan)
            error = (part - value[:, None] * whole).std(axis=1, ddof=1) / np.sqrt(self.repeats)
            half_width = critical(confidence, self.repeats - 1) * share(
                np.broadcast_to(error[:, None], whole.shape)
            )
            return Estimate(value, value - half_width - below, value + half_width + above).as_share()

        # Repeats do not show what the bands lose at their edges, so the power near the edges widens the intervals.
        crossing = share(power[..., half - half // 3 : half + half // 3 + 1].sum(axis=-1))
        beyond = fast * np.arange(self.harmonics + 1, 2 * self.harmonics) % self.n
        aliased = power[..., np.minimum(np.minimum(beyond, self.n - beyond), power.shape[-1] - 1)]
        cut_off = np.minimum(3 * share(aliased.sum(axis=-1)), share(harmonics.sum(axis=-1)) / 2)
        measures: dict[str, Any] = {
            "first": estimate(harmonics.sum(axis=-1), crossing / 4, cut_off),
            "total": estimate(power[..., half + 1 :].sum(axis=-1), 2 * crossing + cut_off / 4, crossing),
        }
        notes = self.inputs.assumptions() + [OUT_OF_ORDER] * white(power[-1, ..., 1:])
        if self.repeats == 1:
            notes.append("One curve an input gives no interval. A design with repeats does.")
        if not sound.all():
            notes.append("Missing results were interpolated along their curves.")
        return Efast.build(data, self.inputs.names, confidence, notes, measures)


def _power(curves: Array) -> Array:
    """At each frequency below Nyquist's."""
    spectrum = np.fft.rfft(curves)[..., : (curves.shape[-1] + 1) // 2]
    return spectrum.real**2 + spectrum.imag**2


def efast(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int = 513,
    harmonics: int = 4,
    repeats: int = 6,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> Efast:
    """First-order and total indices by extended FAST, in repeats·inputs·n runs.

    Args:
        n: Runs on each curve, more than 4·harmonics².
        harmonics: How many multiples of an input's frequency count as its own effect.
        repeats: Curves for each input. Their spread gives the intervals.
    """
    runner = Runner(simulator, inputs, **how)
    return runner.analyze(EfastDesign(runner.inputs, n, seed, harmonics, repeats), confidence)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RbdFast(FirstOrder):
    """First-order indices, estimated by RBD-FAST."""

    TITLE = "RBD-FAST indices"


def balanced_spectra(data: Runs, confidence: float = 0.95, harmonics: int = 10) -> RbdFast:
    """Order the runs so that one input rises and then falls: its effect is then in the lowest frequencies."""
    check_count("harmonics", harmonics)
    data.inputs.require_no_groups("RBD-FAST")
    values, outputs = centred(data)
    count = len(values)
    if count <= 12 * harmonics:
        raise GlassworkError(
            f"With {harmonics} harmonics, RBD-FAST needs over {12 * harmonics} runs; got {count}."
        )
    there_and_back = np.concatenate([np.arange(0, count, 2), np.arange(1, count, 2)[::-1]])
    # Ties are broken at random, so that the order of the rows cannot pass for an effect.
    shuffled = generator(0, "ties").permutation(count)
    columns = []
    for marginal, column in zip(data.inputs.marginals, values.T, strict=True):
        if marginal.nominal:  # Levels neither rise nor fall.
            columns.append(explained_by(column, True, outputs, confidence))
            continue
        ordered = outputs[:, shuffled[np.argsort(column[shuffled])[there_and_back]]]
        spectrum = np.fft.rfft(ordered)
        fitted = np.fft.irfft(spectrum[:, : harmonics + 1], count)
        value, low, high = explained(ordered, fitted, 2 * harmonics, count, confidence)
        # What the next harmonics hold shows how much the cut-off loses.
        wider = explained(
            ordered, np.fft.irfft(spectrum[:, : 3 * harmonics + 1], count), 6 * harmonics, count, confidence
        )
        columns.append(Estimate(value, low, high + 1.5 * np.maximum(wider.value - value, 0)))
    first = Estimate(*np.transpose(columns, (1, 2, 0))).as_share()
    return RbdFast.build(data, data.inputs.names, confidence, [], {"first": first})


def rbd_fast(
    simulator: Any,
    inputs: Any = None,
    *,
    n: int = 1024,
    harmonics: int = 10,
    confidence: float = 0.95,
    seed: int = 0,
    **how: Unpack[RunOptions],
) -> RbdFast:
    """First-order indices of all inputs from the same n runs. For runs that you have, use `analyze`."""
    check_share("confidence", confidence)
    check_count("harmonics", harmonics)
    check_count(f"With {harmonics} harmonics, n", n, 12 * harmonics + 1)
    runner = Runner(simulator, inputs, **how)
    runner.inputs.require_no_groups("RBD-FAST")
    return balanced_spectra(
        runner.reduce(runner.run(RandomDesign(runner.inputs, n, seed))), confidence, harmonics
    )
