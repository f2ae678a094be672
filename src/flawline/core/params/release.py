"""Where champions are rolled out to."""

from flawline.core.params.section import Section


class ReleaseParams(Section):
    pass
