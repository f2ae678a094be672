import gzip
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import page_in_chromium
from builders import contents, frame, free_port
from monitoring.logs import dim, lines, pictures, text, write
from servers import s3_server

from flawline.core.dataset import SPLITS, read_split
from flawline.core.errors import FlawlineError
from flawline.core.images import encode_image, write_image
from flawline.core.params import MonitorParams
from flawline.core.records import short_hash
from flawline.fleet import uploads
from flawline.fleet.storage import open_storage
from flawline.monitoring import report
from flawline.registry.store import Store
from flawline.steps.monitor import monitor
from flawline.steps.queue import queue

PARAMS = MonitorParams()


@pytest.fixture
def brief(monkeypatch):
    """Leaves out the report's slow detail."""
    monkeypatch.setattr(report, "MOST_IN_DETAIL", 0)


def plain(count, **options):
    return lines(count, [{"exposure": 50}], **options)


def send(place, verdicts, kept=(), beat_s_ago=None, **beat):
    """Upload as a station does."""
    storage, name = open_storage(place), verdicts[0]["station"]
    log = uploads.upload_key(name, "logs", uploads.stamp(verdicts[-1]) + ".jsonl.gz")
    storage.put(log, gzip.compress(text(verdicts)))
    for line in kept:
        pixels = np.random.default_rng(line["sequence"]).integers(0, 255, (32, 64), np.uint8)
        for file, content in uploads.kept_files(
            line, "random", encode_image(pixels, ".png")
        ).items():
            storage.put(uploads.upload_key(name, "kept", file), content)
    if beat_s_ago is not None:
        usual = dict.fromkeys(
            ("version", "frames", "rejects", "frames_per_second", "reject_rate"), 0
        )
        usual |= {"flawline": "0", "bundle": "first", "engine": "", "running": True, "faults": {}}
        time = datetime.now(UTC) - timedelta(seconds=beat_s_ago)
        heartbeat = uploads.Heartbeat(station=name, time=time, every_s=600, **usual | beat)
        storage.put(uploads.heartbeat_key(name), heartbeat.model_dump_json().encode())


def test_an_alarm_is_reported_offline_and_logged(flawline, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    before = lines(300, station=name)
    after = lines(200, pictures("none", dim), start=300, station=name)
    send("before", before, kept=before[::50])
    send("after", after, kept=after[::50])
    printed = flawline("monitor", "after", "--reference", "before", "--out", "drift").out
    drift = json.loads(Path("drift/drift.json").read_text())
    assert (drift["drift"], drift["causes"]) == (True, ["camera"])
    assert drift["reasons"][0] in printed
    assert "do not retrain" in printed

    client = Store(tmp_path, "flawline").client
    (run,) = client.search_runs([client.get_experiment_by_name("flawline-monitor").experiment_id])
    assert run.data.metrics["alarms.camera"] == 1
    assert "report.html" in [file.path for file in client.list_artifacts(run.info.run_id)]

    with page_in_chromium(Path("drift/report.html")) as page:
        assert name in page.inner_text(".card")
        assert page.locator(".gallery image").count() == 8
        assert page.locator(".chart").count() == len(report.TRENDS)
        page.click("text=by Evidently")
        page.wait_for_selector("text=bright level")
        assert page.requests == [Path("drift/evidently-1.html").resolve().as_uri()]
        assert not page.errors


def test_each_station_in_a_bucket_answers_for_itself(tmp_path, monkeypatch, brief):
    with s3_server(tmp_path / "s3") as s3:
        for key, value in s3.env.items():
            monkeypatch.setenv(key, value)
        url = f"s3://{s3.bucket}/fleet"
        # Steady at a rate that would be an alarm for any other.
        send(url, plain(400, station="steady", kinds={("crack", "crack"): 0.3}), beat_s_ago=1)
        send(url, plain(400, station="silent"), beat_s_ago=3600)
        send(url, plain(400, station="stopped"), beat_s_ago=3600, running=False)
        send(url, plain(10, station="new"), beat_s_ago=1)
        send(url, plain(400, station="blind"), beat_s_ago=1, faults={"source": "no camera"})
        worse = plain(200, start=200, station="worse", kinds={("crack", "crack"): 0.3})
        send(url, plain(200, station="worse") + worse, kept=worse[:5], beat_s_ago=1)
        drift = monitor([url], tmp_path / "drift", PARAMS)
        assert queue([url], tmp_path / "queue", PARAMS).frames == 5
    assert {s.station: s.causes or s.drift for s in drift.stations} == {
        "steady": False,
        "silent": ["silent"],
        "stopped": False,
        "new": None,
        "blind": ["camera"],
        "worse": ["process"],
    }
    assert (drift.drift, len(drift.reasons)) == (True, 3)


def test_without_heartbeats_a_station_is_silent_if_the_others_went_on(tmp_path, brief):
    old = write(tmp_path / "logs/a.jsonl", plain(200, station="a"))
    assert monitor([old], tmp_path / "drift", PARAMS).drift is False
    write(tmp_path / "logs/b.jsonl", plain(200, station="b", start=3600))
    (reason,) = monitor([str(tmp_path / "logs")], tmp_path / "drift", PARAMS).reasons
    assert reason.startswith("a: silent station")


@pytest.mark.parametrize("count", [0, 1, 3])
def test_next_to_nothing_is_null(tmp_path, count):
    log = write(tmp_path / "log.jsonl", lines(count))
    for reference in ([], [log], [write(tmp_path / "empty.jsonl", [])]):
        monitor([log], tmp_path / "drift", PARAMS, reference=reference)
        drift = json.loads((tmp_path / "drift/drift.json").read_text())
        assert drift["drift"] is None
        assert "too few frames" in drift["reasons"][0]


def test_a_missing_log_is_bad_input(flawline):
    assert "absent.jsonl" in flawline("monitor", "absent.jsonl", "--out", "drift", code=2).err
    assert "release.to" in flawline("queue", "--out", "queue", code=2).err
    assert not list(Path().iterdir())


def test_the_webhook_hears_alarms_only_and_its_address_stays_secret(tmp_path, monkeypatch, brief):
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    quiet = write(tmp_path / "quiet.jsonl", plain(200, station="<!channel>"))
    bad = plain(200, start=200, station="<!channel>", kinds={("crack", "crack"): 0.5})
    logs, out = [quiet, write(tmp_path / "bad.jsonl", bad)], tmp_path / "drift"
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("FLAWLINE_WEBHOOK", f"http://127.0.0.1:{server.server_port}/secret")
        monitor([quiet], out, PARAMS)
        monitor(logs, out, PARAMS)
        server.shutdown()
    (post,) = posts
    assert post["causes"] == ["process"]
    assert "&lt;!channel&gt;: process alarm" in post["text"]

    monkeypatch.setenv("FLAWLINE_WEBHOOK", f"http://127.0.0.1:{free_port()}/secret")
    with pytest.raises(FlawlineError, match="not delivered") as raised:
        monitor(logs, tmp_path / "again", PARAMS)
    assert json.loads((tmp_path / "again/drift.json").read_text())["drift"] is True
    assert "/secret" not in str(raised.value) + str(contents(out))


def test_the_queue_takes_the_strange_and_varied_of_the_current_bundle(tmp_path):
    old = plain(50, station="a", bundle="old", kinds={("stain", None): 0.5})
    usual = plain(300, start=50, station="a", kinds={})
    chips = plain(40, start=350, station="a", kinds={("chip", None): 1})
    stains = plain(2, start=390, station="a", kinds={("stain", "good"): 1})
    verdicts = old + usual + chips + stains
    send(tmp_path / "fleet", verdicts, kept=old[::5] + usual[::3] + chips + stains)
    queued = queue([str(tmp_path / "fleet")], tmp_path / "queue", MonitorParams(queue_size=6))
    assert (queued.frames, queued.candidates) == (6, 142)
    by_time = {uploads.stamp(line)[:19]: line["source"].split("-")[0] for line in verdicts}
    picked = [by_time[path.name.split("_")[1]] for path in (tmp_path / "queue/images").iterdir()]
    assert {"chip", "stain"} <= set(picked)
    assert picked.count("good") <= 1


def test_a_queue_enters_training_only_once_checked(flawline, bundle):
    Path("frames").mkdir()
    for number in range(30):
        noise = np.random.default_rng(number).integers(0, 9, (64, 64), np.uint8)
        write_image(Path(f"frames/{number}.png"), frame(spot=60, cell=divmod(number, 6)) + noise)
    Path("log.jsonl").write_text(flawline("inspect", bundle, "frames", "--json").out)
    Path("frames/0.png").unlink()
    for _ in range(2):
        assert "29 of 29" in flawline("queue", "log.jsonl", "--out", "queue").out

    marked = json.loads(Path("queue/model-labelled.json").read_text())["images"]
    name = next(name for name in marked if name.startswith("8_"))
    assert marked[name] == {
        "hash": short_hash(Path("frames/8.png").read_bytes()),
        "boxes": [{"label": "spot", "box": [8, 16, 16, 24]}],
    }
    tasks = json.loads(Path("queue/label-studio.json").read_text())
    (task,) = (task for task in tasks if task["data"]["image"].endswith(f"images/{name}"))
    value = task["predictions"][0]["result"][0]["value"]
    assert [value[key] for key in ("x", "y", "width", "height")] == [12.5, 25, 12.5, 12.5]
    assert "no person has checked" in flawline("prepare", "queue", "--out", "data", code=2).err

    labels = ElementTree.parse("queue/annotations.xml")
    labels.find(f"image[@name='{name}']/box").attrib |= {"xbr": "20", "source": "manual"}
    labels.write("queue/annotations.xml")
    assert "a person's labels" in flawline("queue", "log.jsonl", "--out", "queue", code=2).err
    Path("queue/model-labelled.json").unlink()
    flawline("prepare", "queue", "--out", "data")
    boxes = [note.bbox for split in SPLITS for note in read_split(Path("data"), split).annotations]
    assert [8, 16, 12, 8] in [list(box) for box in boxes]


def test_with_no_kept_frames_nothing_is_queued(flawline):
    log = write(Path("log.jsonl"), plain(5, station="a"))
    assert "Nothing to queue" in flawline("queue", log, "--out", "queue").out
    assert not Path("queue").exists()
