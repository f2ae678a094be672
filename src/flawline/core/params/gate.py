"""What a model must show to be promoted, and where it is registered."""

from typing import Annotated, Literal

from pydantic import Field

from flawline.core.params.section import OneOrMore, Positive, Section, Share

CheckName = Literal[
    "map50",
    "escape_rate",
    "false_reject_rate",
    "class_recall",
    "robustness",
    "latency",
    "model_size",
]
Approval = Literal["auto", "manual"]
# No number of test parts shows that every defect is caught.
Recall = Annotated[Share, Field(lt=1)]


class GateParams(Section):
    min_map50: Share = 0.5
    max_escape_rate: Annotated[Share, Field(gt=0)] = 0.10
    max_false_reject_rate: Annotated[Share, Field(gt=0)] = 0.10
    min_class_recall: Recall | dict[str, Recall] | Literal["auto"] = "auto"
    max_robustness_loss: Share | Literal["auto"] = "auto"
    camera_faults: Annotated[list[str], OneOrMore, Field(min_length=1)] = ["darker", "brighter"]
    max_latency_ms: Positive | None = None
    max_model_mb: Positive | None = None
    margin: Share = 0.02
    renamed_classes: dict[str, str] = {}
    waive: Annotated[list[CheckName], OneOrMore] = []
    approval: Approval = "auto"


class RegistryParams(Section):
    model_name: Annotated[str, Field(pattern=r"^\w([\w. -]*\w)?$", max_length=200)] = "flawline"
