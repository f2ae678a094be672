"""What the pipelines ask of a cluster."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from flawline.core.params.section import Count, Number, OneOrMore, Section


def _reveals_a_login(url: str) -> bool:
    parts = urlsplit(url)
    # Over HTTP a token often stands alone before the @; over SSH that is only a user's name.
    return bool(parts.password or (parts.username and parts.scheme.startswith("http")))


def refuse_login(name: str, url: str | None) -> None:
    if url and _reveals_a_login(url):
        raise ValueError(f"{name} holds a login, which every run would show; put it in the secret")


Word = Annotated[str, Field(pattern=r"^[^\s-]\S*$")]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]
Size = Annotated[str, Field(pattern=r"^[1-9]\d*(\.\d+)?[MGT]i?$")]
Whole = Annotated[int, Field(ge=0, le=64), Number]


class Toleration(Section):
    """As in a pod's spec."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class KubeflowParams(Section):
    host: str | None = None
    namespace: Name | None = None
    repository: str | None = None
    revision: Word = "HEAD"
    secret: Name = "flawline"
    image: Word = "flawline:cpu"
    gpu_image: Word = "flawline:cuda"
    gpus: Whole = 1
    gpu_resource: Word = "nvidia.com/gpu"
    cpus: Count = 4
    memory: Size = "16Gi"
    shared_memory: Size = "4Gi"
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = [
        Toleration(key="nvidia.com/gpu", operator="Exists", effect="NoSchedule")
    ]
    retries: Whole = 3
    study: Word = "baselines"
    variants: Annotated[list[str], OneOrMore] = []

    # On the whole section, because a fault in one key is reported with that key's value.
    @model_validator(mode="after")
    def _urls_are_plain(self) -> Self:
        if self.host and not self.host.startswith(("http://", "https://")):
            raise ValueError("kubeflow.host must be a URL that starts with http:// or https://")
        refuse_login("kubeflow.host", self.host)
        refuse_login("kubeflow.repository", self.repository)
        return self
