"""One station's window against its baseline."""

from dataclasses import dataclass

import numpy as np

from flawline.core.params import MonitorParams
from flawline.monitoring.changes import Strictness
from flawline.monitoring.history import sample
from flawline.monitoring.lines import Frames, Outcome, moment
from flawline.monitoring.lots import frames_per_part
from flawline.monitoring.picture import measured, picture_findings
from flawline.monitoring.result import Finding, StationDrift, Stretch
from flawline.monitoring.verdicts import rise_in, verdict_findings

ALPHA = 0.01
"""The chance of a false alarm for a station, were its frames independent and any change enough."""
PICTURE_SHARE, VERDICTS_SHARE, UNJUDGED_SHARE = 0.35, 0.6, 0.05
LEAST_UNJUDGED_RISE = 0.01
LEAST_PARTS = 25


@dataclass(frozen=True)
class Comparison:
    """The frames that are compared. A bundle has a baseline of its own, from its first frames."""

    history: Frames
    baseline: Frames
    window: Frames
    bundle_baseline: Frames
    bundle_window: Frames

    @classmethod
    def of(cls, history: Frames, reference: Frames | None, params: MonitorParams) -> Comparison:
        def split(frames: Frames, given: Frames | None) -> tuple[Frames, Frames]:
            if given is not None:
                return sample(given, params.baseline_frames), frames[-params.window_frames :]
            first = min(params.baseline_frames, len(frames) // 2)
            return frames[:first], frames[first:][-params.window_frames :]

        bundle = history["bundle"][-1:]
        own = None if reference is None else reference[np.isin(reference["bundle"], bundle)]
        is_enough = own is not None and len(own) >= params.min_frames
        of_bundle = split(history[np.isin(history["bundle"], bundle)], own if is_enough else None)
        return cls(history, *split(history, reference), *of_bundle)


def judge(station: str, frames: Comparison, params: MonitorParams) -> StationDrift:
    result = StationDrift(
        station=station,
        drift=None,
        bundle=next(iter(frames.history["bundle"][-1:]), None),
        baseline=_stretch(frames.baseline),
        window=_stretch(frames.window),
    )
    if min(len(frames.baseline), len(frames.window)) < params.min_frames:
        result.notes.append(
            f"too few frames: {len(frames.baseline):,} in the baseline and {len(frames.window):,}"
            f" in the window, where each needs {params.min_frames:,}"
        )
        return result
    # A fresh fault shows in the window's end long before it moves the whole.
    end = max(len(frames.window) // 10, 2 * params.min_frames)
    spans = [len(frames.window), end] if len(frames.window) >= 2 * end else [len(frames.window)]
    strictness = Strictness(ALPHA / len(spans), params.tolerance)
    for span in spans:
        if findings := _findings(frames, span, strictness, params.min_frames):
            result.findings, result.window = findings, _stretch(frames.window[-span:])
            break
    result.drift, result.notes = bool(result.findings), _notes(frames, params)
    return result


def _findings(frames: Comparison, span: int, strictness: Strictness, least: int) -> list[Finding]:
    baseline, window = frames.baseline, frames.window[-span:]
    findings, step = [], 1
    pair = measured(baseline), measured(window)
    if min(map(len, pair)) >= least / 2:
        step = max(frames_per_part(stretch["centre"]) for stretch in pair)
        findings += picture_findings(*_thinned(pair, step), strictness.share(PICTURE_SHARE))
    pair = _judged(frames.bundle_baseline), _judged(frames.bundle_window[-span:])
    if len(frames.bundle_baseline) >= least and min(map(len, pair)) >= least / 2:
        is_explained = bool(findings)
        for finding in verdict_findings(*_thinned(pair, step), strictness.share(VERDICTS_SHARE)):
            finding.secondary |= is_explained
            findings.append(finding)
    if text := rise_in(
        "frames are blank, late or unreadable",
        baseline["outcome"] == Outcome.UNJUDGED,
        window["outcome"] == Outcome.UNJUDGED,
        LEAST_UNJUDGED_RISE,
        strictness.share(UNJUDGED_SHARE),
    ):
        findings.insert(0, Finding(cause="camera", signal="unjudged", text=text))
    return findings


def _thinned(pair: tuple[Frames, Frames], step: int) -> tuple[Frames, Frames]:
    """Keep one frame of each part, since more of them are no more evidence."""

    def thin(frames: Frames) -> Frames:
        # In uneven steps, or the same exposure of every part might be picked.
        gap = min(step, len(frames) // LEAST_PARTS)
        picks = np.random.default_rng(0).integers(gap, gap + 3, len(frames)).cumsum()
        return frames[::-1][picks[picks < len(frames)]][::-1] if gap > 1 else frames

    return thin(pair[0]), thin(pair[1])


def _judged(frames: Frames) -> Frames:
    return frames[frames["outcome"] != Outcome.UNJUDGED]


def _notes(frames: Comparison, params: MonitorParams) -> list[str]:
    notes = []
    if min(len(measured(frames.baseline)), len(measured(frames.window))) < params.min_frames / 2:
        notes.append("too few lines have signals, so only the verdicts were compared")
    if len(frames.bundle_baseline) < params.min_frames:
        notes.append("the bundle is too new to have a baseline, so only the picture was compared")
    elif frames.bundle_baseline["bundle"][0] not in frames.baseline["bundle"]:
        first, usual = map(reject_rate, (frames.bundle_baseline, frames.baseline))
        notes.append(
            f"the bundle is new, so its verdicts are compared with its own first ones: it rejected"
            f" {first:.1%} of those frames, and the baseline's bundle {usual:.1%}"
        )
    return notes


def reject_rate(frames: Frames) -> float:
    return float(np.mean(frames["outcome"] != Outcome.PASS))


def _stretch(frames: Frames) -> Stretch | None:
    if not len(frames):
        return None
    start, end = map(moment, frames["time"][[0, -1]])
    return Stretch(frames=len(frames), start=start, end=end, reject_rate=reject_rate(frames))
