"""A USB camera, or a network stream such as RTSP, through OpenCV."""

import re
from collections.abc import Iterator
from threading import Event

import cv2

from flawline.fleet.storage import is_url
from flawline.station.config import CameraConfig
from flawline.station.sources.base import Camera, Shot
from flawline.station.status import Faults

TIMEOUT_MS = 5000


class OpenCvCamera(Camera):
    def __init__(self, config: CameraConfig, faults: Faults) -> None:
        # An address may hold a password, and the name goes into every log.
        public = re.sub(r"(?<=://).*@", "", config.device).partition("?")[0]
        super().__init__(public if is_url(public) else f"camera {public}", faults)
        self._config, self._count = config, 0
        # At each retry OpenCV would print the whole address.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

    def grab(self, stopping: Event) -> Iterator[Shot]:
        capture = self._open()
        try:
            while (grabbed := capture.read())[0]:
                self.connected()
                yield Shot(f"{self.name}#{self._count}", grabbed[1])
                self._count += 1
            raise OSError("it sends no frames" if capture.isOpened() else "it cannot be opened")
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        device = self._config.device
        if is_url(device):
            waits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC]
            options = [number for wait in waits for number in (wait, TIMEOUT_MS)]
            return cv2.VideoCapture(device, cv2.CAP_FFMPEG, options)
        capture = cv2.VideoCapture(int(device)) if device.isdigit() else cv2.VideoCapture(device)
        wishes = {
            cv2.CAP_PROP_FRAME_WIDTH: self._config.width,
            cv2.CAP_PROP_FRAME_HEIGHT: self._config.height,
            cv2.CAP_PROP_FPS: self._config.fps,
        }
        for setting, value in wishes.items():
            if value:
                capture.set(setting, value)
        return capture
