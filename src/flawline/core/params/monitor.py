"""What counts as drift, and what is queued for labelling."""

from flawline.core.params.section import Section


class MonitorParams(Section):
    pass
