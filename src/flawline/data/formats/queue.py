"""The files beside the frames in a folder from `flawline queue`. None of them holds labels."""

from posixpath import dirname
from typing import Any

from flawline.core.dataset import MODEL_LABELLED
from flawline.core.errors import FlawlineError
from flawline.data import paths
from flawline.data.documents import read_json
from flawline.data.findings import LabelError
from flawline.data.source import Source


def refuse_unchecked(source: Source) -> None:
    for file in source.unclaimed(".json"):
        if paths.steps(file)[-1] == MODEL_LABELLED:
            raise FlawlineError(
                f"{source.root / dirname(file)}: a model made these labels, "
                "and no person has checked them. To go on:\n"
                "  1. Check every image in CVAT or Label Studio, those with no box too.\n"
                "  2. Put the export (CVAT for images, or COCO) in the folder, "
                "in place of annotations.xml.\n"
                f"  3. Delete {source.root / file}."
            )


def read(source: Source) -> None:
    """Pass over Label Studio's tasks, unless a person's work would be lost with them."""
    for file in source.unclaimed(".json"):
        with source.reading(file) as path:
            tasks = read_json(path)
            if isinstance(tasks, list) and tasks and all(map(_is_task, tasks)):
                source.claim(file)
                if any(task.get("annotations") for task in tasks):
                    raise LabelError("is Label Studio's own JSON; replace it with a COCO export")


def _is_task(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("data"), dict)
