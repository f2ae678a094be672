"""What the pipelines ask of a cluster."""

from flawline.core.params.section import Section


class KubeflowParams(Section):
    pass
