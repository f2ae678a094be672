"""One verdict for each image or video frame, drawn if asked."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from flawline.core.errors import FlawlineError, ImageError
from flawline.core.images import Frame, read_image, to_8_bits, write_image
from flawline.core.output import output_folder
from flawline.runtime.bundle import Manifest
from flawline.runtime.drawing import draw_verdict
from flawline.runtime.inspector import Inspector
from flawline.runtime.letterbox import size_wh
from flawline.runtime.sources import frames_of, list_media
from flawline.runtime.verdict import Verdict

# OpenCV's wheels have no H.264 encoder.
CODEC = cv2.VideoWriter.fourcc(*"mp4v")
USUAL_FPS, MOST_FPS = 25, 600
LONGEST_STEM = 50


class _Shot(NamedTuple):
    file_number: int
    name: str
    frame: Frame | Path


def inspect(bundle: Path, sources: Sequence[Path], draw: Path | None = None) -> Generator[Verdict]:
    inspector = Inspector.load(bundle)
    media = dict(enumerate(list_media(sources), 1))
    shots = (_Shot(number, *named) for number, path in media.items() for named in frames_of(path))
    if not draw:
        yield from inspector.stream((shot.name, shot.frame) for shot in shots)
        return
    with output_folder(draw, "inspect", inputs=[bundle, *sources]) as folder:
        for number, own in groupby(_judge(inspector, shots), lambda pair: pair[0].file_number):
            # Numbered, since files in different folders may share a name.
            stem = folder / f"{number:06d}-{media[number].stem[:LONGEST_STEM]}"
            yield from _draw(own, media[number], stem, inspector.manifest)


def _judge(inspector: Inspector, shots: Iterable[_Shot]) -> Iterator[tuple[_Shot, Verdict]]:
    # Not `tee`, which would hold on to dozens of frames.
    waiting: deque[_Shot] = deque()

    def feed() -> Iterator[tuple[str, Frame | Path]]:
        for shot in shots:
            waiting.append(shot)
            yield shot.name, shot.frame

    return ((waiting.popleft(), verdict) for verdict in inspector.stream(feed()))


def _draw(
    judged: Iterable[tuple[_Shot, Verdict]], source: Path, stem: Path, manifest: Manifest
) -> Iterator[Verdict]:
    """Write one file's frames as a picture or a video, and pass their verdicts on."""
    video = None
    with ExitStack() as stack:
        for (_, _, frame), verdict in judged:
            if isinstance(frame, Path):
                _draw_picture(frame, verdict, Path(f"{stem}.jpg"), manifest)
            else:
                if video is None:
                    video = _open_video(Path(f"{stem}.mp4"), source, size_wh(frame))
                    stack.callback(video.release)
                video.write(draw_verdict(frame, verdict, manifest.good_classes))
            yield verdict


def _draw_picture(source: Path, verdict: Verdict, out: Path, manifest: Manifest) -> None:
    try:
        pixels = to_8_bits(read_image(source), manifest.white_level)
    except ImageError:
        return  # its verdict has said why
    write_image(out, draw_verdict(pixels, verdict, manifest.good_classes))


def _open_video(out: Path, source: Path, frame_wh: tuple[int, int]) -> cv2.VideoWriter:
    # As bytes, since a name that is not UTF-8 crashes OpenCV as text.
    reading: Any = os.fsencode(source.absolute())
    writing: Any = os.fsencode(out)
    original = cv2.VideoCapture(reading)
    fps = original.get(cv2.CAP_PROP_FPS)
    original.release()
    # The codec cannot store a rate of more than five digits.
    fps = round(fps, 2) if 0.1 <= fps <= MOST_FPS else USUAL_FPS
    video = cv2.VideoWriter(writing, cv2.CAP_FFMPEG, CODEC, fps, frame_wh)
    if not video.isOpened():
        raise FlawlineError(f"{source}: frames of {frame_wh[0]}×{frame_wh[1]} px cannot be encoded")
    return video
