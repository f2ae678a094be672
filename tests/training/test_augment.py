from itertools import islice

import numpy as np
import pytest
from builders import make_split

from flawline.core.dataset import read_split
from flawline.models.assignment import NO_BOX
from flawline.runtime.letterbox import Letterbox, Tiling
from flawline.training.augment import Augmentation, splice
from flawline.training.batches import Batches, repeat_factors
from flawline.training.examples import Example, Examples
from flawline.training.paste import paste_defect

IS_GOOD = np.array([False, True])
vary = Augmentation().vary


def marked(box, size_wh=(320, 240), label=0, ground=0):
    pixels = np.full((size_wh[1], size_wh[0], 1), ground, np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    return Example(pixels, np.array([box], np.float32), np.array([label]))


def bright_box(pixels, over=150):
    y, x, _ = np.nonzero(pixels > over)
    return [x.min(), y.min(), x.max() + 1, y.max() + 1]


@pytest.mark.parametrize("seed", range(40))
def test_boxes_follow_the_pixels(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 180, 2)
    blank = Example(
        np.zeros((240, 100, 1), np.uint8), np.zeros((0, 4), np.float32), np.zeros(0, int)
    )
    view = splice(blank, vary(marked([x, y, x + 50, y + 30]), (220, 240), IS_GOOD, None, rng), 0)
    np.testing.assert_allclose(view.xyxy, [bright_box(view.pixels)], atol=1)


@pytest.mark.parametrize("box", [[20, 100, 300, 101], [77, 5, 78, 235], [9, 9, 10, 10]])
def test_hairlines_and_specks_are_never_dropped(box):
    rng = np.random.default_rng(0)
    assert all(len(vary(marked(box), (320, 240), IS_GOOD, None, rng).xyxy) for _ in range(200))


def test_a_tile_keeps_its_share_of_a_long_scratch():
    scratch, rng = marked([100, 500, 1900, 502], (2048, 1000)), np.random.default_rng(0)
    views = [vary(scratch, (320, 288), IS_GOOD, Tiling(zoom=1, overlap=32), rng) for _ in range(60)]
    showing = [view for view in views if (view.pixels > 130).sum() > 100]
    assert len(showing) > 30
    assert all(len(view.xyxy) == 1 for view in showing)


def test_half_a_part_is_not_labelled_good():
    part, rng = marked([0, 0, 320, 240], label=1), np.random.default_rng(0)
    assert not any(len(vary(part, (120, 240), IS_GOOD, None, rng).xyxy) for _ in range(50))


def test_rare_classes_are_repeated():
    examples = Examples.__new__(Examples)
    examples.split = make_split([[(0, 1, 1, 5, 5)]] + [[(1, 1, 1, 5, 5)]] * 99 + [[]] * 60)
    examples.labelled = examples.split.labelled()
    assert repeat_factors(examples).tolist() == [4] + [1] * 159


@pytest.mark.parametrize("seed", range(10))
def test_a_pasted_defect_lands_on_the_part_without_a_seam(seed):
    good = Example(
        np.full((240, 320, 1), 60, np.uint8), np.float32([[200, 100, 300, 200]]), np.array([1])
    )
    donor = marked([10, 10, 30, 20], ground=100)
    pasted = paste_defect(donor, 0, good, np.random.default_rng(seed))
    assert pasted.classes.tolist() == [0]
    assert pasted.xyxy.tolist() == [bright_box(pasted.pixels, over=60)]
    assert (pasted.xyxy[0, :2] > (200, 100)).all()
    assert (good.pixels == 60).all()


def test_batches_repeat_with_the_seed_and_copy_paste_replaces_good_parts(dataset):
    examples = Examples(
        dataset, read_split(dataset, "train"), Letterbox(width=64, height=64, channels=1)
    )

    def stream(copy_paste=0, **options):
        batches = Batches(examples, 32, Augmentation(copy_paste=copy_paste))
        return batches.stream(3, lambda: 0, **options)

    first, _, _, fourth = islice(stream(), 4)
    assert first.frames.equal(next(stream(workers=1)).frames)
    assert fourth.frames.equal(next(stream(first_step=3)).frames)
    assert len(next(stream(share=(1, 2))).frames) == 16
    assert set(first.classes.unique().tolist()) - {NO_BOX} == {0, 1}
    assert set(next(stream(copy_paste=1)).classes.unique().tolist()) - {NO_BOX} == {0}


def test_workers_get_no_copies_of_the_cached_images(dataset):
    class NeverCopied(Examples):
        def __getstate__(self):
            pytest.fail("the images were sent to a worker")

    letterbox = Letterbox(width=64, height=64, channels=1)
    examples = NeverCopied(dataset, read_split(dataset, "train"), letterbox)
    assert (
        len(next(Batches(examples, 4, Augmentation()).stream(3, lambda: 0, workers=1)).frames) == 4
    )
