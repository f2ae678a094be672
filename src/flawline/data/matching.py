"""Finds the image that a label file means. Each answer lists all images that fit equally well."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from posixpath import dirname

from flawline.core.dataset import SplitName
from flawline.data import paths


class ImageIndex:
    def __init__(self, images: Iterable[str]) -> None:
        # Every tail of every path, with and without its suffix, so that look-ups need no search.
        self._by_tail: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_place: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for image in images:
            *folders, name = paths.steps(image)
            place = paths.place(image)
            for last in (name, paths.stem(image)):
                self._by_place[*place, last].append(image)
                for start in range(len(folders) + 1):
                    self._by_tail[*folders[start:], last].append(image)

    def called(self, name: str) -> list[str]:
        """Return the images, in any folder, whose folded name or stem is `name`."""
        return self._by_tail.get((name,), [])

    def named(self, written_path: str, file: str, split: SplitName | None = None) -> list[str]:
        """Return the images meant by a path in `file`, perhaps written on another computer."""
        if not (steps := paths.steps(written_path)):
            return []
        for last in (steps[-1], paths.stem(written_path)):  # the images may have been converted
            if beside := self._by_tail.get((*paths.steps(file)[:-1], *steps[:-1], last)):
                return _likeliest(beside, written_path, file, split)
            for start in range(len(steps)):
                if found := self._by_tail.get((*steps[start:-1], last)):
                    return _likeliest(found, written_path, file, split)
        return []

    def owners(
        self, files: Sequence[str], stem: Callable[[str], str] = paths.stem
    ) -> dict[str, list[str]]:
        """Return for each file the images that it is named after.

        A folder that mirrors a folder of images speaks only of those, so a label left over in
        `labels/train` never lands on a namesake in `images/val`.
        """
        owners = {file: self._by_place.get((*paths.place(file), stem(file)), []) for file in files}
        mirrors = {dirname(file) for file, images in owners.items() if images}
        taken = {image for images in owners.values() for image in images}
        for file in files:
            if dirname(file) not in mirrors:
                owners[file] = [image for image in self.called(stem(file)) if image not in taken]
            owners[file] = _likeliest(owners[file], file, file, paths.split_of_folder(file))
        return owners


def _likeliest(images: list[str], spelt: str, file: str, split: SplitName | None) -> list[str]:
    if len(images) < 2:
        return images
    folders = set(paths.steps(file)[:-1])
    spelt_name = spelt.replace("\\", "/").rpartition("/")[2]

    def fit(image: str) -> tuple[bool, int, bool]:
        return (
            split is not None and paths.split_of_folder(image) == split,
            -len(folders.symmetric_difference(paths.steps(image)[:-1])),
            # Tells `A.jpg` from `a.jpg`, where a folder holds both.
            image.rpartition("/")[2].rpartition(".")[0] == spelt_name.rpartition(".")[0],
        )

    fits = [fit(image) for image in images]
    best = max(fits)
    return [image for image, its_fit in zip(images, fits, strict=True) if its_fit == best]
