"""Training, and the export that follows it."""

from typing import Annotated, Literal

from pydantic import Field

from flawline.core.params.section import Count, Number, Positive, Section, Share


class TrainParams(Section):
    recipe: Literal["flawline", "fmv-yolo", "emn-net"] = "flawline"
    init: Literal["fresh", "champion"] = "fresh"
    epochs: Count | Literal["auto"] = "auto"
    minutes: Positive | None = 30
    distil: bool = False
    imgsz: Annotated[int, Field(ge=64, le=4096, multiple_of=32)] | Literal["auto"] = "auto"
    tiles: bool | Literal["auto"] = "auto"
    copy_paste: Share = 0
    batch: Count | Literal["auto"] = "auto"
    learning_rate: Positive | Literal["auto"] = "auto"
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    processes: Count | Literal["auto"] = "auto"
    checkpoint_minutes: Positive = 2
    seed: Annotated[int, Field(ge=0, lt=2**32), Number] = 0


class ExportParams(Section):
    precision: Literal["auto", "fp32", "int8"] = "auto"
    max_int8_loss: Share = 0.005
