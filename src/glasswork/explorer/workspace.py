"""The models and tables that are open. A request names one by its number, never by a path."""

import warnings
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from glasswork import tables
from glasswork.core.errors import GlassworkError
from glasswork.core.frames import as_frame
from glasswork.core.model import Model
from glasswork.core.types import Table
from glasswork.explorer.query import MOST_SAMPLES, Query
from glasswork.explorer.subject import Subject
from glasswork.models import as_model

MOST_UPLOAD_BYTES = 200 * 2**20
MOST_OPEN = 20


@dataclass(frozen=True)
class Entry:
    name: str
    source: Any
    model: Model | None = None
    notes: list[str] = field(default_factory=list)


class Workspace:
    def __init__(self, seed: int = 0) -> None:
        self.models: list[Entry] = []
        self.tables: list[Entry] = []
        #: What a link with no selection shows.
        self.start: dict[str, Any] = {"model": None, "table": None, "target": None}
        self._seed, self._lock = seed, Lock()
        self._subjects = lru_cache(maxsize=4)(self._make_subject)
        self._example: dict[str, int] | None = None

    def add_model(self, name: str, source: Any) -> int:
        model = as_model(source)
        if model.structure is None:
            model = replace(model, function=_one_at_a_time(model.function))
        number = _append(self.models, Entry(name, source, model))
        if model.background is not None and not self.tables:
            self.add_table("The model's own sample", model.background)
        return number

    def add_table(self, name: str, table: Table, notes: list[str] | None = None) -> int:
        return _append(self.tables, Entry(name, as_frame(table), notes=notes or []))

    def read_table(self, name: str, path: Path, **options: Any) -> int:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", tables.ReadingWarning)
            table = tables.read(path, **options)
        return self.add_table(
            name, table, [str(item.message) for item in caught if item.category is tables.ReadingWarning]
        )

    def open_upload(self, kind: str, name: str, path: Path) -> dict[str, int]:
        from glasswork.study import open_model

        try:
            if kind == "table":
                return {"table": self.read_table(name, path)}
            return {"model": self.add_model(name, open_model(path, allow_code=False))}
        except GlassworkError as error:
            raise GlassworkError(str(error).replace(str(path), name).replace(path.name, name)) from error

    def open_example(self) -> dict[str, int]:
        from glasswork import datasets, study

        if self._example is None:
            fitted = study.run(datasets.listings(), target="junk")
            table = self.add_table("New listings (synthetic)", datasets.listings(seed=1))
            self._example = {"table": table, "model": self.add_model("Junk listings (example)", fitted)}
        return self._example

    def listing(self) -> dict[str, Any]:
        return {
            "models": [entry.name for entry in self.models],
            "tables": [
                {"name": entry.name, "columns": entry.source.columns.tolist()} for entry in self.tables
            ],
            "start": self.start,
            "limits": {"upload": MOST_UPLOAD_BYTES, "samples": MOST_SAMPLES},
        }

    def subject(self, query: Query) -> Subject:
        numbers = []
        for kind, entries in (("model", self.models), ("table", self.tables)):
            numbers.append(query.get(kind, int, 0))
            if not 0 <= numbers[-1] < len(entries):
                raise GlassworkError(f"That {kind} is not open. Choose one, or upload one.")
        with self._lock:
            return self._subjects(*numbers, query.get("target", str))

    def _make_subject(self, model: int, table: int, target: str | None) -> Subject:
        entry, data = self.models[model], self.tables[table]
        assert entry.model is not None
        subject = Subject(entry.source, entry.model, data.source, target, self._seed)
        subject.notes += data.notes
        return subject


def _append(entries: list[Entry], entry: Entry) -> int:
    if len(entries) >= MOST_OPEN:
        raise GlassworkError(
            f"At most {MOST_OPEN} models and {MOST_OPEN} tables can be open. Start the explorer again."
        )
    entries.append(entry)
    return len(entries) - 1


def _one_at_a_time(function: Any) -> Any:
    """Views are computed in several threads, which a user's own function may not expect."""
    lock = Lock()

    def call(frame: Any) -> Any:
        with lock:
            return function(frame)

    return call
