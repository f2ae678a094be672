"""One small interface over a folder or an `s3://bucket/prefix`. Keys have `/` between parts."""

import hashlib
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from flawline.core.errors import FlawlineError
from flawline.core.images import visible_files
from flawline.core.paths import is_folder

MOST_BYTES = 2**30


class StorageError(FlawlineError):
    """A bucket or folder that cannot be reached, or refuses."""


class ConflictError(StorageError):
    """Someone else wrote the key first."""


@dataclass(frozen=True)
class Stored:
    content: bytes
    tag: str
    """What `put_if` needs in order to replace this very content."""


class Storage(ABC):
    """Each write is whole or absent. Each method raises `StorageError` if the place is down."""

    url: str

    @abstractmethod
    def keys(self, folder: str = "") -> list[str]:
        """Return the keys at any depth below a folder, sorted."""

    @abstractmethod
    def folders(self, folder: str) -> list[str]:
        """Return the names of the folders directly in a folder, sorted."""

    @abstractmethod
    def find(self, key: str, most_bytes: int = MOST_BYTES) -> Stored | None:
        """Return what a key holds, or None if there is no such key."""

    @abstractmethod
    def put(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def put_if(self, key: str, content: bytes, tag: str | None) -> None:
        """Write if the key still has this tag, or with None is absent; else `ConflictError`."""

    def get(self, key: str, most_bytes: int = MOST_BYTES) -> bytes:
        if stored := self.find(key, most_bytes):
            return stored.content
        raise StorageError(f"{self.address(key)} is missing")

    def address(self, key: str) -> str:
        return f"{self.url}/{key}".rstrip("/")

    def _check_size(self, key: str, size: int, most_bytes: int) -> None:
        if size > most_bytes:
            raise StorageError(f"{self.address(key)} has over the {most_bytes:,} bytes expected")


class Folder(Storage):
    def __init__(self, root: Path) -> None:
        self.root, self.url = root, str(root)

    def keys(self, folder: str = "") -> list[str]:
        with self._faults(folder):
            files = visible_files(path) if is_folder(path := self.root / folder) else []
            return sorted(file.relative_to(self.root).as_posix() for file in files)

    def folders(self, folder: str) -> list[str]:
        with self._faults(folder):
            return sorted(path.name for path in (self.root / folder).glob("[!.]*/"))

    def find(self, key: str, most_bytes: int = MOST_BYTES) -> Stored | None:
        with self._faults(key):
            try:
                self._check_size(key, (self.root / key).stat().st_size, most_bytes)
                content = (self.root / key).read_bytes()
            except FileNotFoundError:
                return None
        return Stored(content, hashlib.sha256(content).hexdigest())

    def put(self, key: str, content: bytes) -> None:
        path = self.root / key
        scratch = path.with_name(f".{secrets.token_hex(4)}.partial")
        with self._faults(key):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with scratch.open("wb") as file:
                    file.write(content)
                    file.flush()
                    # Or a power cut could leave the new name on an empty file.
                    os.fsync(file.fileno())
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)

    def put_if(self, key: str, content: bytes, tag: str | None) -> None:
        with self._faults(key), FileLock(self.root / ".lock"):
            stored = self.find(key)
            if tag != (stored.tag if stored else None):
                raise ConflictError(f"{self.address(key)} was changed by someone else")
            self.put(key, content)

    @contextmanager
    def _faults(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"{self.address(key)}: {error.strerror}") from error


def is_url(place: str | Path) -> bool:
    return "://" in str(place)


def open_storage(place: str | Path) -> Storage:
    """Open a folder or an `s3://` URL. Nothing is read or made until it is used."""
    if not is_url(place):
        return Folder(Path(place).expanduser())
    from flawline.fleet.bucket import Bucket  # boto3 is slow to import

    return Bucket(str(place))
