"""The checks of a challenger against the champion, on the test images that are new to both."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flawline.evaluation.comparison import Gain, chance_of_being_so_much_worse, map_gain
from flawline.evaluation.decision import Check, Contest
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.rates import CONFIDENCE, Flags
from flawline.evaluation.resampling import ResampledMap

# Resampling fewer groups than this gives an interval far narrower than the truth.
FEWEST_GROUPS = 10


class Side(NamedTuple):
    """One model's results. The flags are for each defective part, and for each good one."""

    accuracy: ResampledMap
    escapes: Flags
    false_rejects: Flags


def on_common_images(challenger: Evidence, champion: Evidence) -> tuple[Evidence, Evidence]:
    ours, theirs = ({image.id for image in side.truth.images} for side in (challenger, champion))
    if ours == theirs:
        return challenger, champion
    return challenger.only(ours & theirs), champion.only(ours & theirs)


def hold_contest(
    challenger: Evidence, champion: Evidence, margin: float
) -> tuple[Contest, list[Check | str]]:
    """Return what was compared, and the checks and notes."""
    ours, theirs = on_common_images(challenger, champion)
    truth = ours.truth
    present = {note.category_id for note in truth.annotations}
    known = set(ours.trial.classes) & set(theirs.trial.classes)
    shared = {c.name: c.id for c in truth.categories if c.id in present and c.name in known}
    # Good parts are found by any model, and tell nothing of which finds defects better.
    if shared.keys() <= set(truth.info.good_classes):
        shared = {}
    sides = [_side(evidence, list(shared.values())) for evidence in (ours, theirs)]
    checks, gain = compare(sides[0], sides[1], margin, len(ours.parts))
    ap50 = zip(*(side.accuracy.by_class for side in sides), strict=True)
    contest = Contest(
        images=len(truth.images),
        parts=len(ours.parts),
        groups=sides[0].accuracy.groups,
        left_out=len(challenger.truth.images) - len(truth.images),
        ap50=dict(zip(shared, ap50, strict=True)),
        interval=gain and (gain.lower, gain.upper),
    )
    return contest, [*checks, *_notes(ours.trial.classes, theirs.trial.classes)]


def compare(ours: Side, theirs: Side, margin: float, parts: int) -> tuple[list[Check], Gain | None]:
    """Check that the challenger is ahead, surely not behind by `margin`, and no worse in a rate."""
    obstacle = _obstacle(ours.accuracy)
    gain = None if obstacle else map_gain(ours.accuracy, theirs.accuracy)
    check = Check(
        name="map50_gain",
        value=gain and gain.value,
        limit=-margin,
        bound=gain and gain.lower,
        unit="points",
        status="inconclusive",
        detail=obstacle or "",
    )
    if gain:
        _judge(check, gain, margin, parts)
    rates = (
        ("escapes", ours.escapes, theirs.escapes),
        ("false_rejects", ours.false_rejects, theirs.false_rejects),
    )
    return [check, *(_rate_check(*rate) for rate in rates if len(rate[1]))], gain


def _side(evidence: Evidence, category_ids: Sequence[int]) -> Side:
    return Side(
        ResampledMap.of(evidence.truth, evidence.predictions, category_ids),
        evidence.parts.escapes(evidence.rejected),
        evidence.parts.false_rejects(evidence.rejected),
    )


def _obstacle(accuracy: ResampledMap) -> str | None:
    if accuracy.groups < FEWEST_GROUPS:
        return (
            f"only {accuracy.groups} groups of test images are new to both models, and a comparison"
            f" takes {FEWEST_GROUPS}: add test images from other parts, batches or days"
        )
    if not accuracy.classes:
        return (
            "the test images show no defect that both models know: if classes were renamed, set"
            " gate.renamed_classes; for a new task, start a new registry.model_name"
        )
    return None


def _judge(check: Check, gain: Gain, margin: float, parts: int) -> None:
    lead = f"mAP50 differs from the champion's by {gain.value * 100:+.1f} points"
    at_worst = f"by {gain.lower * 100:+.1f} at worst"
    # Two sums of the same terms may differ in their last digits.
    if round(gain.value, 12) <= 0:
        check.status, check.detail = "failed", f"{lead}, so it is not ahead"
    elif gain.lower > -margin:
        check.status, check.detail = "passed", f"{lead}, and {at_worst}"
    else:
        check.more_parts = max(math.ceil(parts * (gain.growth_needed(margin) - 1)), 1)
        remedy = f"about {check.more_parts} more test parts would settle it"
        check.detail = f"{lead}, but {at_worst}: {remedy}"


def _rate_check(name: str, ours: Flags, theirs: Flags) -> Check:
    chance, limit = chance_of_being_so_much_worse(ours, theirs), round(1 - CONFIDENCE, 6)
    return Check(
        name=f"{name}_against_champion",
        value=chance,
        limit=limit,
        unit="p",
        status="passed" if chance >= limit else "failed",
        detail=f"it has {ours.sum()} {name.replace('_', ' ')} against the champion's"
        f" {theirs.sum()} in {len(ours)} parts (p = {chance:.3f} for being worse)",
    )


def _notes(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[str]:
    for who, own, other in (("challenger", ours, theirs), ("champion", theirs, ours)):
        if alone := [name for name in own if name not in other]:
            yield (
                f"Only the {who} knows {', '.join(alone)}, which counts in the rates but not in"
                " the lead in mAP50."
            )
