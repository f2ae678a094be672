"""Any maker's GenICam camera, through its GenTL producer (a `.cti` file) and Harvesters."""

from collections.abc import Iterator
from threading import Event
from typing import Any

import cv2

from flawline.core.images import Frame
from flawline.station.sources.base import Shot
from flawline.station.sources.genicam import BUFFERS, WAIT_MS, GenicamCamera

AS_THEY_ARE = ("Mono8", "Mono10", "Mono12", "Mono14", "Mono16", "BGR8")
TO_BGR = {
    "RGB8": cv2.COLOR_RGB2BGR,
    "RGBa8": cv2.COLOR_RGBA2BGR,
    "BGRa8": cv2.COLOR_BGRA2BGR,
    "BayerRG8": cv2.COLOR_BayerRGGB2BGR,
    "BayerGR8": cv2.COLOR_BayerGRBG2BGR,
    "BayerGB8": cv2.COLOR_BayerGBRG2BGR,
    "BayerBG8": cv2.COLOR_BayerBGGR2BGR,
}


class GenTlCamera(GenicamCamera):
    library = "harvesters"

    def grab(self, stopping: Event) -> Iterator[Shot]:
        from harvesters.core import Harvester

        with Harvester() as harvester:
            harvester.add_file(str(self.config.producer), check_existence=True, check_validity=True)
            harvester.update()
            found = harvester.device_info_list
            index = self.choose({device.serial_number: n for n, device in enumerate(found)})
            with harvester.create(index) as camera:
                nodes = camera.remote_device.node_map
                self.set_features(lambda name, text: nodes.get_node(name).from_string(text))
                camera.num_buffers = BUFFERS
                camera.start()
                self.connected()
                yield from self._frames(camera, stopping)

    def _frames(self, camera: Any, stopping: Event) -> Iterator[Shot]:
        while not stopping.is_set():
            # Harvesters drops an incomplete frame, which then shows as a gap in the ids.
            if buffer := camera.try_fetch(timeout=WAIT_MS / 1000):
                with buffer:
                    image, frame_id = buffer.payload.components[0], buffer.module.frame_id
                    frame = to_frame(image.data, image.data_format, image.width, image.height)
                yield from self.shots_up_to(frame_id, frame)
            else:  # this raises if the camera is gone, and not merely waiting for a trigger
                camera.remote_device.node_map.Width.get_value(False, True)


def to_frame(pixels: Frame, pixel_format: str, width: int, height: int) -> Frame:
    """Return a grey or BGR copy of a buffer's pixels."""
    kind = pixel_format.removesuffix("Packed")
    if kind not in (*AS_THEY_ARE, *TO_BGR):
        raise OSError(f"set features.PixelFormat to one of {', '.join([*AS_THEY_ARE, *TO_BGR])}")
    channels = 1 if kind.startswith(("Mono", "Bayer")) else len(kind) - 1
    frame = pixels.reshape((height, width) if channels == 1 else (height, width, channels))
    return cv2.cvtColor(frame, TO_BGR[kind]) if kind in TO_BGR else frame.copy()
