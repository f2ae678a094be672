"""Every setting, as one strict model. `params.yaml` explains each key."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

ModelName = Literal[
    "flawnet", "fmv-yolo", "emn-net", "yolov5n", "yolov8n", "yolov10n", "yolo11n", "yolo26n"
]
Attention = Literal["c2psa", "fca", "eca", "mca", "se"]
BoxLossName = Literal["ciou", "diou", "giou", "eiou", "siou", "wiou", "inner-iou", "nwd", "blend"]
CheckName = Literal["map50", "escape_rate", "false_reject_rate"]


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _as_list(value: Any) -> Any:
    items = [] if value is None else value if isinstance(value, list) else [value]
    # YAML reads a folder or class called 2024 or 2024-03-01 as a number or a date.
    return [str(item) if isinstance(item, int | date) else item for item in items]


Number = BeforeValidator(_not_a_switch)
OneOrMore = BeforeValidator(_as_list)
Share = Annotated[float, Field(ge=0, le=1), Number]
Positive = Annotated[float, Field(gt=0), Number]
Count = Annotated[int, Field(gt=0), Number]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class DataParams(Section):
    source: Annotated[list[Path], Field(min_length=1), OneOrMore] = [Path("data/sample")]
    good_classes: Annotated[list[str], OneOrMore] = ["good"]
    group_by: str | None = None
    val_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.15
    test_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2

    @field_validator("group_by")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from error
        return pattern


_SWITCH_OWNERS = {
    "attention": "fmv-yolo",
    "msaf": "fmv-yolo",
    "neck": "fmv-yolo",
    "neck_depths": "fmv-yolo",
    "backbone": "emn-net",
    "ela": "emn-net",
}


class ModelParams(Section):
    """A switch left at None keeps the model as its paper has it."""

    name: ModelName = "flawnet"
    pretrained: bool | Path = Field(True, union_mode="left_to_right")
    attention: Attention | None = None
    msaf: bool | None = None
    neck: Literal["c3k2", "vov-gscsp"] | None = None
    neck_depths: (
        Annotated[list[Annotated[int, Field(ge=0, le=8)]], Field(min_length=4, max_length=4)] | None
    ) = None
    backbone: Literal["yolov8n", "mobilenetv3"] | None = None
    ela: bool | None = None
    box_loss: BoxLossName | None = None
    blend_alpha: Share = 0.75
    nwd_constant: Positive = 12.8
    nwd_units: Literal["stride", "pixel"] = "stride"

    @model_validator(mode="after")
    def _switches_fit_the_model(self) -> Self:
        for switch, owner in _SWITCH_OWNERS.items():
            if getattr(self, switch) is not None and self.name != owner:
                raise ValueError(f"model.{switch} is a switch of {owner}, not of {self.name}")
        if self.neck_depths and self.neck == "c3k2":
            raise ValueError("model.neck_depths is for the vov-gscsp neck, not for c3k2")
        return self


class TrainParams(Section):
    epochs: Count | Literal["auto"] = "auto"
    minutes: Positive | None = 30
    imgsz: Annotated[int, Field(ge=64, le=4096, multiple_of=32)] | Literal["auto"] = "auto"
    tiles: bool | Literal["auto"] = "auto"
    copy_paste: Share = 0
    batch: Count | Literal["auto"] = "auto"
    learning_rate: Positive = 0.002
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**32), Number] = 0


class ExportParams(Section):
    precision: Literal["auto", "fp32", "int8"] = "auto"
    max_int8_loss: Share = 0.005


class GateParams(Section):
    min_map50: Share = 0.5
    max_escape_rate: Annotated[Share, Field(gt=0)] = 0.10
    max_false_reject_rate: Annotated[Share, Field(gt=0)] = 0.10
    margin: Share = 0.02
    waive: Annotated[list[CheckName], OneOrMore] = []


class RegistryParams(Section):
    model_name: Annotated[str, Field(pattern=r"^\w([\w. -]*\w)?$", max_length=200)] = "flawline"


class Params(Section):
    data: DataParams = DataParams()
    model: ModelParams = ModelParams()
    train: TrainParams = TrainParams()
    export: ExportParams = ExportParams()
    gate: GateParams = GateParams()
    registry: RegistryParams = RegistryParams()
