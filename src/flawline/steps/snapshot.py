"""Keeps a copy of the source folders inside the project, where DVC can version it."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from flawline.core.errors import FlawlineError
from flawline.core.images import visible_files
from flawline.core.output import RECEIPT, output_folder, refuse_overlap, require_folders
from flawline.core.progress import progress
from flawline.core.records import Record

ORIGINS = "origins.json"


class Origins(Record):
    """What `data.source` was, in the order of the numbered copies."""

    sources: list[Path]


def snapshot(sources: Sequence[Path], out: Path) -> tuple[int, bool]:
    """Copy each source to `out/1`, `out/2`, ...; return the file count and if anything changed.

    Unchanged files are not read or written again, so that DVC need not hash them again.
    """
    require_folders(sources)
    refuse_overlap(out, sources)
    originals = {
        Path(str(number), path.relative_to(source)): path
        for number, source in enumerate(sources, 1)
        for path in visible_files(source)
    }
    if not originals:
        raise FlawlineError(f"{', '.join(map(str, sources))}: the folder is empty")
    held = {path.relative_to(out) for path in visible_files(out)} if out.is_dir() else set()
    same = {name for name in held & originals.keys() if filecmp.cmp(originals[name], out / name)}
    origins = Origins(sources=list(sources))
    whole = same == originals.keys() and held - same == {Path(RECEIPT), Path(ORIGINS)}
    if whole and Origins.read(out / ORIGINS, "snapshot") == origins:
        return len(originals), False
    with output_folder(out, "snapshot") as folder:
        origins.write(folder / ORIGINS)
        for name, original in progress(originals.items(), "copying", unit="file"):
            copy = folder / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name in same:
                copy.hardlink_to(out / name)
            else:
                # Not the mode: a read-only copy could not be replaced.
                shutil.copyfile(original, copy)
                stat = original.stat()
                os.utime(copy, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    return len(originals), True
