import json
from pathlib import Path

import pytest
from builders import contents

from flawline.core.params_file import resolve_params


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("init project --data nowhere", "nowhere: no such folder"),
        ("init project --data empty", "empty"),
        ("init project --set train.epoch=3", "did you mean train.epochs?"),
        ("prepare nowhere --out out", "nowhere: no such folder"),
        ("prepare empty --out out", "empty"),
        ("snapshot --out out --set data.source=nowhere", "nowhere: no such folder"),
        ("train nowhere --out out", "nowhere: no such folder"),
        ("train empty --out out", "train.json"),
        ("export empty --data empty --out out", "trained.json"),
        ("evaluate empty --data empty --out out", "manifest.json"),
        ("gate empty --out out", "flawline evaluate"),
        ("register nowhere --evidence empty --decision empty", "nowhere"),
        ("promote 1", "no version 1"),
        ("promote 99999999999999999999", "no version"),
        ("promote 1 --force", "--reason"),
        ("promote --force --reason why", "VERSION"),
        ("rollback", "no champion"),
        ("trace 3", "no version 3"),
        ("trace champion", "no champion"),
        ("trace 0123456789abcdef", "is no version of flawline"),
        ("trace {bundle", "one whole verdict line"),
        ("trace what", "expected a version"),
        ("status --params nowhere.yaml", "nowhere.yaml"),
        ("sample out --images 0", "--images"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(flawline, command, named):
    Path("empty").mkdir()
    message = flawline(*command.split(), code=2).err
    assert named in message
    assert len([line for line in message.splitlines() if not line.endswith("...")]) == 1
    assert list(Path().rglob("*")) == [Path("empty")]


def test_init_keeps_what_is_there_and_records_the_settings(flawline):
    flawline("sample", "photos", "--images", 3)
    photos = contents(Path("photos"))
    flawline("init", ".", "--data", "photos", "--set", "model.name=emn-net")
    params = resolve_params(Path("params.yaml"))
    assert (params.data.source, params.model.name) == ([Path("photos")], "emn-net")
    assert params.train.minutes == 30
    assert "# The least mAP50" in Path("params.yaml").read_text("utf-8")
    assert "already has" in flawline("init", ".", code=2).err
    assert "lies in the data folder" in flawline("init", "photos/p", "--data", "photos", code=2).err
    assert contents(Path("photos")) == photos


def test_a_snapshot_follows_edits_additions_and_deletions(flawline):
    Path("source").mkdir()
    for files in ({"a": "1", "b": "2"}, {"a": "1", "b": "3", "c": "4"}, {"c": "4"}):
        for path in Path("source").iterdir():
            if path.name not in files:
                path.unlink()
        for name, text in files.items():
            Path("source", name).write_text(text)
        flawline("snapshot", "--out", "copy", "--set", "data.source=source")
        assert contents(Path("copy/1")) == contents(Path("source"))


def test_models_are_listed(flawline):
    rows = {
        row["name"]: row for row in json.loads(flawline("models", "--classes", 10, "--json").out)
    }
    assert rows["fmv-yolo"] == {"name": "fmv-yolo", "parameters": 2_411_788, "gflops": 5.71}
    assert len(rows) == 8
