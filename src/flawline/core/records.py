"""Typed JSON and CSV files, and the hashes that tie one step's output to the next."""

import csv
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from flawline.core.errors import FlawlineError


class Record(BaseModel):
    """A JSON file that one step writes and a later one reads."""

    @classmethod
    def read(cls, path: Path, made_by: str) -> Self:
        """Read the file; `made_by` is the command to name if it is missing or damaged."""
        remedy = f"`flawline {made_by}` writes it"
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise FlawlineError(f"{path}: {error.strerror}; {remedy}") from error
        except ValidationError as error:
            fault = error.errors()[0]
            cause = " ".join([".".join(map(str, fault["loc"])), fault["msg"]]).strip()
            raise FlawlineError(f"{path} is damaged ({cause}); {remedy}") from error

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, str | float]]
) -> None:
    """Write a table in which no text can be taken for a spreadsheet's formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, columns)
        table.writeheader()
        table.writerows({key: _as_text(cell) for key, cell in row.items()} for row in rows)


def _as_text(cell: str | float) -> str | float:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def printable(text: str) -> str:
    """Return text that JSON can hold, even if it has a file's name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def short_hash(content: bytes) -> str:
    """Return the 16 hex digits by which images, datasets and bundles are known."""
    return hashlib.sha256(content).hexdigest()[:16]
