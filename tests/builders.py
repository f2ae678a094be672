"""Small made-to-order inputs. The model here is written by hand, so its answers are known."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from flawline.cli import main
from flawline.core.dataset import SPLITS, Split
from flawline.core.images import write_image
from flawline.core.records import short_hash
from flawline.runtime.bundle import Bundle, GoldenFrame, Lineage, Manifest, Thresholds
from flawline.runtime.letterbox import Letterbox

SIDE, CELL = 64, 8
CLASSES = ["spot", "good"]
ON_PATH = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


class Flawline:
    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def __call__(self, *arguments, code=0):
        self._monkeypatch.setattr(sys, "argv", ["flawline", *map(str, arguments)])
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self._capsys.readouterr()
        assert stop.value.code == code, out + err
        return SimpleNamespace(out=out, err=err)


def run(*command, cwd, env=None):
    """Run a program of this environment, which must succeed, and return all that it printed."""
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=ON_PATH | (env or {}), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(command, port, cwd, env=None, stop_signal=signal.SIGKILL):
    """Run a server on loopback, in a process group of its own, until the block ends."""
    with (cwd / "server.log").open("w") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=ON_PATH | (env or {}),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, (cwd / "server.log").read_text()
            time.sleep(0.2)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, stop_signal)
        process.wait()


def frame(spot=0, mark=0, cell=(2, 3)):
    """Return a grainy grey frame. A cell `spot` lighter is a spot; one `mark` darker says good."""
    pixels = np.tile(np.array([[122, 134], [134, 122]]), (SIDE // 2, SIDE // 2))
    column, row = cell
    pixels[row * CELL : (row + 1) * CELL, column * CELL : (column + 1) * CELL] += spot
    pixels[-CELL:, -CELL:] -= mark
    return pixels.astype(np.uint8)


def toy_model(gain=1.0):
    """Each cell is an anchor. It scores 0.01 as a spot for each level over 128, as good under."""
    cells = (SIDE // CELL) ** 2
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        toy (uint8[1,{SIDE},{SIDE},1] frame) => (float[{cells},4] boxes, float[{cells},2] scores) {{
            pixels = Cast<to=1>(frame)
            planar = Transpose<perm=[0,3,1,2]>(pixels)
            means = AveragePool<kernel_shape=[{CELL},{CELL}], strides=[{CELL},{CELL}]>(planar)
            column = Flatten<axis=4>(means)
            centred = Sub(column, middle)
            signed = Mul(centred, slopes)
            scores = Relu(signed)
            boxes = Identity(corners)
        }}""")
    y, x = np.mgrid[:SIDE:CELL, :SIDE:CELL].reshape(2, -1)
    constants = {
        "middle": [128],
        "slopes": [0.01 * gain, -0.01],
        "corners": np.column_stack([x, y, x + CELL, y + CELL]),
    }
    model.graph.initializer.extend(
        numpy_helper.from_array(np.array(value, np.float32), name)
        for name, value in constants.items()
    )
    return model.SerializeToString()


def make_bundle(folder, *, gain=1.0, seen=(), golden_score=None, tiling=None, **changes):
    folder.mkdir(exist_ok=True)
    write_image(folder / "golden.png", frame(spot=50, mark=80))
    manifest = Manifest(
        model="toy",
        classes=CLASSES,
        good_classes=["good"],
        input=Letterbox(width=SIDE, height=SIDE, channels=1, tiling=tiling),
        white_level=None,
        min_contrast=2,
        precision="fp32",
        thresholds=Thresholds(defect=0.3, confirm=0.5),
        golden=[GoldenFrame(file="golden.png", scores=[golden_score or 0.5 * gain, 0.8])],
        lineage=Lineage(run_id="0" * 32, data_hash="data", commit=None, flawline="0"),
    )
    files = {
        "model.onnx": toy_model(gain),
        "seen.txt": "\n".join(seen).encode(),
        "golden.png": (folder / "golden.png").read_bytes(),
    }
    Bundle.seal(folder, manifest.model_copy(update=changes), files)
    return folder


def make_split(boxes, classes=CLASSES, parts=None, size_wh=(SIDE, SIDE), name="test"):
    """`boxes` holds, for each image, a list of (class index, x, y, width, height)."""
    parts = parts or range(len(boxes))
    images = [
        {
            "id": number,
            "file_name": f"images/{name}-{number}.png",
            "width": size_wh[0],
            "height": size_wh[1],
            "source": f"{name}-{number}.png",
            "group": str(part),
            "part": str(part),
            "hash": short_hash(f"{name}-{number}".encode()),
        }
        for number, part in enumerate(parts, 1)
    ]
    rows = [(number, box) for number, own in enumerate(boxes, 1) for box in own]
    return Split(
        info={"colour": False, "good_classes": [c for c in classes if c == "good"]},
        images=images,
        annotations=[
            {
                "id": i,
                "image_id": image,
                "category_id": b[0] + 1,
                "bbox": b[1:],
                "area": b[3] * b[4],
            }
            for i, (image, b) in enumerate(rows, 1)
        ],
        categories=[{"id": i, "name": label} for i, label in enumerate(classes, 1)],
    )


def make_dataset(folder, parts=80, classes=CLASSES):
    """Every other part has a spot, of contrast 60; the rest have the good mark."""
    (folder / "images").mkdir(parents=True)
    cells = [(index % 7, index % 5) for index in range(parts)]
    boxes = [
        [(0, x * CELL, y * CELL, CELL, CELL) if index % 2 else (1, 56, 56, CELL, CELL)]
        for index, (x, y) in enumerate(cells)
    ]
    for name in SPLITS:
        split = make_split(boxes, classes, name=name)
        split.write(folder / f"{name}.json")
        for index, image in enumerate(split.images):
            pixels = frame(spot=60, cell=cells[index]) if index % 2 else frame(mark=80)
            write_image(folder / image.file_name, pixels)
    return folder
