"""Prometheus metrics, worked out from the status when asked for, so they cost a frame nothing."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from flawline.station.status import DELAY_BUCKETS_MS, Status


def metrics_of(status: Status) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    ProcessCollector(registry=registry)
    return registry


class _StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, model = self._status, self._status.model
        yield CounterMetricFamily("flawline_frames", "Frames given a verdict.", status.frames)
        yield CounterMetricFamily("flawline_rejects", "Rejects, for any reason.", status.rejects)
        yield CounterMetricFamily(
            "flawline_unjudged", "Rejects of frames that could not be judged.", status.unjudged
        )
        edges = [*(str(ms / 1000) for ms in DELAY_BUCKETS_MS), "+Inf"]
        yield HistogramMetricFamily(
            "flawline_delay_seconds",
            "From a frame's arrival to its verdict.",
            list(zip(edges, accumulate(status.delays.copy()), strict=True)),
            status.total_delay_ms / 1000,
        )
        yield GaugeMetricFamily("flawline_ready", "1 if a part would be seen.", status.ready)
        faults = GaugeMetricFamily("flawline_fault", "A part that is at fault.", labels=["part"])
        for part in status.faults.now():
            faults.add_metric([part], 1)
        yield faults
        facts = {"station": status.name, "bundle": model.bundle, "engine": model.inspector.engine}
        yield InfoMetricFamily(
            "flawline_model", "What is running.", {**facts, "version": str(model.version or "")}
        )
