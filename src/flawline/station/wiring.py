"""Makes the outputs that a CONFIG asks for. A protocol's library is loaded only if it is used."""

from pathlib import Path

from flawline.core.records import short_hash
from flawline.fleet.storage import open_storage
from flawline.fleet.uploads import kept_folder
from flawline.station import config as kinds
from flawline.station.config import OutputConfig, StationConfig
from flawline.station.outputs.base import Output
from flawline.station.outputs.keeper import Keeper
from flawline.station.outputs.log import LogFile
from flawline.station.outputs.uplink import Uplink
from flawline.station.spool import Spool
from flawline.station.status import Status

# A log such as /dev/stdout has no place beside it for kept frames.
DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"))


def make_outputs(config: StationConfig, status: Status) -> list[Output]:
    """Return the outputs, to be closed last to first: each may feed or report on those before."""
    outputs: list[Output] = []
    logs = [log for log in config.logs if log.parent not in DEVICE_FOLDERS]
    shelves = [Spool(kept_folder(log), config.keep.most_mb, suffix="") for log in logs[:1]]
    if place := config.upload_place:
        shelves.append(spool := Spool(config.state / "uploads", config.spool_mb))
        beside_release = config.upload is True
        outputs.append(Uplink(open_storage(place), spool, status, config.upload_s, beside_release))
    outputs += [_make(output, config, status) for output in config.outputs]
    if shelves and config.keep.per_hour:
        outputs.append(Keeper(shelves, config.keep.per_hour, status.faults))
    return outputs


def _make(output: OutputConfig, config: StationConfig, status: Status) -> Output:
    match output:
        case kinds.LogConfig():
            return LogFile(output, status.faults)
        case kinds.MqttConfig():
            from flawline.station.outputs.mqtt import Mqtt

            broker = short_hash(f"{output.host}:{output.port}/{output.topic}".encode())
            return Mqtt(output, Spool(config.state / f"mqtt-{broker}", config.spool_mb), status)
        case kinds.ModbusConfig():
            from flawline.station.outputs.modbus import Modbus

            return Modbus(output, status)
        case kinds.OpcUaConfig():
            from flawline.station.outputs.opcua import OpcUa

            return OpcUa(output, status)
        case kinds.WebConfig():
            from flawline.station.outputs.web import Web

            return Web(output, status)
