import csv
import json
import shutil
from pathlib import Path

import pytest
from browser import page_in_chromium
from builders import frame, make_bundle, make_dataset, make_split
from papers import write_evidence

from flawline.core.dataset import read_split
from flawline.core.images import write_image
from flawline.runtime.bundle import Thresholds

STRICT = Thresholds(defect=0.3, confirm=0.9)


@pytest.fixture
def evidence(flawline, dataset):
    def make(name, data=dataset, robustness=False, **bundle):
        return write_evidence(make_bundle(Path(f"{name}-bundle"), **bundle), data, name, robustness)

    return make


@pytest.fixture
def gate(flawline):
    def decide(*arguments):
        flawline("gate", *arguments, "--out", "decision")
        decision = json.loads(Path("decision/decision.json").read_bytes())
        decision["failed"] = {check["name"] for check in decision["checks"] if not check["passed"]}
        decision["check"] = {check["name"]: check for check in decision["checks"]}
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
    assert decision["check"]["map50"]["value"] == pytest.approx(metrics["map50"])
    assert not Path("mlflow.db").exists()


def test_a_value_over_its_limit_is_a_reject_unless_waived(evidence, gate):
    strict = evidence("strict", thresholds=STRICT)
    decision = gate(strict)
    assert (decision["outcome"], decision["failed"]) == ("reject", {"false_reject_rate"})
    decision = gate(strict, "--set", "gate.waive=[false_reject_rate]")
    assert (decision["outcome"], decision["waived"]) == ("promote", ["false_reject_rate"])


def test_a_bound_over_its_limit_is_inconclusive_and_says_what_would_settle_it(evidence, gate):
    decision = gate(evidence("perfect"), "--set", "gate.max_escape_rate=0.05")
    assert decision["outcome"] == "inconclusive"
    assert "about 19 more defective test parts" in decision["reason"]
    assert decision["more_parts"] == 38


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
    strict = evidence("strict", thresholds=STRICT)
    loose = ("--set", "gate.max_false_reject_rate=1")
    decision = gate(strict, "--champion", evidence("blind", gain=0), *loose)
    assert decision["failed"] == {"false_rejects_against_champion"}


@pytest.mark.parametrize("seen_by_ours", [0, 6])
def test_too_few_images_new_to_both_settle_nothing(evidence, gate, dataset, seen_by_ours):
    hashes = [image.hash for image in read_split(dataset, "test").images]
    ours, old = (
        evidence("ours", seen=hashes[:seen_by_ours]),
        evidence("old", gain=0, seen=hashes[6:]),
    )
    decision = gate(ours, "--champion", old)
    assert (decision["outcome"], decision["failed"]) == ("inconclusive", {"map50_gain"})


def test_evidence_from_two_test_splits_is_refused(evidence, flawline):
    other = evidence("other", make_dataset(Path("smaller"), parts=70))
    refusal = flawline("gate", evidence("ours"), "--champion", other, "--out", "d", code=2)
    assert "different test splits" in refusal.err
    assert not Path("d").exists()


RARE = ["spot", "good", "=cmd()<b>划痕"]


@pytest.fixture
def with_rare_defect(flawline):
    """Sixty good parts, sixty spots, and two with a rare defect that looks like a good part."""
    (data := Path("data")).joinpath("images").mkdir(parents=True)
    kinds = [0] * 60 + [1] * 60 + [2] * 2
    boxes = [[(kind, 56, 56, 8, 8) if kind else (0, 16, 24, 8, 8)] for kind in kinds]
    split = make_split(boxes, RARE)
    split.write(data / "test.json")
    for kind, image in zip(kinds, split.images, strict=True):
        write_image(data / image.file_name, frame(mark=80) if kind else frame(spot=60))
    return data


def test_a_rare_defect_cannot_hide_in_the_averages(evidence, gate, with_rare_defect):
    ours = evidence("ours", with_rare_defect)
    decision = gate(ours)
    assert (decision["outcome"], decision["failed"]) == ("reject", {f"class_recall:{RARE[2]}"})
    assert gate(ours, "--set", "gate.waive=class_recall")["outcome"] == "promote"


@pytest.mark.parametrize("limit", ["0.95", "{spot: 0.95}"])
def test_a_recall_that_is_asked_for_must_be_shown(evidence, gate, limit):
    check = gate(evidence("e"), "--set", f"gate.min_class_recall={limit}")["check"]
    found = [check["class_recall:spot"][key] for key in ("status", "value", "limit", "bound")]
    assert found == ["inconclusive", 1, 0.95, pytest.approx(0.05 ** (1 / 40))]


def test_a_model_that_a_camera_fault_breaks_is_rejected(evidence, gate):
    shaken, untried = evidence("shaken", robustness=True), evidence("untried")
    assert gate(shaken)["check"]["robustness"]["status"] == "passed"
    assert gate(shaken, "--set", "gate.camera_faults=[darker, shift]")["failed"] == {"robustness"}
    assert "Robustness is not checked" in gate(untried)["notes"][0]
    assert gate(untried, "--set", "gate.max_robustness_loss=0.5")["outcome"] == "inconclusive"


@pytest.mark.parametrize(
    ("key", "name"), [("max_latency_ms", "latency"), ("max_model_mb", "model_size")]
)
def test_a_slow_or_large_model_is_rejected(evidence, gate, key, name):
    ours = evidence("ours")
    assert gate(ours, "--set", f"gate.{key}=100000")["check"][name]["status"] == "passed"
    assert gate(ours, "--set", f"gate.{key}=0.00001")["check"][name]["status"] == "failed"


@pytest.mark.parametrize(
    ("setting", "message"),
    [("min_class_recall={spto: 0.9}", "spto is none of"), ("camera_faults=dark", "darker")],
)
def test_a_limit_on_something_misspelt_is_refused(evidence, flawline, setting, message):
    assert (
        message in flawline("gate", evidence("e"), "--out=d", f"--set=gate.{setting}", code=2).err
    )


def test_models_with_no_defect_in_common_are_not_compared(evidence, gate):
    decision = gate(evidence("ours"), "--champion", evidence("old", classes=["dot", "good"]))
    assert (decision["outcome"], decision["more_parts"]) == ("inconclusive", None)
    assert "gate.renamed_classes" in decision["reason"]


def test_the_report_shows_where_two_models_disagree(evidence, gate, with_rare_defect):
    ours = evidence("ours", with_rare_defect)
    theirs = evidence("theirs", with_rare_defect, gain=0, thresholds=STRICT)
    decision = gate(ours, "--champion", theirs)
    assert list(decision["contest"]["ap50"]) == ["spot", "good"]
    with Path("decision/disagreements.csv").open(encoding="utf-8") as file:
        kinds = [row["kind"] for row in csv.DictReader(file)]
    assert kinds == (
        ["Defects that only the challenger lets pass"] * 2
        + ["Good parts that only the champion scraps"] * 60
    )
    with page_in_chromium(Path("decision/report.html")) as page:
        assert page.inner_text(".lead") == f"Reject: {decision['reason']}."
        assert RARE[2] in decision["reason"]
        assert "+50.0 points" in page.text_content("svg")
        assert page.locator(".gallery figure").count() == 2 * (2 + 4)
        assert (page.errors, page.requests) == ([], [])
    shutil.rmtree(with_rare_defect)
    assert gate(ours, "--champion", theirs) == decision


def test_class_names_stay_text(flawline):
    classes = [RARE[2], "good"]
    data = make_dataset(Path("data"), parts=4, classes=classes)
    flawline(
        "evaluate", make_bundle(Path("bundle"), classes=classes), "--data", data, "--out", "odd"
    )
    report = Path("odd/report.html").read_text("utf-8")
    assert "=cmd()&lt;b&gt;划痕" in report
    assert "<b>划痕" not in report
    assert "\n'=cmd()<b>划痕,0.0,1.0" in Path("odd/precision_recall.csv").read_text("utf-8")
