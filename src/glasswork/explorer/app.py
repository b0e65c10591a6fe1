"""The routes. Work runs in threads, one queue for each group of views, so that a slow view holds up no other."""

import asyncio
import json
import logging
import math
import re
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from glasswork.core.errors import GlassworkError, check_choice
from glasswork.explorer import decision, overview, review, row_views, workspace
from glasswork.explorer.guard import Guard
from glasswork.explorer.query import Query
from glasswork.explorer.subject import Subject, View

_STATIC = Path(__file__).with_name("static")
_MOST_REQUEST_BYTES = 2**20
_ENDING = re.compile(r"(\.[A-Za-z0-9]{1,8}){0,2}$")
_log = logging.getLogger(__name__)


def _export(subject: Subject, query: Query) -> Any:
    from glasswork.explorer.export import export  # It loads Altair.

    return export(subject, query)


#: Each view, with its queue. The two that share a surrogate share a queue, so that it is fitted once.
VIEWS: dict[str, tuple[View, str]] = {
    "describe": (row_views.describe, "local"),
    "local": (row_views.local, "local"),
    "faithfulness": (row_views.faithfulness, "surrogate"),
    "context": (row_views.context, "surrogate"),
    "lines": (overview.lines, "overview"),
    "strategies": (overview.strategies, "overview"),
    "subgroup": (overview.subgroup, "subgroup"),
    "cases": (review.listing, "table"),
    "decision": (decision.decision, "table"),
    "evidence": (review.evidence, "evidence"),
    "rules": (review.rules, "rules"),
    "export": (_export, "rules"),
}


class TooLarge(GlassworkError):
    """A body past its limit."""


def build_app(open_things: workspace.Workspace, port: int, token: str, ticket: str) -> ASGIApp:
    queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def in_turn(request: Request, queue: str, work: Callable[[], Any]) -> Any:
        async with queues[queue]:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await run_in_threadpool(work)

    async def view(request: Request) -> Any:
        check_choice("view", name := request.path_params["name"], VIEWS)
        body = b"".join([chunk async for chunk in _limited(request, _MOST_REQUEST_BYTES)])
        try:
            query = Query(json.loads(body))
        except (ValueError, RecursionError) as error:
            raise GlassworkError("A request must be a JSON object.") from error
        compute, queue = VIEWS[name]
        return await in_turn(request, queue, lambda: compute(open_things.subject(query), query))

    async def upload(request: Request) -> Any:
        kind, name = request.path_params["kind"], request.query_params.get("name", "upload")[-200:]
        check_choice("upload", kind, ("table", "model"))
        with tempfile.TemporaryDirectory(prefix="glasswork-") as folder:
            # The name is only ever shown. Its ending alone, which says how to read a table, reaches the disk.
            path = Path(folder) / f"uploaded{next(_ENDING.finditer(name))[0]}"
            with path.open("wb") as file:
                async for chunk in _limited(request, workspace.MOST_UPLOAD_BYTES):
                    file.write(chunk)
            return await in_turn(request, "opening", lambda: open_things.open_upload(kind, name, path))

    async def example(request: Request) -> Any:
        return await in_turn(request, "opening", open_things.open_example)

    async def listing(request: Request) -> Any:
        return open_things.listing()

    routes = [
        Route("/", lambda request: FileResponse(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        *(
            Route(f"/api/{path}", _as_json(answer), methods=["POST"])
            for path, answer in {
                "workspace": listing,
                "example": example,
                "upload/{kind}": upload,
                "{name}": view,
            }.items()
        ),
    ]
    return Guard(Starlette(routes=routes), port, token, ticket)


async def _limited(request: Request, most: int) -> AsyncIterator[bytes]:
    refusal = TooLarge(
        f"That is over the limit of {most / 2**20:g} MB. Name a larger file on the command line."
    )
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    async for chunk in request.stream():
        if (most := most - len(chunk)) < 0:
            raise refusal
        yield chunk


def _as_json(answer: Callable[[Request], Awaitable[Any]]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            status, content = 200, _plain(await answer(request))
        except ClientDisconnect:
            return Response(status_code=499)
        except GlassworkError as error:
            status, content = 413 if isinstance(error, TooLarge) else 400, {"error": str(error)}
        except Exception as error:  # A user's model can raise anything, and the page should say what.
            _log.exception("The explorer could not answer %s", request.url.path)
            status, content = 500, {"error": f"That failed with {type(error).__name__}: {str(error)[:500]}"}
        return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")

    return endpoint


def _plain(value: Any) -> Any:
    """`value` in JSON's own types. JSON has no NaN or infinity, so they become null."""
    if isinstance(value, np.ndarray):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return (value if finite else np.where(np.isfinite(value), value.astype(object), None)).tolist()  # type: ignore[call-overload]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
