"""The gate's checks: absolute limits first, then the comparison with the champion."""

from collections.abc import Iterator

from flawline.core.errors import FlawlineError
from flawline.core.params import GateParams
from flawline.evaluation.comparison import ResampledMap, chance_of_being_so_much_worse, map_gain
from flawline.evaluation.decision import Check, Decision, Outcome
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.rates import CONFIDENCE, Parts, Rate, parts_needed

# Resampling fewer groups than this gives an interval far narrower than the truth.
FEWEST_GROUPS = 10


def decide(challenger: Evidence, champion: Evidence | None, limits: GateParams) -> Decision:
    trial = challenger.trial
    if champion and champion.trial.test_split != trial.test_split:
        raise FlawlineError(
            f"the evidence for {trial.bundle} and for the champion {champion.trial.bundle} comes"
            " from different test splits; evaluate both bundles on one dataset"
        )
    checks = [
        check.model_copy(update={"status": "waived"}) if check.name in limits.waive else check
        for check in _limit_checks(challenger, limits)
    ]
    if champion is None:
        success = "it meets the limits, and there is no champion to beat"
    elif champion.trial.bundle == trial.bundle:
        success = "it meets the limits, and is the champion already"
    else:
        success = "it meets the limits and beats the champion"
        checks += _champion_checks(challenger, champion, limits.margin)
    failed = [check.detail for check in checks if check.status == "failed"]
    unsettled = [check.detail for check in checks if check.status == "inconclusive"]
    outcome: Outcome = "reject" if failed else "inconclusive" if unsettled else "promote"
    return Decision(
        outcome=outcome,
        reason="; ".join(failed or unsettled or [success]),
        checks=checks,
        waived=list(limits.waive),
        bundle=trial.bundle,
        champion=champion.trial.bundle if champion else None,
        test_split=trial.test_split,
    )


def _limit_checks(evidence: Evidence, limits: GateParams) -> Iterator[Check]:
    metrics = evidence.metrics
    yield _map_check(metrics.map50, limits.min_map50)
    yield _rate_check("escape_rate", metrics.escape_rate, limits.max_escape_rate, "defective")
    yield _rate_check(
        "false_reject_rate", metrics.false_reject_rate, limits.max_false_reject_rate, "good"
    )


def _map_check(map50: float | None, limit: float) -> Check:
    if map50 is None:
        detail = "mAP50 cannot be measured: the test split has no boxes, so label more parts"
        return Check(name="map50", value=None, limit=limit, status="inconclusive", detail=detail)
    passed = map50 >= limit
    return Check(
        name="map50",
        value=map50,
        limit=limit,
        status="passed" if passed else "failed",
        detail=f"mAP50 is {map50:.1%}, {'and' if passed else 'but'} {limit:.1%} is needed",
    )


def _rate_check(name: str, rate: Rate | None, limit: float, kind: str) -> Check:
    words = f"the {name.replace('_', ' ')}"
    if rate is None:
        detail = (
            f"{words} cannot be measured without {kind} parts: test at least"
            f" {parts_needed(0, limit)}, or add {name} to gate.waive"
        )
        return Check(name=name, value=None, limit=limit, status="inconclusive", detail=detail)
    found = f"{words} is {rate.value:.1%} ({rate.errors} of {rate.n} {kind} parts)"
    check = Check(
        name=name,
        value=rate.value,
        limit=limit,
        bound=rate.upper,
        status="passed",
        detail=f"{found}, and at most {rate.upper:.1%}",
    )
    if rate.value > limit:
        check.status, check.detail = "failed", f"{found}, over the limit of {limit:.1%}"
    elif rate.upper > limit:
        needed = parts_needed(rate.value, limit)
        remedy = f"about {needed - rate.n} more {kind} test parts" if needed else "a better model"
        check.status = "inconclusive"
        check.detail = f"{found}, but could be {rate.upper:.1%}: {remedy} would settle it"
    return check


def _champion_checks(challenger: Evidence, champion: Evidence, margin: float) -> Iterator[Check]:
    new_to_both = challenger.trial.verdicts.keys() & champion.trial.verdicts.keys()
    challenger, champion = challenger.only(new_to_both), champion.only(new_to_both)
    yield _gain_check(challenger, champion, margin)
    for name, mistakes in (("escapes", Parts.escapes), ("false_rejects", Parts.false_rejects)):
        ours, theirs = (mistakes(side.parts, side.rejected) for side in (challenger, champion))
        if len(ours):
            chance, limit = chance_of_being_so_much_worse(ours, theirs), round(1 - CONFIDENCE, 6)
            yield Check(
                name=f"{name}_against_champion",
                value=chance,
                limit=limit,
                status="passed" if chance >= limit else "failed",
                detail=f"{ours.sum()} {name.replace('_', ' ')} against the champion's"
                f" {theirs.sum()} in {len(ours)} parts (p = {chance:.3f} for being worse)",
            )


def _gain_check(challenger: Evidence, champion: Evidence, margin: float) -> Check:
    truth = challenger.truth
    present = {note.category_id for note in truth.annotations}
    known = set(challenger.trial.classes) & set(champion.trial.classes)
    shared = [c.id for c in truth.categories if c.id in present and c.name in known]
    groups = len({image.group for image in truth.images})
    check = Check(name="map50_gain", value=None, limit=-margin, status="inconclusive", detail="")
    if groups < FEWEST_GROUPS:
        check.detail = (
            f"only {groups} groups of test images are new to both models, and a comparison"
            f" takes {FEWEST_GROUPS}: add test images from other parts, batches or days"
        )
        return check
    if not shared:
        check.detail = (
            "the test images show no class that both models know: keep the champion's class"
            " names, or start a new registry.model_name"
        )
        return check
    gain, lower = map_gain(
        *(ResampledMap(truth, side.predictions, shared) for side in (challenger, champion))
    )
    check.value, check.bound = gain, lower
    check.detail = f"mAP50 differs from the champion's by {gain * 100:+.1f} points"
    if gain <= 0:
        check.status = "failed"
        check.detail += ", so it is not ahead"
    elif lower > -margin:
        check.status = "passed"
        check.detail += f", and by {lower * 100:+.1f} at worst"
    else:
        check.detail += f", but by {lower * 100:+.1f} at worst: more test parts would settle it"
    return check
