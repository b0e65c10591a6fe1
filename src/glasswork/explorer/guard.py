"""Who may talk to the server: only a page that was opened from its own printed link."""

import secrets

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The Host check stops DNS rebinding, the Origin check other sites' pages, and the token other local users.

    Those users can read a browser's command line, so it is started at `ticket`: a path that leads to the link once.
    """

    def __init__(self, app: ASGIApp, port: int, token: str, ticket: str) -> None:
        self._app, self._token, self._ticket = app, token, ticket
        self._hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._answerer(scope)(scope, receive, send_with_headers)

    def _answerer(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts:
            return PlainTextResponse("The explorer answers only at the address that it printed.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The explorer does not answer other sites' pages.", 403)
        # The scripts and styles are the same for everyone, and a module's imports cannot carry a token.
        if scope["path"].startswith("/static/"):
            return self._app
        if self._ticket and _same(scope["path"], self._ticket):
            self._ticket = ""
            return RedirectResponse(f"/?token={self._token}", 303)
        token = headers.get("x-token") or QueryParams(scope["query_string"]).get("token", "")
        if not _same(token, self._token):
            return PlainTextResponse(
                "This link lacks the explorer's token. Use the whole link that it printed.", 403
            )
        return self._app


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
