import csv
from pathlib import Path

import numpy as np
import pytest
from browser import page_in_chromium
from builders import frame, make_bundle, make_dataset, make_split

from flawline import Inspector
from flawline.core.dataset import read_split
from flawline.core.images import write_image
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.mistakes import trade_off
from flawline.reports.galleries import glow, varied, with_boxes
from flawline.runtime.bundle import Thresholds

ODD_NAME = "<img src=x onerror=alert(1)>"


def gather(bundle, data):
    return Evidence.gather(Inspector.load(bundle), data, read_split(data, "test"), robustness=False)


@pytest.fixture
def mixed(tmp_path):
    """Ten defective parts of which two are faint, and ten good of which four cannot pass."""
    data = make_dataset(tmp_path / "data", parts=20, classes=[ODD_NAME, "good"])
    changes = {
        2: frame(spot=20, mark=80),
        4: frame(spot=8, mark=80),
        1: frame(spot=45, mark=80),
        3: frame(spot=70, mark=80),
        5: frame(mark=20),
        7: np.full((64, 64), 128, np.uint8),
    }
    for number, pixels in changes.items():
        write_image(data / f"images/test-{number}.png", pixels)
    return data


def test_the_report_opens_offline_and_leads_with_both_rates(flawline, mixed):
    bundle = make_bundle(Path("bundle"), classes=[ODD_NAME, "good"])
    flawline("evaluate", bundle, "--data", mixed, "--out", "evidence")
    with page_in_chromium(Path("evidence/report.html")) as page:
        escapes, scrapped = page.locator(".card").all_inner_texts()
        assert "2 of 10" in escapes and "at most 507 in 1,000" in escapes
        assert "4 of 10" in scrapped
        assert f"most likely to escape is {ODD_NAME}: 2 of 10" in page.inner_text("ul")
        assert "for false rejects is picture 30% brighter" in page.inner_text("ul")
        pictures = {
            section: page.locator(f"#{section} ~ .gallery").first.locator("figure").count()
            for section in ("escapes", "false-rejects", "heat")
        }
        assert pictures == {"escapes": 2, "false-rejects": 4, "heat": 10}
        assert page.locator("polyline").count() == 4 + 2
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (page.errors, page.requests) == ([], [])
    assert Path("evidence/report.html").stat().st_size < 300_000
    with Path("evidence/mistakes.csv").open() as file:
        listed = [(row["mistake"], row["source"]) for row in csv.DictReader(file)]
    assert listed[:3] == [
        ("escape", "test-2.png"),
        ("escape", "test-4.png"),
        ("false reject", "test-1.png"),
    ]


@pytest.mark.parametrize("good_classes", [["good"], []])
def test_the_trade_off_is_what_bundles_with_those_thresholds_do(tmp_path, mixed, good_classes):
    def bundle_at(defect):
        return make_bundle(
            tmp_path / str(defect),
            classes=[ODD_NAME, "good" if good_classes else "not in the data"],
            good_classes=good_classes,
            thresholds=Thresholds(defect=defect, confirm=0.5 if good_classes else None),
        )

    thresholds = [0.05, 0.3, 0.5, 0.75] if good_classes else [0.3, 0.5, 0.75, 0.9]
    manifest = Inspector.load(bundle_at(0.3)).manifest
    for setting in trade_off(gather(bundle_at(0.3), mixed), manifest, thresholds):
        real = gather(bundle_at(setting.threshold), mixed).metrics
        assert setting[1:] == (real.escape_rate, real.false_reject_rate)


@pytest.mark.parametrize(("boxes", "unknown"), [([], "defective"), ([(0, 0, 0, 8, 8)], "good")])
def test_a_rate_that_cannot_be_measured_is_called_unknown(flawline, bundle, boxes, unknown):
    data = make_dataset(Path("data"), parts=2)
    make_split([boxes] * 2).write(data / "test.json")
    flawline("evaluate", bundle, "--data", data, "--out", "evidence")
    assert f"The test has no {unknown} parts" in Path("evidence/report.html").read_text("utf-8")


def test_a_small_defect_in_a_large_frame_is_shown_close_up_under_its_box(tmp_path, bundle):
    data = make_dataset(tmp_path, parts=1)
    make_split([[(0, 2900, 1000, 40, 20)]], size_wh=(3000, 2000)).write(data / "test.json")
    large = np.zeros((2000, 3000), np.uint8)
    large[1000:1020, 2900:2940] = 255
    write_image(data / "images/test-1.png", large)
    evidence = gather(bundle, data)
    picture = with_boxes(evidence, evidence.truth.labelled()[0], "")
    ((_, *box),) = picture.truth
    rows, columns = np.nonzero(picture.frame)
    assert box == pytest.approx([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1], abs=1)
    assert box[2] - box[0] == 40


def test_heat_colours_only_where_the_model_sees_a_defect(bundle):
    pixels = frame(spot=60, mark=80)
    coloured = np.ptp(glow(pixels, Inspector.load(bundle).heat(pixels)), axis=2) > 0
    assert coloured[24:32, 16:24].all()
    assert not coloured[40:].any()


def test_a_rare_defect_gets_its_place_in_a_gallery():
    common, rare = [(0, 0, 0, 8, 8)], [(1, 0, 0, 8, 8)]
    items = make_split([common] * 50 + [rare] + [common] * 9).labelled()
    assert sorted(int(item.classes[0]) for item in varied(items, 4)) == [0, 0, 0, 1]
