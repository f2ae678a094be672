"""Turns `params.yaml` and `--set key=value` into `Params`, or one message with every fault."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flawline.core.errors import FlawlineError, list_faults
from flawline.core.params import Params
from flawline.core.yaml_file import parse_yaml, read_yaml

PARAMS_FILE = Path("params.yaml")
KEYS = [f"{section}.{key}" for section, keys in Params().model_dump().items() for key in keys]


def resolve_params(file: Path | None = None, settings: Sequence[str] = ()) -> Params:
    """Return the defaults, with the file over them and the settings over that."""
    tree = read_yaml(file) if file else None
    if not isinstance(tree, dict | None):
        raise FlawlineError(f"{file}: expected sections such as `train:`, with keys below them")
    # A section whose keys are all commented out reads as None.
    tree = {name: {} if keys is None else keys for name, keys in (tree or {}).items()}
    changes = _parse_settings(settings)
    for (section, key), value in changes.items():
        if isinstance(tree.setdefault(section, {}), dict):
            tree[section][key] = value
    try:
        return Params.model_validate(tree)
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"][:2]))
            origin = "--set" if fault["loc"][:2] in changes or not file else f"{file}:"
            # A union gives a fault for each of its members; the first says most.
            faults.setdefault(key, f"{origin} {_explain(key, fault)}")
        raise FlawlineError(list_faults("bad params", list(faults.values()))) from error


def _parse_settings(settings: Sequence[str]) -> dict[tuple[str, str], Any]:
    """Return each `section.key=value` as {(section, key): value}, the value read as YAML."""
    changes = {}
    for setting in settings:
        dotted, equals, text = setting.partition("=")
        if dotted.strip() not in KEYS:
            raise FlawlineError(f"--set {_unknown(dotted.strip())}")
        if not equals:
            raise FlawlineError(f"--set {setting}: expected key=value")
        section, key = dotted.strip().split(".")
        # Paths and patterns hold `#`, `[` and `:`, which mean something else in YAML.
        is_text = key == "group_by" or (key in ("source", "pretrained") and "/" in text)
        is_list = key == "source" and text.startswith("[")
        literal = is_text and not is_list and text != "null"
        changes[section, key] = text if literal else parse_yaml(text, f"--set {dotted}")
    return changes


def _explain(key: str, fault: ErrorDetails) -> str:
    if fault["type"] == "extra_forbidden":
        return _unknown(key)
    if fault["type"] == "model_type":
        return f"{key}: expected indented `key: value` lines below it"
    cause = fault["msg"].removeprefix("Value error, ")
    if isinstance(fault["input"], dict | list):
        return f"{key}: {cause}"
    return f"{key}: {cause}, not {fault['input']!r}"


def _unknown(key: str) -> str:
    name = key.rpartition(".")[2]
    if key in KEYS:
        return f"{key}: write `{name}:` indented below its section, not with a dot"
    misplaced = [known for known in KEYS if known.endswith(f".{name}")]
    close = misplaced or difflib.get_close_matches(key.lower(), [*KEYS, *Params.model_fields], n=1)
    return f"{key}: unknown key" + (f"; did you mean {close[0]}?" if close else "")
