"""Serves a bundle over HTTP."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from flawline.runtime.inspector import Inspector
from flawline.station.status import Faults, Model, Status
from flawline.station.web.app import make_app
from flawline.station.web.gallery import Gallery
from flawline.station.web.judge import Limits
from flawline.station.web.server import WebServer


@contextmanager
def serve(
    bundle: Path,
    host: str,
    port: int,
    threads: int | None = None,
    most_waiting: int = Limits.most_waiting,
    most_mb: float = Limits.most_mb,
) -> Iterator[WebServer]:
    """Answer requests until the block ends."""
    inspector = Inspector.load(bundle, threads, parallel=True)
    status = Status(inspector.manifest.model, Model(inspector), Faults())
    limits = Limits(inspector.threads, most_waiting, most_mb)
    server = WebServer(make_app(status, Gallery(), limits, counted=True), host, port)
    server.start()
    with closing(server):
        yield server
