"""What `prepare` has to tell the user: findings go into the audit, faults stop the run."""

from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel

from flawline.core.errors import FlawlineError, list_faults


class Kind(StrEnum):
    """The kinds of finding, gravest first."""

    MODEL_LABELLED = "model-labelled image"
    SPLIT_REMADE = "split remade"
    SPLIT_WEAK = "gap in the split"
    LEAK = "leak mended"
    LABELS_DISAGREE = "duplicate whose labels disagree"
    NO_LABEL = "no label file"
    LEFT_OUT = "image left out"
    NO_IMAGE = "label with no image"
    DUPLICATE = "duplicate dropped"
    BOX_MENDED = "box mended"
    CLASS_NAME = "class name"
    DARK = "dark after mapping to 8 bits"
    IGNORED = "ignored"


class Finding(BaseModel, frozen=True):
    kind: Kind
    file: str
    cause: str


class LabelError(FlawlineError):
    """Why a label file cannot be understood. Whoever catches it adds the file's name."""


@dataclass
class Findings:
    noted: list[Finding] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def note(self, kind: Kind, file: str, cause: str) -> None:
        self.noted.append(Finding(kind=kind, file=file, cause=cause))

    def fault(self, file: str, cause: str) -> None:
        self.faults.append(f"{file}: {cause}")

    def stop_on_faults(self) -> None:
        if self.faults:
            faults = list(dict.fromkeys(self.faults))
            raise FlawlineError(list_faults("cannot understand the labels", faults))
