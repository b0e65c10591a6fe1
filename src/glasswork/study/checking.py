"""The audit's checks that need no prediction and no fit: of a study's own rows, and of a batch that it predicts."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glasswork.core.errors import listing
from glasswork.core.seeds import generator
from glasswork.core.types import Array

if TYPE_CHECKING:
    from glasswork.study.study import Study

#: A table is sampled down to this many cells, or to `_FEWEST_ROWS` if that is more.
_MOST_CELLS, _FEWEST_ROWS = 250_000, 1000
_SECONDS_A_CELL, _SECONDS_A_COLUMN = 3e-7, 2e-3
#: With fewer rows the search would find only glaring faults, at several times the cost of all else.
_ROWS_FOR_WEAK_SPOTS = 400
#: The study holds only a few hundred training rows, so smaller shifts than this are mostly their luck.
_LEAST_DRIFT, _DRIFT_CONFIDENCE = 0.12, 0.99
_BATCH_ROWS, _FEWEST_BATCH_ROWS, _CHANGES_TOLD = 3000, 30, 3


def seconds_to_check(typed: pd.DataFrame) -> float:
    """A rough allowance for `findings`."""
    return _SECONDS_A_CELL * min(typed.size, _MOST_CELLS) + _SECONDS_A_COLUMN * typed.shape[1]


def findings(study: "Study", typed: pd.DataFrame, held_out: Array) -> list[dict[str, Any]]:
    """What is wrong with the out-of-fold predictions, which are for the rows `held_out` of `typed`, or with those rows."""
    from glasswork.audit.cells import odd_cells
    from glasswork.audit.findings import RISK_SHARES, ranked
    from glasswork.audit.performance import off_average
    from glasswork.audit.records import of_quality, rare_classes
    from glasswork.audit.rows import Tested, metric_for
    from glasswork.audit.subgroups import of_weak_spots
    from glasswork.models.targets import Target

    kept, model, seed, risk = study.kept, study.to_model(), study.seed, 1 - study.record.confidence
    count = max(_MOST_CELLS // typed.shape[1], _FEWEST_ROWS)
    chosen = np.arange(len(held_out))
    if len(chosen) > count:
        chosen = np.sort(generator(seed, "checking").choice(len(chosen), count, replace=False))
    units = chosen if kept.groups is None else kept.groups[chosen]
    rows = Tested(
        model,
        typed.iloc[held_out[chosen]],
        kept.truth[chosen],
        pd.factorize(units)[0],
        chosen,
        study.targets,
        kept.prediction[chosen],
        metric_for(model, None),
    )
    found = [
        *off_average(rows, risk * RISK_SHARES["scores"]),
        # The cleaning plan tells of gaps and their markers.
        *(one for one in of_quality(rows.frame, None).findings if one.code == "outliers"),
        *odd_cells(rows.frame.drop(columns=study.record.unused), seed=seed).findings,
    ]
    if len(rows) >= _ROWS_FOR_WEAK_SPOTS:
        found += of_weak_spots(rows, risk * RISK_SHARES["weak_spots"], seed, draws=3000, hard=False).findings
    if study.classes_ is not None:
        found += rare_classes(Target(study.targets, kept.truth, study.classes_), "rows")
    return [
        {"code": one.code, "severity": one.severity, "message": one.message, "advice": one.advice}
        for one in ranked(found)
    ]


class DriftWatch:
    """Keeps a uniform sample of the rows that pass, in bounded memory, to compare with the training rows."""

    def __init__(self, study: "Study") -> None:
        ignored = {*study.record.unused, study.record.time}
        self._reference = study.background[[name for name in study.background if name not in ignored]]
        self._sample, self._keys = self._reference.iloc[:0], np.zeros(0)
        self._stream = generator(study.seed, "drift watch")

    def see(self, typed: pd.DataFrame) -> None:
        # Each row draws a key, and the rows with the least keys so far stay.
        keys = np.concatenate([self._keys, self._stream.random(len(typed))])
        staying, held = np.sort(np.argsort(keys)[:_BATCH_ROWS]), len(self._keys)
        joining = typed.iloc[staying[staying >= held] - held][self._reference.columns]
        self._sample = pd.concat([self._sample.iloc[staying[staying < held]], joining], ignore_index=True)
        self._keys = keys[staying]

    def remarks(self) -> list[str]:
        from glasswork import tables

        # Copies of a row are no further evidence.
        sample = self._sample.iloc[np.unique(tables.duplicates(self._sample), return_index=True)[1]]
        if len(sample) < _FEWEST_BATCH_ROWS or not sample.shape[1]:
            return []
        moved = tables.drift(self._reference, sample, confidence=_DRIFT_CONFIDENCE).summary()
        if not len(moved := moved[moved["distance"] >= _LEAST_DRIFT]):
            return []
        changes = [
            f"  {name}: {change}"
            for name, change in moved[["column", "change"]].head(_CHANGES_TOLD).to_numpy()
        ]
        warning = (
            f"These rows have drifted from the training rows in {listing(moved['column'], 6)}, "
            "so the report's figures may not hold for them."
        )
        return [warning, *changes]
