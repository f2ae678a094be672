"""Where the images are, and how they are split."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from flawline.core.params.section import OneOrMore, Section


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
