"""Writing files so that a failure loses nothing."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glasswork.core.errors import GlassworkError
from glasswork.core.types import FilePath


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Gives a temporary path beside `path`, which takes its place only if the block succeeds."""
    target = Path(path)
    if target.is_char_device() or target.is_fifo():
        yield target
        return
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GlassworkError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
