"""The checks that every model must pass, champion or no champion.

A limit left at `auto` is a wide net, which applies wherever there is something to measure. A limit
that the user sets must be shown to hold.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flawline.core.errors import FlawlineError
from flawline.core.params import GateParams
from flawline.evaluation.decision import Check, Unit
from flawline.evaluation.degradations import CLEAN, DEGRADATIONS
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.rates import Flags, design_effect, parts_needed, upper_bound
from flawline.evaluation.resampling import ResampledMap

AUTO_CLASS_ESCAPES = 3
"""One kind of defect may escape this many times as often as `gate.max_escape_rate`."""
AUTO_ROBUSTNESS_LOSS = 0.2
MEASURE_AGAIN = "run `flawline evaluate` again"


def limit_checks(evidence: Evidence, limits: GateParams) -> Iterator[Check | str]:
    """Yield each check, and a note for each that had nothing to measure and need not have."""
    parts, rejected = evidence.parts, evidence.rejected
    yield _map_check(evidence, limits.min_map50)
    for name, kind, wrong, frames, limit in (
        ("escape_rate", "defective", parts.escapes, parts.defective, limits.max_escape_rate),
        (
            "false_reject_rate",
            "good",
            parts.false_rejects,
            ~parts.defective,
            limits.max_false_reject_rate,
        ),
    ):
        yield rate_check(name, kind, wrong(rejected), parts.groups(frames), limit, len(parts))
    yield from _recall_checks(evidence, limits)
    yield _robustness_check(evidence, limits)
    if limits.max_latency_ms:
        p99 = evidence.metrics.latency_ms["p99"]
        yield _ceiling("latency", "the p99 time for a frame", p99, limits.max_latency_ms, "ms")
    if limits.max_model_mb:
        size = evidence.trial.model_bytes
        yield _ceiling("model_size", "the model", size and size / 1e6, limits.max_model_mb, "MB")


def _map_check(evidence: Evidence, limit: float) -> Check:
    present = sorted({note.category_id for note in evidence.truth.annotations})
    if not present:
        detail = "mAP50 cannot be measured: the test split has no boxes, so label more parts"
        return Check(name="map50", value=None, limit=limit, status="inconclusive", detail=detail)
    # Not from `metrics`, which would match the boxes at nine more overlaps.
    map50 = ResampledMap.of(evidence.truth, evidence.predictions, present).value
    passed = map50 >= limit
    return Check(
        name="map50",
        value=map50,
        limit=limit,
        status="passed" if passed else "failed",
        detail=f"mAP50 is {map50:.1%}, {'and' if passed else 'but'} {limit:.1%} is needed",
    )


def rate_check(
    name: str, kind: str, wrong: Flags, groups: NDArray[Any], limit: float, all_parts: int
) -> Check:
    """Hold a flag for each part of a `kind`, and its bound, under `limit`."""
    waiver, _, about = name.partition(":")
    words = f"the escape rate of {about}" if about else f"the {name.replace('_', ' ')}"
    if not len(wrong):
        detail = (
            f"{words} cannot be measured without {kind} parts: test at least"
            f" {parts_needed(0, limit) or 'a million'}, or add {waiver} to gate.waive"
        )
        return Check(name=name, value=None, limit=limit, status="inconclusive", detail=detail)
    parts, rate, effect = len(wrong), float(wrong.mean()), design_effect(wrong, groups)
    bound = float(upper_bound(wrong.sum() / effect, parts / effect))
    found = f"{words} is {rate:.1%} ({wrong.sum()} of {parts} {kind} parts)"
    at_most = f"{bound:.1%}" + (", as batches differ" if effect > 1 else "")
    check = Check(
        name=name,
        value=rate,
        limit=limit,
        bound=bound,
        status="passed",
        detail=f"{found}, and at most {at_most}",
    )
    if rate > limit:
        check.status, check.detail = "failed", f"{found}, over the limit of {limit:.1%}"
    elif bound > limit:
        remedy = "a better model"
        if needed := parts_needed(rate, limit):
            more = max(math.ceil(needed * effect) - parts, 1)
            remedy = f"about {more} more {kind} test parts"
            check.more_parts = math.ceil(more * all_parts / parts)
        check.status = "inconclusive"
        check.detail = f"{found}, but could be {at_most}: {remedy} would settle it"
    return check


def _recall_checks(evidence: Evidence, limits: GateParams) -> Iterator[Check | str]:
    """A class's recall is the share of the parts with that defect that are rejected."""
    truth, wanted = evidence.truth, limits.min_class_recall
    defects = [name for name in truth.classes if name not in truth.info.good_classes]
    if not isinstance(wanted, dict):
        wanted = {} if wanted == "auto" else dict.fromkeys(defects, wanted)
    if unknown := sorted(wanted.keys() - defects):
        raise FlawlineError(
            f"gate.min_class_recall: {unknown[0]} is none of the dataset's defects,"
            f" which are {', '.join(defects)}"
        )
    images: dict[str, set[int]] = {name: set() for name in truth.classes}
    names = {category.id: category.name for category in truth.categories}
    for note in truth.annotations:
        images[names[note.category_id]].add(note.image_id)
    for defect in defects:
        frames = np.array([image.id in images[defect] for image in truth.images], bool)
        escaped = evidence.parts.any_frame(~evidence.rejected, frames)
        if defect in wanted:
            groups, most = evidence.parts.groups(frames), round(1 - wanted[defect], 12)
            name = f"class_recall:{defect}"
            yield _as_recall(rate_check(name, defect, escaped, groups, most, len(evidence.parts)))
        elif not len(escaped):
            yield f"No test part has the defect {defect}, so its recall is not known."
        elif "escape_rate" not in limits.waive:
            yield _auto_recall_check(defect, escaped, limits.max_escape_rate)


def _as_recall(check: Check) -> Check:
    shares = {"value": check.value, "limit": check.limit, "bound": check.bound}
    turned = {key: round(1 - share, 12) for key, share in shares.items() if share is not None}
    return check.model_copy(update=turned)


def _auto_recall_check(defect: str, escaped: Flags, max_escape_rate: float) -> Check:
    """Judge by the value alone, or no model could pass until each rare defect had many parts."""
    caught, limit = (~escaped).sum(), round(max(1 - AUTO_CLASS_ESCAPES * max_escape_rate, 0), 12)
    passed = caught / len(escaped) >= limit
    return Check(
        name=f"class_recall:{defect}",
        value=caught / len(escaped),
        limit=limit,
        status="passed" if passed else "failed",
        detail=f"{caught} of {len(escaped)} parts with {defect} are caught,"
        f" {'and' if passed else 'but'} {limit:.1%} must be",
    )


def _robustness_check(evidence: Evidence, limits: GateParams) -> Check | str:
    known = [name for name in DEGRADATIONS if name != CLEAN]
    if unknown := [name for name in limits.camera_faults if name not in known]:
        raise FlawlineError(f"gate.camera_faults: {unknown[0]} is none of {', '.join(known)}")
    wanted = limits.max_robustness_loss
    limit = AUTO_ROBUSTNESS_LOSS if wanted == "auto" else wanted
    rows = evidence.trial.robustness.items()
    map50 = {name: row.map50 for name, row in rows if row.map50 is not None}
    if not map50.keys() >= {CLEAN, *limits.camera_faults}:
        lack = f"this evidence has no figures for robustness: {MEASURE_AGAIN}"
        if wanted == "auto":
            return f"Robustness is not checked, as {lack}."
        return Check(name="robustness", value=None, limit=limit, status="inconclusive", detail=lack)
    worst = min(limits.camera_faults, key=map50.__getitem__)
    loss = max(map50[CLEAN] - map50[worst], 0)
    return Check(
        name="robustness",
        value=loss,
        limit=limit,
        unit="points",
        status="passed" if loss <= limit else "failed",
        detail=f"the worst camera fault ({DEGRADATIONS[worst].title.lower()}) costs"
        f" {loss * 100:.1f} points of mAP50, and {limit * 100:.1f} are allowed",
    )


def _ceiling(name: str, words: str, value: float | None, limit: float, unit: Unit) -> Check:
    check = Check(name=name, value=value, limit=limit, unit=unit, status="inconclusive", detail="")
    if value is None:
        check.detail = f"this evidence has no figure for {name}: {MEASURE_AGAIN}"
    else:
        check.status = "passed" if value <= limit else "failed"
        check.detail = f"{words} is {value:.4g} {unit}, and {limit:g} {unit} are allowed"
    return check
