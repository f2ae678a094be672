"""Settles the list of classes, and one spelling for each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from flawline.core.records import printable
from flawline.data.examples import Example
from flawline.data.findings import Findings, Kind


def fold(name: str) -> str:
    """Return what all spellings of a class have in common."""
    return _tidy(name).casefold()


def unify_spelling(examples: Sequence[Example], findings: Findings) -> None:
    """Give every box the commonest spelling of its class."""
    uses = Counter(_tidy(box.label) for example in examples for box in example.boxes)
    usual: dict[str, str] = {}
    for name, _ in uses.most_common():
        usual.setdefault(fold(name), name)
    for example in examples:
        for index, box in enumerate(example.boxes):
            if box.label != (name := usual[fold(box.label)]):
                cause = f"{box.label!r} was read as {name!r}"
                findings.note(Kind.CLASS_NAME, example.shown, cause)
                example.boxes[index] = box._replace(label=name)
        example.boxes = list(dict.fromkeys(example.boxes))


def list_classes(
    examples: Sequence[Example], declared: Sequence[str], findings: Findings
) -> list[str]:
    """Return the classes that have boxes: in the declared order, then by name or number."""
    used = {fold(name): name for name in {box.label for e in examples for box in e.boxes}}
    names = {fold(name): _tidy(name) for name in declared}
    for unused in (name for key, name in names.items() if key not in used):
        findings.note(Kind.CLASS_NAME, ".", f"{unused!r} has no box, so is no class of the dataset")
    others = sorted(used.keys() - names, key=lambda key: key.zfill(9) if key.isdigit() else key)
    return [used[key] for key in [*names, *others] if key in used]


def _tidy(name: str) -> str:
    # Neither XML nor every database behind MLflow can hold a control character.
    plain = re.sub(r"[\x00-\x1f\x7f]", " ", printable(name))
    return " ".join(unicodedata.normalize("NFC", plain).split())
