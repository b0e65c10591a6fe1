"""An append-only file of finished work, so that a killed job resumes where it stopped.

The file is the line `glasswork journal 1`, then records; the first names the work. A record is a header (the
sizes of its text and its arrays, their CRC-32, and the header's own), a JSON text, and `.npy` arrays.
"""

import io
import json
import os
import struct
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.types import Array, FilePath

VERSION = 1
_SIGNATURE = b"glasswork journal "
_FIRST_LINE = b"%s%d\n" % (_SIGNATURE, VERSION)
_SIZES = struct.Struct("<QQI")
_HEADER_SIZE = _SIZES.size + 4
_SYNC_SECONDS = 2.0


class Record(NamedTuple):
    values: dict[str, Any]
    arrays: dict[str, Array]


class Journal:
    """Records by key, each a dict of JSON values and a dict of arrays. A later record replaces an earlier one.

    `work` names the job, usually with a `fingerprint` of its inputs; a journal of other work is refused.
    A record that a kill cut short is dropped on opening. One process at a time may hold a journal open.
    """

    def __init__(self, path: FilePath, work: str) -> None:
        self.path, self.work = Path(path), work
        self._offsets: dict[str, int] = {}
        self._lock, self._synced = Lock(), time.monotonic()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b", buffering=0)
        except OSError as error:
            raise GlassworkError(f"Cannot open the journal {path}: {error.strerror or error}.") from error
        try:
            self._claim()
            self._scan()
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def get(self, key: str) -> Record | None:
        if key not in self._offsets:
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            text_size, _, _ = _SIZES.unpack_from(file.read(_HEADER_SIZE))
            text = json.loads(file.read(text_size))
            arrays = {name: np.lib.format.read_array(file, allow_pickle=False) for name in text["arrays"]}
        return Record(text["values"], arrays)

    def put(
        self, key: str, values: Mapping[str, Any] | None = None, arrays: Mapping[str, Array] | None = None
    ) -> None:
        """Add a record. Once this returns, it survives a kill of the process."""
        record = _encode({"key": key, "values": dict(values or {})}, arrays or {})
        with self._lock:
            self._offsets[key] = self._append(record)

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())

    def _append(self, record: bytes) -> int:
        start = self._file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(record)
            while rest:
                rest = rest[self._file.write(rest) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except BaseException as error:
            self._file.truncate(start)
            if isinstance(error, OSError):
                raise GlassworkError(
                    f"Cannot write the journal {self.path}: {error.strerror}. Its earlier records are whole."
                ) from error
            raise
        return start

    def _claim(self) -> None:
        if sys.platform == "win32":
            return
        import fcntl

        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise self._refusal("is in use by another job") from None

    def _refusal(self, reason: str) -> GlassworkError:
        return GlassworkError(f"{self.path} {reason}. It is unchanged; give the journal another path.")

    def _scan(self) -> None:
        end = 0
        with self.path.open("rb") as file:
            line = file.readline(64)
            if not _FIRST_LINE.startswith(line):
                newer = line.startswith(_SIGNATURE)
                raise self._refusal("was written by a newer Glasswork" if newer else "is not a journal")
            for offset, text in self._read_records(file):
                if not end and (text is None or text.get("work") != self.work):
                    raise self._refusal("is the journal of different work (other data, settings or seed)")
                if end and text is not None:
                    self._offsets[text["key"]] = offset
                end = file.tell()
        self._file.truncate(end)
        if not end:
            self._append(_FIRST_LINE + _encode({"work": self.work}, {}))

    def _read_records(self, file: io.BufferedReader) -> Iterator[tuple[int, dict[str, Any] | None]]:
        """Each whole record's offset and text. A damaged one has no text, so its work is done again."""
        size = os.fstat(file.fileno()).st_size
        while len(header := file.read(_HEADER_SIZE)) == _HEADER_SIZE:
            offset = file.tell() - _HEADER_SIZE
            if header != _sealed(header[: _SIZES.size]):
                if file.read().strip(b"\0"):  # A power cut can leave zeros at the end.
                    raise self._refusal(f"is damaged at byte {offset:,}")
                return
            text_size, arrays_size, checksum = _SIZES.unpack_from(header)
            if file.tell() + text_size + arrays_size > size:
                return
            body = file.read(text_size + arrays_size)
            yield offset, json.loads(body[:text_size]) if zlib.crc32(body) == checksum else None


def _sealed(sizes: bytes) -> bytes:
    return sizes + zlib.crc32(sizes).to_bytes(4, "little")


def _encode(text: dict[str, Any], arrays: Mapping[str, Array]) -> bytes:
    body = io.BytesIO()
    text_size = body.write(json.dumps(text | {"arrays": list(arrays)}).encode())
    for array in arrays.values():
        np.lib.format.write_array(body, np.asarray(array), allow_pickle=False)
    content = body.getbuffer()
    return _sealed(_SIZES.pack(text_size, len(content) - text_size, zlib.crc32(content))) + content
