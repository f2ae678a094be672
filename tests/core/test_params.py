import codecs
from pathlib import Path

import pytest

from flawline.core.errors import FlawlineError
from flawline.core.params import Params
from flawline.core.params_file import KEYS, resolve_params
from flawline.core.yaml_file import read_yaml

TEMPLATE = Path(__file__).parents[2] / "params.yaml"


def test_the_template_explains_every_key_and_holds_the_defaults_but_for_the_budget():
    listed = [f"{section}.{key}" for section, keys in read_yaml(TEMPLATE).items() for key in keys]
    assert listed == KEYS
    assert TEMPLATE.read_text("utf-8").count("\n  # ") == len(KEYS)
    assert resolve_params(TEMPLATE, ["train.minutes=30"]).model_dump() == Params().model_dump()


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("train.learning_rate=1e-3", 0.001),
        ("train.minutes=null", None),
        ("train.tiles=false", False),
        ("model.pretrained=false", False),
        ("model.pretrained=weights/#1 [old].safetensors", Path("weights/#1 [old].safetensors")),
        ("gate.waive=[false_reject_rate]", ["false_reject_rate"]),
        ("gate.waive=map50", ["map50"]),
        ("data.source=[a/b, c]", [Path("a/b"), Path("c")]),
        ("data.source=2024", [Path("2024")]),
        ("data.good_classes=[no, 0]", ["no", "0"]),
        (r"data.group_by=[a-z]+-\d{2}", r"[a-z]+-\d{2}"),
    ],
)
def test_settings_are_read_as_typed(setting, value):
    section, key = setting.partition("=")[0].split(".")
    assert getattr(getattr(resolve_params(None, [setting]), section), key) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epoch: 3}", "train.epoch: unknown key; did you mean train.epochs?"),
        ("trian: {epochs: 3}", "did you mean train?"),
        ("model: {epochs: 3}", "did you mean train.epochs?"),
        ("train.epochs: 3", "not with a dot"),
        ("train: {epochs: true}", "train.epochs: expected a number"),
        ("train: {minutes: .nan}", "train.minutes"),
        ("train: {imgsz: 200}", "multiple of 32"),
        ("gate: {min_map50: 50}", "gate.min_map50"),
        ("model: {name: yolo11}", "'yolo11n'"),
        ("model: {name: emn-net, msaf: true}", "model.msaf is a switch of fmv-yolo"),
        ("train:\n\tepochs: 3", "line 2"),
        ("train: {seed: 1}\ntrain: {seed: 2}", "duplicate key"),
        ("train:\n  seed:\u00a01\n  epochs: 2", "line 2 has a no-break space"),
        ("- train", "expected sections"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text, "utf-8")
    with pytest.raises(FlawlineError, match=r"mine\.yaml") as fault:
        resolve_params(tmp_path / "mine.yaml")
    assert message in str(fault.value)


def test_all_faults_come_at_once(tmp_path):
    (tmp_path / "p.yaml").write_text("train: {epochs: -1, sead: 2}\nexport: {precision: fp8}")
    with pytest.raises(FlawlineError, match=r"(?s)train.epochs.*train.sead.*export.precision"):
        resolve_params(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
    ],
)
def test_windows_files_read_like_clean_ones(tmp_path, save):
    (tmp_path / "p.yaml").write_bytes(save("data:\n  good_classes: [intègre]\ngate:\n"))
    assert resolve_params(tmp_path / "p.yaml").data.good_classes == ["intègre"]
