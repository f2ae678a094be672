import os
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from builders import contents, free_port
from station.rigs import BAD, BAD_PNG, GOOD, GOOD_PNG, logged, running, until

from flawline.core.images import encode_image
from flawline.station.sources import base
from flawline.station.sources.genicam import missed_between
from flawline.station.sources.gentl import to_frame

WATCHED = {"type": "folder", "path": "frames", "watch": True, "patience_s": 120}


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "frames").mkdir()
    return tmp_path / "frames"


def verdicts(folder):
    return [(entry.get("part_id"), entry["verdict"]) for entry in logged(folder)]


def test_a_watched_file_that_is_still_being_written_is_waited_for(tmp_path, frames, bundle):
    with running(tmp_path, bundle=bundle, source=WATCHED) as station:
        (frames / "slow.png").write_bytes(GOOD_PNG[:60])
        (frames / "quick.png").write_bytes(BAD_PNG)
        until(lambda: station.status.frames)
        with (frames / "slow.png").open("ab") as file:
            file.write(GOOD_PNG[60:])
        until(lambda: station.status.frames == 2)
    assert verdicts(tmp_path) == [("quick", "reject"), ("slow", "pass")]


def test_a_folder_that_is_judged_once_waits_too(tmp_path, frames, bundle):
    (frames / "a.png").write_bytes(BAD_PNG)
    (frames / "b.png").write_bytes(GOOD_PNG[:60])
    with running(tmp_path, bundle=bundle, source=WATCHED | {"watch": False}) as station:
        until(lambda: station.status.frames)
        time.sleep(0.2)
        (frames / "b.png").write_bytes(GOOD_PNG)
        station.line.wait()
    assert verdicts(tmp_path) == [("a", "reject"), ("b", "pass")]


@pytest.mark.parametrize("watch", [False, True])
def test_a_file_that_never_becomes_whole_is_rejected(tmp_path, frames, bundle, watch):
    (frames / "cut.png").write_bytes(GOOD_PNG[:60])
    with running(tmp_path, bundle=bundle, source=WATCHED | {"watch": watch, "patience_s": 0.2}):
        until(lambda: logged(tmp_path))
    (entry,) = logged(tmp_path)
    assert entry["verdict"] == "reject" and "cannot be decoded" in entry["reason"]


def test_each_version_of_a_watched_file_is_judged_once_across_restarts(tmp_path, frames, bundle):
    for name in ("kept", "replaced"):
        (frames / f"{name}.png").write_bytes(GOOD_PNG)
    with running(tmp_path, bundle=bundle, source=WATCHED) as station:
        until(lambda: station.status.frames == 2)
    (frames / "replaced.png").write_bytes(BAD_PNG)
    (frames / "backdated.png").write_bytes(GOOD_PNG)
    os.utime(frames / "backdated.png", (0, 0))
    before = contents(frames)
    with running(tmp_path, bundle=bundle, source=WATCHED) as station:
        until(lambda: station.status.frames >= 2)
    assert verdicts(tmp_path)[2:] == [("backdated", "pass"), ("replaced", "reject")]
    assert contents(frames) == before


def test_a_watched_folder_that_vanishes_is_reported_and_found_again(tmp_path, frames, bundle):
    source = WATCHED | {"part_id": r"lot(\d+)"}
    with running(tmp_path, bundle=bundle, source=source) as station:
        shutil.rmtree(frames)
        until(lambda: not station.status.ready)
        frames.mkdir()
        (frames / "top-lot77.png").write_bytes(GOOD_PNG)
        until(lambda: station.status.frames)
        assert station.status.ready
    assert verdicts(tmp_path) == [("77", "pass")]


def test_a_video_gets_a_verdict_for_each_frame(tmp_path, frames, bundle):
    video = cv2.VideoWriter(
        str(frames / "clip.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, GOOD.shape, isColor=False
    )
    for pixels in (GOOD, BAD, GOOD):
        video.write(pixels)
    video.release()
    with running(tmp_path, bundle=bundle, source={"type": "video", "path": "frames/clip.avi"}) as s:
        s.line.wait()
    assert [verdict for _, verdict in verdicts(tmp_path)] == ["pass", "reject", "pass"]


@contextmanager
def network_camera(port):
    """A camera that streams Motion JPEG on loopback."""
    jpeg, unplugged = encode_image(BAD, ".jpg"), threading.Event()
    part = b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg) + jpeg

    class Stream(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=f")
            self.end_headers()
            with suppress(OSError):
                while not unplugged.wait(0.02):
                    self.wfile.write(part + b"\r\n")

    with HTTPServer(("127.0.0.1", port), Stream) as camera:
        threading.Thread(target=camera.serve_forever, args=(0.05,)).start()
        try:
            yield
        finally:
            unplugged.set()
            camera.shutdown()


def test_a_lost_camera_is_reported_and_retried_and_its_password_kept(
    tmp_path, bundle, monkeypatch, capfd
):
    monkeypatch.setattr(base, "RECONNECT_S", 0.05)
    port = free_port()
    source = {"type": "camera", "device": f"http://admin:hunter2@127.0.0.1:{port}/live?k=hunter2"}
    with running(tmp_path, bundle=bundle, source=source) as station:
        for _ in range(2):
            fault = until(lambda: "lost" in (f := station.faults.now().get("source", "")) and f)
            assert not station.status.ready
            seen = station.status.frames
            with network_camera(port):
                until(lambda seen=seen: station.status.frames > seen + 3 and station.status.ready)
    assert {entry["reason"] for entry in logged(tmp_path)} == {"defect: spot"}
    assert "hunter2" not in f"{fault} {logged(tmp_path)} {capfd.readouterr()}"


def test_a_pylon_camera_is_set_up_and_read(tmp_path, frames, bundle, monkeypatch):
    pytest.importorskip("pypylon", reason="needs pypylon for its camera emulator")
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    (frames / "1.png").write_bytes(GOOD_PNG)
    (frames / "2.png").write_bytes(BAD_PNG)
    features = {"Width": 64, "Height": 64, "TestImageSelector": "Off", "ImageFileMode": "On"}
    features |= {"ImageFilename": frames, "AcquisitionFrameRateEnable": True}
    source = {"type": "genicam", "transport": "emulator"}
    for pixel_format in ("Mono8", "RGB8Packed"):
        (tmp_path / "verdicts.jsonl").unlink(missing_ok=True)
        own = source | {"features": features | {"PixelFormat": pixel_format}}
        with running(tmp_path, bundle=bundle, source=own) as station:
            until(lambda: station.status.frames >= 4)
        reasons = {entry["reason"] for entry in logged(tmp_path)}
        assert reasons == {"good part confirmed", "defect: spot"}
    for wrong, cause in [({"serial": "7"}, "set `serial`"), ({"features": {"Gian": 1}}, "Gian")]:
        with running(tmp_path, bundle=bundle, source=source | wrong) as station:
            until(lambda cause=cause: cause in station.faults.now()["source"])


def test_a_gentl_camera_is_set_up_and_read(tmp_path, bundle, caplog):
    genicam = pytest.importorskip("genicam", reason="needs harvesters for its camera simulator")
    source = {"type": "genicam", "producer": Path(genicam.__file__).with_name("viky.cti")}
    # At two frames a second, the camera is silent for longer than a fetch waits.
    source |= {"serial": 0, "features": {"AcquisitionFrameRate": 2, "PixelFormat": "Mono8"}}
    with running(tmp_path, bundle=bundle, source=source) as station:
        until(lambda: station.status.frames >= 3)
    assert [entry["source"] for entry in logged(tmp_path)[:3]] == [
        f"camera 0#{n}" for n in range(3)
    ]
    assert all(entry["signals"]["exposure"] > 0 for entry in logged(tmp_path))
    assert [record for record in caplog.messages if "lost" in record] == []


@pytest.mark.parametrize(
    ("pixel_format", "tile"),
    [
        ("BGR8", [[[10, 20, 30]]]),
        ("RGB8Packed", [[[30, 20, 10]]]),
        ("RGBa8", [[[30, 20, 10, 255]]]),
        ("BayerRG8", [[[30], [20]], [[20], [10]]]),
        ("BayerGR8", [[[20], [30]], [[10], [20]]]),
        ("BayerGB8", [[[20], [10]], [[30], [20]]]),
        ("BayerBG8", [[[10], [20]], [[20], [30]]]),
    ],
)
def test_a_cameras_colours_come_out_as_bgr(pixel_format, tile):
    pixels = np.tile(np.array(tile, np.uint8), (4, 6, 1))
    frame = to_frame(pixels.ravel(), pixel_format, pixels.shape[1], pixels.shape[0])
    assert (frame == [10, 20, 30]).all() and not np.shares_memory(frame, pixels)


@pytest.mark.parametrize(
    ("last", "now", "missed"),
    [(None, 9, 0), (4, 5, 0), (4, 7, 2), (65535, 1, 0), (65534, 2, 2), (500, 1, 0), (3, 3, 0)],
)
def test_frames_that_a_camera_lost_are_counted(last, now, missed):
    assert missed_between(last, now) == missed
