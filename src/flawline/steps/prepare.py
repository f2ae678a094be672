"""Prepare: from folders of labelled images to a checked and split dataset."""

from collections.abc import Sequence
from pathlib import Path

from flawline.core.dataset import DatasetInfo
from flawline.core.errors import FlawlineError, list_faults
from flawline.core.output import output_folder, require_folders
from flawline.core.params import DataParams
from flawline.data.audit import Audit, make_audit, write_audit
from flawline.data.classes import fold, list_classes, unify_spelling
from flawline.data.coco_files import write_splits
from flawline.data.duplicates import drop_copies, mend_leaks
from flawline.data.examples import Example, gather
from flawline.data.findings import Findings, Kind
from flawline.data.groups import name_groups, name_parts
from flawline.data.parallel import map_on_cores
from flawline.data.pictures import IMAGES_FOLDER, reduce_to_8_bits, white_level_of
from flawline.data.split import complete_split, discard_unworkable_split


def prepare(sources: Sequence[Path], out: Path, params: DataParams) -> Audit:
    """Write the dataset to `out`. The sources are only read."""
    require_folders(sources)
    with output_folder(out, "prepare", {"data": params}, inputs=sources) as dataset:
        (dataset / IMAGES_FOLDER).mkdir()
        findings = Findings()
        found, declared = gather(sources, dataset, findings)
        unify_spelling(found, findings)
        good = {fold(name) for name in params.good_classes}
        labels = {box.label for example in found for box in example.boxes}
        if not (defects := {label for label in labels if fold(label) not in good}):
            raise _no_defects(sources, findings)

        discard_unworkable_split(found, defects, findings)
        examples = drop_copies(found, findings)
        name_parts(examples, dataset)
        examples = mend_leaks(examples, findings)
        discard_unworkable_split(examples, defects, findings)
        name_groups(examples, params.group_by, findings)
        given = {example.split for example in examples}
        complete_split(examples, defects, params)

        for dropped in set(found).difference(examples):
            (dataset / dropped.picture.file_name).unlink()
        classes = list_classes(examples, declared, findings)
        info = DatasetInfo(
            colour=any(example.picture.colour for example in examples),
            white_level=_reduce_deep_pictures(examples, dataset),
            good_classes=[name for name in classes if name not in defects],
        )
        splits = write_splits(dataset, examples, classes, info)
        audit = make_audit(examples, splits["train"], given, findings)
        write_audit(dataset, audit, examples)
    return audit


def _no_defects(sources: Sequence[Path], findings: Findings) -> FlawlineError:
    message = f"{', '.join(map(str, sources))}: no image has a defect box, so nothing can be learnt"
    lost = [
        f"{f.file}: {f.cause}" for f in findings.noted if f.kind in (Kind.LEFT_OUT, Kind.NO_IMAGE)
    ]
    return FlawlineError(list_faults(f"{message}; left out", lost) if lost else message)


def _reduce_deep_pictures(examples: Sequence[Example], dataset: Path) -> int | None:
    """Store the deep pictures with 8 bits, and return the white level that this took."""
    deep = [example for example in examples if example.picture.deep_peak is not None]
    white_level = white_level_of([example.picture for example in deep])
    reduced = map_on_cores(
        lambda example: reduce_to_8_bits(example.picture, dataset, white_level), deep, "8 bits"
    )
    for example, picture in zip(deep, reduced, strict=True):
        example.picture = picture
    return white_level
