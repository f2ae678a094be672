import json
from pathlib import Path

import pytest
from builders import make_bundle, make_dataset

from flawline.core.dataset import read_split
from flawline.runtime.bundle import Thresholds


@pytest.fixture
def evidence(flawline, dataset):
    def make(name, data=dataset, **bundle):
        flawline(
            "evaluate", make_bundle(Path(f"{name}-bundle"), **bundle), "--data", data, "--out", name
        )
        return name

    return make


@pytest.fixture
def gate(flawline):
    def decide(*arguments):
        flawline("gate", *arguments, "--out", "decision")
        decision = json.loads(Path("decision/decision.json").read_bytes())
        decision["failed"] = {check["name"] for check in decision["checks"] if not check["passed"]}
        return decision

    return decide


def test_a_perfect_first_model_is_promoted(evidence, gate):
    decision = gate(evidence("perfect"))
    metrics = json.loads(Path("perfect/metrics.json").read_bytes())
    assert (metrics["map50"], metrics["map50_95"]) == pytest.approx((1, 1))
    assert metrics["escape_rate"] == {
        "value": 0,
        "upper": pytest.approx(1 - 0.05 ** (1 / 40)),
        "n": 40,
    }
    assert (decision["outcome"], decision["failed"]) == ("promote", set())
    assert not Path("mlflow.db").exists()


def test_a_value_over_its_limit_is_a_reject_unless_waived(evidence, gate):
    strict = evidence("strict", thresholds=Thresholds(defect=0.3, confirm=0.9))
    decision = gate(strict)
    assert (decision["outcome"], decision["failed"]) == ("reject", {"false_reject_rate"})
    decision = gate(strict, "--set", "gate.waive=[false_reject_rate]")
    assert (decision["outcome"], decision["waived"]) == ("promote", ["false_reject_rate"])


def test_a_bound_over_its_limit_is_inconclusive_and_says_what_would_settle_it(evidence, gate):
    decision = gate(evidence("perfect"), "--set", "gate.max_escape_rate=0.05")
    assert decision["outcome"] == "inconclusive"
    assert "about 19 more defective test parts" in decision["reason"]


def test_images_that_the_model_has_seen_are_left_out(evidence, gate, dataset):
    good = [image.hash for image in read_split(dataset, "test").images[::2]]
    decision = gate(evidence("leaky", seen=good))
    assert json.loads(Path("leaky/metrics.json").read_bytes())["false_reject_rate"] is None
    assert (decision["outcome"], decision["failed"]) == ("inconclusive", {"false_reject_rate"})


def test_a_challenger_must_be_ahead(evidence, gate):
    perfect, twin, blind = (
        evidence("perfect"),
        evidence("twin", gain=1.1),
        evidence("blind", gain=0),
    )
    assert gate(perfect, "--champion", blind)["outcome"] == "promote"
    assert gate(blind, "--champion", perfect)["failed"] == {"map50_gain"}
    assert gate(twin, "--champion", perfect)["outcome"] == "reject"


def test_a_challenger_that_is_ahead_may_not_scrap_more(evidence, gate):
    strict = evidence("strict", thresholds=Thresholds(defect=0.3, confirm=0.9))
    loose = ("--set", "gate.max_false_reject_rate=1")
    decision = gate(strict, "--champion", evidence("blind", gain=0), *loose)
    assert decision["failed"] == {"false_rejects_against_champion"}


def test_too_few_images_new_to_the_champion_settle_nothing(evidence, gate, dataset):
    seen = [image.hash for image in read_split(dataset, "test").images[6:]]
    decision = gate(evidence("perfect"), "--champion", evidence("old", gain=0, seen=seen))
    assert (decision["outcome"], decision["failed"]) == ("inconclusive", {"map50_gain"})


def test_evidence_from_two_test_splits_is_refused(evidence, flawline):
    other = evidence("other", make_dataset(Path("smaller"), parts=70))
    refusal = flawline("gate", evidence("ours"), "--champion", other, "--out", "d", code=2)
    assert "different test splits" in refusal.err
    assert not Path("d").exists()


def test_class_names_stay_text(evidence):
    classes = ["=cmd()<b>划痕", "good"]
    evidence("odd", make_dataset(Path("data"), parts=4, classes=classes), classes=classes)
    report = Path("odd/report.html").read_text("utf-8")
    assert "=cmd()&lt;b&gt;划痕" in report
    assert "<b>划痕" not in report
    assert "\n'=cmd()<b>划痕,0.0,1.0" in Path("odd/precision_recall.csv").read_text("utf-8")
