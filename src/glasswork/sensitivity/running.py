"""Making the runs of a design: in batches, perhaps in parallel, and never one that is already known."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_count, check_share
from glasswork.core.parallel import blocks
from glasswork.core.progress import progress
from glasswork.core.types import Array, FilePath
from glasswork.sensitivity.designs import Design
from glasswork.sensitivity.runs import MAX_FAILED, Runs, as_runs
from glasswork.sensitivity.simulators import Outcome, as_simulator

if TYPE_CHECKING:
    from glasswork.core.journal import Journal

_SHARED_BATCH = 512
_MOST_RESULTS = 1_000_000_000


class RunOptions(TypedDict, total=False):
    """Keywords of every analysis that runs something.

    Attributes:
        vectorized: True if the function takes runs × inputs, False if it takes one run. By default it takes many,
            unless its parameters are the inputs' names: then it gets one run, by keyword.
        output: Analyse only this output or class.
        components: Analyse the outputs' principal components: this many, or enough for this share of the variance.
        journal: A file that keeps every finished run. Runs that it holds are not made again.
        reuse: An earlier result of the same simulator, whose runs are not made again.
        n_jobs: How many runs or batches at once; -1 is every core. By default they go one after another, because
            a simulator that writes to fixed file names would silently mix up runs.
        cluster: A Dask client, cluster or scheduler address to run on.
        batch: The most runs that a vectorised function gets at once.
        max_failed: The largest share of blocks that may be left out because a run failed; 0.05 by default.
    """

    vectorized: bool | None
    output: Any
    components: int | float | None
    journal: FilePath | None
    reuse: Any
    n_jobs: int | None
    cluster: Any
    batch: int | None
    max_failed: float


class Runner:
    """A simulator with its inputs, and how to run it."""

    def __init__(self, simulator: Any, inputs: Any, /, **how: Unpack[RunOptions]) -> None:
        for name in how:
            check_choice("option", name, RunOptions.__annotations__)
        if how.get("batch") is not None:
            check_count("batch", how["batch"])
        check_share("max_failed", how.get("max_failed", MAX_FAILED))
        self.how, self.simulator = how, as_simulator(simulator, inputs, how.get("vectorized"))
        self.inputs = self.simulator.inputs
        self._names: tuple[str, ...] = ()
        self._reason = ""
        self._known: tuple[pd.Index, Array] | None = None
        self._recalled = False

    def analyze(self, design: Design, confidence: float) -> Any:
        check_share("confidence", confidence)
        return design.analyze(self.reduce(self.run(design)), confidence)

    def run(self, design: Design, earlier: Runs | None = None) -> Runs:
        """All of a design's runs, given those of its first blocks."""
        design.check()
        done = 0 if earlier is None else len(earlier)
        outputs = self.evaluate(design.batches(done // design.block), design.runs - done, design.block)
        return self.wrap(outputs if earlier is None else np.concatenate([earlier.outputs, outputs]), design)

    def wrap(self, outputs: Array, design: Design | None = None, values: Array | None = None) -> Runs:
        most = self.how.get("max_failed", MAX_FAILED)
        return Runs(
            self.inputs, outputs, self._names, len(self._names) == 1, design, values, self._reason, most
        )

    def reduce(self, data: Runs) -> Runs:
        """The outputs that were asked for."""
        output = self.how.get("output")
        if output is None and self.simulator.default_output is not None:
            output = data.output_names[self.simulator.default_output]
        return data.reduced(output, self.how.get("components"))

    def evaluate(self, batches: Iterable[Array], total: int, block: int = 1) -> Array:
        """Runs × outputs, with NaN where a run failed."""
        outputs, done, failures = None, 0, 0
        with ExitStack() as stack:
            journal = self._open_journal(stack)
            if not self._recalled:
                self._recall(journal)
            run_all = self._dispatcher(stack)
            advance = stack.enter_context(progress("Running", total))
            for values in batches:
                for rows, count, found in self._results(values, run_all, journal):
                    advance(count)
                    if found is None:
                        failures += count
                        if not self._names and failures >= min(max(8, 2 * block), total):
                            raise GlassworkError(
                                f"The first {failures} runs all failed. The first: {self._reason}"
                            )
                        continue
                    if outputs is None:
                        outputs = _room(total, found.shape[1])
                    outputs[done : done + len(values)][rows] = found
                done += len(values)
        return np.full((total, len(self._names)), np.nan) if outputs is None else outputs

    def _results(
        self,
        values: Array,
        run_all: Callable[[list[Array]], Iterator[tuple[int, Outcome]]],
        journal: "Journal | None",
    ) -> Iterator[tuple[Array | slice, int, Array | None]]:
        """Some rows of a batch, their count, and their outputs: first those that are known, then as they finish."""
        size = (self.how.get("batch") or self._batch(len(values))) if self.simulator.vectorized else 1
        pieces: list[Any] = blocks(len(values), size)
        if self._known is not None:
            places = self._known[0].get_indexer(_keys(values))
            yield places >= 0, int((places >= 0).sum()), self._known[1][places[places >= 0]]
            new = np.flatnonzero(places < 0)
            pieces = [new[rows] for rows in blocks(len(new), size)]
        tasks = [values[rows] for rows in pieces]
        for position, outcome in run_all(tasks):
            self._reason = self._reason or outcome.reason
            found = None if outcome.outputs is None else self._aligned(outcome.outputs, outcome.names)
            if journal is not None and found is not None:
                journal.put(
                    f"runs {uuid.uuid4().hex}", {"names": self._names}, {"X": tasks[position], "y": found}
                )
            yield pieces[position], len(tasks[position]), found

    def _batch(self, available: int) -> int:
        shared = any(self.how.get(name) is not None for name in ("journal", "n_jobs", "cluster"))
        return _SHARED_BATCH if shared else available

    def _aligned(self, outputs: Array, names: tuple[str, ...]) -> Array:
        self._names = self._names or names
        if names == self._names:
            return outputs
        if sorted(names) != sorted(self._names):
            raise GlassworkError(
                f"Some runs gave {len(self._names)} outputs and others {len(names)}, or other names. Every run must "
                "give the same ones: put a time series on fixed steps."
            )
        return outputs[:, [names.index(name) for name in self._names]]

    def _dispatcher(self, stack: ExitStack) -> Callable[[list[Array]], Iterator[tuple[int, Outcome]]]:
        n_jobs, cluster = self.how.get("n_jobs"), self.how.get("cluster")
        if n_jobs is None and cluster is None:
            return lambda tasks: enumerate(map(self.simulator.call, tasks))
        from glasswork.core.cluster import Workers

        workers = Workers(self.simulator.call, n_jobs=n_jobs, cluster=cluster, threads=self.simulator.waits)
        return partial(stack.enter_context(workers).map, _apply)

    def _open_journal(self, stack: ExitStack) -> "Journal | None":
        if (path := self.how.get("journal")) is None:
            return None
        from glasswork.core.journal import Journal

        return stack.enter_context(Journal(path, f"sensitivity runs of {self.inputs.signature}"))

    def _recall(self, journal: "Journal | None") -> None:
        """Index the runs of an earlier result and of the journal by their inputs."""
        self._recalled = True
        keys: list[Array] = []
        outputs: list[Array] = []
        sample: list[tuple[Array, Array]] = []
        if self.how.get("reuse") is not None:
            earlier = as_runs(self.how["reuse"])
            earlier = earlier.whole or earlier
            if earlier.inputs.signature != self.inputs.signature:
                raise GlassworkError("The runs in reuse= have other inputs or levels. Leave it out.")
            keys += map(_keys, earlier.batches())
            outputs.append(self._aligned(earlier.outputs, earlier.output_names))
        for key in journal or ():
            if key.startswith("runs ") and journal is not None and (record := journal.get(key)):
                keys.append(_keys(record.arrays["X"]))
                outputs.append(self._aligned(record.arrays["y"], tuple(record.values["names"])))
                sample = [*sample[:1], (record.arrays["X"][-1:], outputs[-1][-1:])]
        if journal is not None:
            self._confirm(journal, sample)
        if keys:
            index, known = pd.Index(np.concatenate(keys)), np.concatenate(outputs)
            # Runs that failed get another try.
            sound = np.flatnonzero(np.isfinite(known).all(axis=1))
            sound = sound[~index[sound].duplicated()]
            self._known = index[sound], known[sound]

    def _confirm(self, journal: "Journal", sample: list[tuple[Array, Array]]) -> None:
        """If the simulator may have changed since the journal was written, repeat two of its runs to see."""
        version = self.simulator.version()
        if version is not None and f"version {version}" in journal:
            return
        for values, recorded in sample:
            outcome = self.simulator.call(values)
            if outcome.outputs is not None and np.isfinite(recorded).all():
                again = self._aligned(outcome.outputs, outcome.names)
                if not np.allclose(again, recorded, rtol=1e-6, atol=1e-9 * np.abs(recorded).max()):
                    raise GlassworkError(
                        f"The simulator has changed, and no longer gives the results in {journal.path}. "
                        "That journal is unchanged; give this analysis another."
                    )
        if version is not None:
            journal.put(f"version {version}")


def _room(runs: int, outputs: int) -> Array:
    if runs * outputs > _MOST_RESULTS:
        raise GlassworkError(
            f"{runs:,} runs of {outputs:,} outputs are more than {_MOST_RESULTS:,} results to hold. "
            "Lower n, or return fewer outputs."
        )
    return np.full((runs, outputs), np.nan)


def _apply(call: Callable[[Array], Outcome], values: Array) -> Outcome:
    return call(values)


def _keys(values: Array) -> Array:
    """A 64-bit hash of each row."""
    return pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False).to_numpy()
