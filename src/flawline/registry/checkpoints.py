"""A training's checkpoints, kept in its MLflow run so that any machine can take it up again."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flawline.registry.runs import Run

LATEST_TAG = "flawline.checkpoint"
# In turn, so that a kill during an upload leaves the checkpoint before it whole.
SLOTS = ("checkpoint-a.safetensors", "checkpoint-b.safetensors")


class Checkpoints:
    def __init__(self, run: Run) -> None:
        self._client, self._run_id = run.store.client, run.lineage.run_id
        self._latest: str | None = self._client.get_run(self._run_id).data.tags.get(LATEST_TAG)

    def load(self) -> bytes | None:
        if self._latest is None:
            return None
        with TemporaryDirectory() as scratch:
            path = self._client.download_artifacts(self._run_id, self._latest, scratch)
            return Path(path).read_bytes()

    def save(self, content: bytes) -> None:
        slot = SLOTS[self._latest == SLOTS[0]]
        self._upload(slot, content)
        self._client.set_tag(self._run_id, LATEST_TAG, slot)
        self._latest = slot

    def discard(self) -> None:
        """Free their space. They are emptied, as not every artifact store lets a client delete."""
        if self._latest:
            self._client.delete_tag(self._run_id, LATEST_TAG)
            for slot in SLOTS:
                self._upload(slot, b"")

    def _upload(self, slot: str, content: bytes) -> None:
        with TemporaryDirectory() as scratch:
            Path(scratch, slot).write_bytes(content)
            self._client.log_artifact(self._run_id, str(Path(scratch, slot)))
