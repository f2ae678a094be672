import cv2
import numpy as np
import pytest

from flawline.core.boxes import Detections, grow
from flawline.runtime.letterbox import Letterbox, Tiling, size_wh
from flawline.runtime.postprocess import decode, distinct
from flawline.runtime.seams import join_across_seams

TILED = Letterbox(
    width=320, height=288, channels=1, tiling=Tiling(zoom=1, overlap=32), box_margin=8
)


def blob_finder(margin):
    """Return a perfect model: a box, grown by the margin, for each white blob in its view."""

    def model(view):
        stats = cv2.connectedComponentsWithStats((view > 180).astype(np.uint8))[2][1:]
        xyxy = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
        return grow(xyxy, margin), np.full((len(xyxy), 1), 0.9, np.float32)

    return model


def find(letterbox, pixels):
    model = blob_finder(letterbox.box_margin)
    scaled = letterbox.scale(pixels)
    outputs = [model(view) for view in letterbox.views(scaled)]
    return decode(outputs, letterbox, scaled, size_wh(pixels), 0.5).xyxy


@pytest.mark.parametrize("seed", range(30))
def test_a_box_comes_back_in_frame_pixels(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(150, 1500, 2)
    x, y = rng.integers(width // 2), rng.integers(height // 2)
    box = [x, y, x + width // 3, y + height // 3]
    pixels = np.zeros((height, width), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    one_input_px = max(width / 320, height / 160, 1)
    found = find(Letterbox(width=320, height=160, channels=1), pixels)
    np.testing.assert_allclose(found, [box], atol=1.1 * one_input_px)


@pytest.mark.parametrize("column", range(500, 508))
def test_shrinking_never_skips_a_hairline(column):
    pixels = np.zeros((1000, 1100), np.uint8)
    pixels[:, column] = 255
    assert Letterbox(width=128, height=128, channels=1).scale(pixels).max() >= 255 / 8.6 / 2.1


@pytest.mark.parametrize("seed", range(30))
def test_tiles_cover_the_frame_and_overlap(seed):
    width, height = np.random.default_rng(seed).integers(1, 2500, 2)
    windows = np.array(TILED.windows(np.zeros((height, width, 1), np.uint8)))
    for axis, length in enumerate((width, height)):
        starts, ends = np.unique(windows[:, axis]), np.unique(windows[:, axis + 2])
        assert (starts[0], ends[-1]) == (0, length)
        assert (ends[:-1] - starts[1:] >= 32).all()


@pytest.mark.parametrize("seed", range(40))
def test_a_scratch_across_seams_is_one_box(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers((0, 0), (900, 1000))
    end = rng.integers((1300, 0), (2048, 1000))
    if seed % 2:
        end[1] = start[1]
    pixels = cv2.line(np.zeros((1000, 2048), np.uint8), start.tolist(), end.tolist(), 255)
    whole = [*np.minimum(start, end), *np.maximum(start, end) + 1]
    np.testing.assert_allclose(find(TILED, pixels), [whole])


def test_specks_on_and_beside_seams_are_each_found_once():
    pixels = np.zeros((500, 700), np.uint8)
    corners = [(x, y) for x in range(3, 690, 61) for y in range(5, 490, 71)]
    for x, y in corners:
        pixels[y : y + 6, x : x + 6] = 255
    assert sorted(find(TILED, pixels).tolist()) == [[x, y, x + 6, y + 6] for x, y in corners]


def test_only_a_bundle_that_asks_for_it_turns_grey_before_enlarging():
    pixels = np.random.default_rng(0).integers(256, size=(50, 50, 3), dtype=np.uint8)
    late, early = (
        Letterbox(width=64, height=64, channels=1, **stored).scale(pixels)[..., 0]
        for stored in ({}, {"converts_early": True})
    )
    assert (late == cv2.cvtColor(cv2.resize(pixels, (64, 64)), cv2.COLOR_BGR2GRAY)).all()
    assert cv2.absdiff(early, late).max() == 1


def test_a_verdict_leaves_out_second_guesses_but_not_neighbours_or_other_classes():
    xyxy = np.array([[0, 0, 40, 40], [5, 5, 15, 15], [50, 0, 60, 9], [5, 5, 15, 15]], np.float32)
    found = Detections(xyxy, np.array([0.9, 0.3, 0.2, 0.1]), np.array([0, 0, 0, 1]))
    assert distinct(found).scores.tolist() == [0.9, 0.2, 0.1]


def decoded(xyxy, scores, min_score):
    letterbox, blank = Letterbox(width=128, height=128, channels=1), np.zeros((128, 128, 1))
    outputs = [(np.float32(xyxy), np.float32(scores))]
    return decode(outputs, letterbox, blank, (128, 128), min_score)


def test_a_box_is_the_mean_of_the_sure_and_close_guesses_of_its_class():
    guesses = {
        (10, 10, 50, 50): (0.6, 0),
        (13, 10, 53, 50): (0.3, 0),
        (10, 13, 50, 53): (0.1, 0),  # too unsure
        (10, 18, 50, 58): (0.5, 0),  # IoU 0.67
        (10, 10, 52, 52): (0, 0.55),
    }
    found = decoded(list(guesses), list(guesses.values()), 0.5)
    np.testing.assert_allclose(found.xyxy, [[11, 10, 51, 50], [10, 10, 52, 52]], atol=1e-4)
    assert found.scores.tolist() == pytest.approx([0.6, 0.55])


@pytest.mark.parametrize("seed", range(20))
def test_the_least_score_chooses_boxes_but_does_not_move_them(seed):
    rng = np.random.default_rng(seed)
    xyxy = rng.choice([10, 30, 50, 70], (80, 1)) + rng.normal([0, 0, 40, 40], 3, (80, 4))
    scores = rng.random((80, 2)) ** 12
    every = decoded(xyxy, scores, 0.001)
    sure = decoded(xyxy, scores, least := float(np.median(every.scores)))
    assert 0 < len(sure.scores) < len(every.scores)
    np.testing.assert_allclose(sure.xyxy, every[every.scores >= least].xyxy, atol=1e-3)


def test_a_box_without_an_area_stays_where_it_is():
    xyxy = [[5, 5, 5, 5], [90, 90, 80, 80]]
    assert decoded(xyxy, [[0.9, 0], [0, 0.8]], 0.5).xyxy.tolist() == xyxy


def test_two_guesses_at_a_cut_scratch_in_one_tile_join_it_too():
    def tile(*boxes):
        scores = np.linspace(0.9, 0.7, len(boxes))
        return Detections(np.float32(boxes), scores, np.zeros(len(boxes), np.int64))

    pieces = [tile([150, 50, 320, 56], [20, 50, 200, 56]), tile([0, 50, 100, 56])]
    joined = join_across_seams(pieces, np.float32([[0, 0, 320, 288], [288, 0, 608, 288]]), 0.5, 100)
    assert joined.xyxy.tolist() == [[20, 50, 388, 56]]


@pytest.mark.parametrize("shrinking", ["area", "halving"])
@pytest.mark.parametrize("width", [70, 101, 106, 126, 128, 131, 257, 500])
def test_shrinking_keeps_a_hairline_wherever_it_lies(shrinking, width):
    letterbox = Letterbox(width=64, height=64, channels=1, shrinking=shrinking)
    for column in range(8, width - 8):
        pixels = np.zeros((40, width), np.uint8)
        pixels[:, column] = 255
        row = letterbox.scale(pixels)[0, :, 0]
        assert row.sum() > 0.5 * 255 * 64 / width
        assert row.argmax() + 0.5 == pytest.approx((column + 0.5) * 64 / width, abs=1)
