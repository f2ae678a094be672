from pathlib import Path

import pytest

from flawline.fleet.channel import SignedChannel
from flawline.registry.store import Store


def released():
    channel = SignedChannel.parse(Path("fleet/channel.json").read_bytes()).unverified()
    return channel.stable.version, channel.canary and channel.canary.release.version


def test_with_nothing_to_release_only_the_flow_goes_on(flawline, key):
    for options, cause in [([], "release.to is not set"), (["--to", "fleet"], "no champion")]:
        assert cause in flawline("release", *options, code=2).err
        assert cause in flawline("release", *options, "--if-any").out
    assert not Path("fleet").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--canary", "0"], "--canary 0"),
        (["--canary", "nan"], "--canary nan"),
        (["--set", "release.canary=101"], "release.canary"),
        (["--key", "release.key.pub"], "not an Ed25519 private key"),
        (["--key", "lost.key"], "lost.key: No such file"),
    ],
)
def test_bad_options_are_refused(flawline, key, options, cause):
    assert cause in flawline("release", "--to", "fleet", *options, code=2).err


def test_the_channel_follows_the_champion_unless_it_was_set_by_hand(flawline, key, crown):
    Path("params.yaml").write_text("release: {to: fleet, canary: 10}")
    crown(1)
    flawline("release")
    crown(2)
    assert "now has version 2 for 10%" in flawline("release").out
    assert "already has" in flawline("release").out
    assert released() == (1, 2)
    flawline("release", "--canary", 100)
    assert released() == (2, None)
    flawline("rollback")
    assert released() == (1, None)
    Store(Path.cwd(), "flawline").client.set_registered_model_alias("flawline", "champion", "2")
    assert "not released" in flawline("release", code=2).err
    assert released() == (1, None)
