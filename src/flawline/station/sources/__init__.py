"""Where frames come from: one module for each kind."""

from pathlib import Path

from flawline.station import config
from flawline.station.sources.base import Source
from flawline.station.sources.camera import OpenCvCamera
from flawline.station.sources.folder import FolderOnce, WatchedFolder
from flawline.station.sources.gentl import GenTlCamera
from flawline.station.sources.pylon import PylonCamera
from flawline.station.sources.recording import Replay, Video
from flawline.station.status import Faults


def open_source(source: config.SourceConfig, state: Path, faults: Faults) -> Source:
    match source:
        case config.FolderConfig():
            return WatchedFolder(source, state, faults) if source.watch else FolderOnce(source)
        case config.VideoConfig():
            return Video(source)
        case config.ReplayConfig():
            return Replay(source)
        case config.CameraConfig():
            return OpenCvCamera(source, faults)
        case config.GenicamConfig():
            return (GenTlCamera if source.producer else PylonCamera)(source, faults)
