"""Earlier versions wrote `format-N/`, and every later one must open them. Never remake them."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from kept_frames import find_kept
from station.rigs import BAD, Feed, logged, running

from flawline.core.errors import FlawlineError
from flawline.core.images import decode_image
from flawline.fleet.uploads import find_logs


@pytest.fixture(params=["format-1", "format-2"])
def old(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "old")


@pytest.mark.parametrize("gone", ["state", "fleet"])
def test_a_station_starts_from_an_old_release_or_an_old_state(old, gone):
    shutil.rmtree(old / gone)
    with running(old, Feed(), release="fleet", public_keys=["signer.pub"]) as station:
        station.judge(BAD)
    assert (station.status.model.version, logged(old)[-1]["reason"]) == (1, "defect: spot")


@pytest.mark.parametrize("place", ["verdicts.jsonl", "fleet"])
def test_old_logs_and_kept_frames_are_found(old, place):
    lines = [json.loads(line) for log in find_logs(old / place) for line in log.lines()]
    assert [(line["sequence"], line["verdict"]) for line in lines] == [(1, "pass"), (2, "reject")]
    (kept,) = find_kept(old / place)
    assert kept.line == lines[1] | {"kept": "reject"}
    assert (decode_image(kept.png) == BAD).all()


def test_a_log_cut_short_is_named(old):
    (log,) = find_logs(old / "fleet")
    Path(str(log)).write_bytes(Path(str(log)).read_bytes()[:-20])
    with pytest.raises(FlawlineError, match=r"jsonl\.gz is damaged"):
        list(log.lines())


def test_fleet_tells_each_stations_state(flawline, old):
    stations = old / "fleet/stations"
    beat = json.loads((stations / "line-1/heartbeat.json").read_text())
    now = {"running": True, "time": datetime.now(UTC).isoformat()}
    others = {
        "ok": now,
        "behind": now | {"bundle": "0" * 16, "version": None},
        "fault": now | {"faults": {"source": "lost\x1b[2J\nok  ok"}},
        "silent": {"running": True, "time": "2020-01-01T00:00:00Z"},
        "junk": {"time": "never"},
    }
    for name, changes in others.items():
        (stations / name).mkdir()
        (stations / name / "heartbeat.json").write_text(
            json.dumps(beat | changes | {"station": name})
        )
    found = json.loads(flawline("fleet", "--to", old / "fleet", "--json").out)["stations"]
    assert {member["station"]: member["state"] for member in found} == {
        "line-1": "stopped",
        **{name: name for name in ("ok", "behind", "fault", "silent")},
    }
    table = flawline("fleet", "--set", f"release.to={old / 'fleet'}")
    assert "fault, source: lost [2J ok  ok\n" in table.out
    assert "(1 due)" in table.out and "50.0%" in table.out and "days ago" in table.out
    assert "junk/heartbeat.json is damaged" in table.err
    assert "no release and no station" in flawline("fleet", "--to", "nowhere", code=2).err
