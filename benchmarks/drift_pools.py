"""Pools of verdict lines for `drift.py`: each frame is judged once, then read from disk."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from flawline import Inspector
from flawline.core.dataset import SPLITS, read_split
from flawline.core.images import encode_image, read_image
from flawline.core.progress import progress
from flawline.data.tablet_drift import Production
from flawline.data.tablets import HEIGHT, WIDTH
from flawline.monitoring.lines import parse_line, to_frames

LISTED = {
    "light": "camera",
    "focus": "camera",
    "noise": "camera",
    "shift": "camera",
    "colour": "product",
    "new-defect": "product",
    "defect-rate": "process",
}
DAY_FRAMES = 100
X, Y = np.meshgrid(np.linspace(-1, 1, WIDTH), np.linspace(-1, 1, HEIGHT))
VIGNETTE = (1 - 0.2 * (X**2 + Y**2)).astype(np.float32)[..., None]
SMUDGE = (1 - 0.4 * np.exp(-(((X - 0.4) / 0.2) ** 2) - ((Y + 0.3) / 0.42) ** 2))[..., None]


def times(gain, shot, rng):
    return (shot.frame * np.float32(gain)).clip(0, 255).round().astype(np.uint8)


def flicker(shot, rng):
    return times(0.6 if rng.random() < 0.2 else 1, shot, rng)


def turned(shot, rng):
    turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 10, 1)
    return cv2.warpAffine(shot.frame, turn, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)


def smeared(shot, rng):
    return cv2.blur(shot.frame, (9, 1))


def hazy(shot, rng):
    return cv2.convertScaleAbs(shot.frame, alpha=0.8, beta=40)


def marked(draw, shot, rng):
    """Draw on a fifth of the tablets something that no model was trained on."""
    label, (x1, y1, x2, y2) = shot.labels[0]
    if label == "good" and rng.random() < 0.2:
        draw(shot.frame, np.array([x1 + x2, y1 + y2]) // 2 + rng.integers(-40, 41, 2), rng)
    return shot.frame


def scratch(frame, centre, rng):
    angle = rng.uniform(0, np.pi)
    reach = (35 * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    cv2.line(frame, centre - reach, centre + reach, (255, 255, 255), 3, cv2.LINE_AA)


def hole(frame, centre, rng):
    cv2.circle(frame, centre, int(rng.integers(8, 16)), (20, 20, 20), -1, cv2.LINE_AA)


def specks(frame, centre, rng):
    for offset in rng.normal(0, 16, (14, 2)).astype(int):
        cv2.circle(frame, centre + offset, 2, (60, 60, 60), -1, cv2.LINE_AA)


OTHERS = {
    "20% more light": ("camera", partial(times, 1.2)),
    "flicker": ("camera", flicker),
    "vignetting": ("camera", partial(times, VIGNETTE)),
    "smudge": ("camera", partial(times, SMUDGE)),
    "colour cast": ("camera", partial(times, (0.9, 1, 1.1))),
    "haze": ("camera", hazy),
    "rotation": ("camera", turned),
    "motion blur": ("camera", smeared),
    "scratches": ("product", partial(marked, scratch)),
    "holes": ("product", partial(marked, hole)),
    "specks": ("product", partial(marked, specks)),
}


class Pools:
    def __init__(self, bundle: Path, cache: Path):
        self.inspector = Inspector.load(bundle, threads=1)
        self.cache = cache / self.inspector.manifest.id
        self.cache.mkdir(parents=True, exist_ok=True)

    def tablets(self, name, seed, count):
        """`name` is `none`, `days` (unchanged, one day after another) or that of a fault."""
        line = Production(seed, name if name in LISTED else "none")
        first = 100_000 * ["none", "days", *LISTED, *OTHERS].index(name)

        def frames():
            for index in range(first, first + count):
                shot = line.shoot(index, index // DAY_FRAMES if name == "days" else 1 + index % 10)
                rng = np.random.default_rng([index, seed])
                frame = OTHERS[name][1](shot, rng) if name in OTHERS else shot.frame
                jpeg = encode_image(frame, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 90)
                yield name, cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)

        return self._judged(f"{name}-{seed}-{count}", frames())

    def dataset(self, folder):
        """Each line's source is the part that its image shows."""
        images = [image for split in SPLITS for image in read_split(folder, split).images]
        frames = ((image.part, read_image(folder / image.file_name)) for image in images)
        return self._judged("dataset", frames)

    def _judged(self, name, frames):
        path = self.cache / f"{name}.jsonl"
        if not path.exists():
            verdicts = (self.inspector.inspect(f, source) for source, f in progress(frames, name))
            path.write_text("".join(verdict.to_json() + "\n" for verdict in verdicts))
        return to_frames([parse_line(line) for line in path.read_bytes().splitlines()])
