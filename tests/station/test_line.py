"""One verdict for each frame, in order, and a reject whenever the station cannot tell."""

import random
import resource
import signal
import threading
import time

import numpy as np
import pytest
from station.rigs import (
    BAD,
    BAD_PNG,
    GOOD,
    GOOD_PNG,
    LOG,
    Feed,
    logged,
    process,
    running,
    until,
    write_config,
)

from flawline.core.errors import FlawlineError
from flawline.runtime.engine import OnnxRuntime
from flawline.runtime.inspector import Inspector
from flawline.station import line
from flawline.station.sources.base import Shot


def before_each_inspection(monkeypatch, action):
    inspect = Inspector.inspect

    def delayed(self, frame, source):
        action(source)
        return inspect(self, frame, source)

    monkeypatch.setattr(Inspector, "inspect", delayed)


def outcomes(folder):
    return [(entry["verdict"], entry["reason"]) for entry in logged(folder)]


def test_a_folder_is_judged_and_the_station_stops(flawline, tmp_path, bundle):
    config = write_config(tmp_path / "pc", bundle=bundle)
    for name, content in {"a.png": GOOD_PNG, "b.png": BAD_PNG, "notes.txt": b"x"}.items():
        (tmp_path / "pc/frames" / name).write_bytes(content)
    assert "1 passed, 1 rejected" in flawline("station", config).out
    flawline("station", config)
    lines = logged(tmp_path / "pc")
    assert [(e["sequence"], e["part_id"], e["verdict"]) for e in lines] == [
        (1, "a", "pass"),
        (2, "b", "reject"),
        (3, "a", "pass"),
        (4, "b", "reject"),
    ]
    assert lines[0]["station"] == "line-1"
    assert lines[0]["signals"] == Inspector.load(bundle, 1, "onnxruntime").inspect(GOOD).signals


@pytest.mark.parametrize("live", [False, True])
def test_verdicts_keep_their_order_whichever_finishes_first(tmp_path, bundle, monkeypatch, live):
    chance = random.Random(0)
    before_each_inspection(monkeypatch, lambda _: time.sleep(chance.random() / 500))
    bad = [chance.random() < 0.3 for _ in range(300)]
    with running(tmp_path, Feed(live), bundle=bundle, threads=4) as station:
        station.judge(*(Shot(str(n), BAD if is_bad else GOOD) for n, is_bad in enumerate(bad)))
    assert [(e["sequence"], e["source"], e["verdict"] == "reject") for e in logged(tmp_path)] == [
        (n + 1, str(n), is_bad) for n, is_bad in enumerate(bad)
    ]


def test_what_cannot_be_judged_is_rejected_with_its_cause(tmp_path, bundle, monkeypatch):
    (tmp_path / "cut.png").write_bytes(GOOD_PNG[:60])
    with running(tmp_path, Feed(), bundle=bundle) as station:
        station.judge(tmp_path / "cut.png", np.zeros_like(GOOD), np.full_like(GOOD, 255))
        with monkeypatch.context() as patch:
            patch.setattr(OnnxRuntime, "_run", lambda *_: 1 / 0)
            station.judge(GOOD)
        station.judge(GOOD)
    *rejects, last = outcomes(tmp_path)
    for (verdict, reason), cause in zip(
        rejects, ["decoded", "blank", "blank", "zero"], strict=True
    ):
        assert verdict == "reject" and cause in reason
    assert last[0] == "pass"


def test_a_hung_engine_still_gives_rejects_and_its_late_answer_is_dropped(
    tmp_path, bundle, monkeypatch
):
    freed = threading.Event()
    before_each_inspection(monkeypatch, lambda _: freed.wait())
    with running(tmp_path, Feed(), bundle=bundle, deadline_ms=50) as station:
        station.judge(*[GOOD] * 5)
        until(lambda: "pace" in station.faults.now())
        freed.set()
    assert outcomes(tmp_path) == [("reject", "cannot be judged: past the deadline of 50 ms")] * 5


def test_frames_that_find_no_room_are_rejected_in_their_place(tmp_path, bundle, monkeypatch):
    entered, freed, feed = threading.Event(), threading.Event(), Feed(live=True)
    before_each_inspection(monkeypatch, lambda _: (entered.set(), freed.wait()))
    monkeypatch.setattr(line, "MOST_WAITING_BYTES", GOOD.nbytes)
    with running(tmp_path, feed, bundle=bundle) as station:
        feed.put(GOOD)
        entered.wait()
        feed.put(*[GOOD] * 4, last := Shot("last", GOOD))
        until(lambda: last.fault)
        freed.set()
        until(lambda: station.status.frames == 6)
        station.judge(GOOD)
    dropped, passed = "cannot be judged: dropped in overload", "good part confirmed"
    assert [reason for _, reason in outcomes(tmp_path)] == [passed] * 3 + [dropped] * 3 + [passed]


def test_a_frame_that_has_waited_too_long_makes_way_for_the_next(tmp_path, bundle):
    with running(tmp_path, Feed(live=True), bundle=bundle, deadline_ms=200_000) as station:
        station.judge(Shot("old", GOOD, taken=time.monotonic() - 101), GOOD)
    assert outcomes(tmp_path) == [
        ("reject", "cannot be judged: dropped in overload"),
        ("pass", "good part confirmed"),
    ]


def test_a_full_disk_stops_no_verdict_and_tears_no_line(tmp_path, bundle):
    source = {"type": "folder", "path": "frames", "watch": True}
    outputs = [LOG, {"type": "log", "path": "/dev/full"}]
    config = write_config(tmp_path, bundle=bundle, source=source, outputs=outputs)
    (tmp_path / "frames/0.png").write_bytes(GOOD_PNG)
    log, output = tmp_path / "verdicts.jsonl", tmp_path / "output.txt"
    with process("station", config, cwd=tmp_path) as child:
        until(lambda: logged(tmp_path))
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
        for number in range(1, 20):
            (tmp_path / f"frames/{number}.png").write_bytes(GOOD_PNG)
        until(lambda: log.stat().st_size == 2000 and "too large" in output.read_text())
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        until(lambda: len(logged(tmp_path)) == 20)
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 0
    assert [entry["sequence"] for entry in logged(tmp_path)] == list(range(1, 21))
    assert "20 passed" in output.read_text()
    assert "Still at fault, log /dev/full: [Errno 28]" in output.read_text()


def test_no_sequence_number_is_used_again_after_a_power_cut(tmp_path, bundle):
    with running(tmp_path, Feed(), bundle=bundle) as station:
        station.judge(GOOD, GOOD)
        at_the_cut = (tmp_path / "state/sequence").read_bytes()
    (tmp_path / "state/sequence").write_bytes(at_the_cut)
    with running(tmp_path, Feed(), bundle=bundle) as station:
        station.judge(GOOD)
    first, second, third = (entry["sequence"] for entry in logged(tmp_path))
    assert first < second < third


def test_two_stations_cannot_share_a_state(tmp_path, bundle):
    with (
        running(tmp_path, Feed(), bundle=bundle),
        pytest.raises(FlawlineError, match="in use by another station"),
        running(tmp_path, Feed(), bundle=bundle),
    ):
        pass
