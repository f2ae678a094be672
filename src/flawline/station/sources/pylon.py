"""A Basler camera, over GigE Vision or USB3 Vision, through pypylon."""

from collections.abc import Iterator
from threading import Event
from typing import Any

from flawline.station.sources.base import Shot
from flawline.station.sources.genicam import BUFFERS, WAIT_MS, GenicamCamera

TRANSPORTS = {"gige": "BaslerGigE", "usb": "BaslerUsb", "emulator": "BaslerCamEmu"}


class PylonCamera(GenicamCamera):
    library = "pypylon"

    def grab(self, stopping: Event) -> Iterator[Shot]:
        from pypylon import pylon

        transport = pylon.TlFactory.GetInstance().CreateTl(TRANSPORTS[self.config.transport])
        devices = {device.GetSerialNumber(): device for device in transport.EnumerateDevices()}
        camera = pylon.InstantCamera(transport.CreateDevice(self.choose(devices)))
        try:
            camera.Open()
            self.set_features(lambda name, text: camera.GetNodeMap().GetNode(name).FromString(text))
            camera.MaxNumBuffer.Value = BUFFERS
            camera.StartGrabbing(pylon.GrabStrategy_OneByOne)
            self.connected()
            yield from self._frames(camera, stopping)
        finally:
            camera.DestroyDevice()

    def _frames(self, camera: Any, stopping: Event) -> Iterator[Shot]:
        from pypylon import pylon

        converter = pylon.ImageFormatConverter()
        converter.OutputPixelFormat = pylon.PixelType_BGR8packed
        while not stopping.is_set():
            result = camera.RetrieveResult(WAIT_MS, pylon.TimeoutHandling_Return)
            if camera.IsCameraDeviceRemoved() or not camera.IsGrabbing():
                raise OSError("it has been unplugged")
            if not result.IsValid():
                continue
            with result:
                if not result.GrabSucceeded():
                    frame = None
                elif pylon.IsMonoImage(result.PixelType) and not pylon.IsPacked(result.PixelType):
                    frame = result.Array  # at its own depth, as the training images were
                else:
                    frame = converter.Convert(result).Array
                yield from self.shots_up_to(result.BlockID, frame)
