"""Who may ask: only a browser that was given the token, and only from the workbench's own pages."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from syntaxlens.core import limits

MOST_UPLOADED, _MOST_POSTED = limits.TRIALS.bytes, 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


class Guard:
    def __init__(self, inner: ASGIApp, port: int) -> None:
        self._inner, self._cookie = inner, f"syntaxlens-{port}"
        self._hosts = f"127.0.0.1:{port}", f"localhost:{port}"
        self._token, self._for_once, self._session = (secrets.token_urlsafe(24) for _ in range(3))

    def address(self, *, once: bool = False) -> str:
        return f"http://{self._hosts[0]}/?token={self._for_once if once else self._token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self._own_reply(Request(scope)) or self._inner)(scope, receive, with_headers)

    def _own_reply(self, request: Request) -> Response | None:
        host, changes = request.headers.get("host", ""), request.method not in ("GET", "HEAD")
        origin = request.headers.get("origin", None if changes else f"http://{host}")
        is_linked = (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and request.scope["path"] != "/"
        )
        if host not in self._hosts or origin != f"http://{host}" or is_linked:
            return PlainTextResponse(
                "This request did not come from the workbench's own pages.", 403
            )
        token = request.query_params.get("token", "")
        if (is_first := _same(token, self._for_once)) or _same(token, self._token):
            self._for_once = secrets.token_urlsafe(24) if is_first else self._for_once
            reply = RedirectResponse("/", 303)
            reply.set_cookie(self._cookie, self._session, httponly=True, samesite="lax")
            return reply
        if not _same(request.cookies.get(self._cookie, ""), self._session):
            return PlainTextResponse(
                "Open the address that was printed when the workbench started.", 403
            )
        size, most = (
            request.headers.get("content-length", "0"),
            MOST_UPLOADED if request.method == "PUT" else _MOST_POSTED,
        )
        if "transfer-encoding" in request.headers or int(size) > most:
            return PlainTextResponse(
                f"That is over the limit of {most // 2**20:,} MB. Split it, or remove unused "
                "columns.",
                413,
            )
        return None
