"""Starting a model from weights that were trained elsewhere."""

import re
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from timm.models import get_pretrained_cfg
from torch import Tensor

from flawline.core.errors import FlawlineError
from flawline.core.params import ModelParams
from flawline.core.progress import note
from flawline.models.detector import Detector
from flawline.models.size import count_parameters
from flawline.models.trunk import TrunkStage, even_out_channels
from flawline.models.weight_files import Tensors, read_tensors

HUB_FILE = "model.safetensors"
LONGEST_WAIT_S = 24 * 3600
STEM_KERNELS = "conv_stem.weight"
STEM_MEANS = "bn1.running_mean"
CLASS_OUTPUTS = re.compile(r"model\.\d+\.cv3\.\d\.2\.(weight|bias)")
# Unrelated detectors share a few layers by chance: about a quarter, for YOLOv8n and YOLO11n.
LEAST_SHARE_LOADED = 0.5
REMEDY = "Set model.pretrained=FILE for local weights, or model.pretrained=false for a random start"


def load_pretrained(model: Detector, params: ModelParams) -> str | None:
    """Load what `params.pretrained` asks for, and return a description of it.

    None means a random start: either it was asked for, or the model has no published backbone.
    Weights that were asked for and cannot be had raise FlawlineError, and leave the model as it is.
    """
    trunk = [layer for layer in model.model if isinstance(layer, TrunkStage)]
    try:
        if isinstance(params.pretrained, Path):
            return _load_file(model, trunk, params.pretrained.expanduser())
        if params.pretrained and trunk:
            repository = f"timm/{trunk[0].timm_name}"
            path = _fetch(repository)
            _load_trunk(trunk, read_tensors(path), path)
            return f"backbone {repository}"
    except FlawlineError as error:
        raise FlawlineError(f"model.pretrained: {error}. {REMEDY}.") from error
    return None


def _fetch(repository: str) -> Path:
    cached = try_to_load_from_cache(repository, HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    note(f"Downloading {repository} from Hugging Face")
    # People set a huge one to mean "no limit", which overflows in the hub's HTTP library.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_S)
    try:
        return Path(hf_hub_download(repository, HUB_FILE))
    # The hub's client lets through the errors of whichever HTTP library its version uses.
    except Exception as error:
        url = f"https://huggingface.co/{repository}/resolve/main/{HUB_FILE}"
        cause = type(error.__cause__ or error).__name__
        raise FlawlineError(f"cannot download {url} ({cause})") from error


def _load_file(model: Detector, trunk: list[TrunkStage], path: Path) -> str:
    tensors = read_tensors(path)
    if trunk and STEM_KERNELS in tensors:
        _load_trunk(trunk, tensors, path)
        return f"backbone {trunk[0].timm_name} from {path}"
    return f"{load_relative(model, tensors, str(path))} from {path}"


def load_relative(
    model: Detector, tensors: Tensors, name: str, class_rows: dict[int, int] | None = None
) -> str:
    """Load what fits of a similar detector, and say how much that was.

    `class_rows`, if given, maps our classes to theirs, and our others start afresh.
    """
    ours = model.state_dict()
    if class_rows is not None:
        tensors = tensors | _class_outputs(tensors, ours, class_rows)
    fitting = _fitting(tensors, ours)
    loaded = sum(tensor.numel() for key, tensor in model.named_parameters() if key in fitting)
    total = count_parameters(model)
    if loaded < LEAST_SHARE_LOADED * total:
        raise FlawlineError(
            f"{name} is for another model: it holds {loaded / total:.0%} of {model.params.name}"
        )
    model.load_state_dict(fitting, strict=False)
    return f"{loaded:,} of {total:,} parameters"


def _class_outputs(theirs: Tensors, ours: Tensors, rows: dict[int, int]) -> Tensors:
    matched = {key: ours[key].clone() for key in filter(CLASS_OUTPUTS.fullmatch, ours)}
    for key, tensor in matched.items():
        if key in theirs and tensor.shape[1:] == theirs[key].shape[1:]:
            tensor[list(rows)] = theirs[key][list(rows.values())]
    return matched


def _load_trunk(trunk: list[TrunkStage], tensors: Tensors, path: Path) -> None:
    timm_name = trunk[0].timm_name
    wanted = {name: tensor for stage in trunk for name, tensor in stage.state_dict().items()}
    if _fitting(tensors, wanted).keys() != wanted.keys() or tensors[STEM_KERNELS].shape[1] != 3:
        raise FlawlineError(f"{path} does not hold the backbone {timm_name}")
    fitting = _fitting(tensors | _stem_for_plain_pixels(tensors, timm_name), wanted)
    for stage in trunk:
        stage.load_state_dict(fitting, strict=False)
    even_out_channels(trunk)


def _stem_for_plain_pixels(tensors: Tensors, timm_name: str) -> Tensors:
    """Fold timm's (pixel - mean) / std into the stem, since our models take plain 0..1 pixels."""
    recipe = get_pretrained_cfg(timm_name)
    kernels = tensors[STEM_KERNELS].float()
    mean, std = (kernels.new_tensor(rgb).view(3, 1, 1) for rgb in (recipe.mean, recipe.std))
    kernels = kernels / std
    return {
        STEM_KERNELS: kernels,
        STEM_MEANS: tensors[STEM_MEANS] + (kernels * mean).sum(dim=(1, 2, 3)),
    }


def _fitting(tensors: Tensors, wanted: Tensors) -> Tensors:
    """Return the tensors whose names and shapes are wanted, with the stem made grey or colour."""
    stem = next(iter(wanted))
    found = {name: tensors[name] for name in wanted if name in tensors}
    if stem in found and found[stem].ndim == 4:
        found[stem] = _with_channels(found[stem].float(), wanted[stem].shape[1])
    return {name: tensor for name, tensor in found.items() if tensor.shape == wanted[name].shape}


def _with_channels(kernels: Tensor, channels: int) -> Tensor:
    """Return kernels that answer a grey picture just as the given ones do."""
    if kernels.shape[1] == channels:
        return kernels
    return kernels.sum(dim=1, keepdim=True).repeat(1, channels, 1, 1) / channels
