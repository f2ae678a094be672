import errno
import os

import pytest

from flawline import Inspector
from flawline.core.dataset import read_split
from flawline.core.errors import FlawlineError
from flawline.core.output import require_folders
from flawline.evaluation.evidence import Evidence
from flawline.fleet.storage import Folder
from flawline.fleet.uploads import find_logs
from flawline.models.weight_files import read_tensors
from flawline.runtime.sources import list_media
from flawline.station.config import GenicamConfig, VideoConfig
from flawline.station.sources.gentl import GenTlCamera
from flawline.station.sources.recording import Video
from flawline.steps.task import inside

READERS = {
    "bucket": lambda path: Folder(path).keys("logs"),
    "bundle": Inspector.load,
    "checkout": lambda path: inside(str(path)).__enter__(),
    "dataset": lambda path: read_split(path, "val"),
    "evidence": Evidence.read,
    "frames": lambda path: list_media([path]),
    "logs": find_logs,
    "producer": lambda path: GenTlCamera(GenicamConfig(type="genicam", producer=path), None),
    "source": lambda path: require_folders([path]),
    "video": lambda path: Video(VideoConfig(type="video", path=path)),
    "weights": read_tensors,
}


@pytest.mark.parametrize("name", READERS)
def test_a_place_that_cannot_be_looked_at_is_not_taken_for_absent(tmp_path, name):
    # A loop, since no permission stops root.
    (loop := tmp_path / "loop").symlink_to(loop)
    with pytest.raises((OSError, FlawlineError), match=os.strerror(errno.ELOOP)):
        READERS[name](loop)
