import random
import stat
from contextlib import suppress
from pathlib import Path

import pytest
from builders import contents, run
from station.rigs import publish

from flawline.core.errors import FlawlineError
from flawline.fleet.channel import Canary, ChannelError, Release, SignedChannel
from flawline.fleet.keys import read_private_key, read_public_key
from flawline.fleet.publish import Publisher
from flawline.fleet.storage import ConflictError, Folder
from flawline.runtime.bundle import Bundle
from flawline.steps.keygen import keygen

RELEASE = Release(version=1, bundle="ab", files={})


@pytest.fixture
def fleet(tmp_path):
    return tmp_path / "fleet"


@pytest.mark.parametrize("name", ["release.key", "keys/odd [1]*"])
def test_a_private_key_is_its_owners_alone_and_never_replaced(flawline, tmp_path, name):
    run("git", "init", cwd=tmp_path)
    Path(".gitignore").write_text("no-newline")
    flawline("keygen", name)
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600
    seen = run("git", "ls-files", "--others", "--exclude-standard", cwd=tmp_path).splitlines()
    assert name not in seen and f"{name}.pub" in seen
    before = Path(name).read_bytes()
    assert "exists" in flawline("keygen", name, code=2).err
    assert Path(name).read_bytes() == before


def test_no_changed_byte_gives_another_channel(fleet, key, bundles):
    channel, trusted = publish(fleet, key, bundles[1], 1), [read_public_key(Path(f"{key}.pub"))]
    content, chance = (fleet / "channel.json").read_bytes(), random.Random(0)
    assert SignedChannel.parse(content).verified(trusted) == channel
    for position in range(len(content)):
        changed = bytearray(content)
        changed[position] ^= 1 << chance.randrange(8)
        with suppress(ChannelError):
            assert SignedChannel.parse(bytes(changed)).verified(trusted) == channel


@pytest.mark.parametrize("name", ["../model.onnx", "/etc/x", "a/../../b", "a\\b", "a\n"])
def test_a_release_cannot_name_a_file_outside_its_bundle(name):
    with pytest.raises(ValueError, match="pattern"):
        Release(version=1, bundle="ab", files={name: {"sha256": "", "size": 0}})


def test_a_canary_is_the_share_asked_for_and_only_grows_with_it():
    names, chosen = [f"line-{number}" for number in range(10)], set()
    for percent, count in [(1, 1), (20, 2), (25, 3), (70, 7)]:
        canary = Canary.among(random.sample(names, 10), RELEASE, percent)
        assert chosen < (chosen := set(filter(canary.includes, names)))
        assert len(chosen) == count
    strangers = [Canary.among([], RELEASE, 20).includes(f"new-{n}") for n in range(2000)]
    assert 0.17 < sum(strangers) / 2000 < 0.23


def test_releasing_again_changes_nothing_but_mends_damage(fleet, key, bundles):
    publish(fleet, key, bundles[1], 1)
    channel, before = publish(fleet, key, bundles[2], 2, percent=10), contents(fleet)
    (fleet / channel.canary.release.key("model.onnx")).write_bytes(b"rot")
    assert publish(fleet, key, bundles[2], 2, percent=10) == channel
    assert contents(fleet) == before
    assert Bundle.open(fleet / channel.stable.key()).files == Bundle.open(bundles[1]).files


def test_a_canary_needs_a_release_to_stand_beside_and_never_undoes_one(fleet, key, bundles):
    assert publish(fleet, key, bundles[1], 1, percent=10).canary is None
    publish(fleet, key, bundles[2], 2, percent=10)
    replaced = publish(fleet, key, bundles[3], 3, percent=10)
    assert (replaced.stable.version, replaced.canary.release.version) == (1, 3)
    finished = publish(fleet, key, bundles[3], 3)
    assert (finished.stable.version, finished.canary) == (3, None)
    assert publish(fleet, key, bundles[3], 3, percent=10) == finished


def test_a_canary_does_not_sign_what_another_key_put_there(fleet, key, bundles, tmp_path):
    keygen(tmp_path / "other")
    publish(fleet, tmp_path / "other", bundles[1], 1)
    with pytest.raises(FlawlineError, match="not signed by this key"):
        publish(fleet, key, bundles[2], 2, percent=10)


def test_two_models_cannot_share_a_place(fleet, key, bundles):
    publish(fleet, key, bundles[1], 1, model="tablets")
    with pytest.raises(FlawlineError, match="'tablets'"):
        publish(fleet, key, bundles[2], 1, model="steel")


def test_a_release_that_was_overtaken_is_not_written(fleet, key, bundles):
    slow = Publisher(Folder(fleet), read_private_key(key), "flawline")
    newer = publish(fleet, key, bundles[2], 2)
    with pytest.raises(ConflictError):
        slow.publish(Bundle.open(bundles[1]), 1, None)
    assert SignedChannel.parse((fleet / "channel.json").read_bytes()).unverified() == newer
