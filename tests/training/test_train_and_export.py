import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from builders import frame, make_dataset

from flawline import Inspector
from flawline.core.dataset import dataset_hash, read_split
from flawline.core.errors import FlawlineError
from flawline.core.params import ModelParams
from flawline.models.catalog import build_model
from flawline.registry.store import Store
from flawline.runtime.engine import OnnxRuntime
from flawline.runtime.letterbox import Letterbox
from flawline.training.examples import Examples
from flawline.training.graph import ShippedGraph
from flawline.training.hardware import Hardware
from flawline.training.job import Job
from flawline.training.parity import check_parity
from flawline.training.quantise import quantise
from flawline.training.recipes import Recipe
from flawline.training.trainer import Trainer


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("dataset"), parts=16)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture
def train(flawline, dataset, project, monkeypatch):
    monkeypatch.chdir(project)

    def run(out, *settings, code=0):
        options = [f"--set={s}" for s in ("model.pretrained=false", "train.epochs=1", *settings)]
        return flawline("train", dataset, "--out", out, *options, code=code)

    return run


def test_a_model_learns_and_its_int8_bundle_finds_the_spot(train, flawline, dataset):
    train("learned", "train.epochs=80", "train.batch=8")
    flawline("export", "learned", "--data", dataset, "--out", "int8", "--set=export.precision=int8")
    report = json.loads(Path("int8/export.json").read_bytes())
    assert min(report["val_map50"].values()) > 0.8
    inspector = Inspector.load("int8")
    assert inspector.manifest.precision == "int8"
    assert inspector.inspect(frame(mark=80)).verdict == "pass"
    assert inspector.inspect(frame(spot=60)).verdict == "reject"
    spot = next(found for found in inspector.detect(frame(spot=60), 0.05) if found.label == "spot")
    assert spot.box == pytest.approx([16, 24, 24, 32], abs=2.5)

    run = Store(Path(), "flawline").client.get_run(inspector.manifest.lineage.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["train.imgsz"] == "64"
    assert run.data.tags["data_hash"] == dataset_hash(dataset)
    assert run.data.tags["version.torch"] in torch.__version__
    assert run.data.metrics["val_map50"] == pytest.approx(report["val_map50"]["fp32"], abs=0.01)


@pytest.mark.parametrize("name", ["fmv-yolo", "emn-net", "yolov10n", "yolo26n"])
def test_other_models_train_and_export_without_the_test_images(
    train, flawline, dataset, tmp_path, name
):
    papers = [f"train.recipe={name}", "train.imgsz=64"] if "-" in name else []
    train(name, f"model.name={name}", "train.batch=16", *papers)
    blind = shutil.copytree(dataset, tmp_path / "blind", ignore=shutil.ignore_patterns("test*"))
    precision = f"--set=export.precision={'auto' if name == 'emn-net' else 'fp32'}"
    flawline("export", name, "--data", blind, "--out", f"{name}.b", precision)
    assert Inspector.load(f"{name}.b").manifest.model == name


def test_a_single_level_exports_and_its_heat_lies_on_its_own_grid(train, flawline, dataset):
    train("coarse", "model.levels=1")
    flawline(
        "export", "coarse", "--data", dataset, "--out", "coarse.b", "--set=export.precision=fp32"
    )
    inspector = Inspector.load("coarse.b")
    assert inspector.manifest.strides == [16]
    engine = OnnxRuntime(inspector.bundle.files["model.onnx"])
    picture = frame(spot=60)
    spots = engine(inspector.manifest.input.scale(picture)).scores[:, 0]
    corners = inspector.heat(picture)[[0, 0, -1, -1], [0, -1, 0, -1]]
    assert corners == pytest.approx(spots[[0, 3, 12, 15]], rel=0.05)


def test_a_seed_repeats_exactly(train):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(out, f"train.seed={seed}")
    a, b, c = (Path(out, "weights.safetensors").read_bytes() for out in "abc")
    assert a == b != c


def test_a_budget_cuts_the_schedule(train):
    train("short", "train.epochs=10000", "train.minutes=0.02")
    assert json.loads(Path("short/trained.json").read_bytes())["epochs"] < 1000


def test_bad_input_is_named(train, flawline, dataset, tmp_path):
    assert "train.device is cuda:63" in train("x", "train.device=cuda:63", code=2).err
    assert "none.safetensors" in train("x", "model.pretrained=none.safetensors", code=2).err
    assert not Path("x").exists()
    train("x")
    other = make_dataset(tmp_path / "other", parts=4, classes=["dent", "good"])
    assert "dent" in flawline("export", "x", "--data", other, "--out", "y", code=2).err
    Path("x/weights.safetensors").write_bytes(b"cut")
    assert "damaged" in flawline("export", "x", "--data", dataset, "--out", "y", code=2).err


@pytest.mark.parametrize("branches", ["cv2", "cv3"])
def test_the_parity_check_notices_different_boxes_or_scores(branches):
    letterbox = Letterbox(width=96, height=64, channels=1)
    graph = ShippedGraph(build_model(ModelParams(), classes=2, channels=1))
    engine = OnnxRuntime(graph.to_onnx(letterbox))
    assert check_parity(graph, engine, letterbox, [frame(spot=60)]).box_px < 0.01
    getattr(graph.model.head, branches)[2][-1].bias.data[0] += 1
    with pytest.raises(FlawlineError, match="differs from torch"):
        check_parity(graph, engine, letterbox, [frame(spot=60)])


def test_the_parity_check_allows_for_the_rounding_of_huge_outputs():
    letterbox = Letterbox(width=96, height=64, channels=1)
    graph = ShippedGraph(build_model(ModelParams(name="yolo26n"), classes=2, channels=1))
    bias = graph.model.head.cv2[2][-1].bias.data.fill_(1e5)
    engine = OnnxRuntime(graph.to_onnx(letterbox))
    bias *= 1 + 1e-6
    assert check_parity(graph, engine, letterbox, [frame(spot=60)]).box_px > 1


@pytest.mark.parametrize("sure", [30, 500])
def test_a_side_lies_at_its_likeliest_bin_however_sure_the_model_is(sure):
    graph = ShippedGraph(build_model(ModelParams(levels=1), classes=2, channels=1))
    last = graph.model.head.cv2[0][-1]
    last.weight.data.zero_()
    last.bias.data.fill_(-sure).view(4, 16)[range(4), [0, 1, 2, 15]] = sure
    engine = OnnxRuntime(graph.to_onnx(Letterbox(width=64, height=64, channels=1)))
    assert engine(np.zeros((64, 64, 1), np.uint8)).xyxy[0].tolist() == pytest.approx(
        [8, -8, 40, 248]
    )


@pytest.mark.parametrize("name", ["flawnet", "fmv-yolo", "emn-net"])
def test_a_bf16_step_has_the_loss_of_an_fp32_step(dataset, name):
    letterbox = Letterbox(width=64, height=64, channels=1)
    split, losses = read_split(dataset, "val").only({1, 2}), []
    for dtype in (torch.float32, torch.bfloat16):
        torch.manual_seed(0)
        model = build_model(ModelParams(name=name), classes=2, channels=1)
        job = Job(dataset, split, letterbox, model, Recipe(epochs=1, batch=4), 0, "cpu")
        trainer = Trainer(job, Hardware(torch.device("cpu"), dtype), deadline=None)
        losses += [loss[0].item() for loss in trainer.steps()]
        assert all(tensor.isfinite().all() for tensor in trainer.learner.state().values())
    assert losses[1] == pytest.approx(losses[0], rel=0.25)


@pytest.mark.parametrize(("name", "float_convs"), [("flawnet", 0), ("emn-net", 5)])
def test_int8_leaves_only_the_fragile_convolutions_in_float(dataset, name, float_convs):
    letterbox = Letterbox(width=64, height=64, channels=1)
    examples = Examples(dataset, read_split(dataset, "val").only({1, 2}), letterbox)
    fp32 = ShippedGraph(build_model(ModelParams(name=name), 2, 1)).to_onnx(letterbox)
    graph = onnx.load_from_string(quantise(fp32, examples)).graph
    floats = {tensor.name for tensor in graph.initializer}
    convs = [node for node in graph.node if node.op_type == "Conv"]
    # MobileNetV3's stem, and four in its first block.
    assert sum(node.input[1] in floats for node in convs) == float_convs
    rounded = {node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    last = [node for node in convs if re.fullmatch(r"/cv\d\.\d/cv\d\.\d\.2/Conv", node.name)]
    assert [node.output[0] in rounded for node in last] == [False] * 6
