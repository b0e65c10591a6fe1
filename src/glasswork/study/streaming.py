"""Predicting a file batch by batch, while keeping count of what is worth telling."""

from dataclasses import dataclass

import pandas as pd

from glasswork import tables
from glasswork.core.errors import check_count
from glasswork.study.checking import DriftWatch
from glasswork.study.study import Study
from glasswork.study.wording import percent, sought
from glasswork.tables.planning import IDENTIFIER


@dataclass
class Stream:
    """`include` names columns to copy to the output: ["all"], or None for the training table's identifiers."""

    study: Study
    include: list[str] | None = None
    reasons: int = 0
    interval: float | None = None
    n_jobs: int = -1

    def __post_init__(self) -> None:
        check_count("reasons", self.reasons, least=0)
        self._unread, self._flagged = tables.Unread(0, ()), 0
        self._drift = DriftWatch(self.study)

    def predict(self, batch: pd.DataFrame) -> pd.DataFrame:
        study, frame = self.study, self.study.complete(batch)
        typed = study.cleaner.retype(frame)
        self._unread += study.cleaner.unread(frame)
        self._drift.see(typed)
        table = study.tabulate(typed, self.reasons, self.interval, self.n_jobs)
        if study.threshold is not None:
            self._flagged += int((table["probability"] >= study.threshold).sum())
        copied = batch[self._copied(batch)]
        return pd.concat(
            [copied.rename(columns=lambda name: f"input_{name}" if name in table else name), table], axis=1
        )

    def _copied(self, batch: pd.DataFrame) -> list[str]:
        if self.include is None:
            return [
                name
                for name, reason in self.study.cleaner.dropped_.items()
                if reason == IDENTIFIER and name in batch
            ]
        if self.include == ["all"] and "all" not in batch:
            return list(batch.columns)
        return list(dict.fromkeys(tables.find_column(batch, name) for name in self.include))

    def remarks(self) -> list[str]:
        rows = self._unread.rows
        done = f"Predicted {rows:,} rows."
        if self.study.threshold is not None and rows:
            done = f"Flagged {self._flagged:,} of {rows:,} rows ({percent(self._flagged / rows)}) for {sought(self.study)}."
        return [*([repr(self._unread)] if self._unread else []), *self._drift.remarks(), done]
