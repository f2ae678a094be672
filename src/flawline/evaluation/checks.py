"""The gate's decision: absolute limits first, then the contest with the champion."""

from collections.abc import Collection, Sequence

from flawline.core.errors import FlawlineError
from flawline.core.params import GateParams
from flawline.evaluation.contest import hold_contest
from flawline.evaluation.decision import Check, Decision, outcome_of
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.limits import limit_checks

MOST_REASONS = 3
MANY_USES = 10


def decide(
    challenger: Evidence,
    champion: Evidence | None,
    limits: GateParams,
    judged_before: Collection[str] | None = None,
) -> Decision:
    """`judged_before` holds the bundles that have been judged on this test split, if known."""
    trial = challenger.trial
    if champion and champion.trial.test_split != trial.test_split:
        raise FlawlineError(
            f"the evidence for {trial.bundle} and for the champion {champion.trial.bundle} comes"
            " from different test splits; evaluate both bundles on one dataset"
        )
    findings, contest = list(limit_checks(challenger, limits)), None
    if champion is None:
        success = "there is no champion to beat"
    elif champion.trial.bundle == trial.bundle:
        success = "is the champion already"
    else:
        success = "beats the champion"
        contest, more = hold_contest(challenger, champion, limits.margin)
        findings += more
    uses = None if judged_before is None else len({trial.bundle, *judged_before})
    if uses and uses >= MANY_USES:
        findings.append(
            f"{uses} models have been judged on this test split, and the best of many is partly"
            " lucky: add new test parts."
        )
    checks = [_waive(found, limits) for found in findings if isinstance(found, Check)]
    outcome = outcome_of(checks)
    status = "failed" if outcome == "reject" else "inconclusive"
    against = [check for check in checks if check.status == status]
    waivers = " that are not waived" if limits.waive else ""
    return Decision(
        outcome=outcome,
        reason=_reason(against) or f"it meets the limits{waivers}, and {success}",
        checks=checks,
        waived=list(limits.waive),
        bundle=trial.bundle,
        champion=champion.trial.bundle if champion else None,
        test_split=trial.test_split,
        test_split_uses=uses,
        more_parts=_more_parts(against),
        contest=contest,
        notes=[found for found in findings if isinstance(found, str)],
        approval=limits.approval,
    )


def _waive(check: Check, limits: GateParams) -> Check:
    if check.name.partition(":")[0] in limits.waive:
        return check.model_copy(update={"status": "waived", "more_parts": None})
    return check


def _reason(against: Sequence[Check]) -> str:
    details = [check.detail for check in against[:MOST_REASONS]]
    if others := against[MOST_REASONS:]:
        details.append(f"{len(others)} more of the checks did not pass")
    return "; ".join(details)


def _more_parts(against: Sequence[Check]) -> int | None:
    needs = [check.more_parts or 0 for check in against]
    return max(needs) if needs and all(needs) else None
