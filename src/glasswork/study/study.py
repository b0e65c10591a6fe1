"""A finished study: the model, its decision rule, and the evidence for both."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork import decide, tables
from glasswork.core.errors import GlassworkError, check_share
from glasswork.core.files import replacing
from glasswork.core.frames import as_frame, default_names
from glasswork.core.model import Link, Model, Structure, Term, apply_link
from glasswork.core.parallel import map_blocks, one_thread
from glasswork.core.results import Result
from glasswork.core.types import Array, FilePath, Table
from glasswork.study import wording
from glasswork.study.assessment import assess, cut_off
from glasswork.study.evidence import Evidence
from glasswork.study.portfolio.predictor import Part, Predictor
from glasswork.study.record import Record
from glasswork.study.rule import Rule

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


def link_for(classes: Array | None) -> Link:
    return "identity" if classes is None else "logit" if len(classes) == 2 else "softmax"


@dataclass(frozen=True, repr=False, eq=False)
class Study(Result):
    """What `gw.run` returns. Its methods take a table or a table's file, and match columns by name.

    Attributes:
        cleaner: Reads new tables as the training table was read; `cleaner.plan()` says how.
        targets: The names of the columns that it predicts.
        classes_: The labels, in the order of `predict_proba`; None for quantities.
        kept: Out-of-fold predictions, from models and a blend that did not see their rows.
        background: A sample of training rows, for explanations.
        record: Its goal, seed, trials, leaderboard, leaks and notes.
        floor_rows: Predictions for the rows that a floor was set on.
        test_rows: Predictions for the rows given as `test`.
    """

    cleaner: Any
    predictor: Predictor
    targets: tuple[str, ...]
    classes_: Array | None
    rule: Rule
    kept: Evidence
    background: pd.DataFrame
    record: Record
    floor_rows: Evidence | None = None
    test_rows: Evidence | None = None
    profile: dict[str, Any] | None = None
    quantifier: dict[str, Any] | None = None

    @property
    def positive(self) -> Any:
        """With two classes, the label of the one that is flagged."""
        return None if self.rule.positive is None else self._labels().tolist()[self.rule.positive]

    @property
    def threshold(self) -> float | None:
        """With two classes, a row is flagged when the positive one's probability is at least this."""
        return self.rule.threshold

    @property
    def trials(self) -> int:
        return self.record.trials

    @property
    def seed(self) -> int:
        return self.record.seed

    def predict(self, data: Table, *, n_jobs: int = -1) -> Array:
        """Each row's label under the study's decision rule, or its predicted values."""
        outputs = self.outputs(self._typed(data), n_jobs)
        return self._flat(outputs) if self.classes_ is None else self.classes_[self.rule.decide(outputs)]

    def predict_proba(self, data: Table, *, n_jobs: int = -1) -> Array:
        """Calibrated probabilities: rows × `classes_`."""
        self._labels()
        return self.outputs(self._typed(data), n_jobs)

    def predict_interval(
        self, data: Table, *, confidence: float = 0.95, n_jobs: int = -1
    ) -> tuple[Array, Array]:
        """Low and high ends that hold a new row's true value with that probability, from the out-of-fold errors."""
        margins = self._margins(confidence)
        outputs = self.outputs(self._typed(data), n_jobs)
        return self._flat(outputs - margins), self._flat(outputs + margins)

    def predictions(
        self, data: Table, *, reasons: int = 0, interval: float | None = None, n_jobs: int = -1
    ) -> pd.DataFrame:
        """Each row's prediction, with its probabilities or its `interval`, and its top `reasons` in words."""
        return self.tabulate(self._typed(data), reasons, interval, n_jobs)

    def explain(self, data: Table, **options: Any) -> Any:
        """Each column's contribution to each row's prediction; the options are those of `explain.contributions`."""
        from glasswork.explain import contributions

        return contributions(self, self._typed(data), **options)

    def prevalence(self, data: Table, **options: Any) -> Any:
        """Each class's share of a batch, with intervals. Options: `by`, `shift` and `confidence`."""
        from glasswork.study.prevalence import estimate_prevalence

        return estimate_prevalence(self, data, **options)

    def cutoff(self) -> decide.Threshold:
        """What the threshold does on held-out rows, with its charts and alternatives."""
        if self.rule.positive is None:
            raise GlassworkError("Only a study of two classes has a cut-off.")
        return cut_off(self)

    def leaderboard(self) -> pd.DataFrame:
        """Every model that was tried, best first, with its out-of-fold loss and its weight in the blend."""
        return pd.DataFrame(self.record.leaderboard).sort_values("loss", kind="stable", ignore_index=True)

    def save(self, path: FilePath) -> None:
        """Write the study to one file, for `gw.load`. An earlier file is replaced only once all is written."""
        from glasswork.study.storage import save

        save(self, path)

    def report(self, path: FilePath | None = None, *, n_jobs: int = -1) -> str:
        """The report as one offline HTML page, also written to `path` if that is given."""
        from glasswork.core.files import write_text
        from glasswork.study.report import render

        page = render(self, n_jobs)
        if path is not None:
            write_text(path, page)
        return page

    def write(self, folder: FilePath, *, n_jobs: int = -1) -> None:
        """Put model.study and report.html in a folder. Neither is replaced until both are ready."""
        with replacing(Path(folder) / "report.html") as draft:
            draft.write_text(self.report(n_jobs=n_jobs), encoding="utf-8")
            self.save(Path(folder) / "model.study")

    def frame(self) -> pd.DataFrame:
        """Expected performance on new rows, with intervals."""
        return self._performance.copy()

    def chart(self) -> "Chart":
        from glasswork.study.charts import overview

        return overview(self)

    def headline(self) -> str:
        return wording.verdict(self)

    def remarks(self) -> list[str]:
        return [*wording.alerts(self), wording.basis(self)]

    def to_model(self) -> Model:
        return self._model

    def outputs(self, typed: pd.DataFrame, n_jobs: int = 1) -> Array:
        """Rows × probabilities or values, for rows that the cleaner has typed."""

        def of_block(rows: slice) -> Array:
            return self.predictor.raw(self.cleaner.encode(typed.iloc[rows]))

        with one_thread():
            parts = map_blocks(of_block, len(typed), n_jobs, 8192)
        return apply_link(
            link_for(self.classes_), np.concatenate([np.empty((0, len(self.predictor.offset))), *parts])
        )

    def tabulate(
        self, typed: pd.DataFrame, reasons: int, interval: float | None, n_jobs: int
    ) -> pd.DataFrame:
        """`predictions`, for rows that the cleaner has typed."""
        margins = None if interval is None else self._margins(interval)
        table = pd.DataFrame(dict(self._columns(self.outputs(typed, n_jobs), margins)), index=typed.index)
        if reasons and len(typed):
            from glasswork.explain import contributions

            several = self.classes_ is None and len(self.targets) > 1
            for name in self.targets if several else [None]:
                told = contributions(self, typed, output=name, n_jobs=n_jobs).reasons(reasons)
                table = pd.concat(
                    [table, told.add_prefix(f"{name}_" * several).set_axis(table.index)], axis=1
                )
        return table

    def retype(self, data: Table) -> pd.DataFrame:
        """The model's columns of a table, read as in training."""
        return self.cleaner.retype(self.complete(data))

    def complete(self, data: Table) -> pd.DataFrame:
        """The table, with gaps for any absent column that feature selection dropped."""
        frame = as_frame(data)
        absent = [name for name in self.record.unused if name not in frame]
        if not absent or list(frame.columns) == default_names(frame.shape[1]):
            return frame
        return frame.assign(**dict.fromkeys(absent, np.nan))

    def _columns(self, outputs: Array, margins: Array | None) -> Iterator[tuple[str, Array]]:
        if self.classes_ is None:
            for position, (name, values) in enumerate(zip(self.targets, outputs.T, strict=True)):
                prefix = f"{name}_" * (len(self.targets) > 1)
                yield f"{prefix}prediction", values
                if margins is not None:
                    yield f"{prefix}low", values - margins[position]
                    yield f"{prefix}high", values + margins[position]
            return
        yield "prediction", self.classes_[self.rule.decide(outputs)]
        if self.rule.positive is not None:
            yield "probability", outputs[:, self.rule.positive]
        else:
            yield from zip((f"probability_{label}" for label in self.classes_), outputs.T, strict=True)

    def _typed(self, data: Table) -> pd.DataFrame:
        if isinstance(data, str | PathLike):
            data = pd.concat(tables.read_batches(data))
        frame = self.complete(data)
        typed = self.cleaner.retype(frame)
        if typed is not frame and (unread := self.cleaner.unread(frame)).count():
            warnings.warn(repr(unread), tables.ReadingWarning, stacklevel=3)
        return typed

    def _labels(self) -> Array:
        if self.classes_ is None:
            raise GlassworkError(
                "This study predicts quantities, not classes. Use predict or predict_interval."
            )
        return self.classes_

    def _margins(self, confidence: float) -> Array:
        check_share("The interval's confidence", confidence)
        if self.classes_ is not None:
            raise GlassworkError("Intervals are for quantities. A study of classes gives probabilities.")
        margins = self.kept.margins(confidence)
        if np.isinf(margins).any():
            rows = len(self.kept.truth)
            raise GlassworkError(
                f"{rows} held-out rows support a confidence of at most {rows * 1000 // (rows + 1) / 1000}."
            )
        return margins

    def _flat(self, outputs: Array) -> Array:
        return outputs[:, 0] if len(self.targets) == 1 else outputs

    @cached_property
    def _performance(self) -> pd.DataFrame:
        return assess(self)

    @cached_property
    def _model(self) -> Model:
        source = np.array([column.source for column in self.cleaner.columns_])
        terms = tuple(
            Term(
                part.engine,
                partial(self._encode, part),
                source if part.view is None else source[part.view.column],
                None if (part.weight == 1).all() else np.diag(part.weight),
            )
            for part in self.predictor.parts
        )
        return Model(
            function=self.outputs,
            features=tuple(self.cleaner.features_),
            classes=self.classes_,
            outputs=self.targets if self.classes_ is None else None,
            positive=self.rule.positive,
            structure=Structure(terms, link_for(self.classes_), self.predictor.offset),
            background=self.background,
            threshold=self.threshold,
            retype=self.retype,
        )

    def _encode(self, part: Part, typed: pd.DataFrame) -> Array:
        return part.encode(self.cleaner.encode(typed))
