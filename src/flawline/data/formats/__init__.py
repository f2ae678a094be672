"""One module for each label format. Each has `read`, which takes the files that it knows."""

from flawline.core.output import RECEIPT
from flawline.data import paths
from flawline.data.findings import Kind
from flawline.data.formats import coco, cvat, labelme, masks, queue, voc, yolo
from flawline.data.source import Source

_READERS = (coco.read, labelme.read, queue.read, voc.read, cvat.read, yolo.read)
_LABEL_SUFFIXES = (".txt", ".xml", ".json", ".csv")


def read_labels(source: Source) -> None:
    """Fill `source.sheets` from every format in the folder."""
    queue.refuse_unchecked(source)
    drawn = masks.set_aside(source)
    for read in _READERS:
        read(source)
    masks.read(source, drawn)


def account_for_the_rest(source: Source) -> None:
    """Make sure that no image passes as a good part while its labels lie unread."""
    unread = [file for file in source.unclaimed(*_LABEL_SUFFIXES) if file != RECEIPT]
    for file in unread:
        source.note(Kind.IGNORED, file, "not a label file")
    for files, why in (
        (unread, "is in no format that flawline reads"),
        (source.orphans, "lies among the labels of another folder"),
    ):
        for file in files:
            for image in source.index.called(paths.stem(file)):
                if image not in source.sheets:
                    source.fault(file, f"seems to label {image}, but {why}")
