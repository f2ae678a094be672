"""Every setting, as one strict model. `params.yaml` explains each key."""

from flawline.core.params.data import DataParams
from flawline.core.params.gate import CheckName, GateParams, RegistryParams
from flawline.core.params.kubeflow import KubeflowParams
from flawline.core.params.model import Attention, BoxLossName, ModelName, ModelParams
from flawline.core.params.monitor import MonitorParams
from flawline.core.params.release import ReleaseParams
from flawline.core.params.section import Section
from flawline.core.params.train import ExportParams, TrainParams

__all__ = [
    "Attention",
    "BoxLossName",
    "CheckName",
    "DataParams",
    "ExportParams",
    "GateParams",
    "KubeflowParams",
    "ModelName",
    "ModelParams",
    "MonitorParams",
    "Params",
    "RegistryParams",
    "ReleaseParams",
    "Section",
    "TrainParams",
]


class Params(Section):
    data: DataParams = DataParams()
    model: ModelParams = ModelParams()
    train: TrainParams = TrainParams()
    export: ExportParams = ExportParams()
    gate: GateParams = GateParams()
    registry: RegistryParams = RegistryParams()
    release: ReleaseParams = ReleaseParams()
    monitor: MonitorParams = MonitorParams()
    kubeflow: KubeflowParams = KubeflowParams()
