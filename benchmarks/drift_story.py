"""The whole loop, in one new folder: a champion goes on a line, the line changes, and it recovers.

    python benchmarks/drift_story.py FOLDER [--small]

Each command is printed as a user would type it. The generator's truth stands in for the person who
checks the queue's labels, and counts the station's errors.
"""

import argparse
import json
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from flawline.cli import app
from flawline.core.dataset import MODEL_LABELLED
from flawline.core.yaml_file import read_yaml
from flawline.data.tablets import HEIGHT, WIDTH
from flawline.monitoring.prelabels import CVAT


@dataclass(frozen=True)
class Scale:
    change: str
    images: int
    shift: int
    """The frames in each of the station's three shifts."""
    tuning_epochs: int
    params: dict


FULL = Scale(
    "new-defect",
    images=800,
    shift=600,
    tuning_epochs=6,
    params={
        "train": {"epochs": 6},
        "export": {"precision": "fp32"},
        # So few parts cannot show more, least of all for the new class.
        "gate": {"max_escape_rate": 0.2, "margin": 0.05, "waive": ["class_recall", "robustness"]},
        "monitor": {"baseline_frames": 600},
    },
)
# Seconds of training learn little, so this line's new defect is a whole tablet of another colour,
# and its gate asks for next to nothing.
SMALL = Scale(
    "mix-up",
    images=100,
    shift=160,
    tuning_epochs=30,
    params={
        "train": {"epochs": 12, "imgsz": 160},
        "export": {"precision": "fp32"},
        "gate": {
            "min_map50": 0,
            "max_escape_rate": 1,
            "max_false_reject_rate": 0.3,
            "margin": 1,
            "waive": ["escape_rate", "false_reject_rate", "class_recall", "robustness"],
        },
        "monitor": {
            "baseline_frames": 80,
            "window_frames": 80,
            "min_frames": 80,
            "queue_size": 100,
        },
    },
)
STATION = """\
name: line-1
release: fleet
public_keys: [release.key.pub]
state: state
source: {{type: folder, path: {frames}/images}}
outputs: [{{type: log, path: verdicts.jsonl}}]
engine: onnxruntime
keep: {{per_hour: 600}}
"""


def flawline(command):
    print(f"\n$ flawline {command}", flush=True)
    app(shlex.split(command), standalone_mode=False)


def say(text):
    print(f"\n== {text}", flush=True)


def release_a_champion(name, sources, training=""):
    flawline(f"prepare {sources} --out {name}/dataset")
    flawline(f"train {name}/dataset --out {name}/trained {training}".strip())
    flawline(f"export {name}/trained --data {name}/dataset --out {name}/bundle")
    flawline(f"evaluate {name}/bundle --data {name}/dataset --out {name}/evidence")
    flawline(f"gate {name}/evidence --out {name}/decision")
    flawline(f"register {name}/bundle --evidence {name}/evidence --decision {name}/decision")
    flawline("promote")
    flawline("release --to fleet --key release.key")


def verdicts():
    return [json.loads(line) for line in Path("verdicts.jsonl").read_text().splitlines()]


def truth(verdict):
    """Return the generator's own labels of the frame that a verdict is on."""
    image = Path(verdict["source"])
    names = read_yaml(image.parents[1] / "data.yaml")["names"]
    for row in (image.parents[1] / "labels" / f"{image.stem}.txt").read_text().splitlines():
        number, x, y, width, height = map(float, row.split())
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        sides = (WIDTH, HEIGHT) * 2
        yield names[int(number)], [share * side for share, side in zip(corners, sides, strict=True)]


def run_a_shift(number, drift, scale):
    frames, start = f"shift-{number}", number * scale.shift
    flawline(f"sample {frames} --drift {drift} --images {scale.shift} --start {start}")
    Path("line-1.yaml").write_text(STATION.format(frames=frames))
    flawline("station line-1.yaml")
    shift = verdicts()[-scale.shift :]
    judged = [(next(truth(line))[0] == "good", line["verdict"] == "pass") for line in shift]
    escapes, false_rejects = judged.count((False, True)), judged.count((True, False))
    error_rate = (escapes + false_rejects) / len(shift)
    say(f"{error_rate:.1%} wrong: {escapes} bad parts passed, {false_rejects} good ones rejected")
    began = min(line["time"] for line in shift)
    return {"bundle": shift[-1]["bundle"], "start": began, "error_rate": error_rate}


def monitor(number, settings=""):
    flawline(f"monitor fleet --out drift-{number} {settings}".strip())
    drift = json.loads(Path(f"drift-{number}/drift.json").read_text())
    return {"drift": drift["drift"], "causes": drift["causes"]}


def check_labels(queue):
    """Do what a person does in CVAT, and then with its export."""
    by_sequence = {str(line["sequence"]): line for line in verdicts()}
    labels = ElementTree.parse(queue / CVAT)
    for image in labels.iterfind("image"):
        line = by_sequence[Path(image.get("name")).stem.rpartition("_")[2]]
        image[:] = []
        for label, corners in truth(line):
            box = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, corners), strict=True))
            ElementTree.SubElement(image, "box", box, label=label, source="manual")
    labels.write(queue / CVAT)
    (queue / MODEL_LABELLED).unlink()


def tell(scale):
    Path("params.yaml").write_text(json.dumps(scale.params, indent=2))
    say("A first champion goes on the line")
    flawline(f"sample sample --images {scale.images}")
    flawline("keygen release.key")
    release_a_champion("first", "sample")
    before = run_a_shift(1, "none", scale) | monitor(1)

    say(f"The line changes: {scale.change}")
    during = run_a_shift(2, scale.change, scale) | monitor(2)
    flawline("queue fleet --out queue")
    say("A person checks the queue's labels")
    check_labels(Path("queue"))
    tuning = f"--set train.init=champion --set train.epochs={scale.tuning_epochs}"
    release_a_champion("second", "sample queue", tuning)

    say("The station takes the new release")
    after = run_a_shift(3, scale.change, scale)
    # The picture still differs from the baseline's, and only a person can say that it may.
    is_meant = f"--set monitor.commissioned={after['start']}" if scale.change == "mix-up" else ""
    shifts = {"before": before, "during": during, "after": after | monitor(3, is_meant)}
    Path("story.json").write_text(json.dumps(shifts, indent=2))
    say("Wrong verdicts: " + ", ".join(f"{s['error_rate']:.1%} {k}" for k, s in shifts.items()))
    if not (during["drift"] and after["error_rate"] < during["error_rate"]):
        raise SystemExit("The line has not recovered.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="replaced, if it holds an earlier story")
    parser.add_argument("--small", action="store_true", help="less to learn")
    options = parser.parse_args()
    if (options.folder / ".story").exists():
        shutil.rmtree(options.folder)
    options.folder.mkdir(parents=True)
    (options.folder / ".story").touch()
    os.chdir(options.folder)
    # The story's champions and alarms must not reach a plant's real registry or people.
    for name in ("MLFLOW_TRACKING_URI", "FLAWLINE_WEBHOOK"):
        os.environ.pop(name, None)
    tell(SMALL if options.small else FULL)
