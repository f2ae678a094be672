import pytest

from flawline.core.params import ModelParams
from flawline.models.attention import ECA, ELA, FCA, MCA, SE
from flawline.models.catalog import build_model
from flawline.models.msaf import MSAF
from flawline.models.size import count_parameters

FMV_YOLO = [
    *(464, 4_672, 6_640, 36_992, 26_080, 147_712, 87_040, 295_424, 346_112, 164_608, 65_798),
    *(66_048, 20_736, 36_992, 41_472, 147_712, 267_136),
    *(11_440, 43_360, 168_640, 432_622),
]
EMN_NET = [
    *(10_488, 180_032, 680_040, 54_368),
    *(137_984, 7_424, 34_688, 3_712, 36_992, 123_648, 7_424, 147_712, 493_056, 14_848),
    431_257,
]


@pytest.mark.parametrize(
    ("name", "classes", "layers", "total"),
    [("fmv-yolo", 10, FMV_YOLO, 2_417_700), ("emn-net", 3, EMN_NET, 2_363_673)],
)
def test_each_layer_has_its_parameters(name, classes, layers, total):
    model = build_model(ModelParams(name=name), classes)
    assert [size for layer in model.model if (size := count_parameters(layer))] == layers
    assert count_parameters(model) == total


@pytest.mark.parametrize(
    ("module", "parameters"),
    [
        (FCA(256), 256**2 + 256 + 5 + 1),
        (FCA(8), 8**2 + 8 + 3 + 1),
        (ECA(), 4),
        (SE(256), 8_192),
        (MCA(), 10),
        (ELA(32), 58 * 32),
        (MSAF(32), 5 * (32**2 / 2 + 3.75 * 32)),
    ],
)
def test_each_module_has_its_parameters(module, parameters):
    assert count_parameters(module) == parameters
