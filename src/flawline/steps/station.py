"""Puts a station together from its CONFIG, and takes it apart in an order that loses nothing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from flawline.core.errors import FlawlineError
from flawline.fleet.storage import Folder
from flawline.station.chore import Chore
from flawline.station.config import StationConfig
from flawline.station.line import Line
from flawline.station.numbering import Numbering
from flawline.station.outputs.base import Output
from flawline.station.sources import open_source
from flawline.station.sources.base import Source
from flawline.station.status import Faults, Model, Status, log
from flawline.station.updates import Follower, Updater, load_inspector
from flawline.station.wiring import make_outputs


@dataclass(frozen=True)
class Station:
    line: Line
    status: Status


@contextmanager
def station(config: StationConfig, source: Source | None = None) -> Iterator[Station]:
    """Run a station until the block ends. A `source` of your own replaces the CONFIG's."""
    with ExitStack() as stack:

        def start(part: Chore | Output) -> None:
            part.start()
            stack.callback(part.close)

        try:
            stack.enter_context(FileLock(config.state / ".lock", timeout=0))
        except Timeout as error:
            raise FlawlineError(f"{config.state} is in use by another station") from error
        faults = Faults()
        source = source or open_source(config.source, config.state, faults)
        stack.callback(source.close)
        start(numbering := Numbering(Folder(config.state), faults))
        follower = Follower(config.release, config) if config.release else None
        model = follower.first(faults) if follower else _fixed_model(config)
        status = Status(config.name, model, faults)
        outputs = make_outputs(config, status)
        for output in outputs:
            start(output)
        if follower:
            start(Updater(follower, status, config.poll_s))
        workers = model.inspector.threads if config.parallel else 1
        line = Line(source, outputs, status, numbering, workers, config.deadline_ms)
        log.info("%s is running %s", config.name, model)
        line.start()
        try:
            yield Station(line, status)
        finally:
            status.running = False
            line.stop()
            line.wait()


def _fixed_model(config: StationConfig) -> Model:
    assert config.bundle
    return Model(load_inspector(config.bundle, config))
