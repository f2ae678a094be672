"""Whatever goes wrong with an update, a station stays on a good model and says why."""

import shutil
import sys
from pathlib import Path

import pytest
from builders import make_bundle, run
from station.rigs import GOOD, Feed, bundle_id, logged, publish, running, until, write_config

from flawline.core.errors import FlawlineError
from flawline.station.config_file import read_config
from flawline.station.status import Faults
from flawline.station.updates import Follower
from flawline.steps.keygen import keygen

FOLLOWING = {"release": "fleet", "public_keys": ["release.key.pub"], "upload": False}


@pytest.fixture
def fleet(tmp_path, key, bundles):
    publish(tmp_path / "fleet", key, bundles[1], 1)
    return tmp_path / "fleet"


def first_model(folder, **settings):
    config, faults = read_config(write_config(folder, **FOLLOWING | settings)), Faults()
    return Follower(config.release, config).first(faults).version, faults.now().get("update")


def changed_byte(stage, key, bundles):
    model = stage / publish(stage, key, bundles[3], 3).stable.key("model.onnx")
    content = model.read_bytes()
    model.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def other_whole_bundle(stage, key, bundles):
    folder = stage / publish(stage, key, bundles[3], 3).stable.key()
    shutil.copytree(bundles[1], folder, dirs_exist_ok=True)


def missing_file(stage, key, bundles):
    (stage / publish(stage, key, bundles[3], 3).stable.key("golden.png")).unlink()


def wrong_key(stage, key, bundles):
    keygen(stage / "key")
    publish(stage, stage / "key", bundles[3], 3)


def edited_channel(stage, key, bundles):
    publish(stage, key, bundles[3], 3)
    text = (stage / "channel.json").read_text()
    (stage / "channel.json").write_text(text.replace('"version": 3', '"version": 4'))


def replayed_channel(stage, key, bundles):
    """The stage holds the release before the running one already."""


def junk_channel(stage, key, bundles):
    (stage / "channel.json").write_text("[" * 100_000)


def other_product(stage, key, bundles):
    (stage / "channel.json").unlink()
    publish(stage, key, bundles[3], 3, model="steel")


def wrong_golden_scores(stage, key, bundles):
    publish(stage, key, make_bundle(stage / "wrong", golden_score=0.9), 3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (changed_byte, "model.onnx is damaged"),
        (other_whole_bundle, "model.onnx is damaged"),
        (missing_file, "golden.png is missing"),
        (wrong_key, "not trusted"),
        (edited_channel, "changed after it was signed"),
        (replayed_channel, "replay"),
        (junk_channel, "not a signed channel"),
        (other_product, "for the model 'steel'"),
        (wrong_golden_scores, "scores differ"),
    ],
)
def test_a_bad_update_leaves_the_station_on_its_model(tmp_path, fleet, key, bundles, spoil, cause):
    stage = shutil.copytree(fleet, tmp_path / "stage")
    publish(fleet, key, bundles[2], 2)
    spoil(stage, key, bundles)
    with running(tmp_path, Feed(), **FOLLOWING) as station:
        shutil.copytree(stage / "bundles", fleet / "bundles", dirs_exist_ok=True)
        (stage / "channel.json").replace(fleet / "channel.json")
        assert cause in until(lambda: station.faults.now().get("update"))
        station.judge(GOOD)
    assert [(e["bundle"], e["verdict"]) for e in logged(tmp_path)] == [
        (bundle_id(bundles[2]), "pass")
    ]
    version, fault = first_model(tmp_path)
    assert version == 2 and cause in fault


def test_a_mended_release_is_taken_and_old_bundles_are_cleared(tmp_path, fleet, key, bundles):
    with running(tmp_path, Feed(), **FOLLOWING) as station:
        changed_byte(stage := tmp_path / "stage", key, bundles)
        shutil.copytree(stage / "bundles", fleet / "bundles", dirs_exist_ok=True)
        (stage / "channel.json").replace(fleet / "channel.json")
        until(station.faults.now)
        for version in (3, 2):
            publish(fleet, key, bundles[version], version)
            until(lambda v=version: station.status.model.version == v and not station.faults.now())
    held = {folder.name for folder in (tmp_path / "state/bundles").iterdir()}
    assert held == {bundle_id(bundles[2]), bundle_id(bundles[3])}


def test_offline_a_station_starts_only_from_a_model_it_can_verify(tmp_path, fleet, bundles):
    assert first_model(tmp_path) == (1, None)
    fleet.rename(tmp_path / "away")
    assert first_model(tmp_path)[0] == 1
    with pytest.raises(FlawlineError, match="no model to start with"):
        first_model(tmp_path, release="another-product")
    with pytest.raises(FlawlineError, match="not trusted"):
        first_model(tmp_path, public_keys=[keygen(tmp_path / "other")])
    (tmp_path / "state/bundles" / bundle_id(bundles[1]) / "model.onnx").write_bytes(b"rot")
    with pytest.raises(FlawlineError, match="damaged"):
        first_model(tmp_path)
    (tmp_path / "away").rename(fleet)
    assert first_model(tmp_path) == (1, None)


def test_uploads_wait_while_the_releases_folder_is_not_there(tmp_path, fleet):
    first_model(tmp_path)
    fleet.rename(tmp_path / "away")
    with running(tmp_path, Feed(), **FOLLOWING | {"upload": True}) as station:
        station.judge(GOOD)
    assert not fleet.exists() and list((tmp_path / "state/uploads").iterdir())


def test_keys_can_be_rotated(tmp_path, fleet, bundles):
    both = ["release.key.pub", keygen(tmp_path / "new.key")]
    assert first_model(tmp_path, public_keys=both) == (1, None)
    publish(fleet, tmp_path / "new.key", bundles[1], 1)
    assert first_model(tmp_path, public_keys=both) == (1, None)
    shutil.rmtree(fleet)
    assert first_model(tmp_path, public_keys=both[1:])[0] == 1


def test_stations_follow_a_fleet_that_was_lost_and_made_again(tmp_path, fleet, key, bundles):
    publish(fleet, key, bundles[2], 2)
    first_model(tmp_path)
    shutil.rmtree(fleet)
    publish(fleet, key, bundles[3], 3)
    assert first_model(tmp_path) == (3, None)


def test_a_kill_at_any_step_of_a_swap_leaves_a_model_to_start_from(tmp_path, fleet, key, bundles):
    for version in (1, 2):
        publish(fleet, key, bundles[version], version)
        first_model(tmp_path)
    publish(fleet, key, bundles[3], 3)
    run(sys.executable, Path(__file__).with_name("killed_swaps.py"), "station.yaml", cwd=tmp_path)
    states = sorted(tmp_path.glob("killed-*"))
    fleet.rename(tmp_path / "away")
    versions = [first_model(tmp_path, state=state)[0] for state in states]
    assert len(states) > 15 and versions == sorted(versions) and set(versions) == {2, 3}
    (tmp_path / "away").rename(fleet)
    assert {first_model(tmp_path, state=state) for state in states} == {(3, None)}
