"""Reads every frame that stations kept, as the layout in `fleet.uploads` promises them."""

import json
from pathlib import Path
from types import SimpleNamespace

from flawline.fleet import uploads
from flawline.fleet.storage import open_storage


def find_kept(place):
    storage = open_storage(uploads.kept_folder(place) if Path(place).is_file() else place)
    kept, keys = {}, storage.keys()
    for key in keys:
        if key.endswith(uploads.FRAME_SUFFIX):
            line_key = key.removesuffix(uploads.FRAME_SUFFIX) + uploads.LINE_SUFFIX
            if line_key in keys:
                line = json.loads(storage.get(line_key))
                found = SimpleNamespace(line=line, png=storage.get(key))
                kept[line["station"], uploads.stamp(line)] = found
    return [kept[name] for name in sorted(kept)]
