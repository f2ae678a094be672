"""Turns a CONFIG file into a `StationConfig`, or one message with every fault."""

import difflib
from pathlib import Path
from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flawline.core.errors import FlawlineError, list_faults
from flawline.core.output import refuse_overlap
from flawline.core.yaml_file import read_yaml
from flawline.station.config import KeepConfig, OutputConfig, SourceConfig, StationConfig

KINDS = {
    get_args(kind.model_fields["type"].annotation)[0]: kind
    for kind in (*get_args(SourceConfig), *get_args(OutputConfig))
}


def read_config(path: Path) -> StationConfig:
    tree = read_yaml(path)
    if not isinstance(tree, dict):
        raise FlawlineError(f"{path}: expected keys such as `name:`, `source:` and `outputs:`")
    # A key with nothing after it takes its default.
    given = {key: value for key, value in tree.items() if value is not None}
    try:
        config = StationConfig.model_validate(given, context=path.parent)
    except ValidationError as error:
        raise FlawlineError(list_faults(str(path), list(map(_explain, error.errors())))) from error
    # Besides changing the user's folder, a station would judge its own kept frames.
    if frames := getattr(config.source, "path", None):
        for written in (config.state, *config.logs, config.upload_place):
            if isinstance(written, Path):
                refuse_overlap(written, [frames])
    if len(set(config.logs)) < len(config.logs):
        raise FlawlineError(f"{path}: outputs: two logs have the same path")
    return config


def _explain(fault: ErrorDetails) -> str:
    place, cause = fault["loc"], fault["msg"].removeprefix("Value error, ")
    key = ".".join(str(part) for part in place if part not in KINDS or part == place[-1])
    match fault["type"]:
        case "extra_forbidden":
            sections = {**KINDS, "keep": KeepConfig}
            owner = sections[str(place[-2])] if len(place) > 1 else StationConfig
            close = difflib.get_close_matches(str(place[-1]).lower(), owner.model_fields, n=1)
            cause = "unknown key" + (f"; did you mean {close[0]}?" if close else "")
        case "missing":
            cause = "is missing"
        case "union_tag_invalid":
            cause = "type must be one of {expected_tags}, not {tag!r}".format(**fault["ctx"])
        case "union_tag_not_found" | "model_attributes_type":
            cause = "expected keys below it, with `type` among them"
        case _ if not isinstance(fault["input"], dict | list):
            cause += f", not {fault['input']!r}"
    return f"{key}: {cause}" if key else cause
