"""Reads text, XML and JSON files, up to a size that no honest label file reaches."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from flawline.data.findings import LabelError

MAX_TEXT_BYTES = 50_000_000
MAX_XML_BYTES = 100_000_000
MAX_JSON_BYTES = 500_000_000


def read_lines(file: Path) -> list[str]:
    """Return a text file's lines, stripped; blank ones stay, so that line numbers hold."""
    try:
        text = _read(file, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError("not UTF-8 text; save it as UTF-8") from error
    return [line.strip() for line in text.splitlines()]


def read_xml(file: Path) -> Element:
    """Return the root element, with namespaces taken off the tags."""
    try:
        root: Element = ElementTree.fromstring(_read(file, MAX_XML_BYTES))
    except DefusedXmlException as error:
        raise LabelError("declares XML entities, which are never expanded") from error
    except (ParseError, ValueError, LookupError) as error:
        raise LabelError(f"not valid XML ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def read_json(file: Path) -> Any:
    try:
        return json.loads(_read(file, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise LabelError(f"not valid JSON ({error})") from error


def records(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the list of JSON objects under a key."""
    found = document.get(key)
    if not isinstance(found, list) or not all(isinstance(record, dict) for record in found):
        raise LabelError(f"expected a list of objects under {key!r}")
    return found


def _read(file: Path, limit: int) -> bytes:
    try:
        if file.stat().st_size > limit:
            raise LabelError(f"larger than the limit of {limit:,} bytes")
        return file.read_bytes()
    except OSError as error:
        raise LabelError(str(error.strerror)) from error
