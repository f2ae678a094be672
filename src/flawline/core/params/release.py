"""Where champions are rolled out to."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from flawline.core.params.section import Positive, Section


class ReleaseParams(Section):
    to: Annotated[str, Field(min_length=1)] | None = None
    key: Path = Path("release.key")
    canary: Annotated[Positive, Field(le=100)] | None = None
