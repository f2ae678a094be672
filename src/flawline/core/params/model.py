"""The architecture and its loss."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from flawline.core.params.section import Positive, Section, Share

ModelName = Literal[
    "flawnet", "fmv-yolo", "emn-net", "yolov5n", "yolov8n", "yolov10n", "yolo11n", "yolo26n"
]
Attention = Literal["c2psa", "fca", "eca", "mca", "se"]
BoxLossName = Literal["ciou", "diou", "giou", "eiou", "siou", "wiou", "inner-iou", "nwd", "blend"]

_SWITCH_OWNERS = {
    "levels": "flawnet",
    "attention": "fmv-yolo",
    "msaf": "fmv-yolo",
    "neck": "fmv-yolo",
    "neck_depths": "fmv-yolo",
    "backbone": "emn-net",
    "ela": "emn-net",
}


class ModelParams(Section):
    """A switch left at None keeps the model as its paper has it, and FlawNet at three levels."""

    name: ModelName = "flawnet"
    pretrained: bool | Path = Field(True, union_mode="left_to_right")
    levels: Literal[1, 3] | None = None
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
