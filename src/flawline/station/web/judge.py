"""Takes a request's image to a verdict, within limits. Whatever is refused is also a reject."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter

from starlette.requests import ClientDisconnect, Request

from flawline.core.images import Frame, decode_image
from flawline.runtime.verdict import UNJUDGED, Verdict
from flawline.station.status import OVERLOAD, Model, Status
from flawline.station.web.gallery import Gallery

UPLOAD_S = 30


@dataclass(frozen=True)
class Limits:
    workers: int
    most_waiting: int = 64
    """Requests that are being received, queued or judged."""
    most_mb: float = 50


class _RefusedError(Exception):
    def __init__(self, code: int, cause: str) -> None:
        self.code, self.cause = code, cause


class Judge:
    """Called from the event loop alone, so its count needs no lock."""

    def __init__(self, status: Status, gallery: Gallery, limits: Limits, counted: bool) -> None:
        self._status, self._gallery, self._limits, self._counted = status, gallery, limits, counted
        self._pool = ThreadPoolExecutor(limits.workers)
        self._waiting = 0

    async def __call__(self, request: Request) -> tuple[int, Verdict]:
        """Return an HTTP status and a verdict."""
        started, model = perf_counter(), self._status.model
        source = request.query_params.get("source") if request.scope["query_string"] else None
        self._waiting += 1
        try:
            if self._waiting > self._limits.most_waiting:
                raise _RefusedError(503, OVERLOAD)
            content = await self._receive(request)
            job = self._pool.submit(_inspect, model, content, source)
            code, (frame, verdict) = 200, await asyncio.wrap_future(job)
        except _RefusedError as refusal:
            code, frame = refusal.code, None
            verdict = model.inspector.refuse(source, UNJUDGED + refusal.cause)
        finally:
            self._waiting -= 1
        if self._counted:
            self._status.count(verdict, 1000 * (perf_counter() - started))
            self._gallery.add(frame, verdict, model)
        return code, verdict

    async def _receive(self, request: Request) -> bytes:
        most = self._limits.most_mb * 1e6
        too_large = _RefusedError(413, f"larger than the limit of {self._limits.most_mb:g} MB")
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        chunks, size = [], 0
        try:
            async with asyncio.timeout(UPLOAD_S):
                async for chunk in request.stream():
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > most:
                        raise too_large
        except (TimeoutError, ClientDisconnect) as error:
            raise _RefusedError(408, "the image did not all arrive") from error
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise _RefusedError(415, "send the image itself as the body, not a form")
        return b"".join(chunks)


def _inspect(model: Model, content: bytes, source: str | None) -> tuple[Frame | None, Verdict]:
    try:
        frame = decode_image(content)
    except Exception as error:  # whatever went wrong, the part must not pass
        return None, model.inspector.refuse(source, f"{UNJUDGED}{error}")
    return frame, model.inspector.inspect(frame, source)
