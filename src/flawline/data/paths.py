"""What the words in a path say. Paths here are strings, relative to a source, with `/`."""

import posixpath
import re
import unicodedata

from flawline.core.dataset import SplitName

MASK_FOLDERS = frozenset(
    {"ground_truth", "gt", "mask", "masks", "segmentationclass", "segmentationobject"}
)
ROLE_FOLDERS = MASK_FOLDERS | {
    *("image", "images", "img", "imgs", "jpegimages"),
    *("label", "labels", "annotation", "annotations", "ann", "xml", "xmls"),
}
"""Folders that say what kind of file they hold, not which parts."""

_SPLIT_WORDS: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLER_WORDS = ROLE_FOLDERS | {"obj", "data", "set", "instances", "coco"}


def steps(path: str) -> tuple[str, ...]:
    """Split a path from any system into names that compare as Windows and macOS compare them."""
    folded = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return tuple(step for step in folded.split("/") if step not in ("", ".", ".."))


def stem(path: str) -> str:
    return posixpath.splitext("".join(steps(path)[-1:]))[0]


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_jpeg(path: str) -> bool:
    return suffix(path) in (".jpg", ".jpeg")


def place(path: str) -> tuple[str, ...]:
    """Return a file's folders less the role folders: the same for an image and its label."""
    return tuple(folder for folder in steps(path)[:-1] if folder not in ROLE_FOLDERS)


def split_named(name: str) -> SplitName | None:
    """Return the split that `valid`, `train2017` or `obj_test_data` names; `test_rig` is none."""
    words = [w for w in re.findall(r"[^\W\d_]+", name.casefold()) if w not in _FILLER_WORDS]
    return _SPLIT_WORDS.get(words[0]) if len(words) == 1 else None


def split_of_folder(path: str) -> SplitName | None:
    """Return the split that the innermost folder to name one names."""
    return next(filter(None, map(split_named, reversed(steps(path)[:-1]))), None)
