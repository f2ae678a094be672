"""The routes. The pages load nothing from elsewhere, as a plant's network has no internet."""

import json
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from flawline import __version__
from flawline.runtime.verdict import Verdict
from flawline.station.status import Status
from flawline.station.web.gallery import Gallery
from flawline.station.web.judge import UPLOAD_S, Judge, Limits
from flawline.station.web.metrics import metrics_of

PACKAGE = "flawline.station.web"
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data: blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}
IMAGE_REQUEST = {
    "parameters": [
        {
            "name": "source",
            "in": "query",
            "description": "A name for the image, which the verdict repeats.",
            "schema": {"type": "string"},
        }
    ],
    "requestBody": {
        "required": True,
        "description": "A JPEG, PNG, BMP, TIFF, WebP or PNM file.",
        "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
    },
}


class Health(BaseModel):
    status: str
    bundle: str


def make_app(status: Status, gallery: Gallery, limits: Limits, counted: bool) -> FastAPI:
    """With `counted`, the images that are posted enter the status and the gallery."""
    app = FastAPI(title="flawline", version=__version__, docs_url=None, redoc_url=None)
    judge, registry = Judge(status, gallery, limits, counted), metrics_of(status)
    answers = {
        200: "The verdict. An image that cannot be decoded is a reject.",
        408: f"A reject: the image took more than {UPLOAD_S} s to arrive.",
        413: f"A reject: the image is larger than {limits.most_mb:g} MB.",
        415: "A reject: the body is a form.",
        503: f"A reject: {limits.most_waiting} images are waiting already. Try again.",
    }

    @app.post(
        "/inspect",
        openapi_extra=IMAGE_REQUEST,
        responses={code: {"model": Verdict, "description": why} for code, why in answers.items()},
    )
    async def inspect(request: Request) -> Response:
        """Judge the image that is the request's body."""
        code, verdict = await judge(request)
        headers = {"Retry-After": "1"} if code == 503 else None
        return Response(verdict.to_json(), code, headers, "application/json")

    @app.get("/health", responses={503: {"model": Health, "description": "No camera."}})
    async def health(response: Response) -> Health:
        """Whether a part would be judged now. This alone needs no token."""
        response.status_code = 200 if status.ready else 503
        return Health(status="ok" if status.ready else "not ready", bundle=status.model.bundle)

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Counts, delays, faults and the model, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/recent")
    def recent() -> Response:
        """What the front page shows: rates, faults, and the latest frames and rejects."""
        return Response(json.dumps(_recent(status, gallery)), media_type="application/json")

    _add_pages(app, status.name)
    return app


def _recent(status: Status, gallery: Gallery) -> dict[str, Any]:
    frames_per_second, reject_rate = status.rates()
    return {
        "model": str(status.model),
        "frames": status.frames,
        "unjudged": status.unjudged,
        "frames_per_second": frames_per_second,
        "reject_rate": reject_rate,
        "faults": status.faults.now(),
        **gallery.rows(),
    }


def _add_pages(app: FastAPI, name: str) -> None:
    templates = Environment(
        loader=PackageLoader(PACKAGE), autoescape=True, undefined=StrictUndefined
    )

    def add(path: str, media_type: str, text: str) -> None:
        async def page() -> Response:
            return Response(text, headers=PAGE_HEADERS, media_type=media_type)

        app.get(path, include_in_schema=False)(page)

    add("/", "text/html", templates.get_template("live.html").render(name=name))
    add("/docs", "text/html", templates.get_template("docs.html").render(api=app.openapi()))
    for file, media_type in {"live.js": "text/javascript", "page.css": "text/css"}.items():
        add(f"/{file}", media_type, (files(PACKAGE) / "templates" / file).read_text("utf-8"))
