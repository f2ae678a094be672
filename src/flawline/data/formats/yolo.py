"""YOLO: a text file named after each image, with class names in `data.yaml` or a list."""

from functools import cache
from posixpath import dirname
from typing import Any

from flawline.data import paths
from flawline.data.documents import read_lines
from flawline.data.findings import Kind, LabelError
from flawline.data.labels import Box, Sheet, class_name, number
from flawline.data.source import Source

NameTables = dict[str, dict[int, str]]
"""For each file that names classes, the name of each id."""

_NAME_LISTS = ("classes", "class_names", "labels", "predefined_classes")
_FURTHEST_FRACTION = 1.5


def read(source: Source) -> None:
    if not (files := _label_files(source)):
        return
    tables = _name_tables(source)

    @cache
    def name_of(class_id: int, folder: str) -> str:
        return _name(class_id, folder, tables)

    sheets = []
    for file in files:
        with source.reading(file) as path:
            boxes = []
            for line_number, line in enumerate(read_lines(path), 1):
                if not (row := line.partition("#")[0].split()):
                    continue
                try:
                    class_id, values = _parse(row)
                    boxes.append(_box(name_of(class_id, dirname(file)), values))
                except LabelError as error:
                    raise LabelError(f"line {line_number}: {error}") from error
                if len(values) == 5:
                    cause = f"line {line_number} ends in a confidence; is it a model's guess?"
                    source.note(Kind.BOX_MENDED, file, cause)
            sheets.append(Sheet(file, boxes, "fractions"))
    source.add_sidecars(sheets)
    if not tables and any(sheet.boxes for sheet in sheets):
        cause = "no data.yaml or classes.txt names the classes, so they go by their numbers"
        source.note(Kind.CLASS_NAME, ".", cause)


def _label_files(source: Source) -> list[str]:
    """Return the text files named after an image, and those left over in a `labels` folder."""
    return [
        file
        for file in source.unclaimed(".txt")
        if source.index.called(paths.stem(file))
        or ("labels" in paths.steps(file) and not _is_list_or_readme(paths.stem(file)))
    ]


def _is_list_or_readme(stem: str) -> bool:
    return stem in _NAME_LISTS or stem.startswith("readme") or bool(paths.split_named(stem))


def _parse(row: list[str]) -> tuple[int, list[float]]:
    if len(row) < 5:
        raise LabelError("expected `class x y width height`, with spaces between")
    class_id = number(row[0], "the class")
    if class_id < 0 or not class_id.is_integer():
        raise LabelError(f"the class is {row[0]}, not a whole number from 0")
    values = [number(value, "a coordinate") for value in row[1:]]
    if abs(furthest := max(values, key=abs)) > _FURTHEST_FRACTION:
        raise LabelError(f"{furthest:g} is not a fraction of the image's size, from 0 to 1")
    return int(class_id), values


def _box(label: str, values: list[float]) -> Box:
    return Box.centred(label, *values[:4]) if len(values) <= 5 else Box.around(label, values)


def _name(class_id: int, folder: str, tables: NameTables) -> str:
    if not tables:
        return str(class_id)
    above = [f for f in tables if not dirname(f) or f"{folder}/".startswith(f"{dirname(f)}/")]
    files = above or list(tables)
    said = {tables[file][class_id].strip(): file for file in files if class_id in tables[file]}
    if not said:
        raise LabelError(f"class {class_id} has no name in {files[0]}")
    if len({name.casefold() for name in said}) > 1:
        versions = " but ".join(f"{name!r} in {file}" for name, file in said.items())
        raise LabelError(f"class {class_id} is {versions}")
    return next(iter(said))


def _name_tables(source: Source) -> NameTables:
    tables = {}
    for file, description in source.descriptions.items():
        if "kpt_shape" in description:
            source.fault(file, "describes key points, which would be misread as outlines")
        if "names" in description:
            with source.reading(file):
                tables[file] = _table(description["names"])
    for file in source.unclaimed(".txt", ".names", ".labels"):
        stem = paths.stem(file)
        if paths.suffix(file) != ".txt" or (stem in _NAME_LISTS and not source.index.called(stem)):
            with source.reading(file) as path:
                source.claim(file)
                tables[file] = {i: name for i, name in enumerate(read_lines(path)) if name}
    source.class_order += [table[i] for table in tables.values() for i in sorted(table)]
    return tables


def _table(names: Any) -> dict[int, str]:
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict):
        raise LabelError("`names` must be a list, such as [scratch, pit], or map ids to names")
    return {
        int(number(key, "a class id")): class_name(name, f"id {key}") for key, name in names.items()
    }
