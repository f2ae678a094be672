"""What a model must show to be promoted, and where it is registered."""

from typing import Annotated, Literal

from pydantic import (
    Field,
)

from flawline.core.params.section import OneOrMore, Section, Share

CheckName = Literal["map50", "escape_rate", "false_reject_rate"]


class GateParams(Section):
    min_map50: Share = 0.5
    max_escape_rate: Annotated[Share, Field(gt=0)] = 0.10
    max_false_reject_rate: Annotated[Share, Field(gt=0)] = 0.10
    margin: Share = 0.02
    waive: Annotated[list[CheckName], OneOrMore] = []


class RegistryParams(Section):
    model_name: Annotated[str, Field(pattern=r"^\w([\w. -]*\w)?$", max_length=200)] = "flawline"
