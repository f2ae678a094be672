"""What counts as drift, and what is queued for labelling."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from flawline.core.params.section import Count, Positive, Section

Frames = Annotated[Count, Field(ge=80, le=200_000)]


class MonitorParams(Section):
    window_frames: Frames = 20_000
    baseline_frames: Frames = 10_000
    min_frames: Frames = 100
    commissioned: datetime | dict[str, datetime] | None = None
    tolerance: Positive = 1.0
    silent_minutes: Positive | None = 30
    queue_size: Count = 200
    queue_days: Positive = 7

    @model_validator(mode="after")
    def _can_decide(self) -> Self:
        if self.min_frames > min(self.window_frames, self.baseline_frames):
            raise ValueError("min_frames must not exceed window_frames or baseline_frames")
        return self
