"""The frames in the files and folders that a user names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2

from flawline.core.errors import FlawlineError
from flawline.core.images import IMAGE_SUFFIXES, Frame, visible_files
from flawline.core.paths import exists

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".webm", ".wmv"})


def list_media(sources: Sequence[Path]) -> list[Path]:
    """Return the named files, and the images and videos below the named folders."""
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    media: list[Path] = []
    for source in sources:
        if not exists(source):
            raise FlawlineError(f"{source}: no such file or folder")
        if not source.is_dir():
            media.append(source)
        elif below := [path for path in visible_files(source) if path.suffix.lower() in suffixes]:
            media += below
        else:
            raise FlawlineError(f"{source} holds no images or videos")
    return media


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def frames_of(path: Path) -> Iterator[tuple[str, Frame | Path]]:
    """Yield a name and a frame for an image, or for each frame of a video (`clip.mp4#0`, ...)."""
    count = 0
    if is_video(path):
        video = cv2.VideoCapture(os.fsencode(path.absolute()))  # type: ignore[call-overload]
        try:
            while (grabbed := video.read())[0]:
                yield f"{path}#{count}", grabbed[1]
                count += 1
        finally:
            video.release()
    # A video without one readable frame goes on as a file, and so gets its reject.
    if not count:
        yield str(path), path
