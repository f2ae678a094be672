"""Ranks frames by what a label would teach the model: uncertain, unusual, and unlike each other."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from flawline.monitoring.lines import Frames, Outcome
from flawline.monitoring.lots import Values
from flawline.monitoring.novelty import Usual, embedding_width, features

LEAST_PASSES = 20


def rank(candidates: Frames, baseline: Frames) -> Iterator[int]:
    """Yield the index of each of one bundle's frames, the most worth labelling first.

    A frame's worth is discounted by its likeness to those already picked.
    """
    width = embedding_width(candidates)
    passes = baseline[baseline["outcome"] == Outcome.PASS]
    usual = Usual.fit(features(passes if len(passes) >= LEAST_PASSES else candidates, width))
    places = usual.whiten(features(candidates, width))
    strangeness = np.linalg.norm(places, axis=1)
    worth = rankdata(strangeness) + rankdata(_doubt(candidates))
    nearest = np.full(len(candidates), strangeness.max() + 1)
    left = np.ones(len(candidates), bool)
    while left.any():
        best = int(np.where(left, worth * nearest, -1).argmax())
        left[best] = False
        nearest = np.minimum(nearest, np.linalg.norm(places - places[best], axis=1))
        yield best


def _doubt(frames: Frames) -> Values:
    """Return how far the two best scores are from 0 or 1; most for a part that fits no class."""
    scores = frames["best_two"]
    return (scores * (1 - scores)).sum(axis=1) + (frames["outcome"] == Outcome.UNCONFIRMED) / 4
