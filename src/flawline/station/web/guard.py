"""Who may use the API: anyone with the token or, if there is none, programs on this machine."""

import base64
import hmac
import ipaddress
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

OPEN_PATHS = ("/health",)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["path"] in OPEN_PATHS else self._refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "")
        # A browser sends other sites' requests to loopback too, and with a token that it remembers.
        if headers.get("origin", f"://{host}").partition("://")[2] != host:
            return JSONResponse({"detail": "requests from other sites are refused"}, 403)
        if self._token is None:
            if is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
                return None
            return JSONResponse({"detail": "without a token, only localhost is served"}, 403)
        if hmac.compare_digest(_offered(headers), self._token.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="flawline", charset="UTF-8"'}
        return JSONResponse({"detail": "send `Authorization: Bearer TOKEN`"}, 401, challenge)


def _offered(headers: Headers) -> bytes:
    """Return a bearer token, or the password that a browser asked its user for."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
