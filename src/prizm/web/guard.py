"""Lets in only the person who launched the dashboard, and only from its own pages.

The token is in the path. A cookie would also be sent to every other server on this machine,
such as one that an agent has started.
"""

import re
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# With any port, because a tunnel may change it.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token
        # Opening a browser puts an address on a command line, which other users can read.
        self.ticket = token_urlsafe(16)
        self._ticket_used = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        await (self._intercept(scope) or self.app)(scope, receive, send_with_headers)

    def _intercept(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("The dashboard answers only at 127.0.0.1 or localhost.", 403)
        if origin != f"http://{host}" and (origin or scope["method"] not in ("GET", "HEAD")):
            return PlainTextResponse("This request is not from the dashboard's own page.", 403)
        given = scope["path"].removeprefix("/").partition("/")[0].encode()
        if compare_digest(given, self.token.encode()):
            return None
        if compare_digest(given, self.ticket.encode()) and not self._ticket_used:
            self._ticket_used = True
            return RedirectResponse(f"/{self.token}/", 303)
        return PlainTextResponse("Open the address that `prizm ui` printed this time.", 403)
