"""flawline: from labelled inspection images to a defect detector on a production line."""

from typing import TYPE_CHECKING, Any

from flawline.core.privacy import switch_off_telemetry

if TYPE_CHECKING:
    from flawline.runtime.inspector import Inspector

__all__ = ["Inspector", "__version__"]
__version__ = "0.6.1"

# Libraries read these switches as they are imported, so this cannot wait for a first call.
switch_off_telemetry()


def __getattr__(name: str) -> Any:
    # Late, so that `flawline --help` loads neither OpenCV nor ONNX Runtime.
    if name == "Inspector":
        from flawline.runtime.inspector import Inspector

        return Inspector
    raise AttributeError(f"module 'flawline' has no attribute {name!r}")
