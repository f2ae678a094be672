import pytest
from ultralytics.nn.modules import Conv

from flawline.core.params import ModelName, ModelParams
from flawline.models.catalog import build_model
from flawline.models.size import count_gflops, count_parameters, model_size, model_table
from flawline.models.slim_neck import VoVGSCSP

ALL_OFF = {"attention": "c2psa", "msaf": False, "neck": "c3k2"}


@pytest.mark.parametrize(
    ("switches", "parameters", "gflops"),
    [
        (ALL_OFF, 2_584_102, 6.32),
        (ALL_OFF | {"attention": "eca"}, 2_335_786, 6.12),
        (ALL_OFF | {"attention": "mca"}, 2_335_792, 6.12),
        (ALL_OFF | {"attention": "se"}, 2_343_974, 6.12),
        (ALL_OFF | {"attention": "fca"}, 2_401_580, 6.12),
        (ALL_OFF | {"msaf": True}, 2_807_542, 6.43),
        (ALL_OFF | {"neck": "vov-gscsp"}, 2_370_870, 5.80),
        ({"neck": "c3k2"}, 2_625_020, 6.23),
        ({}, 2_411_788, 5.71),
        ({"neck_depths": [1, 1, 1, 1]}, 2_471_564, 5.97),
    ],
)
def test_fmv_yolo_ablation(switches, parameters, gflops):
    size = model_size(ModelParams(name="fmv-yolo", **switches), classes=10)
    assert (size.parameters, size.gflops) == (parameters, gflops)


@pytest.mark.parametrize(
    ("switches", "published"),
    [({}, 2_644_300), (ALL_OFF | {"neck": "vov-gscsp"}, 2_603_382)],
)
def test_the_fmv_yolo_paper_also_counts_dead_and_unfolded_weights(switches, published):
    model = build_model(ModelParams(name="fmv-yolo", **switches), classes=10)
    blocks = [layer for layer in model.model if isinstance(layer, VoVGSCSP)]
    halves = [block.plain.conv.out_channels for block in blocks]
    dead = sum(count_parameters(Conv(half, half, 3)) for half in halves)
    unfolded = sum(c.bn.num_features for b in blocks for c in b.modules() if isinstance(c, Conv))

    assert (dead, unfolded) == (230_976, 1_536)
    assert count_parameters(model.fuse(verbose=False)) + dead + unfolded == published


@pytest.mark.parametrize(
    ("switches", "unfused_parameters", "gflops"),
    [
        ({"backbone": "yolov8n", "ela": False}, 3_011_433, 8.08),
        ({"backbone": "yolov8n"}, 3_044_841, 8.09),
        ({"ela": False}, 2_330_265, 4.49),
        ({}, 2_363_673, 4.49),
    ],
)
def test_emn_net_ablation(switches, unfused_parameters, gflops):
    model = build_model(ModelParams(name="emn-net", **switches), classes=3)
    assert count_parameters(model) == unfused_parameters
    assert count_gflops(model) == pytest.approx(gflops, abs=0.01)
    assert model.training


def test_the_table_lists_every_model_fused():
    parameters = {size.name: size.parameters for size in model_table(classes=10)}
    assert tuple(parameters) == ModelName.__args__
    assert parameters["emn-net"] == 2_360_041 + 7 * 195
    assert parameters["yolov5n"] == 2_504_894
    assert parameters["yolov8n"] == 3_007_598
    assert parameters["yolov10n"] == 2_267_118
    assert parameters["yolo11n"] == 2_584_102
