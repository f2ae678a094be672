"""The papers' experiments, each as a list of variants. Reading it takes no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flawline.core.errors import FlawlineError
from flawline.core.params import ModelParams
from flawline.evaluation import published
from flawline.evaluation.published import Table

# Neither paper gives these, so they stay the user's.
OPEN_KEYS = {"nwd_constant", "nwd_units"}


@dataclass(frozen=True)
class Variant:
    name: str
    """Lower-case letters, digits and hyphens, so that it can name a folder or a pod."""
    title: str
    settings: dict[str, Any]
    """Dotted params. They cover every switch, so that none of the user's leaks into a variant."""

    def model(self, given: ModelParams) -> ModelParams:
        ours = {key.removeprefix("model."): value for key, value in self.settings.items()}
        return ModelParams(**given.model_dump() | ours)


@dataclass(frozen=True)
class Study:
    question: str
    variants: list[Variant]
    """The baseline comes first."""
    tables: list[Table]
    caveat: str
    """Where our variants are not quite the paper's."""


def _variant(name: str, title: str, model: str, **switches: Any) -> Variant:
    # Only two backbones have published weights, so only a random start is the same for all.
    params = ModelParams.model_validate({"name": model, "pretrained": False, **switches})
    keys = params.model_dump(mode="json", exclude=OPEN_KEYS)
    return Variant(name, title, {f"model.{key}": value for key, value in keys.items()})


def _stock(name: str, title: str) -> Variant:
    return _variant(name, title, name)


def _yolo11n_with(name: str, title: str, **switches: Any) -> Variant:
    off = {"attention": "c2psa", "msaf": False, "neck": "c3k2", "box_loss": "ciou"}
    return _variant(name, title, "fmv-yolo", **off | switches)


def _yolov8n_with(*parts: str) -> Variant:
    return _variant(
        "-".join(parts).lower(),
        " ".join(f"+{part}" for part in parts),
        "emn-net",
        backbone="mobilenetv3" if "MobileNetV3" in parts else "yolov8n",
        ela="ELA" in parts,
        box_loss="nwd" if "NWD" in parts else "ciou",
    )


def _loss(title: str) -> Variant:
    return _variant(title.lower(), title, "yolo11n", box_loss=title.lower())


def _blend(percent: int) -> Variant:
    title = f"{percent}% CIoU + {100 - percent}% NWD"
    alpha = percent / 100
    return _variant(f"blend-{percent}", title, "yolo11n", box_loss="blend", blend_alpha=alpha)


_YOLO11N, _YOLOV8N = _stock("yolo11n", "YOLO11n"), _stock("yolov8n", "YOLOv8n")
_FMV_YOLO, _EMN_NET = _stock("fmv-yolo", "FMV-YOLO"), _stock("emn-net", "EMN-Net")
_FCA_MSAF = {"attention": "fca", "msaf": True}

STUDIES = {
    "fmv-ablation": Study(
        "What does each part of FMV-YOLO add?",
        [
            _YOLO11N,
            _yolo11n_with("fca", "+FCA", attention="fca"),
            _yolo11n_with("msaf", "+MSAF", msaf=True),
            _yolo11n_with("nwd", "+NWD", box_loss="blend"),
            _yolo11n_with("vov-gscsp", "+VoV-GSCSP", neck="vov-gscsp"),
            _yolo11n_with("fca-msaf", "+FCA +MSAF", **_FCA_MSAF),
            _yolo11n_with("fca-msaf-nwd", "+FCA +MSAF +NWD", **_FCA_MSAF, box_loss="blend"),
            _FMV_YOLO,
        ],
        [published.FMV_ABLATION],
        "+NWD is the paper's blend of 75% CIoU and 25% NWD. With VoV-GSCSP the paper counts"
        " 232,512 more parameters, nearly all of them weights that are never used.",
    ),
    "emn-ablation": Study(
        "What does each part of EMN-Net add?",
        [
            _YOLOV8N,
            _yolov8n_with("MobileNetV3"),
            _yolov8n_with("ELA"),
            _yolov8n_with("NWD"),
            _yolov8n_with("MobileNetV3", "ELA"),
            _yolov8n_with("MobileNetV3", "NWD"),
            _yolov8n_with("ELA", "NWD"),
            _EMN_NET,
        ],
        [published.EMN_ABLATION, published.EMN_ROBUSTNESS],
        "+MobileNetV3 also brings a lighter head, which the paper's parameter count implies.",
    ),
    "attention": Study(
        "Which attention suits YOLO11n?",
        [
            _YOLO11N,
            *(
                _yolo11n_with(name, f"+{name.upper()}", attention=name)
                for name in ("eca", "mca", "se", "fca")
            ),
        ],
        [published.FMV_ATTENTION],
        "ABMLP is not implemented, as the paper only names it. Our SE is the usual one, with a"
        " tenth of the parameters that the paper's row implies.",
    ),
    "losses": Study(
        "Which box loss suits YOLO11n?",
        [
            *map(_loss, ("CIoU", "DIoU", "GIoU", "EIoU", "SIoU", "WIoU", "Inner-IoU")),
            *map(_blend, (35, 55, 75)),
        ],
        [published.FMV_LOSSES],
        "The paper gives no constants for WIoU, Inner-IoU or NWD, so ours are the customary ones.",
    ),
    "baselines": Study(
        "Which model is best on this data?",
        [
            _YOLO11N,
            _stock("yolov5n", "YOLOv5n, anchor-free"),
            _YOLOV8N,
            _stock("yolov10n", "YOLOv10n, with NMS"),
            _stock("yolo26n", "YOLO26n, with NMS"),
            _FMV_YOLO,
            _EMN_NET,
            _stock("flawnet", "FlawNet"),
        ],
        [
            published.FMV_ON_GC10,
            published.FMV_ON_NEU,
            published.EMN_COMPARISON,
            published.FMV_CLASSES_OF_GC10,
            published.FMV_CLASSES_OF_NEU,
            published.EMN_ROBUSTNESS,
        ],
        "Our YOLOv5n is Ultralytics' anchor-free one, which is larger than the papers'. Our"
        " YOLOv10n has only the head that needs NMS.",
    ),
}


def variants(name: str, only: Sequence[str] = ()) -> list[Variant]:
    """Return a study's variants, or those that `only` names, in that order."""
    if name not in STUDIES:
        raise FlawlineError(f"{name}: no such study; choose one of {', '.join(STUDIES)}")
    known = {variant.name: variant for variant in STUDIES[name].variants}
    if unknown := [wanted for wanted in only if wanted not in known]:
        raise FlawlineError(f"{name} has no variant {unknown[0]}; choose from {', '.join(known)}")
    return [known[wanted] for wanted in dict.fromkeys(only or known)]
