"""What GenICam cameras share, whichever library reaches them: features, and numbered frames."""

from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from flawline.core.errors import FlawlineError
from flawline.core.images import Frame
from flawline.core.paths import is_file
from flawline.station.config import GenicamConfig
from flawline.station.sources.base import Camera, Shot
from flawline.station.status import Faults

WAIT_MS, BUFFERS = 200, 64
MOST_MISSED = 1000
"""A longer jump in the camera's frame counter is the counter starting again."""


class GenicamCamera(Camera):
    """A triggered camera is silent while the line stands, so silence alone is no fault."""

    library: str

    def __init__(self, config: GenicamConfig, faults: Faults) -> None:
        if not find_spec(self.library):
            raise FlawlineError(f"this camera needs a library: pip install {self.library}")
        if config.producer and not is_file(config.producer):
            raise FlawlineError(f"{config.producer}: no such file")
        super().__init__(f"camera {config.serial or ''}".strip(), faults)
        self.config, self._count = config, 0
        self._last_id: int | None = None

    def choose(self, devices: Mapping[str, Any]) -> Any:
        """Return the device with the CONFIG's serial number, or the only one."""
        if self.config.serial and self.config.serial in devices:
            return devices[self.config.serial]
        # With two on the network, the first could be another line's.
        if self.config.serial is None and len(devices) == 1:
            return next(iter(devices.values()))
        raise OSError(
            f"set `serial` to one of {', '.join(devices)}" if devices else "none is found"
        )

    def set_features(self, setter: Callable[[str, str], None]) -> None:
        for name, value in self.config.features.items():
            try:
                setter(name, str(value).lower() if isinstance(value, bool) else str(value))
            except Exception as error:
                raise OSError(f"features.{name} cannot be set to {value}: {error}") from error

    def connected(self) -> None:
        self._last_id = None
        super().connected()

    def shots_up_to(self, frame_id: int, frame: Frame | None) -> Iterator[Shot]:
        """Yield a reject for each frame that was lost on the way, and then this one."""
        missed, self._last_id = missed_between(self._last_id, frame_id), frame_id
        for pixels in [*[None] * missed, frame]:
            fault = "the camera's frame did not all arrive" if pixels is None else None
            yield Shot(f"{self.name}#{self._count}", pixels, fault=fault)
            self._count += 1


def missed_between(last: int | None, now: int) -> int:
    """Return how many frames the camera took between two that arrived, by their ids."""
    if last is None:
        return 0
    # GigE Vision 1 counts from 1 to 65535 and round again.
    missed = now - last - 1 + (65535 if now < last <= 65535 else 0)
    return missed if 0 < missed <= MOST_MISSED else 0
