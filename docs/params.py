"""Writes the params reference: types and defaults from the model, words from `params.yaml`.

python docs/params.py
"""

import json
import re
from pathlib import Path

from flawline.core.params import Params

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "params.md"
OPENING = """\
# Params

<!-- Written by docs/params.py. Change the model or params.yaml, and run `make docs`. -->

Set a key in `params.yaml`, or for one command with `--set section.key=value`. An unknown key is an
error. A key that takes a list also takes one item alone.
"""
KINDS = {
    "integer": "whole number",
    "string": "text",
    "boolean": "`true`, `false`",
    "null": "`null`",
}
WORDS = ("from", "over", "up to", "under", "in steps of")
KEYWORDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
BOUNDS = dict(zip(KEYWORDS, WORDS, strict=True))
# A bound that follows a validator keeps pydantic's own name in the schema.
BOUNDS |= {"ge": "from", "gt": "over", "le": "up to", "lt": "under"}


def allowed(schema):
    if "anyOf" in schema:
        return "; ".join(map(allowed, schema["anyOf"]))
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    match schema.get("type"):
        case "array":
            return f"list ({allowed(schema['items'])})"
        case "object":
            return f"names, each with {allowed(schema['additionalProperties'])}"
        case None:
            return "`key: value` pairs"
    kind = schema.get("format") or KINDS.get(schema["type"], schema["type"])
    bounds = {word: schema[key] for key, word in BOUNDS.items() if key in schema}
    if "over" in bounds:
        bounds.pop("over" if bounds.get("from", -1) > bounds["over"] else "from", None)
    if "under" in bounds:
        bounds.pop("up to", None)
    stated = [f"{word} {bounds[word]:,}" for word in WORDS if word in bounds]
    return " ".join([kind, ", ".join(stated)]).strip()


def page():
    template = (ROOT / "params.yaml").read_text("utf-8")
    meanings = iter(re.findall(r"^  # (.*)", template, re.MULTILINE))
    lines = [OPENING]
    for name, section in Params():
        lines += [f"## {name}\n", "| key | default | takes | meaning |", "|---|---|---|---|"]
        schemas = section.model_json_schema()["properties"]
        for key, default in section.model_dump(mode="json").items():
            shown = default if isinstance(default, str) else json.dumps(default)
            lines.append(f"| `{key}` | `{shown}` | {allowed(schemas[key])} | {next(meanings)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
