import pytest
from station.rigs import LOG, write_config

from flawline.station.config_file import read_config
from flawline.steps.keygen import keygen

FOLDER = {"type": "folder", "path": "frames"}


def test_the_documented_config_is_read_with_paths_beside_it(tmp_path):
    (tmp_path / "line.yaml").write_text(
        "name: 7\nrelease: s3://plant/flawline\npublic_keys: [release.key.pub]\n"
        "source: {type: folder, path: 2024-03-01}\noutputs: [{type: log, path: verdicts.jsonl}]\n"
    )
    config = read_config(tmp_path / "line.yaml")
    assert (config.name, config.upload_place) == ("7", "s3://plant/flawline")
    assert [config.state, config.source.path, *config.public_keys, *config.logs] == [
        tmp_path / name for name in ("state", "2024-03-01", "release.key.pub", "verdicts.jsonl")
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output": []}, "output: unknown key; did you mean outputs?"),
        ({"source": FOLDER | {"wacth": True}}, "source.wacth: unknown key; did you mean watch?"),
        ({"keep": {"per_huor": 1}}, "did you mean per_hour?"),
        ({"source": {"type": "webcam"}}, "source: type must be one of 'folder'"),
        ({"source": "frames"}, "source: expected keys below it"),
        ({"source": FOLDER | {"part_id": "("}}, "source.part_id"),
        ({"source": {"type": "folder", "path": "nowhere"}}, "nowhere: no such folder"),
        ({"source": {"type": "camera", "device": "clip.mp4"}}, "device must be a number"),
        ({"source": {"type": "folder", "path": "."}}, "overlaps the input"),
        ({"outputs": [{"type": "log"}]}, "outputs.0.path: is missing"),
        ({"outputs": [{"type": "log", "path": "state"}]}, "Is a directory"),
        ({"outputs": [LOG, LOG]}, "two logs have the same path"),
        ({"outputs": [{"type": "modbus", "port": 70000}]}, "outputs.0.port"),
        ({"outputs": [{"type": "web", "host": "0.0.0.0"}]}, "needs a token"),
        ({"name": "../other"}, "name: expected up to 60 letters"),
        ({"deadline_ms": 0}, "deadline_ms"),
        ({"bundle": None}, "give either `release`"),
        ({"release": "fleet"}, "give either `release`"),
        ({"bundle": None, "release": "fleet"}, "needs `public_keys`"),
        ({"bundle": None, "release": "fleet", "public_keys": "key"}, "is a private key"),
        ({"bundle": None, "release": "ftp://x", "public_keys": "key.pub"}, "expected s3://"),
        ({"bundle": None, "release": "fleet", "public_keys": "key.pub"}, "no model to start with"),
    ],
)
def test_a_bad_config_is_refused_by_name(flawline, tmp_path, bundle, settings, message):
    keygen(tmp_path / "key")
    config = write_config(tmp_path, **{"bundle": bundle} | settings)
    assert message in flawline("station", config, code=2).err
