import numpy as np
import pytest
from builders import make_split
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import binom

from flawline.evaluation.coco import CocoScores
from flawline.evaluation.comparison import chance_of_being_so_much_worse, map_gain
from flawline.evaluation.contest import Side, compare
from flawline.evaluation.limits import rate_check
from flawline.evaluation.rates import Parts, design_effect, parts_needed, rate_of, upper_bound
from flawline.evaluation.resampling import ResampledAp, ResampledMap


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
    resampled = ResampledMap.of(split_of(boxes), rows, [1, 2, 3])
    as_is = CocoScores(split_of(boxes), rows).accuracy().map50
    assert resampled(np.column_stack([weights, np.ones(40)])) == pytest.approx([expected, as_is])


@pytest.mark.parametrize("seed", range(5))
def test_tied_scores_and_close_calls_are_settled_as_coco_does(seed):
    boxes, rows = scene(seed, images=100)
    boxes = [[(label, *np.round(bbox)) for label, *bbox in own] for own in boxes]
    halves = [
        {"image_id": image, "category_id": label + 1, "bbox": [x, y, w / 2, h], "score": 0.9}
        for image, own in enumerate(boxes, 1)
        for label, x, y, w, h in own[:1]
    ]
    rows = [row | {"score": round(row["score"], 1)} for row in rows + halves]
    expected = CocoScores(split_of(boxes), rows).accuracy().map50
    assert ResampledMap.of(split_of(boxes), rows, [1, 2, 3]).value == pytest.approx(expected)
    assert ResampledMap.of(split_of(boxes), [], [1, 2, 3]).value == 0


def test_the_bootstrap_is_paired():
    split = split_of(scene(1)[0])
    sharp, vague = (ResampledMap.of(split, scene(1, jitter=j)[1], [1, 2, 3]) for j in (2, 12))
    assert map_gain(sharp, sharp) == (0, 0, 0)
    gain = map_gain(sharp, vague)
    assert 0 < gain.lower < gain.value < gain.upper


def finder(found, frames=1):
    """A model that finds the flagged ones of one box in each group, shown in `frames` frames."""
    groups = np.repeat(np.arange(len(found)), frames)
    hit_groups = groups[found[groups]]
    ap = ResampledAp(groups, hit_groups, np.ones(len(hit_groups), bool), len(found))
    return Side(ResampledMap([ap], len(found)), np.zeros(0, bool), np.zeros(0, bool))


def test_more_frames_of_the_same_parts_narrow_nothing():
    ours, theirs = np.random.default_rng(0).random((2, 100)) < 0.7
    once, often = (map_gain(finder(ours, n).accuracy, finder(theirs, n).accuracy) for n in (1, 8))
    assert often == pytest.approx(once)


def test_the_parts_said_to_settle_a_lead_do_settle_it():
    index = np.arange(100)
    ours, theirs = index < 80, (index >= 15) & (index < 92)

    def lead(copies):
        sides = (finder(np.tile(found, copies)) for found in (ours, theirs))
        return compare(*sides, 0.02, 100 * copies)[0][0]

    assert lead(1).status == "inconclusive"
    copies = 1 + lead(1).more_parts / 100
    assert lead(int(copies * 0.8)).status == "inconclusive"
    assert lead(int(copies * 1.2) + 1).status == "passed"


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


def test_the_gates_bound_allows_for_mistakes_that_come_in_batches():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(20), 15)
    bounds = []
    for _ in range(400):
        wrong = random.random(300) < random.beta(1, 9, 20)[groups]
        check = rate_check("escape_rate", "defective", wrong, groups, 1, 300)
        bounds.append([check.bound, rate_of(wrong).upper])
    gates, plain = (np.array(bounds) >= 0.1).mean(axis=0)
    assert plain < 0.9 < 0.93 < gates
    assert design_effect(wrong, np.arange(300)) == design_effect(wrong & False, groups) == 1
