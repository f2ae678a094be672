"""A training's checkpoints, kept in its MLflow run so that any machine can take it up again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flawline import __version__
from flawline.registry.runs import Run, _closing, training_run
from flawline.registry.store import Store
from flawline.runtime.bundle import Lineage

JOB_TAG = "flawline.job"
LATEST_TAG = "flawline.checkpoint"
# In turn, so that a kill during an upload leaves the checkpoint before it whole.
SLOTS = ("checkpoint-a.safetensors", "checkpoint-b.safetensors")


class Checkpoints:
    def __init__(self, run: Run, latest: str | None = None) -> None:
        self.run, self._latest = run, latest
        self._client, self._run_id = run.store.client, run.lineage.run_id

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


@contextmanager
def resumable_run(store: Store, name: str, data_hash: str, job: str) -> Iterator[Checkpoints]:
    """Take up the unfinished run of the same `job`, a hash of all that decides it, or start one."""
    experiment = store.client.get_experiment_by_name(store.name)
    query = f"tags.`{JOB_TAG}` = '{job}' and attributes.status != 'FINISHED'"
    found = store.client.search_runs([experiment.experiment_id], query) if experiment else []
    if found:
        run_id, tags = found[0].info.run_id, found[0].data.tags
        commit = tags.get("mlflow.source.git.commit")
        lineage = Lineage(run_id=run_id, data_hash=data_hash, commit=commit, flawline=__version__)
        store.client.update_run(run_id, "RUNNING")
        with _closing(store, run_id):
            yield Checkpoints(Run(store, lineage), tags.get(LATEST_TAG))
    else:
        with training_run(store, name, data_hash) as run:
            store.client.set_tag(run.lineage.run_id, JOB_TAG, job)
            yield Checkpoints(run)
