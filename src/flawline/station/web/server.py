"""Runs the API in a thread, behind its guard."""

import os
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from flawline.core.errors import FlawlineError
from flawline.station.web.guard import Guard, is_loopback

TOKEN_VARIABLE = "FLAWLINE_TOKEN"
CLOSING_S = 5


class WebServer:
    def __init__(self, app: ASGIApp, host: str, port: int) -> None:
        token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
        if not token and not is_loopback(host):
            raise FlawlineError(
                f"other machines can reach {host or 'every address'}, so it needs a token:"
                f" put a long random one in the variable {TOKEN_VARIABLE}"
            )
        self._host, self._port = host, port
        config = uvicorn.Config(
            Guard(app, token),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=CLOSING_S,
        )
        self._server = uvicorn.Server(config)
        # Not the thread's `join`, which takes it for ended once Ctrl-C has interrupted it.
        self._ended = threading.Event()

    @property
    def url(self) -> str:
        return f"http://{f'[{self._host}]' if ':' in self._host else self._host}:{self._port}"

    def start(self) -> None:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            listener = socket.create_server((self._host, self._port), family=family)
        except OSError as error:
            raise FlawlineError(f"{self.url} cannot listen: {error.strerror}") from error
        # Or each reply's body would wait 40 ms for the receipt of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._port = listener.getsockname()[1]
        threading.Thread(target=self._run, args=(listener,), daemon=True).start()

    def wait(self) -> None:
        while not self._ended.wait(1):
            pass

    def close(self) -> None:
        """Answer the requests in hand, and stop."""
        self._server.should_exit = True
        self._ended.wait(CLOSING_S + 1)

    def _run(self, listener: socket.socket) -> None:
        try:
            self._server.run([listener])
        finally:
            self._ended.set()
