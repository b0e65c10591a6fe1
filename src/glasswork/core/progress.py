"""Progress with time remaining on a terminal or in a notebook; silence in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

_QUIET_SECONDS = 0.5
# Only the outermost piece of work shows a bar.
_screen = Lock()


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[..., None]]:
    """Gives `advance(steps=1)`. The bar appears once the work has taken half a second."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not watched or not _screen.acquire(blocking=False):
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar: Any = Progress(console=Console(stderr=True), transient=True)
    task, started = bar.add_task(escape(label), total=total), time.monotonic()

    def advance(steps: float = 1) -> None:
        bar.advance(task, steps)
        if time.monotonic() - started > _QUIET_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
        _screen.release()
