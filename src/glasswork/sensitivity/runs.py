"""Runs with their results, and what to do about those that failed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_count, check_share, listing
from glasswork.core.frames import as_frame, native, select
from glasswork.core.labels import class_position
from glasswork.core.parallel import blocks
from glasswork.core.types import Array, Table
from glasswork.sensitivity.designs import Design
from glasswork.sensitivity.inputs import Inputs, as_inputs

#: Leaving out a larger share of blocks than this would change the question that is answered.
MAX_FAILED = 0.05
_FEW_CELLS = 2048
_CHUNK_CELLS = 1 << 17
_SEARCHED_CELLS = 1 << 22


class FailedRuns(GlassworkError):
    """Too many runs failed. The others are not lost: `reuse=` and `analyze` take this error as they take a result."""

    data: "Runs"


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Inputs and results, row by row, with the design that they follow. Every result keeps its own as `.data`.

    Attributes:
        inputs: What was varied.
        outputs: Runs × outputs; NaN where a run failed.
        output_names: A name for each output.
        flat: Whether there is a single output.
        design: The design, if there is one.
    """

    inputs: Inputs
    outputs: Array
    output_names: tuple[str, ...]
    flat: bool
    design: Design | None = None
    given: Array | None = None
    #: Why the first failure failed, if that is known.
    reason: str = ""
    max_failed: float = MAX_FAILED
    history: tuple[str, ...] = ()
    #: The runs with all their outputs, if these have only some.
    whole: "Runs | None" = None
    #: The outputs of `whole` × these outputs.
    loadings: Array | None = None

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        return f"{len(self):,} runs of {len(self.inputs)} inputs and {len(self.output_names)} outputs."

    @cached_property
    def values(self) -> Array:
        return np.concatenate(list(self.batches()))

    @property
    def X(self) -> Any:
        """The inputs, as a function receives them."""
        return self.inputs.decode(self.values)

    @property
    def y(self) -> Array:
        """The results, as a function returns them."""
        return self.outputs[:, 0] if self.flat else self.outputs

    def frame(self) -> pd.DataFrame:
        """Inputs and results side by side."""
        return pd.concat(
            [self.inputs.frame(self.values), pd.DataFrame(self.outputs, columns=self.output_names)], axis=1
        )

    def reduced(self, output: Any = None, components: int | float | None = None) -> "Runs":
        """With `only` and `components` applied, where they are given."""
        data = self if output is None else self.only(output)
        return data if components is None else data.components(components)

    def from_whole(self, outputs: Array) -> Array:
        """Rows of all outputs, reduced as these runs were, up to a constant."""
        return outputs if self.loadings is None else outputs @ self.loadings

    def _derived(self, outputs: Array, loadings: Array, **changes: Any) -> "Runs":
        loadings = loadings if self.loadings is None else self.loadings @ loadings
        return replace(self, outputs=outputs, whole=self.whole or self, loadings=loadings, **changes)

    def only(self, output: Any) -> "Runs":
        """The same runs with one output, chosen by name or by position."""
        at = output_position(self.output_names, output)
        return self._derived(
            self.outputs[:, [at]],
            np.eye(len(self.output_names), 1, -at),
            output_names=(self.output_names[at],),
            flat=True,
        )

    def components(self, count: int | float = 0.99) -> "Runs":
        """The same runs with principal components as outputs: that many, or enough for that share of the variance."""
        if isinstance(count, float):
            check_share("components", count)
        else:
            check_count("components", count)
        if not self.succeeded.any():
            raise self.too_many_failures()
        sound = self.outputs[self.succeeded] * self.varies
        centre = sound.mean(axis=0)
        singular, axes = np.linalg.svd(np.linalg.qr(sound - centre, mode="r"), full_matrices=False)[1:]
        shares = singular**2 / (singular**2).sum()
        wanted = int(np.searchsorted(shares.cumsum(), count)) + 1 if isinstance(count, float) else count
        shares = shares[shares > 1e-20][:wanted]
        names = tuple(f"PC{index + 1}" for index in range(len(shares)))
        note = f"The principal components hold {', '.join(f'{share:.1%}' for share in shares)} of the outputs' variance."
        scores = (self.outputs * self.varies - centre) @ axes[: len(shares)].T
        return self._derived(
            scores, axes[: len(shares)].T, output_names=names, flat=False, history=(*self.history, note)
        )

    @cached_property
    def _totals(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.ones(len(self)) @ self.outputs

    @cached_property
    def succeeded(self) -> Array:
        """Which runs gave a finite value for every output."""
        if self.outputs.size > _FEW_CELLS and np.isfinite(self._totals).all():  # Quicker on many.
            return np.ones(len(self), dtype=bool)
        return np.asarray(np.isfinite(self.outputs).all(axis=1))

    @cached_property
    def kept(self) -> Array:
        """Which blocks are whole. Too many failures are an error."""
        size = self.design.block if self.design else 1
        if self.succeeded.all():
            return np.ones(len(self) // size, dtype=bool)
        kept = np.asarray(self.succeeded.reshape(-1, size).all(axis=1))
        if (~kept).sum() > max(1, self.max_failed * len(kept)) or kept.sum() < 2:
            raise self.too_many_failures()
        return kept

    def too_many_failures(self) -> GlassworkError:
        error = FailedRuns(
            f"{self._failures()} That is too many to leave out. Mend those runs or narrow the inputs; "
            "max_failed= accepts a larger share, at the price of a bias."
        )
        error.data = self
        return error

    @cached_property
    def centre(self) -> Array:
        """Each output's mean."""
        return self._totals / len(self) if self.succeeded.all() else self.outputs[self.succeeded].mean(axis=0)

    @cached_property
    def varies(self) -> Array:
        """Which outputs are not constant, up to rounding. If none is, that is an error."""
        varies, first = np.zeros(self.outputs.shape[1], dtype=bool), self.outputs[self.succeeded.argmax()]
        for rows in blocks(len(self), 1024):
            varies |= (np.abs(self.outputs[rows][self.succeeded[rows]] - first) > 1e-15 * np.abs(first)).any(
                axis=0
            )
            if varies.all():
                break
        if (
            varies.any()
            and not 1e-70
            < np.abs(self.outputs[rows][self.succeeded[rows]]).max(initial=np.abs(self.centre).max())
            < 1e70
        ):
            raise GlassworkError(
                "The results are too large or too small to square. Rescale them, or take logarithms."
            )
        if not varies.any():
            raise GlassworkError(
                "The output is the same in every run, so no input drives it. Widen the inputs."
            )
        return varies

    def chunks(self) -> Iterator[Array]:
        """Centred results as outputs × runs in a block × blocks, a few blocks at a time. Broken blocks are zero."""
        kept, varies, outputs = self.kept, self.varies, self.outputs.shape[1]
        cube = self.outputs.reshape(len(kept), -1, outputs)
        # A multiple of 64, so that replicates keep their turns from one chunk to the next.
        for rows in blocks(len(kept), 64 * max(1, _CHUNK_CELLS // cube[0].size // 64)):
            chunk = cube[rows].T.copy()
            chunk -= self.centre[:, None, None]
            chunk[:, :, ~kept[rows]] = 0.0
            chunk[~varies] = 0.0
            yield chunk

    def complete(self) -> tuple[Array, Array]:
        """Inputs and outputs of the whole blocks."""
        if self.kept.all():
            return self.values, self.outputs
        rows = np.repeat(self.kept, len(self) // len(self.kept))
        return self.values[rows], self.outputs[rows]

    @cached_property
    def fair(self) -> Array:
        """Which runs succeeded and are fair, separate draws: the methods for any data take only those."""
        fair = np.zeros((len(self.kept), len(self) // len(self.kept)), dtype=bool)
        fair[:, list(self.design.FAIR) if self.design else 0] = (
            self.kept[:, None] if self.design else self.kept
        )
        if self.design and not self.design.FAIR:
            raise GlassworkError(
                f"The runs of a {self.design.METHOD} design are not fair draws. Use a random design."
            )
        return fair.ravel()

    def draws(self) -> tuple[Array, Array]:
        """Inputs and outputs of the `fair` runs."""
        return (
            (self.values, self.outputs)
            if self.fair.all()
            else (self.values[self.fair], self.outputs[self.fair])
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.history)
        if not self.succeeded.all():
            size = self.design.block if self.design else 1
            lost = int((~self.kept).sum())
            notes.append(
                self._failures() + f" Left out: {lost:,} of {len(self.kept):,} blocks of runs." * (size > 1)
            )
        if not self.flat and not self.varies.all():
            notes.append(f"These outputs never vary: {listing(np.array(self.output_names)[~self.varies])}.")
        return tuple(notes)

    def batches(self) -> Iterator[Array]:
        return self.design.batches() if self.given is None and self.design else iter([np.asarray(self.given)])

    def _failures(self) -> str:
        failed = ~self.succeeded
        where = "" if failed.all() or failed.sum() < 3 else f" {self._cluster(failed)}"
        empty = np.array(self.output_names)[~np.isfinite(self.outputs).any(axis=0)]
        if 0 < len(empty) < len(self.output_names):
            where = (
                f" No run has a value for {listing(empty)}: leave that out, or choose another with output=."
            )
        reason = f" The first failure: {self.reason}" if self.reason else ""
        return f"{failed.sum():,} of {len(self):,} runs failed or have no result.{where}{reason}"

    def _cluster(self, failed: Array) -> str:
        """The one cut in one input that best parts the failures from the rest."""
        parts: list[Array] = []
        for batch in self.batches():
            parts.append(batch)
            if sum(part.size for part in parts) > _SEARCHED_CELLS:
                break
        values = np.concatenate(parts)
        failed, best, text = failed[: len(values)], 0.0, ""
        rate, count = failed.mean(), len(failed)
        for name, marginal, column in zip(self.inputs.names, self.inputs.marginals, values.T, strict=True):
            distinct, position, sizes = np.unique(column, return_inverse=True, return_counts=True)
            hits = np.bincount(position, failed)
            if not marginal.nominal:
                hits, sizes = hits.cumsum(), sizes.cumsum()
            gap = (hits - rate * sizes) / np.sqrt(np.maximum(sizes * (1 - sizes / count), 1))
            at = int((gap if marginal.nominal else np.abs(gap)).argmax())
            if abs(gap[at]) > best:
                best, cut = abs(gap[at]), marginal.decode(distinct[[at]])[0]
                shares = [hits[at] / sizes[at], (failed.sum() - hits[at]) / max(count - sizes[at], 1)]
                relation = "is" if marginal.nominal else "≤" if gap[at] > 0 else ">"
                shown = f"{cut:.4g}" if marginal.levels is None else repr(str(cut))
                text = f"{name!r} {relation} {shown}: {max(shares):.0%} fail there, and {min(shares):.0%} elsewhere"
        # Runs in a block share their inputs, so there are fewer independent ones than runs.
        needed = 4 * np.sqrt(rate * (1 - rate) * min(self.design.block if self.design else 1, 4))
        return f"They cluster where {text}." if best > needed else "They do not cluster along any one input."


def output_position(names: tuple[str, ...], output: Any) -> int:
    if str(output) not in names and isinstance(output, int) and -len(names) <= output < len(names):
        return output % len(names)
    try:
        return class_position(np.array(names), output)
    except GlassworkError:
        raise GlassworkError(f"There is no output {output!r}. Choose from: {listing(names, 30)}.") from None


def read_outputs(results: Any) -> tuple[Array, tuple[str, ...]]:
    """Results in any form as runs × outputs, and the outputs' names."""
    results = (
        np.ma.filled(results.astype(float), np.nan)
        if isinstance(results, np.ma.MaskedArray)
        else native(results)
    )
    if isinstance(results, Mapping):
        results = pd.DataFrame(dict(results))
    if isinstance(results, pd.Series):
        results = results.to_frame("y" if results.name is None else results.name)
    names = tuple(map(str, results.columns)) if isinstance(results, pd.DataFrame) else ()
    try:
        values = results.to_numpy(float, na_value=np.nan) if names else np.asarray(results)
        if values.dtype.kind == "c":
            raise TypeError("they are complex")
        values = np.atleast_1d(values.astype(float, copy=False))
    except (TypeError, ValueError) as error:
        raise GlassworkError(f"Results must be real numbers, as many for each run: {error}.") from error
    if not values.size:
        raise GlassworkError("There are no results.")
    values = values.reshape(len(values), -1)
    return values, names or (("y",) if values.shape[1] == 1 else tuple(map(str, range(values.shape[1]))))


def as_runs(X: Table | Runs, y: Any = None, inputs: Any = None) -> Runs:
    """Runs from a table and its results, from a table and the names of its result columns, or from a result."""
    found = X if isinstance(X, Runs) else getattr(X, "data", None)
    if isinstance(found, Runs):
        if y is not None or inputs is not None:
            raise GlassworkError("These runs come with their inputs and results. Pass nothing else.")
        return found
    X = native(X)
    if y is None:
        raise GlassworkError("Give the results too: a value for each row, or the name of their column.")
    if isinstance(y, str) or (isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y)):
        table, names = as_frame(X), [y] if isinstance(y, str) else list(y)
        X, y = table.drop(columns=names, errors="ignore"), select(table, names)
    if isinstance(X, np.ndarray) and X.ndim == 1:
        X = X[:, None]
    described = as_inputs(as_frame(X) if inputs is None else inputs)
    values = described.rows if inputs is None and described.rows is not None else described.encode(X)
    outputs, output_names = read_outputs(y)
    if len(outputs) != len(values):
        raise GlassworkError(
            f"There are {len(values):,} runs and {len(outputs):,} results. Give one for each run."
        )
    return Runs(described, outputs, output_names, len(output_names) == 1, given=values)
