"""The split that a source's owner made: in `data.yaml`, in lists, or in names of folders."""

from collections import defaultdict
from collections.abc import Iterator
from posixpath import dirname

from flawline.core.dataset import SPLITS, SplitName
from flawline.data import paths
from flawline.data.documents import read_lines
from flawline.data.findings import Kind
from flawline.data.source import Source

Placings = Iterator[tuple[str, SplitName]]


def given_split(source: Source) -> dict[str, SplitName]:
    """Return the split of every image, or of none if the source holds nothing out."""
    given: dict[str, SplitName] = {}
    twice = set()
    # Each way of saying it overrules those before it.
    for placings in (_by_folder, _by_label_file, _by_list, _by_description):
        splits: dict[str, set[SplitName]] = defaultdict(set)
        for image, split in placings(source):
            splits[image].add(split)
        for image, its_splits in splits.items():
            *dropped, given[image] = sorted(its_splits, key=SPLITS.index)
            if "train" in dropped:
                twice.add(image)
    if (sides := set(given.values())) <= {"train"}:
        return {}
    for image in source.images:
        if image not in given:
            source.note(Kind.SPLIT_WEAK, image, "in none of the given splits, so put in train")
        elif image in twice and given[image] != "train" and "train" in sides:
            source.note(Kind.LEAK, image, f"listed in train too; kept in {given[image]} alone")
    return {image: given.get(image, "train") for image in source.images}


def _by_folder(source: Source) -> Placings:
    for image in source.images:
        if split := paths.split_of_folder(image):
            yield image, split


def _by_label_file(source: Source) -> Placings:
    for image, sheets in source.sheets.items():
        for sheet in sheets:
            if split := sheet.split or paths.split_of_folder(sheet.file):
                yield image, split


def _by_list(source: Source) -> Placings:
    """Darknet's `train.txt`, and Pascal VOC's `ImageSets/Main/train.txt`."""
    lists = {f: paths.split_named(paths.stem(f)) for f in source.unclaimed(".txt")}
    for file, split in lists.items():
        folders = paths.steps(file)[:-1]
        if "imagesets" in folders:
            source.claim(file)
        if split and ("imagesets" not in folders or folders[-1] in ("main", "imagesets")):
            yield from _listed(source, file, split)


def _listed(source: Source, file: str, split: SplitName) -> Placings:
    source.claim(file)
    with source.reading(file) as path:
        for line in filter(None, read_lines(path)):
            if image := source.sole(source.index.named(line, file, split), file, line):
                yield image, split


def _by_description(source: Source) -> Placings:
    for file, description in source.descriptions.items():
        for key, entries in description.items():
            if not (split := paths.split_named(str(key))) or not entries:
                continue
            for entry in map(str, entries if isinstance(entries, list) else [entries]):
                if paths.suffix(entry) == ".txt":
                    for listing in source.unclaimed(".txt"):
                        if paths.stem(listing) == paths.stem(entry):
                            yield from _listed(source, listing, split)
                elif images := _below(source, entry, file):
                    yield from ((image, split) for image in images)
                else:
                    source.note(Kind.IGNORED, file, f"`{key}: {entry}` names no folder of images")


def _below(source: Source, written_folder: str, file: str) -> list[str]:
    """Return the images in a folder whose path may begin on another computer."""
    home, steps = paths.steps(dirname(file)), paths.steps(written_folder)
    # A bare `images` at the end of a longer path could be anyone's.
    tails = [steps[n:] for n in range(len(steps)) if not n or set(steps[n:]) - paths.ROLE_FOLDERS]
    for folder in [(*base, *tail) for tail in tails for base in dict.fromkeys([home, ()])]:
        if images := [i for i in source.images if paths.steps(i)[: len(folder)] == folder]:
            return images
    return []
