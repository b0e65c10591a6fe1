"""The study file: a zip of a JSON manifest, plain arrays and two small tables. Loading it runs no code."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import GlassworkError
from glasswork.core.files import replacing
from glasswork.core.seeds import generator
from glasswork.core.types import Array, FilePath
from glasswork.core.version import VERSION
from glasswork.study.evidence import Evidence
from glasswork.study.portfolio.predictor import Predictor, nest, unnest
from glasswork.study.record import Record
from glasswork.study.rule import Rule
from glasswork.study.study import Study

FORMAT = 1
#: The most that a study may unpack to, in all and for each byte of its file.
MOST_BYTES, MOST_EXPANSION = 4 * 2**30, 100
_EVIDENCE = ("kept", "floor_rows", "test_rows")
_PROBE_ROWS = 8
# Another processor sums in another order, which shows in a network or a nearly noiseless Gaussian process.
_PROBE_TOLERANCE = 1e-5


def save(study: Study, path: FilePath) -> None:
    probes = _probe_rows(study.background)
    arrays = nest("model", study.predictor.to_arrays()) | {"probes": study.outputs(probes)}
    for name in _EVIDENCE:
        if (evidence := getattr(study, name)) is not None:
            arrays |= nest(name, evidence.to_arrays())
    manifest = {
        "format": FORMAT,
        "glasswork": VERSION,
        "targets": study.targets,
        "classes": None if study.classes_ is None else study.classes_.tolist(),
        "positive": study.rule.positive,
        "threshold": study.threshold,
        "costs": None if study.rule.costs is None else study.rule.costs.tolist(),
        "record": asdict(study.record),
        "cleaner": study.cleaner.to_dict(),
        "profile": study.profile,
        "quantifier": study.quantifier,
    }
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("manifest.json", json.dumps(manifest, default=np.generic.item))
        for name, frame in (("background", study.background), ("probes", probes)):
            archive.writestr(f"{name}.parquet", frame.to_parquet(index=False, compression=None))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(array), allow_pickle=False)


def _probe_rows(background: pd.DataFrame) -> pd.DataFrame:
    """Rows that no one has: each cell comes from another row."""
    rng = generator(0, "probes")
    return pd.DataFrame(
        {
            name: column.array.take(rng.integers(len(column), size=_PROBE_ROWS))
            for name, column in background.items()
        }
    )


def load(path: FilePath) -> Study:
    """Open a study that `Study.save` or `glasswork run` wrote, and check that it still predicts what it did."""
    path = Path(path) / "model.study" if Path(path).is_dir() else Path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > min(MOST_BYTES, 2**24 + MOST_EXPANSION * path.stat().st_size):
                raise GlassworkError(
                    f"It would unpack to {unpacked / 2**20:,.0f} MB, which is more than a study of its size holds."
                )
            return _read(archive)
    except GlassworkError as error:
        raise GlassworkError(f"Cannot open the study {path}. {error}") from error
    except OSError as error:
        raise GlassworkError(f"Cannot open the study {path}: {error.strerror or error}.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise GlassworkError(
            f"Cannot open the study {path}: it is not a study, or it is cut short or altered ({error}). Use another copy."
        ) from error


def _read(archive: zipfile.ZipFile) -> Study:
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] > FORMAT:
        raise GlassworkError(
            f"It has format {manifest['format']}, from Glasswork {manifest.get('glasswork')}, and this version "
            f"reads up to format {FORMAT}. Upgrade Glasswork."
        )
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    cleaner = tables.Cleaner.from_dict(manifest["cleaner"])
    background, probes = (
        cleaner.retype(pd.read_parquet(io.BytesIO(archive.read(f"{name}.parquet"))))
        for name in ("background", "probes")
    )
    evidence: dict[str, Any] = {name: Evidence(**own) for name in _EVIDENCE if (own := unnest(name, arrays))}
    study = Study(
        cleaner=cleaner,
        predictor=Predictor.from_arrays(unnest("model", arrays)),
        targets=tuple(manifest["targets"]),
        classes_=_labels(manifest["classes"]),
        rule=Rule(
            manifest["positive"],
            manifest["threshold"],
            None if manifest["costs"] is None else np.array(manifest["costs"]),
        ),
        background=background,
        record=Record(**manifest["record"]),
        profile=manifest["profile"],
        quantifier=manifest["quantifier"],
        **evidence,
    )
    expected = arrays["probes"]
    if not (
        np.abs(study.outputs(probes) - expected) <= _PROBE_TOLERANCE * np.abs(expected).max(axis=0)
    ).all():
        raise GlassworkError(
            "It no longer predicts what it did when it was saved, so it has been altered. Use another copy."
        )
    return study


def _labels(classes: list[Any] | None) -> Array | None:
    return (
        None if classes is None else np.array(classes, dtype=object if isinstance(classes[0], str) else None)
    )
