"""Asks what lies at a path. Unlike `Path`'s methods, never takes "may not look" for "nothing"."""

from pathlib import Path


def exists(path: Path) -> bool:
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def is_file(path: Path) -> bool:
    return exists(path) and path.is_file()


def is_folder(path: Path) -> bool:
    return exists(path) and path.is_dir()
