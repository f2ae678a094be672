"""Simulates how often the gate promotes a worse model, or fails to promote a better one.

    python benchmarks/gate_errors.py steel|line [TRIALS] [SEED]

Each trial draws a new test split, lets a champion and a challenger judge it, and asks the gate's
own code. The absolute limits are left out, so that they stop no worse model by luck.

Boxes are hard or easy for both models alike, and each model has its own noise too. That is sized on
NEU-DET's 180 test images, where one model's mAP50 has a standard error of 2.3 to 2.8 points and the
difference of two has 1.5 to 2.4; the first line printed gives the same two figures for this world.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from flawline.core.params import GateParams
from flawline.evaluation.contest import Side, compare
from flawline.evaluation.decision import outcome_of
from flawline.evaluation.limits import rate_check
from flawline.evaluation.rates import rate_of
from flawline.evaluation.resampling import ResampledAp, ResampledMap

MARGIN = GateParams().margin
CLASS_EASE = np.array([-1.0, -0.3, 0.1, 0.2, 0.7, 1.0])
CHAMPION_SKILL = 0.8
EXTRA_BOXES, FALSE_ALARMS = 1.3, 3.0
"""The mean for a part."""
FRAMES, FRAME_SHARES = [1, 2, 3], [0.6, 0.3, 0.1]
POPULATION = 200_000
Z = ndtri(0.95)


@dataclass(frozen=True)
class World:
    good_share: float
    batch_parts: int
    batch_sd: float
    grouped_frames: bool = True


WORLDS = {
    "steel": World(good_share=0, batch_parts=1, batch_sd=0),
    "line": World(good_share=1 / 3, batch_parts=5, batch_sd=0.3),
}


class Sample:
    """A test split, with what makes it hard for any model."""

    def __init__(self, world, images, random):
        self.random = random
        frames = random.choice(FRAMES, images, p=FRAME_SHARES) if world.grouped_frames else 1
        self.part_of_frame = np.repeat(np.arange(images), frames)[:images]
        self.frames = np.bincount(self.part_of_frame)
        self.parts = len(self.frames)
        self.group = np.arange(self.parts) // world.batch_parts
        self.groups = self.group[-1] + 1
        self.batch_sd = world.batch_sd
        self.defective = random.random(self.parts) >= world.good_share
        self.kind = random.integers(len(CLASS_EASE), size=self.parts)
        self.ease = self._by_batch(world.batch_sd) + self._noise(self.parts, 0.5)
        boxes = self.defective * (1 + random.poisson(EXTRA_BOXES, self.parts))
        self.box_part = np.repeat(np.arange(self.parts), boxes)
        self.box_ease = (CLASS_EASE[self.kind] + self.ease)[self.box_part]
        self.box_ease += self._noise(len(self.box_part), 0.8)
        self.alarm_part = np.repeat(np.arange(self.parts), random.poisson(FALSE_ALARMS, self.parts))
        self.alarm_score = self._noise(len(self.alarm_part), 0.8) - 0.7

    def judged(self):
        """Return a function from a skill to the results of a new model with that skill."""
        bias = self._by_batch(self.batch_sd / 2) + self._noise(self.parts, 0.3)
        box, scores = self._in_each_frame(self.box_part, self.box_ease + bias[self.box_part])
        alarm, alarm_scores = self._in_each_frame(self.alarm_part, self.alarm_score)
        placing = self._in_each_frame(self.box_part, self.box_ease / 2)[1]
        parts = np.concatenate([self.box_part[box], self.alarm_part[alarm]])
        kinds, groups = self.kind[parts], self.group[parts]
        # Skill does not change the verdicts, so that their checks catch no worse model for it.
        escapes, false_rejects = self.mistakes()

        def side(skill):
            every_score = np.concatenate([scores + skill, alarm_scores])
            hits = np.concatenate([placing + skill > 0, np.zeros(len(alarm), bool)])
            ranks, classes = np.argsort(-every_score), []
            for kind in range(len(CLASS_EASE)):
                own, true = (
                    ranks[kinds[ranks] == kind],
                    groups[: len(box)][kinds[: len(box)] == kind],
                )
                classes.append(ResampledAp(true, groups[own], hits[own], self.groups))
            return Side(ResampledMap(classes, self.groups), escapes, false_rejects)

        return side

    def mistakes(self, room=1.4):
        """Return a model's escapes and false rejects. A part is a mistake if any frame is."""
        own = self.ease + self._noise(self.parts, 0.4)
        wrong_frames = own[self.part_of_frame] + self._noise(len(self.part_of_frame), 0.3) < -room
        wrong = np.bincount(self.part_of_frame, wrong_frames) > 0
        return wrong[self.defective], wrong[~self.defective]

    def _in_each_frame(self, parts, shared):
        """Add a model's own noise for each item, and a little more in each frame that shows it."""
        item = np.repeat(np.arange(len(parts)), self.frames[parts])
        return item, (shared + self._noise(len(parts), 0.45))[item] + self._noise(len(item), 0.3)

    def _by_batch(self, sd):
        return self._noise(self.groups, sd)[self.group]

    def _noise(self, count, sd):
        return sd * self.random.standard_normal(count)


def skills_for(world, leads, random):
    """Return the champion's true mAP50, and the skills that truly lead it by each of `leads`."""
    side = Sample(world, POPULATION, random).judged()
    base = side(CHAMPION_SKILL).accuracy.value
    return base, [
        brentq(
            lambda skill, lead=lead: side(skill).accuracy.value - base - lead, 0.6, 1.2, xtol=1e-3
        )
        for lead in leads
    ]


def standard_errors(world, random):
    """Of one model's mAP50 and of a difference, on 180 images of separate parts."""
    alone = replace(world, good_share=0, batch_parts=1, grouped_frames=False)
    samples = (Sample(alone, 180, random) for _ in range(200))
    pairs = np.array([[s.judged()(CHAMPION_SKILL).accuracy.value for _ in "ab"] for s in samples])
    return pairs[:, 0].std(), np.diff(pairs).std()


def trial(world, images, skill, random):
    """Return the measured lead, and whether each rule promotes."""
    sample = Sample(world, images, random)
    ours, theirs = sample.judged()(skill), sample.judged()(CHAMPION_SKILL)
    checks, _ = compare(ours, theirs, MARGIN, sample.parts)
    new, old = ours.accuracy.value, theirs.accuracy.value
    z = (new - old) / np.sqrt((new * (1 - new) + old * (1 - old)) / images)
    return new - old, outcome_of(checks) == "promote", new >= old, z > -Z, z > Z


def coverage(world, images, room, trials, random):
    """Return the true escape rate, and how often the gate's bound and the plain one cover it."""
    truth = np.mean([Sample(world, POPULATION, random).mistakes(room)[0].mean() for _ in range(5)])
    bounds = []
    for _ in range(trials):
        sample = Sample(world, images, random)
        escapes, groups = sample.mistakes(room)[0], sample.group[sample.defective]
        check = rate_check("escape_rate", "defective", escapes, groups, 1, sample.parts)
        bounds.append([check.bound, rate_of(escapes).upper])
    return truth, *(np.array(bounds) >= truth).mean(axis=0)


def main(name, trials=500, seed=1):
    world, trials, random = WORLDS[name], int(trials), np.random.default_rng(int(seed))
    alone, paired = standard_errors(world, random)
    print(f"standard errors: {alone * 100:.1f} alone, {paired * 100:.1f} paired", flush=True)
    leads = (-MARGIN, 0.05)
    base, skills = skills_for(world, leads, random)
    print(f"{name}: the champion's true mAP50 is {base:.1%}")
    print("images trials true lead  its error   gate  new>=old  z, not worse  z, better")
    for images, count in ((180, 2 * trials), (1000, trials)):
        rows = [np.array([trial(world, images, s, random) for _ in range(count)]) for s in skills]
        for lead, row in zip(leads, rows, strict=True):
            shares = "  ".join(f"{share:9.1%}" for share in row[:, 1:].mean(axis=0))
            print(f"{images:6} {count:6} {lead * 100:+9.0f} {row[:, 0].std() * 100:8.1f} {shares}")
        # It is told how the worse model's lead is spread, which no real rule can know.
        best = (rows[1][:, 0] > np.quantile(rows[0][:, 0], 0.95)).mean()
        print(f"{images:6} the best cut on the lead that errs 5% promotes {best:.1%}", flush=True)
    print("images  true escapes  gate's bound covers  Clopper-Pearson covers")
    for images in (180, 1000):
        for room in (1.7, 1.4, 1.1):
            shares = coverage(world, images, room, 10 * trials, random)
            print(f"{images:6}", *(f"{share:16.1%}" for share in shares), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
