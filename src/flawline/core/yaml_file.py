"""Reads the YAML that users type, as version 1.2 like DVC: `1e-3` is a number, `no` a word."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from flawline.core.errors import FlawlineError

MAX_YAML_BYTES = 1_000_000
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise FlawlineError(f"{path}: larger than the limit of {MAX_YAML_BYTES:,} bytes")
        return parse_yaml(path.read_bytes(), origin=str(path))
    except OSError as error:
        raise FlawlineError(f"{path}: {error.strerror}") from error


def parse_yaml(content: bytes | str, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = str(error.problem).replace(r"character '\t'", "a tab (indent with spaces)")
        if isinstance(content, bytes) and (before := content.partition(NO_BREAK_SPACE))[1]:
            cause += f"; line {len(before[0].splitlines())} has a no-break space, so retype it"
        raise FlawlineError(f"{origin}{line}: not valid YAML: {cause}") from error
    except (YAMLError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise FlawlineError(f"{origin}: not valid YAML in UTF-8 or UTF-16: {cause}") from error
