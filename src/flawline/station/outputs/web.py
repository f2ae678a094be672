"""The station's page, health and Prometheus metrics."""

from flawline.station.config import WebConfig
from flawline.station.outputs.base import Output, Result
from flawline.station.status import Status
from flawline.station.web.app import make_app
from flawline.station.web.gallery import Gallery
from flawline.station.web.judge import Limits
from flawline.station.web.server import WebServer


class Web(Output):
    def __init__(self, config: WebConfig, status: Status) -> None:
        self.name, self._gallery = f"web {config.host}:{config.port}", Gallery()
        # A picture tried on the page is no part: it is not counted, and may take one core only.
        app = make_app(status, self._gallery, Limits(workers=1, most_waiting=2), counted=False)
        self._server = WebServer(app, config.host, config.port)

    def start(self) -> None:
        self._server.start()

    def offer(self, result: Result) -> None:
        self._gallery.add(result.frame, result.verdict, result.model)

    def close(self) -> None:
        self._server.close()
