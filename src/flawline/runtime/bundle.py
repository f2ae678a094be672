"""A bundle: the model and all that decides a verdict, under one id that covers every byte."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from flawline.core.errors import BundleError
from flawline.core.paths import is_folder
from flawline.core.records import Record, short_hash
from flawline.runtime.blank import Featureless
from flawline.runtime.letterbox import Letterbox

FORMAT = 2
MANIFEST = "manifest.json"
MODEL = "model.onnx"
SEEN = "seen.txt"

Precision = Literal["fp32", "int8"]


class Thresholds(BaseModel, frozen=True):
    defect: float
    """A defect that scores this or more rejects the part."""
    confirm: float | None
    """A good class must score this or more for a pass; None if the model has no good class."""


class GoldenFrame(BaseModel):
    """A frame, and the best score of each class that the model gave it at export."""

    file: str
    scores: list[float]


class Lineage(BaseModel):
    run_id: str
    data_hash: str
    commit: str | None
    flawline: str


class Manifest(Record):
    format: int = FORMAT
    id: str = ""
    model: str
    classes: list[str]
    good_classes: list[str]
    input: Letterbox
    strides: list[int] = [8, 16, 32]
    """The spacing of each level's anchors, in the order of the model's outputs."""
    white_level: int | None
    min_contrast: float
    """A frame with less contrast than this is blank."""
    featureless: Featureless | None = None
    precision: Precision
    thresholds: Thresholds
    golden: list[GoldenFrame]
    lineage: Lineage
    files: dict[str, str] = {}
    """The hash of each file that the id covers."""


@dataclass(frozen=True)
class Bundle:
    """A verified bundle. Its files are held in memory, so what was checked is what runs."""

    folder: Path
    manifest: Manifest
    files: dict[str, bytes]

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read a bundle, raising `BundleError` unless every file matches the id."""
        if not is_folder(folder):
            raise BundleError(f"{folder}: no such folder; `flawline export` makes a bundle")
        manifest = _parse_manifest(folder / MANIFEST)
        files = {name: _read(folder / name) for name in manifest.files}
        for name, content in files.items():
            if short_hash(content) != manifest.files[name]:
                raise BundleError(f"{folder / name} is damaged: its hash is not the manifest's")
        return cls(folder, manifest, files)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest, files: dict[str, bytes]) -> Self:
        """Write the files, and a manifest whose id covers them."""
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        hashes = {name: short_hash(content) for name, content in files.items()}
        manifest = manifest.model_copy(update={"files": hashes})
        manifest.id = _identify(manifest.model_dump(mode="json"))
        manifest.write(folder / MANIFEST)
        return cls.open(folder)

    @property
    def seen(self) -> set[str]:
        """The hashes of the images that the model was trained or tuned on."""
        return set(self.files[SEEN].decode().split())


def _identify(stored: dict[str, Any]) -> str:
    # From the stored keys, not the class's, so that a field added later changes no old id.
    return short_hash(json.dumps({**stored, "id": ""}, sort_keys=True).encode())


def _parse_manifest(path: Path) -> Manifest:
    try:
        stored = json.loads(_read(path))
        if stored["format"] > FORMAT:
            raise BundleError(f"{path} has format {stored['format']}; upgrade flawline to read it")
        manifest = Manifest.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is damaged: it is not a bundle's manifest") from error
    if _identify(stored) != manifest.id:
        raise BundleError(f"{path} is damaged or was edited: it no longer matches its id")
    return manifest


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BundleError(f"{path}: {error.strerror}; this is not a whole bundle") from error
