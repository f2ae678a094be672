"""What every section of `params.yaml` is made of."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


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
