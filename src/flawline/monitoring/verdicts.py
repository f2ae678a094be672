"""Changes in what one bundle makes of the frames: more known defects, or something new."""

from collections import Counter

import numpy as np

from flawline.monitoring.changes import Flags, Strictness, has_risen
from flawline.monitoring.lines import Frames, Outcome
from flawline.monitoring.novelty import embedding_width, features, separation, unfamiliar
from flawline.monitoring.result import Finding

LEAST_DEFECT_RISE, LEAST_UNCONFIRMED_RISE, LEAST_UNFAMILIAR_RISE = 0.01, 0.02, 0.05
LEAST_RISE_OF_A_NEW_KIND = 0.05
LEAST_PASSES, LEAST_KNOWN, LEAST_NEW = 50, 1, 5
BY_PRODUCT = 0.15
"""Known defects bring with them up to this many parts each that the model cannot place."""
SEPARATION_ALONE, SEPARATION_IN_A_RISE = 0.25, 0.05
ALPHA_IN_A_RISE = 0.02
"""Once more defects have raised the alarm, the other tests only name its cause."""
ENOUGH_EXAMPLES = 10
MOSTLY = 0.7


def verdict_findings(baseline: Frames, window: Frames, strictness: Strictness) -> list[Finding]:
    """Compare two stretches of frames that one bundle has judged."""
    more = _more_defects(baseline, window, strictness.share(0.5))
    each = Strictness(ALPHA_IN_A_RISE, strictness.tolerance) if more else strictness.share(0.5 / 3)
    before, now = (frames["outcome"] for frames in (baseline, window))
    rise = np.mean(now == Outcome.DEFECT) - np.mean(before == Outcome.DEFECT)
    allowance = BY_PRODUCT * max(float(rise), 0) / strictness.tolerance
    texts = {
        "unconfirmed": rise_in(
            "parts are neither confirmed good nor show a known defect",
            before == Outcome.UNCONFIRMED,
            now == Outcome.UNCONFIRMED,
            max(LEAST_UNCONFIRMED_RISE, allowance),
            each,
        ),
        "unfamiliar": _unfamiliar_passes(baseline, window, allowance, each),
        "defect kinds": (
            _other_defects(baseline, window, bool(more), each)
            if more or rise > LEAST_RISE_OF_A_NEW_KIND
            else None
        ),
    }
    findings = [Finding(cause="product", signal=k, text=text) for k, text in texts.items() if text]
    if more:
        if np.sum(before == Outcome.DEFECT) < ENOUGH_EXAMPLES and not findings:
            more += " (the baseline has few to compare them with, so look at some)"
        findings.append(
            Finding(cause="process", signal="defects", text=more, secondary=bool(findings))
        )
    return findings


def rise_in(
    what: str, before: Flags, now: Flags, least: float, strictness: Strictness
) -> str | None:
    if has_risen(before, now, least, strictness):
        return f"{now.mean():.1%} of {what}, up from {before.mean():.1%}"
    return None


def _more_defects(baseline: Frames, window: Frames, strictness: Strictness) -> str | None:
    before, now = baseline["defect"], window["defect"]
    kinds = [kind for kind, _ in Counter(now[now != ""]).most_common()]
    if not kinds:
        return None
    everything = (f"parts show a defect ({', '.join(kinds[:3])})", before != "", now != "", 0.7)
    # A rare kind can multiply unseen beside a common one.
    each = [(f"parts show {k}", before == k, now == k, 0.3 / len(kinds)) for k in kinds]
    for what, earlier, later, share in (everything, *each):
        if text := rise_in(what, earlier, later, LEAST_DEFECT_RISE, strictness.share(share)):
            return text
    return None


def _passes(frames: Frames) -> Frames:
    return frames[(frames["outcome"] == Outcome.PASS) & np.isfinite(frames["exposure"])]


def _unfamiliar_passes(
    baseline: Frames, window: Frames, allowance: float, strictness: Strictness
) -> str | None:
    before, now = _passes(baseline), _passes(window)
    if min(len(before), len(now)) < LEAST_PASSES:
        return None
    width = embedding_width(before)
    flags = unfamiliar(features(before, width), features(now, width))
    least = max(LEAST_UNFAMILIAR_RISE, allowance)
    return rise_in("the parts that pass look unfamiliar to the model", *flags, least, strictness)


def _other_defects(
    baseline: Frames, window: Frames, in_a_rise: bool, strictness: Strictness
) -> str | None:
    """Tell a new kind of defect that the model takes for a known one."""
    width = embedding_width(baseline)
    usual, passes = (features(_passes(frames), width) for frames in (baseline, window))
    # Unless good parts far outnumber the defects, the error in their mean would hide a difference.
    is_sure = min(len(usual) / len(baseline), len(passes) / len(window)) > MOSTLY
    kinds = {}
    for kind in sorted(set(window["defect"]) - {""}):
        before, now = (
            frames[(frames["defect"] == kind) & np.isfinite(frames["exposure"])]
            for frames in (baseline, window)
        )
        if len(before) >= LEAST_KNOWN and len(now) >= LEAST_NEW:
            kinds[kind] = features(before, width), features(now, width)
    if not kinds:
        return None
    apart, chance = separation(list(kinds.values()), (usual, passes), may_shift=is_sure)
    least = SEPARATION_IN_A_RISE if in_a_rise else SEPARATION_ALONE * strictness.tolerance
    if apart > least and chance < strictness.alpha:
        return f"what is rejected as {' or '.join(kinds)} looks unlike the baseline's"
    return None
