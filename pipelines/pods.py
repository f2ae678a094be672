"""What each task asks of Kubernetes: its image, its share of the secret, and for training, GPUs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kfp import kubernetes
from kfp.dsl import PipelineTask

from flawline.core.params import KubeflowParams
from flawline.steps.task import RELEASE_KEY

MLFLOW_URI = "MLFLOW_TRACKING_URI"
S3 = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"]
MLFLOW = [MLFLOW_URI, *(f"MLFLOW_TRACKING_{key}" for key in ("USERNAME", "PASSWORD", "TOKEN"))]
GIT = ["GIT_USERNAME", "GIT_PASSWORD"]

SECRET_KEYS = {
    "fetch": [*MLFLOW, *S3, *GIT],
    "fetch-params": [MLFLOW_URI, *GIT],
    "monitor": [*MLFLOW, *S3, "FLAWLINE_WEBHOOK"],
    "queue": S3,
    "train": MLFLOW,
    "gate": MLFLOW,
    "register": MLFLOW,
    "promote": MLFLOW,
    "release": [*MLFLOW, *S3, RELEASE_KEY],
}
"""By component. Each key becomes a variable of the same name, in those pods alone."""


@dataclass(frozen=True)
class Pods:
    params: KubeflowParams

    def add(self, component: Any, **inputs: Any) -> PipelineTask:
        """Add a task to the pipeline that is being defined."""
        task = component(**inputs)
        task.set_container_image(self.params.image)
        # A task either touches what KFP cannot see, or follows `fetch`, whose outputs are new.
        task.set_caching_options(False)
        # Every step is safe to repeat. By default a cluster retries a killed pod or a lost one,
        # but not both, and only within an hour of the first try.
        task.set_retry(self.params.retries, "30s", backoff_max_duration="168h", policy="Always")
        keys = SECRET_KEYS.get(component.name, [])
        # Without its URI a pod must not start: MLflow would write to the pod's own disk.
        self._use_secret(task, [key for key in keys if key == MLFLOW_URI], optional=False)
        self._use_secret(task, [key for key in keys if key != MLFLOW_URI], optional=True)
        return task

    def add_on_gpus(self, component: Any, **inputs: Any) -> PipelineTask:
        task, params = self.add(component, **inputs), self.params
        if params.gpus:
            task.set_container_image(params.gpu_image)
            task.set_accelerator_type(params.gpu_resource).set_accelerator_limit(params.gpus)
        task.set_cpu_request(str(params.cpus)).set_cpu_limit(str(params.cpus))
        task.set_memory_request(params.memory).set_memory_limit(params.memory)
        # A pod's own 64 MB is too little for the batches and for NCCL.
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", "Memory", params.shared_memory)
        for label, value in params.node_selector.items():
            kubernetes.add_node_selector(task, label, value)
        for toleration in params.tolerations:
            kubernetes.add_toleration(task, **dict(toleration))
        return task

    def _use_secret(self, task: PipelineTask, keys: Sequence[str], optional: bool) -> None:
        if keys:
            kubernetes.use_secret_as_env(task, self.params.secret, {k: k for k in keys}, optional)
