"""One revision of a project's git repository, and the files that DVC keeps for it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from botocore.exceptions import BotoCoreError, ClientError
from dvc.exceptions import DvcException
from dvc.repo import Repo

from flawline.core.errors import FlawlineError
from flawline.core.params.kubeflow import refuse_login

# Git reads the login from the environment itself, so that no command line or file holds it.
LOGIN = (
    r"""!f() { printf 'username=%s\npassword=%s\n' "${GIT_USERNAME:-git}" "$GIT_PASSWORD"; };f"""
)


class Checkout:
    def __init__(self, scratch: Path, url: str, revision: str) -> None:
        self.folder, self._cache = scratch / "project", scratch / "cache"
        self.name = f"{url} at {revision}"
        self.folder.mkdir()
        self._git("init")
        login = ["-c", f"credential.helper={LOGIN}"] if os.environ.get("GIT_PASSWORD") else []
        source = str(Path(url).resolve()) if Path(url).is_dir() else url
        self._git(*login, "fetch", "--depth=1", "--", source, revision)
        self._git("checkout", "FETCH_HEAD")
        self.commit = self._git("rev-parse", "HEAD")

    def get(self, path: Path) -> Path | None:
        """Return a file or folder of this revision, or None if neither git nor DVC has it."""
        wanted = Path(os.path.normpath(self.folder / path))
        if not wanted.is_relative_to(self.folder):
            return None
        try:
            parts = [
                p for p in self._tracked if p.is_relative_to(wanted) or wanted.is_relative_to(p)
            ]
            if missing := [str(part) for part in parts if not part.exists()]:
                with self._dvc() as project:
                    project.pull(missing)
        except (DvcException, BotoCoreError, ClientError, OSError) as error:
            raise FlawlineError(
                f"{self.name}: DVC cannot pull {path}: {str(error).strip()}\n"
                "Was `dvc push` run, and do the S3 keys fit?"
            ) from error
        return wanted if wanted.exists() else None

    @cached_property
    def _tracked(self) -> list[Path]:
        if not (self.folder / ".dvc").is_dir():
            return []
        with self._dvc() as project:
            return [Path(out.fs_path) for out in project.index.outs if out.hash_info]

    def _dvc(self) -> Repo:
        cache = {"dir": str(self._cache), "type": "hardlink,copy"}
        return Repo(str(self.folder), config={"cache": cache})

    def _git(self, *arguments: str) -> str:
        result = subprocess.run(
            ["git", *arguments],
            cwd=self.folder,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            raise FlawlineError(f"{self.name} cannot be fetched: {result.stderr.strip()}")
        return result.stdout.strip()


@contextmanager
def checkout(url: str, revision: str) -> Iterator[Checkout]:
    """`revision` is a branch, a tag or a commit's full hash."""
    try:
        refuse_login("the repository's URL", url)
    except ValueError as error:
        raise FlawlineError(str(error)) from error
    with TemporaryDirectory() as scratch:
        yield Checkout(Path(scratch).resolve(), url, revision)
