"""What each station last said of itself, beside what it should be running."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from flawline.core.errors import FlawlineError
from flawline.fleet.channel import CHANNEL, MOST_CHANNEL_BYTES, Channel, SignedChannel
from flawline.fleet.storage import open_storage
from flawline.fleet.uploads import Heartbeat, find_heartbeats

State = Literal["ok", "behind", "fault", "silent", "stopped"]
COLUMNS = ("station", "state", "version", "bundle", "frames/s", "rejects", "last contact")


class Member(Heartbeat):
    state: State
    due_version: int | None
    """The version that the channel has for it."""


class Fleet(BaseModel):
    time: datetime
    release: str | None
    stations: list[Member]

    def summary(self) -> str:
        lines = [f"Released: {self.release or 'nothing yet'}."]
        if not self.stations:
            return f"{lines[0]}\nNo station has reported. `flawline station CONFIG` starts one."
        rows = [COLUMNS, *(self._row(member) for member in self.stations)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        lines += [
            f"{member.station}, {part}: {fault}"
            for member in self.stations
            for part, fault in member.faults.items()
        ]
        counts = Counter(member.state for member in self.stations)
        lines.append(", ".join(f"{count} {state}" for state, count in counts.most_common()) + ".")
        # Stations wrote this text, and it must not steer the terminal.
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)

    def _row(self, member: Member) -> tuple[str, ...]:
        due = "" if member.due_version in (None, member.version) else f" ({member.due_version} due)"
        return (
            member.station,
            member.state,
            f"{member.version or '-'}{due}",
            member.bundle,
            f"{member.frames_per_second:.1f}",
            "-" if member.reject_rate is None else f"{member.reject_rate:.1%}",
            _ago(self.time - member.time),
        )


def fleet(place: str) -> Fleet:
    storage, now = open_storage(place), datetime.now(UTC)
    stored = storage.find(CHANNEL, MOST_CHANNEL_BYTES)
    channel = SignedChannel.parse(stored.content).unverified() if stored else None
    members = [_member(heartbeat, channel, now) for heartbeat in find_heartbeats(place)]
    if not channel and not members:
        raise FlawlineError(f"{place} holds no release and no station; `flawline release` fills it")
    return Fleet(time=now, release=channel.summary() if channel else None, stations=members)


def _member(heartbeat: Heartbeat, channel: Channel | None, now: datetime) -> Member:
    due = channel.release_for(heartbeat.station) if channel else None
    troubles: dict[State, bool] = {
        "stopped": not heartbeat.running,
        "silent": heartbeat.is_silent(now),
        "fault": bool(heartbeat.faults),
        "behind": due is not None and due.bundle != heartbeat.bundle,
    }
    state: State = next((name for name, holds in troubles.items() if holds), "ok")
    return Member(**heartbeat.model_dump(), state=state, due_version=due.version if due else None)


def _ago(age: timedelta) -> str:
    seconds = max(0, age.total_seconds())
    units = [("days", 86400), ("h", 3600), ("min", 60)]
    unit, size = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds / size:.0f} {unit} ago"
