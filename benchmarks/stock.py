"""Stock Ultralytics as its users run it, but with nothing downloaded. The benchmarks share this."""

import json
import os
import tempfile
from pathlib import Path

import flawline  # switches telemetry off

os.environ |= {"YOLO_CONFIG_DIR": tempfile.mkdtemp(), "NNCF_CI": "1"}

import flawline.models  # noqa: F401  (lets torch use every core)
from flawline.core.dataset import SPLITS, read_split


def load_yolo(*arguments, **options):
    from ultralytics import YOLO, settings
    from ultralytics.utils import USER_CONFIG_DIR

    settings.update(sync=False, mlflow=False, dvc=False, tensorboard=False)
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it is downloaded; nothing here draws
    return YOLO(*arguments, **options)


def as_yolo_data(dataset: Path, out: Path) -> Path:
    """Lay a prepared dataset out for Ultralytics, and return its `data.yaml`."""
    for name in SPLITS:
        split = read_split(dataset, name)
        images, labels = out / "images" / name, out / "labels" / name
        images.mkdir(parents=True)
        labels.mkdir(parents=True)
        for item in split.labelled():
            source = (dataset / item.image.file_name).resolve()
            (images / source.name).write_bytes(source.read_bytes())
            corners = item.xyxy.reshape(-1, 2, 2) / (item.image.width, item.image.height)
            rows = [
                " ".join(map(str, [label, *(low + high) / 2, *(high - low)]))
                for label, (low, high) in zip(item.classes, corners, strict=True)
            ]
            (labels / f"{source.stem}.txt").write_text("\n".join(rows))
    folders = {name: f"images/{name}" for name in SPLITS}
    (out / "data.yaml").write_text(
        json.dumps({"path": str(out), **folders, "names": split.classes})
    )
    return out / "data.yaml"
