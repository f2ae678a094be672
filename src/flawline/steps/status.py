"""What the registry holds."""

from typing import Any

from pydantic import BaseModel, field_serializer

from flawline.registry.versions import Move, Registry, Version


class Status(BaseModel):
    champion: int | None
    versions: list[Version]
    history: list[Move]

    @field_serializer("versions")
    def _flat(self, versions: list[Version]) -> list[dict[str, Any]]:
        return [{"version": v.version, "run_id": v.run_id, **dict(v.entry or {})} for v in versions]

    def summary(self) -> str:
        lines = []
        for version in self.versions:
            entry = version.entry
            about = f"{entry.model}, {entry.outcome}: {entry.reason}" if entry else "not gated"
            lines.append(f"version {version.version}: {about}")
        lines += [
            f"{move.time:%Y-%m-%d %H:%M} UTC: {move.action} to version {move.version}, by {move.by}"
            for move in self.history
        ]
        champion = next((v for v in self.versions if v.version == self.champion), None)
        lines.append(f"Champion: version {champion.version}" if champion else "No champion yet.")
        if champion and champion.entry:
            lines.append(champion.entry.metrics.summary())
        return "\n".join(lines)


def status(registry: Registry) -> Status:
    champion = registry.champion()
    return Status(
        champion=champion.version if champion else None,
        versions=registry.versions(),
        history=registry.history(),
    )
