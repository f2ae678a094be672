"""A model's labels never enter a dataset unnoticed."""

import json

import pytest
from data.plates import Prepared, edit, make_plates, put, refusal, write_cvat, write_yolo

from flawline.data.findings import Kind

TASK = {"data": {"image": "images/plate_0.png"}, "predictions": [{"result": []}]}


@pytest.mark.parametrize("queue", [".", "week 2/queue"])
def test_the_marker_stops_the_run_until_it_is_deleted(root, plates, queue):
    write_cvat(root / queue, plates)
    put(root / queue / "tasks.json", json.dumps([TASK]))
    put(marker := root / queue / "model-labelled.json", '{"format": 1, "images": {}}')
    write_yolo(old := root.with_name("old"), make_plates(seed=1))
    assert f"Delete {marker}" in refusal(old, root)
    marker.unlink()
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert not prepared.told(Kind.IGNORED) + prepared.told(Kind.MODEL_LABELLED)


def test_boxes_that_no_person_changed_are_counted_and_listed(root, plates):
    write_cvat(root, plates)
    for source in ("auto", "auto", "semi-auto", "manual", "auto"):
        edit(root / "annotations.xml", "<box label", f'<box source="{source}" label')
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert sum(split.model_labelled_boxes for split in prepared.audit.splits.values()) == 3
    listed = [line.split(":")[0] for line in prepared.told(Kind.MODEL_LABELLED).splitlines()]
    assert listed == ["images/plate_0.png", "images/plate_2.png"]
    assert "model-labelled image: 2" in prepared.audit.summary()
    assert "Model-labelled boxes" in (prepared.folder / "report.html").read_text("utf-8")


def test_a_persons_work_in_label_studios_own_json_is_not_passed_over(root, plates):
    write_cvat(root, plates)
    put(root / "project-1.json", json.dumps([TASK | {"annotations": [{"result": []}]}]))
    assert "project-1.json: is Label Studio's own JSON" in refusal(root)
