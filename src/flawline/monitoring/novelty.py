"""How unlike the baseline's frames others look to the model."""

from typing import Self

import numpy as np
from scipy.special import logit

from flawline.monitoring.changes import Flags
from flawline.monitoring.lines import Frames
from flawline.monitoring.lots import Values

RIDGE = 0.1
LEAST_SPREAD = 1.0
"""One step of a logged byte."""
SCORE_GAIN = 4
FOLDS = 5
USUAL, MARGIN = 0.99, 1.1
"""A frame is unfamiliar this many times further out than this share of the baseline's."""
MOST_COMPARED = 300
SHUFFLES = 2000


def embedding_width(frames: Frames) -> int:
    """Return the commonest length among one bundle's embeddings: 0 if it gives none."""
    return int(np.bincount([len(code) for code in frames["embedding"]], minlength=1).argmax())


def features(frames: Frames, width: int) -> Values:
    """Return each frame's embedding and its two best scores, on one scale."""
    joined = b"".join(code[:width].ljust(width, b"\0") for code in frames["embedding"])
    embeddings = np.frombuffer(joined, np.uint8).reshape(len(frames), width)
    scores = SCORE_GAIN * logit(frames["best_two"].clip(0.02, 0.98))
    return np.hstack([embeddings, scores], dtype=np.float64)


class Usual:
    """A Gaussian fitted to some frames' features."""

    def __init__(self, centre: Values, covariance: Values) -> None:
        ridge = np.diag(RIDGE * covariance.diagonal() + LEAST_SPREAD**2)
        self._centre, self._axes = centre, np.linalg.cholesky(np.linalg.inv(covariance + ridge))

    @classmethod
    def fit(cls, examples: Values) -> Self:
        return cls(examples.mean(axis=0), np.cov(examples.T, bias=True))

    def whiten(self, values: Values) -> Values:
        return (values - self._centre) @ self._axes

    def distances(self, values: Values) -> Values:
        return np.linalg.norm(self.whiten(values), axis=1)


def unfamiliar(baseline: Values, window: Values) -> tuple[Flags, Flags]:
    """Flag the frames of each that lie far from the baseline.

    The baseline's own are measured a stretch at a time against the rest, as a new lot would be.
    """
    folds = np.arange(len(baseline)) * FOLDS // len(baseline)
    own = np.concatenate(
        [Usual.fit(baseline[folds != i]).distances(baseline[folds == i]) for i in range(FOLDS)]
    )
    limit = MARGIN * np.quantile(own, USUAL)
    return own > limit, Usual.fit(baseline).distances(window) > limit


def separation(
    kinds: list[tuple[Values, Values]], passes: tuple[Values, Values], may_shift: bool
) -> tuple[float, float]:
    """Compare the baseline's defects with the window's, kind by kind: Hotelling's test, shuffled.

    Return how well they can be told apart, from 0 to about 1, and the chance of that if they are
    alike. The ways in which good parts vary count for less. With `may_shift`, what has changed in
    the good parts too, as from lot to lot, is taken out.
    """
    rng = np.random.default_rng(0)
    good = np.vstack(passes)
    ordinary = np.cov(good.T) if len(good) > 1 else np.zeros((good.shape[1],) * 2)
    shifts = _shifts(*passes, ordinary, rng) if may_shift else 0
    explained, unshifted = np.zeros((2, 1 + SHUFFLES))
    for before, now in kinds:
        # A picture that was judged twice is no more evidence than once.
        before, now = (
            rng.permutation(np.unique(side, axis=0))[:MOST_COMPARED] for side in (before, now)
        )
        both = np.vstack([before, now])
        spread = Usual(np.zeros(both.shape[1]), np.cov(both.T) + ordinary)
        sides = np.repeat([-1 / len(before), 1 / len(now)], [len(before), len(now)])
        shuffled = rng.permuted(np.tile(sides, (SHUFFLES, 1)), axis=1)
        gaps = np.vstack([sides, shuffled]) @ both
        whole = (sides @ sides) * len(both) * len(kinds)
        explained += spread.distances(gaps - shifts) ** 2 / whole
        unshifted += spread.distances(gaps) ** 2 / whole
    apart = (explained[0] - explained[1:].mean()) / (1 - unshifted[1:].mean())
    return apart, float(np.mean(explained >= explained[0]))


def _shifts(before: Values, now: Values, covariance: Values, rng: np.random.Generator) -> Values:
    """Return the change in the mean, then one for each shuffle that chance alone might make.

    Where defects vary less than good parts, such an error would be enough to set them apart.
    """
    shift = now.mean(axis=0) - before.mean(axis=0)
    error = covariance * (1 / len(before) + 1 / len(now))
    return np.vstack([shift, rng.multivariate_normal(0 * shift, error, SHUFFLES, method="eigh")])
