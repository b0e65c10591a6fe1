"""Starting and stopping the explorer."""

import os
import secrets
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import uvicorn
from markupsafe import Markup

from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.frames import as_frame
from glasswork.core.types import Table
from glasswork.explorer import row_views
from glasswork.explorer.app import build_app
from glasswork.explorer.query import Query
from glasswork.explorer.workspace import Workspace


class Explorer:
    """A running explorer. `url` is its link; `stop()` ends it, as does leaving a `with` block."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise GlassworkError(
                f"Cannot listen on port {port}: {error}. Choose another, or 0 for any free one."
            ) from error
        # Connections inherit this. Without it a small answer can wait 40 ms for the last one's acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{port}/?token={token}"
        ticket = f"/open/{secrets.token_urlsafe(24)}"
        self._single_use_url = f"http://127.0.0.1:{port}{ticket}"
        config = uvicorn.Config(
            build_app(workspace, port, token, ticket),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="explorer", daemon=True
        )
        self._thread.start()
        while self._thread.is_alive() and not self._server.started:
            time.sleep(0.005)

    def wait(self) -> None:
        """Serve until Ctrl-C, then stop."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                time.sleep(0.2)

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join(5)

    def __enter__(self) -> "Explorer":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"The explorer is at {self.url}" if self._thread.is_alive() else "The explorer has stopped."

    def _repr_html_(self) -> str:
        return Markup('<a href="{0}" target="_blank" rel="noopener">Open the explorer</a>').format(self.url)


def explore(
    model: Any = None,
    data: Table = None,
    *,
    target: str | None = None,
    port: int = 0,
    browser: bool = True,
    wait: bool | None = None,
    name: str | None = None,
    reading: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Explorer:
    """Open the explorer in a browser. It listens on this computer alone, and only its own link gets in.

    Args:
        model: Anything that `as_model` takes, or a model's file. Without one, the page offers an example and uploads.
        data: A table or a table's file. Without one, a study shows its stored sample.
        target: The column of `data` that holds the true outcome. It is found by itself where that is plain.
        port: By default any free one.
        browser: Whether to open the link too.
        wait: Whether to serve until Ctrl-C. By default a script does, and a notebook or a prompt goes on.
        name: What the page calls the model.
        reading: Options for `gw.read`, if `data` is a file.
    """
    check_count("port", port, least=0)
    workspace = Workspace(seed)
    if isinstance(model, str | PathLike):
        from glasswork.study import open_model

        model, name = open_model(model), name or Path(model).name
    if isinstance(data, str | PathLike):
        workspace.read_table(Path(data).name, Path(data), **(reading or {}))
    elif data is not None:
        workspace.add_table("Your table", as_frame(data, _column_names(model, data)))
    if model is not None:
        workspace.start["model"] = workspace.add_model(
            name or getattr(model, "__name__", type(model).__name__), model
        )
    if workspace.tables:
        workspace.start |= {"table": 0, "target": target}
    if model is not None and workspace.tables:
        # A table that does not suit the model is refused here, and the first view finds its kernels loaded.
        query = Query(workspace.start)
        row_views.local(workspace.subject(query), query)
    explorer = Explorer(workspace, port)
    wait = not ("ipykernel" in sys.modules or hasattr(sys, "ps1")) if wait is None else wait
    if wait:
        print(f"{explorer!r}\nPress Ctrl-C to stop it.", flush=True)
    # With no display, `webbrowser` would start a text browser in this terminal.
    if browser and (
        sys.platform in ("darwin", "win32") or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)
    ):
        threading.Thread(target=webbrowser.open, args=(explorer._single_use_url,), daemon=True).start()
    if wait:
        explorer.wait()
    return explorer


def _column_names(model: Any, data: Table) -> Any:
    """An array takes the model's names for its columns."""
    from glasswork.models import as_model

    return None if model is None or hasattr(data, "columns") else as_model(model).features
