"""Every station's word: its comparison with its own baseline, and whether it is still heard."""

from collections.abc import Sequence
from datetime import UTC, datetime

from flawline.core.params import MonitorParams
from flawline.core.progress import progress
from flawline.fleet.uploads import Heartbeat
from flawline.monitoring.comparison import Comparison, judge
from flawline.monitoring.history import UNNAMED, History
from flawline.monitoring.lines import Frames, moment, to_frames
from flawline.monitoring.result import Drift, Finding, StationDrift


def compare_stations(
    logs: History, reference: History | None, heartbeats: Sequence[Heartbeat], params: MonitorParams
) -> tuple[Drift, dict[str, Comparison]]:
    beats = {beat.station: beat for beat in heartbeats}
    references = _references(logs, reference) if reference else {}
    newest = max((f["time"][-1] for f in logs.stations.values() if len(f)), default=0)
    results, comparisons = [], {}
    names = sorted({*logs.stations, *beats, *references})
    for name in progress(names, "Comparing", unit=" stations"):
        history = logs.stations.get(name, to_frames([]))
        comparisons[name] = Comparison.of(history, references.get(name), params)
        result = judge(name, comparisons[name], params)
        if reference and name not in references:
            result.notes.append("it is not in the reference, so its first frames are its baseline")
        if name in beats:
            _listen(result, beats[name])
        elif params.silent_minutes and len(heard := _last_heard(history, references.get(name))):
            _mind_the_gap(result, heard[-1], newest, params.silent_minutes)
        results.append(result)
    read = [history for history in (logs, reference) if history]
    faults = [fault for history in read for fault in history.faults]
    if isinstance(params.commissioned, dict):
        strangers = sorted(set(params.commissioned) - set(names))
        faults += [f"monitor.commissioned names {name}, which has no logs" for name in strangers]
    return Drift.of(results, logs.lines, sum(h.skipped for h in read), faults), comparisons


def _references(logs: History, reference: History) -> dict[str, Frames]:
    """Match by name. A reference of one station also serves one of another name, or of none."""
    if len(reference.stations) > 1:
        return {name: frames for name, frames in reference.stations.items() if name != UNNAMED}
    name, frames = next(iter(reference.stations.items()), (UNNAMED, to_frames([])))
    is_for_all = name == UNNAMED or len(logs.stations) == 1
    return dict.fromkeys(logs.stations if is_for_all else [name], frames)


def _listen(result: StationDrift, beat: Heartbeat) -> None:
    if beat.is_silent(datetime.now(UTC)):
        _alarm(result, Finding(cause="silent", signal="heartbeat", text=_since(beat.time)))
    elif not beat.running:
        result.notes.append(f"it was stopped at {beat.time:%Y-%m-%d %H:%M %Z}")
    else:
        for part, fault in beat.faults.items():
            if part == "source":
                _alarm(result, Finding(cause="camera", signal=part, text=f"it reports {fault}"))
            else:
                result.notes.append(f"it reports a fault in {part}: {fault}")


def _last_heard(history: Frames, reference: Frames | None) -> Frames:
    return (history if len(history) or reference is None else reference)["time"]


def _mind_the_gap(result: StationDrift, last: float, newest: float, minutes: float) -> None:
    # Against the other stations, not the clock, since a log without heartbeats may be an old one.
    if result.station != UNNAMED and newest - last > 60 * minutes:
        text = f"{_since(moment(last))}, while other stations went on"
        _alarm(result, Finding(cause="silent", signal="log", text=text))


def _since(time: datetime) -> str:
    return f"no word since {time:%Y-%m-%d %H:%M %Z}"


def _alarm(result: StationDrift, finding: Finding) -> None:
    result.drift = True
    result.findings.insert(0, finding)
