"""One source folder: its files, and what the readers have made of them so far."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from flawline.core.errors import FlawlineError
from flawline.core.images import IMAGE_SUFFIXES, visible_names
from flawline.core.records import printable
from flawline.core.yaml_file import read_yaml
from flawline.data import paths
from flawline.data.findings import Findings, Kind, LabelError
from flawline.data.labels import Sheet
from flawline.data.matching import ImageIndex


class Source:
    """Files are known by their path below `root`; `prefix` tells several sources apart."""

    def __init__(self, root: Path, findings: Findings, prefix: str = "") -> None:
        self.root = root
        self.findings = findings
        self.prefix = prefix
        suffixes = {file: paths.suffix(file) for file in _list_files(root)}
        self.images = [file for file, suffix in suffixes.items() if suffix in IMAGE_SUFFIXES]
        if not self.images:
            raise FlawlineError(f"{root}: no images here ({', '.join(sorted(IMAGE_SUFFIXES))})")
        self.sheets: dict[str, list[Sheet]] = defaultdict(list)
        """By image."""
        self.orphans: list[str] = []
        """Label files that are named after no image in their place."""
        self.class_order: list[str] = []
        self._unclaimed = {
            f: suffix for f, suffix in suffixes.items() if suffix not in IMAGE_SUFFIXES
        }

    @cached_property
    def index(self) -> ImageIndex:
        """First used once the masks are out of `images`."""
        return ImageIndex(self.images)

    @cached_property
    def descriptions(self) -> dict[str, dict[Any, Any]]:
        """The content of `data.yaml` and its like, by file."""
        found = {}
        for file in self.unclaimed(".yaml", ".yml"):
            try:
                content = read_yaml(self.root / file)
            except FlawlineError as error:
                self.findings.faults.append(str(error))
                continue
            if isinstance(content, dict) and content.keys() & {"names", "train"}:
                found[file] = content
                self.claim(file)
        return found

    def unclaimed(self, *suffixes: str) -> list[str]:
        return [file for file, suffix in self._unclaimed.items() if suffix in suffixes]

    def claim(self, file: str) -> None:
        """Mark a file as understood, so that no later reader tries it."""
        self._unclaimed.pop(file, None)

    @contextmanager
    def reading(self, file: str) -> Iterator[Path]:
        """Yield a file's full path, and file a `LabelError` as its fault, to go on to the next."""
        try:
            yield self.root / file
        except LabelError as error:
            self.claim(file)
            self.fault(file, str(error))

    def add_sidecars(self, sheets: list[Sheet]) -> None:
        """Add sheets that are named after their images, as `a.txt` is after `a.jpg`."""
        owners = self.index.owners([sheet.file for sheet in sheets])
        for sheet in sheets:
            self.claim(sheet.file)
            with self.reading(sheet.file):
                if image := self.sole(owners[sheet.file], sheet.file):
                    self.sheets[image].append(sheet)
                else:
                    self.orphans.append(sheet.file)

    def add_named(self, written_path: str, sheet: Sheet) -> None:
        """Add a sheet from a file that covers many images and gives each one's path."""
        self.claim(sheet.file)
        images = self.index.named(written_path, sheet.file, sheet.split)
        if image := self.sole(images, sheet.file, written_path):
            self.sheets[image].append(sheet)

    def sole(self, images: list[str], file: str, wanted: str = "its image") -> str | None:
        """Return the one image that a label in `file` fits, or note that there is none."""
        if len(images) > 1:
            raise LabelError(f"{wanted} could be {images[0]} or {images[1]}; rename or remove one")
        if not images:
            self.note(Kind.NO_IMAGE, file, f"{wanted} is not in the folder")
        return images[0] if images else None

    def shown(self, file: str) -> str:
        return printable(self.prefix + file)

    def note(self, kind: Kind, file: str, cause: str) -> None:
        self.findings.note(kind, self.shown(file), printable(cause))

    def fault(self, file: str, cause: str) -> None:
        self.findings.fault(printable(str(self.root / file)), printable(cause))


def _list_files(root: Path) -> list[str]:
    try:
        return list(visible_names(root))
    except OSError as error:
        raise FlawlineError(f"{error.filename}: {error.strerror}") from error
