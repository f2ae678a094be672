import json
from pathlib import Path

import cv2
import numpy as np
from builders import frame

from flawline.core.images import read_image, write_image
from flawline.runtime.drawing import GREEN, RED, draw_verdict
from flawline.runtime.sources import frames_of
from flawline.runtime.verdict import Detection, Verdict


def record(path, frames, fps):
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), fps, (256, 256), False)
    for pixels in frames:
        video.write(np.kron(pixels, np.ones((4, 4), np.uint8)))
    video.release()


def verdict_shown(picture):
    _, green, red = picture[0].mean(axis=0)
    return "pass" if green > red else "reject"


def test_a_video_is_drawn_as_a_video_with_each_verdict_on_its_own_frame(flawline, bundle):
    for folder in ("a", "b"):
        Path(folder).mkdir()
    # More frames than the inspector judges one at a time.
    rejects = np.random.default_rng(0).random(50) < 0.5
    record("a/100%d é.avi", [frame(spot=80 * bad, mark=80) for bad in rejects], 12.5)
    record("b/100%d é.avi", [frame(spot=80)], 30)
    write_image(Path("b/part.v2.png"), frame(mark=80))
    Path("b/torn.mp4").write_bytes(b"torn")

    printed = flawline("inspect", bundle, "a", "b", "--json", "--draw", "drawn").out
    verdicts = [json.loads(line)["verdict"] for line in printed.splitlines()]
    assert [verdict == "reject" for verdict in verdicts] == [*rejects, True, False, True]
    first, second, still = sorted(Path("drawn").glob("0*"))
    assert [first.name, second.name, still.name] == [
        "000001-100%d é.mp4",
        "000002-100%d é.mp4",
        "000003-part.v2.jpg",
    ]
    drawn = [pixels for video in (first, second) for _, pixels in frames_of(video)]
    assert [verdict_shown(picture) for picture in [*drawn, read_image(still)]] == verdicts[:-1]
    assert cv2.VideoCapture(str(first)).get(cv2.CAP_PROP_FPS) == 12.5


def test_boxes_are_drawn_on_a_copy_in_their_class_colour():
    found = [Detection("fêlure", 0.9, [20, 40, 60, 80]), Detection("good", 0.8, [90, 40, 150, 80])]
    pixels = np.zeros((120, 200, 3), np.uint8)
    drawn = draw_verdict(pixels, Verdict(None, "reject", "defect", found, "", "", 0), ["good"])
    assert [tuple(drawn[60, x]) for x in (20, 40, 150)] == [RED, (0, 0, 0), GREEN]
    assert not pixels.any()
