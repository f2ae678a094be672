import json
import shutil
import sys

import cv2
import numpy as np
import pytest
from builders import frame, make_bundle, run

from flawline import Inspector
from flawline.core.errors import BundleError
from flawline.core.images import write_image
from flawline.runtime.bundle import Thresholds
from flawline.runtime.letterbox import Tiling


@pytest.mark.parametrize(
    ("pixels", "verdict", "reason"),
    [
        (frame(mark=80), "pass", "good part confirmed"),
        (frame(spot=20, mark=80), "pass", "good part confirmed"),
        (frame(spot=40, mark=80), "reject", "defect: spot"),
        (frame(mark=40), "reject", "no good part confirmed"),
    ],
)
def test_a_part_passes_only_if_confirmed_and_free_of_defects(bundle, pixels, verdict, reason):
    found = Inspector.load(bundle).inspect(pixels)
    assert (found.verdict, found.reason) == (verdict, reason)


def test_without_a_good_class_a_clean_frame_passes_and_a_blank_one_does_not(tmp_path):
    thresholds = Thresholds(defect=0.3, confirm=None)
    inspector = Inspector.load(make_bundle(tmp_path, good_classes=[], thresholds=thresholds))
    assert inspector.inspect(frame()).verdict == "pass"
    assert inspector.inspect(np.full((64, 64), 128, np.uint8)).reason.endswith("blank")


def test_grey_colour_file_and_larger_frames_agree(bundle, tmp_path):
    inspector, grey = Inspector.load(bundle, threads=1), frame(spot=60)
    write_image(tmp_path / "pièce.png", grey)
    for same in (
        grey,
        grey[..., None],
        np.dstack([grey] * 3),
        np.asfortranarray(grey),
        tmp_path / "pièce.png",
    ):
        (found,) = inspector.inspect(same).detections
        assert (found.label, found.box) == ("spot", [16, 24, 24, 32])
        assert found.score == pytest.approx(0.6)
    wide = np.kron(grey[:40], np.ones((4, 4), np.uint8))
    assert inspector.detect(wide, 0.5)[0].box == [64, 96, 96, 128]
    assert inspector.detect(wide, 0.7) == []


@pytest.mark.parametrize(
    "unusable",
    [
        None,
        "missing.png",
        np.zeros((0, 0), np.uint8),
        np.zeros(5, np.uint8),
        np.zeros((8, 8, 2), np.uint8),
        frame(mark=80) / 255,
        frame(mark=80).astype(np.uint16),
    ],
)
def test_what_cannot_be_judged_is_rejected(bundle, unusable):
    verdict = Inspector.load(bundle).inspect(unusable)
    assert verdict.verdict == "reject"
    assert verdict.reason.startswith("cannot be judged")


def test_deep_frames_are_mapped_as_in_training(tmp_path):
    inspector = Inspector.load(make_bundle(tmp_path, white_level=4080))
    deep = frame(spot=60).astype(np.uint16) * 16
    assert inspector.detect(deep) == inspector.detect(frame(spot=60)) != []


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json", "golden.png"])
@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_damaged_bundle_is_refused(bundle, tmp_path, flawline, name, damage):
    file = shutil.copytree(bundle, tmp_path / "copy") / name
    content = bytearray(file.read_bytes())
    file.unlink()
    content[len(content) // 2] ^= 1
    if damage != "missing":
        file.write_bytes(content[:-9] if damage == "cut" else content)
    assert name in flawline("inspect", "copy", bundle / "golden.png", code=2).err


def test_an_edited_threshold_is_refused(tmp_path):
    manifest = make_bundle(tmp_path) / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"defect": 0.3', '"defect": 0.9'))
    with pytest.raises(BundleError, match="edited"):
        Inspector.load(tmp_path)


def test_a_model_that_fails_its_golden_frames_is_refused(tmp_path):
    with pytest.raises(BundleError, match="scores differ"):
        Inspector.load(make_bundle(tmp_path, golden_score=0.7))


def test_inspection_imports_no_training_library(bundle):
    script = (
        "import sys, flawline; flawline.Inspector.load('.').inspect('golden.png');"
        "print({'torch', 'ultralytics', 'mlflow', 'dvc', 'scipy'} & set(sys.modules))"
    )
    assert run(sys.executable, "-c", script, cwd=bundle) == "set()\n"


def test_the_command_gives_a_line_for_each_image_and_video_frame(bundle, tmp_path, flawline):
    (tmp_path / "in").mkdir()
    write_image(tmp_path / "in/a.png", frame(mark=80))
    (tmp_path / "in/b.jpg").write_bytes(b"torn")
    video = cv2.VideoWriter("in/c.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 64), False)
    for pixels in (frame(mark=80), frame(spot=80)):
        video.write(pixels)
    video.release()

    printed = flawline("inspect", bundle, "in", "--json", "--draw", "drawn").out
    lines = [json.loads(line) for line in printed.splitlines()]
    assert [(line["source"], line["verdict"]) for line in lines] == [
        ("in/a.png", "pass"),
        ("in/b.jpg", "reject"),
        ("in/c.avi#0", "pass"),
        ("in/c.avi#1", "reject"),
    ]
    assert lines[0].keys() >= {"format", "reason", "detections", "bundle", "time", "latency_ms"}
    drawn = sorted(path.name for path in (tmp_path / "drawn").glob("0*"))
    assert drawn == ["000001-a.jpg", "000003-c.mp4"]
    assert "no such file" in flawline("inspect", bundle, "in", "nowhere", code=2).err


def test_bench_reports_percentiles_in_order(bundle, flawline):
    speed = json.loads(flawline("bench", bundle, "--seconds", 0.05, "--json").out)
    assert speed["frames"] >= 1
    assert list(speed["latency_ms"].values()) == sorted(speed["latency_ms"].values())


def test_a_tiled_bundle_finds_a_spot_that_shrinking_loses(bundle, tmp_path):
    large = np.tile(frame(), (4, 4))
    large[:64, :64] = frame(spot=60, mark=80)
    tiled = Inspector.load(make_bundle(tmp_path, tiling=Tiling(zoom=1, overlap=16)))
    assert [d.box for d in tiled.inspect(large).detections if d.label == "spot"] == [
        [16, 24, 24, 32]
    ]
    assert Inspector.load(bundle).detect(large) == []
