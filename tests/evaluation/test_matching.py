import numpy as np
import pytest
from builders import make_split

from flawline.evaluation.coco import CocoScores, map50
from flawline.evaluation.matching import confusion_matrix, precision_and_recall
from flawline.runtime.verdict import Detection, Verdict

CLASSES = ["pit", "scratch"]


def verdict(*found):
    detections = [Detection(label, 0.9, [x, y, x + w, y + h]) for label, x, y, w, h in found]
    return Verdict(None, "reject", "", detections, "", "", 0)


def prediction(image, index, x, score):
    return {"image_id": image, "category_id": index + 1, "bbox": [x, 0, 10, 10], "score": score}


def test_boxes_are_paired_once_and_with_their_own_class_first():
    pit, scratch = (0, 0, 0, 10, 10), (1, 0, 0, 10, 10)
    cases = [
        ([pit], verdict(("scratch", 0, 0, 10, 10), ("pit", 2, 0, 10, 10))),
        ([scratch], verdict(("pit", 0, 0, 10, 10))),
        ([scratch], verdict(("scratch", 6, 0, 10, 10))),
        ([pit, pit], verdict(("pit", 0, 0, 10, 10), ("unknown", 0, 0, 10, 10))),
        ([], verdict()),
    ]
    truth = make_split([boxes for boxes, _ in cases], CLASSES)
    verdicts = {number: own for number, (_, own) in enumerate(cases, 1)}
    assert confusion_matrix(truth, verdicts).tolist() == [[2, 0, 1], [1, 0, 1], [0, 2, 0]]


def test_precision_and_recall_are_class_means_where_f1_peaks():
    truth = make_split([[(0, 0, 0, 10, 10), (1, 20, 0, 10, 10)]] * 2, CLASSES)
    rows = [
        prediction(1, 0, 0, 0.9),
        prediction(1, 0, 40, 0.8),
        prediction(2, 0, 0, 0.7),
        prediction(1, 1, 20, 0.6),
        *(prediction(1, 1, 40, 0.5) for _ in range(9)),
        prediction(2, 1, 20, 0.1),
    ]
    assert precision_and_recall(truth, rows) == pytest.approx(((2 / 3 + 1) / 2, (1 + 1 / 2) / 2))
    assert precision_and_recall(truth, []) == (0, 0)
    assert precision_and_recall(make_split([[]]), rows[:1]) == (None, None)


@pytest.mark.parametrize("seed", range(5))
def test_every_box_is_counted_once_and_the_quick_map_is_cocos(seed):
    random = np.random.default_rng(seed)

    def boxes():
        count = random.integers(4)
        return [(int(random.integers(2)), int(random.integers(9)), 0, 10, 10) for _ in range(count)]

    true, found = [boxes() for _ in range(20)], [boxes() for _ in range(20)]
    truth, numbered = make_split(true, CLASSES), list(enumerate(found, 1))
    verdicts = {n: verdict(*((CLASSES[b[0]], *b[1:]) for b in own)) for n, own in numbered}
    counts = confusion_matrix(truth, verdicts)
    for totals, side in ((counts.sum(axis=1), true), (counts.sum(axis=0), found)):
        assert totals[:2].tolist() == np.bincount([b[0] for own in side for b in own]).tolist()
    rows = [prediction(n, b[0], b[1], random.random()) for n, own in numbered for b in own]
    assert map50(truth, rows) == CocoScores(truth, rows).accuracy().map50
