import numpy as np
import pytest
from builders import make_split
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import binom

from flawline.evaluation.coco import CocoScores
from flawline.evaluation.comparison import ResampledMap, chance_of_being_so_much_worse, map_gain
from flawline.evaluation.rates import Parts, parts_needed, rate_of, upper_bound


def scene(seed, images=40, jitter=5):
    """Return true boxes for each image, and noisy predictions. The seed alone fixes the truth."""
    rng = np.random.default_rng(seed)
    boxes, rows = [], []
    for image in range(1, images + 1):
        own = [(int(rng.integers(3)), *rng.uniform(10, 120, 4)) for _ in range(rng.integers(4))]
        boxes.append(own)
        for label, *bbox in [*own, *own, (int(rng.integers(3)), *rng.uniform(10, 120, 4))]:
            moved = np.abs(bbox + jitter * rng.standard_normal(4)).tolist()
            rows.append(
                {"image_id": image, "category_id": label + 1, "bbox": moved, "score": rng.random()}
            )
    return boxes, rows


def split_of(boxes):
    return make_split(boxes, ["a", "b", "c", "never seen"], size_wh=(256, 256))


@pytest.mark.parametrize("seed", range(5))
def test_map_is_pycocotools(seed):
    boxes, rows = scene(seed)
    ours = CocoScores(split_of(boxes), rows).accuracy()
    truth = COCO()
    truth.dataset = split_of(boxes).model_dump(mode="json")
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(rows), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    assert [ours.map50_95, ours.map50] == pytest.approx(reference.stats[:2], abs=1e-9)
    assert ours.per_class["never seen"].ap50 is None


def test_finding_nothing_scores_zero():
    assert CocoScores(split_of(scene(0)[0]), []).accuracy().map50 == 0


@pytest.mark.parametrize("seed", range(5))
def test_reweighted_map_is_the_map_of_the_resampled_images(seed):
    boxes, rows = scene(seed)
    counts = np.random.default_rng(seed).multinomial(40, [1 / 40] * 40)
    originals = np.repeat(np.arange(1, 41), counts)
    copies = [
        {**row, "image_id": copy}
        for copy, original in enumerate(originals.tolist(), 1)
        for row in rows
        if row["image_id"] == original
    ]
    expected = CocoScores(split_of([boxes[i - 1] for i in originals]), copies).accuracy().map50
    weights = counts[np.argsort([str(index) for index in range(40)])]
    assert ResampledMap(split_of(boxes), rows, [1, 2, 3])(weights) == pytest.approx(expected)


def test_the_bootstrap_is_paired():
    split = split_of(scene(1)[0])
    sharp, vague = (ResampledMap(split, scene(1, jitter=j)[1], [1, 2, 3]) for j in (2, 12))
    assert map_gain(sharp, sharp) == (0, 0)
    gain, lower = map_gain(sharp, vague)
    assert 0 < lower < gain


def test_mcnemars_test_counts_only_disagreements():
    shared = [True] * 50
    ours, theirs = np.array([True] * 5 + shared), np.array([False] * 5 + shared)
    assert chance_of_being_so_much_worse(ours, theirs) == pytest.approx(0.5**5)
    assert chance_of_being_so_much_worse(theirs, ours) == 1


def test_known_bounds():
    assert (parts_needed(0, 0.05), parts_needed(0, 0.01)) == (59, 299)
    assert parts_needed(0.1, 0.1) is None
    assert rate_of(np.ones(3, bool)).upper == 1
    assert rate_of(np.zeros(0, bool)) is None


@pytest.mark.parametrize("parts", [1, 7, 59, 180, 1000])
def test_the_bound_covers_any_true_rate_95_times_in_100(parts):
    errors = np.arange(parts + 1)
    for truth in np.random.default_rng(parts).random(50) ** 3:
        assert binom.pmf(errors, parts, truth)[upper_bound(errors, parts) >= truth].sum() >= 0.95


def test_a_part_counts_once_and_is_wrong_if_any_frame_is():
    spot, good = [(0, 1, 1, 5, 5)], [(1, 1, 1, 5, 5)]
    parts = Parts(make_split([spot, spot, spot, spot, good, [], []], parts="aaabccd"))
    rejected = np.array([1, 0, 0, 1, 1, 0, 0], bool)
    assert parts.escapes(rejected).tolist() == [True, False]
    assert parts.false_rejects(rejected).tolist() == [True, False]
