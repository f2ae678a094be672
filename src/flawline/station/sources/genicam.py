"""A GenICam camera, over GigE Vision or USB3 Vision, through pypylon."""

from collections.abc import Iterator
from importlib.util import find_spec
from threading import Event
from typing import Any

from flawline.core.errors import FlawlineError
from flawline.core.images import Frame
from flawline.station.config import GenicamConfig
from flawline.station.sources.base import Camera, Shot
from flawline.station.status import Faults

TRANSPORTS = {"gige": "BaslerGigE", "usb": "BaslerUsb", "emulator": "BaslerCamEmu"}
WAIT_MS, BUFFERS = 200, 64
MOST_MISSED = 1000
"""A longer jump in the camera's frame counter is the counter starting again."""


class GenicamCamera(Camera):
    def __init__(self, config: GenicamConfig, faults: Faults) -> None:
        if not find_spec("pypylon"):
            raise FlawlineError("a genicam source needs pypylon: pip install pypylon")
        super().__init__(f"{config.transport} camera {config.serial or ''}".strip(), faults)
        self._config, self._count = config, 0

    def grab(self, stopping: Event) -> Iterator[Shot]:
        from pypylon import pylon

        transport = pylon.TlFactory.GetInstance().CreateTl(TRANSPORTS[self._config.transport])
        camera = pylon.InstantCamera(transport.CreateDevice(self._find(transport)))
        try:
            camera.Open()
            self._configure(camera)
            camera.MaxNumBuffer.Value = BUFFERS
            camera.StartGrabbing(pylon.GrabStrategy_OneByOne)
            self.connected()
            yield from self._frames(camera, stopping)
        finally:
            camera.DestroyDevice()

    def _find(self, transport: Any) -> Any:
        devices = {device.GetSerialNumber(): device for device in transport.EnumerateDevices()}
        if self._config.serial in devices:
            return devices[self._config.serial]
        # With two on the network, the first could be another line's.
        if self._config.serial is None and len(devices) == 1:
            return devices.popitem()[1]
        raise OSError(
            f"set `serial` to one of {', '.join(devices)}" if devices else "none is found"
        )

    def _configure(self, camera: Any) -> None:
        for name, value in self._config.features.items():
            try:
                text = str(value).lower() if isinstance(value, bool) else str(value)
                camera.GetNodeMap().GetNode(name).FromString(text)
            except Exception as error:
                raise OSError(f"features.{name} cannot be set to {value}: {error}") from error

    def _frames(self, camera: Any, stopping: Event) -> Iterator[Shot]:
        from pypylon import pylon

        converter, last = pylon.ImageFormatConverter(), None
        converter.OutputPixelFormat = pylon.PixelType_BGR8packed
        while not stopping.is_set():
            # A triggered camera is silent while the line stands, and that is no fault.
            result = camera.RetrieveResult(WAIT_MS, pylon.TimeoutHandling_Return)
            if camera.IsCameraDeviceRemoved() or not camera.IsGrabbing():
                raise OSError("it has been unplugged")
            if not result.IsValid():
                continue
            with result:
                for _ in range(missed_between(last, result.BlockID)):
                    yield self._shot(None, "the camera's frame never arrived")
                last = result.BlockID
                if not result.GrabSucceeded():
                    yield self._shot(None, f"the frame is incomplete ({result.ErrorDescription})")
                elif pylon.IsMonoImage(result.PixelType) and not pylon.IsPacked(result.PixelType):
                    yield self._shot(result.Array)  # at its own depth, as the training images had
                else:
                    yield self._shot(converter.Convert(result).Array)

    def _shot(self, frame: Frame | None, fault: str | None = None) -> Shot:
        self._count += 1
        return Shot(f"{self.name}#{self._count - 1}", frame, fault=fault)


def missed_between(last: int | None, now: int) -> int:
    """Return how many frames the camera took between two that arrived, by their block ids."""
    if last is None:
        return 0
    # GigE Vision 1 counts from 1 to 65535 and round again.
    missed = now - last - 1 + (65535 if now < last <= 65535 else 0)
    return missed if 0 < missed <= MOST_MISSED else 0
