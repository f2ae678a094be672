"""What the registry holds."""

from typing import Any

from pydantic import BaseModel, computed_field, field_serializer

from flawline.registry.history import Move, Standing
from flawline.registry.versions import Registry, Version

STANDINGS: dict[Standing, str] = {
    "gated": "gated",
    "forced": "not gated: it was promoted by force",
    "by hand": "not gated: the alias was moved by hand",
}


class Status(BaseModel):
    champion: int | None
    standing: Standing | None
    challenger: int | None
    versions: list[Version]
    history: list[Move]
    unfinished: Move | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gated(self) -> bool | None:
        return self.standing == "gated" if self.standing else None

    @field_serializer("versions")
    def _flat(self, versions: list[Version]) -> list[dict[str, Any]]:
        return [{"version": v.version, "run_id": v.run_id, **dict(v.entry or {})} for v in versions]

    def summary(self) -> str:
        lines = []
        for version in self.versions:
            entry = version.entry
            about = f"{entry.model}, {entry.outcome}: {entry.reason}" if entry else "not gated"
            alias = " (challenger)" if version.version == self.challenger else ""
            lines.append(f"version {version.version}{alias}: {about}")
        lines += [move.summary() for move in self.history]
        if move := self.unfinished:
            command = "rollback" if move.action == "rollback" else "promote"
            lines.append(f"Unfinished, until `flawline {command}` is run: {move.summary()}")
        champion = next((v for v in self.versions if v.version == self.champion), None)
        if not champion or not self.standing:
            return "\n".join([*lines, "No champion yet."])
        lines.append(f"Champion: version {champion.version}, {STANDINGS[self.standing]}")
        if champion.entry:
            lines.append(champion.entry.metrics.summary())
        return "\n".join(lines)


def status(registry: Registry) -> Status:
    state = registry.ledger.read()
    return Status(
        champion=state.champion,
        standing=state.standing,
        challenger=state.challenger,
        versions=registry.versions(),
        history=state.history,
        unfinished=state.unfinished,
    )
