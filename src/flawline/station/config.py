"""A station's CONFIG, as one strict model. `docs/station.md` explains each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from flawline.core.params.section import Count, Number, OneOrMore, Positive, Section
from flawline.fleet.storage import is_url
from flawline.runtime.engine_choice import EngineChoice

LOOPBACK = "127.0.0.1"


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _as_text(value: Any) -> Any:
    # YAML reads a folder called 2024 or 2024-03-01 as a number or a date.
    return value if isinstance(value, dict | list | bool | None) else str(value)


def _fit_for_a_path(name: str) -> str:
    if not re.fullmatch(r"\w([\w. -]{0,58}\w)?", name):
        raise ValueError("expected up to 60 letters and digits, with - _ . or spaces between them")
    return name


Text = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Local = Annotated[Path, BeforeValidator(_as_text), AfterValidator(_beside_config)]
Port = Annotated[int, Field(gt=0, lt=2**16), Number]


class FolderConfig(Section):
    type: Literal["folder"]
    path: Local
    watch: bool = False
    patience_s: Positive = 5
    part_id: re.Pattern[str] | None = None


class VideoConfig(Section):
    type: Literal["video"]
    path: Local


class ReplayConfig(Section):
    type: Literal["replay"]
    path: Local
    fps: Positive
    seconds: Positive | None = None


class CameraConfig(Section):
    type: Literal["camera"]
    device: Text = "0"
    width: Count | None = None
    height: Count | None = None
    fps: Positive | None = None

    @model_validator(mode="after")
    def _names_a_camera(self) -> Self:
        if not re.fullmatch(r"[0-9]{1,3}|/dev/.+|\w+://.+", self.device):
            raise ValueError("device must be a number, a path in /dev, or an address like rtsp://…")
        return self


class GenicamConfig(Section):
    type: Literal["genicam"]
    producer: Local | None = None
    transport: Literal["gige", "usb", "emulator"] = "gige"
    serial: Text | None = None
    features: dict[str, bool | int | float | str] = {}


class LogConfig(Section):
    type: Literal["log"]
    path: Local
    rotate_mb: Positive = 100
    keep_files: Count = 50


class MqttConfig(Section):
    type: Literal["mqtt"]
    host: Text = LOOPBACK
    port: Port | None = None
    topic: Annotated[Text, Field(pattern=r"^[^#+]+$")] | None = None
    username: Text | None = None
    password_env: Text = "FLAWLINE_MQTT_PASSWORD"
    tls: bool = False
    ca_file: Local | None = None


class ModbusConfig(Section):
    type: Literal["modbus"]
    host: Text = LOOPBACK
    port: Port = 5020


class OpcUaConfig(Section):
    type: Literal["opcua"]
    host: Text = LOOPBACK
    port: Port = 4840


class WebConfig(Section):
    type: Literal["web"]
    host: Text = LOOPBACK
    port: Port = 8000


class KeepConfig(Section):
    per_hour: Annotated[int, Field(ge=0), Number] = 120
    most_mb: Positive = 1000


SourceConfig = FolderConfig | VideoConfig | ReplayConfig | CameraConfig | GenicamConfig
OutputConfig = LogConfig | MqttConfig | ModbusConfig | OpcUaConfig | WebConfig


class StationConfig(Section):
    """Paths are relative to the folder that is given as the validation's context."""

    name: Annotated[Text, AfterValidator(_fit_for_a_path)]
    release: Text | None = None
    public_keys: Annotated[list[Local], OneOrMore] = []
    bundle: Local | None = None
    state: Local = Field(Path("state"), validate_default=True)
    source: Annotated[SourceConfig, Field(discriminator="type")]
    outputs: Annotated[
        list[Annotated[OutputConfig, Field(discriminator="type")]], Field(min_length=1), OneOrMore
    ]
    deadline_ms: Positive | None = None
    engine: EngineChoice = "auto"
    threads: Count | None = None
    parallel: bool = True
    poll_s: Positive = 5
    upload: bool | Text = True
    upload_s: Positive = 30
    spool_mb: Positive = 2000
    keep: KeepConfig = KeepConfig()
    _folder: Path = Path()

    @model_validator(mode="after")
    def _has_one_model(self, info: ValidationInfo) -> Self:
        if bool(self.release) == bool(self.bundle):
            raise ValueError("give either `release` and `public_keys`, or `bundle`")
        if self.release and not self.public_keys:
            raise ValueError("`release` needs `public_keys`, the .pub files of `flawline keygen`")
        self._folder = info.context or Path()
        return self

    @property
    def logs(self) -> list[Path]:
        return [output.path for output in self.outputs if isinstance(output, LogConfig)]

    @property
    def upload_place(self) -> str | Path | None:
        place = self.release if self.upload is True else self.upload
        return self.locate(place) if place else None

    def locate(self, place: str) -> str | Path:
        return place if is_url(place) else self._folder / Path(place).expanduser()
