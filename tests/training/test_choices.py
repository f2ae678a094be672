import pytest
from builders import make_split

from flawline.core.params import TrainParams
from flawline.data.input_size import choose_input
from flawline.training.recipes import choose_recipe, for_a_cpu


@pytest.mark.parametrize(
    ("frame_wh", "box_wh", "params", "expected"),
    [
        ((200, 200), (60, 60), {}, (256, 256, False, 0)),
        ((300, 150), (60, 60), {}, (320, 160, False, 0)),
        ((64, 64), (20, 20), {}, (64, 64, False, 0)),
        ((632, 300), (40, 30), {}, (320, 160, False, 0)),
        ((300, 632), (40, 30), {"imgsz": 640}, (320, 640, False, 0)),
        ((640, 480), (300, 1), {}, (640, 480, False, 8)),
        ((2048, 1000), (200, 100), {}, (320, 160, False, 0)),
        ((2048, 1000), (6, 6), {}, (320, 288, True, 8)),
        ((2048, 1000), (6, 6), {"tiles": False}, (640, 320, False, 8)),
        ((2048, 1000), (6, 6), {"imgsz": 1024}, (1024, 512, False, 8)),
    ],
)
def test_the_input_follows_from_frames_and_defects(frame_wh, box_wh, params, expected):
    found = choose_input(
        make_split([[(0, 0, 0, *box_wh)]], size_wh=frame_wh), TrainParams(**params)
    )
    assert (found.width, found.height, bool(found.tiling), found.box_margin) == expected


@pytest.mark.parametrize(
    ("given", "batch"),
    [
        ({}, 16),
        ({"minutes": 2.5}, 8),
        ({"minutes": 0.1}, 4),
        ({"epochs": 2, "minutes": None}, 4),
        ({"minutes": 0.1, "batch": 32}, 32),
        ({"minutes": 0.1, "recipe": "emn-net"}, 16),
    ],
)
def test_a_short_schedule_takes_smaller_steps_on_a_cpu(given, batch):
    params = TrainParams(**given)
    assert for_a_cpu(choose_recipe(params, 1440, True), params, 1440, 192 * 192).batch == batch
