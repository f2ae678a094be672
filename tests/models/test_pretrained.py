from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.testing import assert_close
from ultralytics.nn.tasks import DetectionModel

from flawline.core.errors import FlawlineError
from flawline.core.params import ModelParams
from flawline.models import pretrained
from flawline.models.catalog import build_model
from flawline.models.emn_net import TRUNK
from flawline.models.trunk import even_out_channels


def start(name, source, classes=2, channels=3):
    params = ModelParams(name=name, pretrained=source)
    model = build_model(params, classes, channels)
    return model, pretrained.load_pretrained(model, params)


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """Return an empty Hugging Face cache, with the hub out of reach."""

    def unreachable(*_):
        raise ConnectionError

    monkeypatch.setattr(pretrained, "hf_hub_download", unreachable)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.mark.parametrize("channels", [3, 1])
def test_a_backbone_sees_plain_pixels_as_timm_sees_normalised_ones(tmp_path, channels):
    classifier = timm.create_model(TRUNK).eval()
    save_file(classifier.state_dict(), tmp_path / "model.safetensors")
    model, description = start("emn-net", tmp_path / "model.safetensors", channels=channels)

    images = torch.rand(1, channels, 32, 32)
    mean, std = (torch.tensor(classifier.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
    expected = classifier.bn1(classifier.conv_stem((images - mean) / std))
    stem = model.eval().model[0]
    # The first row and column see padding, which is black for us and the mean colour for timm.
    assert_close(stem.bn1(stem.conv_stem(images))[..., 1:, 1:], expected[..., 1:, 1:])
    assert_close(model.model[2].blocks[0].state_dict(), classifier.blocks[4].state_dict())
    assert TRUNK in description


def test_evening_out_a_trunk_only_rescales_its_channels():
    torch.manual_seed(0)
    trunk = build_model(ModelParams(), classes=2).eval().model[:3].requires_grad_(False)
    for name, layer in trunk.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.eps = 1e-12
            layer.running_mean.normal_(0, 0.1)
            if "pw_proj" in name:
                layer.weight.uniform_(0.1, 3)
                layer.bias.normal_()
    images = torch.rand(2, 3, 64, 64)
    last_norms = [block.pw_proj.bn for block in trunk[2].blocks[0]]
    spread, before = torch.stack([norm.weight for norm in last_norms]).norm(dim=0), trunk(images)
    even_out_channels(trunk)
    assert_close(trunk(images) * spread[:, None, None], before, rtol=1e-3, atol=1e-3 * before.std())
    assert_close(torch.stack([norm.weight for norm in last_norms]).norm(dim=0), spread**0)


def test_a_cached_backbone_needs_no_network(hub_cache):
    repository = hub_cache / f"models--timm--{TRUNK}"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    (repository / "snapshots/abc").mkdir(parents=True)
    save_file(timm.create_model(TRUNK).state_dict(), repository / "snapshots/abc/model.safetensors")
    assert start("emn-net", True)[1] == f"backbone timm/{TRUNK}"


def test_an_unreachable_hub_is_not_a_random_start(hub_cache):
    with pytest.raises(FlawlineError, match=r"cannot download https.*model.pretrained=false"):
        start("emn-net", True)


@pytest.mark.parametrize(("name", "source"), [("emn-net", False), ("fmv-yolo", True)])
def test_a_random_start_is_reported_as_none(hub_cache, name, source):
    assert start(name, source)[1] is None


@pytest.mark.parametrize(("before", "after"), [(3, 3), (3, 1), (1, 3)])
def test_earlier_weights_carry_over_to_other_classes_and_colours(tmp_path, before, after):
    earlier = build_model(ModelParams(name="emn-net"), classes=5, channels=before)
    save_file(earlier.state_dict(), tmp_path / "weights.safetensors")
    model, _ = start("emn-net", tmp_path / "weights.safetensors", channels=after)

    assert_close(model.head.cv2.state_dict(), earlier.head.cv2.state_dict())
    assert_close(*(m.model[0].conv_stem.weight.sum(dim=1) for m in (model, earlier)))


def test_an_ultralytics_checkpoint_is_read_but_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    stock = DetectionModel("yolo26n.yaml", nc=2, verbose=False).half()
    torch.save({"model": stock, "ema": None, "extra": Touch()}, tmp_path / "best.pt")
    model, _ = start("yolo26n", tmp_path / "best.pt")

    expected = stock.float().state_dict()
    assert all(torch.equal(tensor, expected[name]) for name, tensor in model.state_dict().items())
    assert not (tmp_path / "touched").exists()


def weights_of(name):
    return lambda path: save_file(build_model(ModelParams(name=name), 2).state_dict(), path)


def holding(name, value):
    return lambda path: save_file({name: torch.full((16, 3, 3, 3), value)}, path)


@pytest.mark.parametrize(
    ("name", "file", "write", "cause"),
    [
        ("emn-net", "w.safetensors", lambda path: None, "does not exist"),
        ("emn-net", "w", lambda path: path.mkdir(), "is a folder"),
        ("emn-net", "w.safetensors", lambda path: path.write_text("<html>"), "is damaged"),
        ("emn-net", "w.safetensors", holding("conv_stem.weight", torch.nan), "NaN"),
        ("emn-net", "w.safetensors", holding("conv_stem.weight", 1.0), "not hold the backbone"),
        ("yolo11n", "w.safetensors", weights_of("yolov8n"), "is for another model"),
        ("yolo11n", "w.pt", lambda path: path.touch(), "is damaged"),
        ("yolo11n", "w.pt", lambda path: torch.save([1], path), "not an Ultralytics checkpoint"),
    ],
)
def test_a_bad_file_is_refused_with_a_remedy(tmp_path, name, file, write, cause):
    write(tmp_path / file)
    with pytest.raises(FlawlineError, match=f"{file} .*{cause}.*model.pretrained=false"):
        start(name, tmp_path / file)


def test_a_timeout_that_means_no_limit_still_lets_the_hub_be_asked(monkeypatch, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.handle_request, daemon=True).start()
        download = partial(
            pretrained.hf_hub_download, endpoint=f"http://127.0.0.1:{hub.server_port}"
        )
        monkeypatch.setattr(pretrained, "hf_hub_download", download)
        with pytest.raises(FlawlineError, match="cannot download"):
            pretrained.load_pretrained(build_model(ModelParams(), 1), ModelParams())
    assert asked[0].endswith("/model.safetensors")
