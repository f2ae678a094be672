"""The named ways to train, and what `auto` means in each."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from flawline.core.params import TrainParams
from flawline.training.augment import Augmentation

LEAST_STEPS, LEAST_BATCH = 600, 4
# About what a laptop trains FlawNet at. A guess and no timing, so that a seed repeats.
CPU_PIXELS_A_MINUTE = 90_000_000
# Ultralytics, with which both papers trained, adds up gradients to this many images.
PAPERS_IMAGES_PER_UPDATE = 64


@dataclass(frozen=True)
class Recipe:
    epochs: int = 40
    batch: int = 16
    images_per_update: int = 0
    """If more than a batch, gradients add up over several."""
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    learning_rate: float = 0.002
    final_rate: float = 0.01
    warm_up: float = 0.04
    """A share of the schedule."""
    weight_decay: float = 0.1
    average_decay: float = 0.998
    average_ramp_steps: int = 300
    pretrained: bool = True
    trunk_rate: float = 0.2
    augmentation: Augmentation = field(default_factory=Augmentation)

    @property
    def batches_per_update(self) -> int:
        return max(1, round(self.images_per_update / self.batch))

    def steps_per_epoch(self, images: int) -> int:
        return math.ceil(images / (self.batch * self.batches_per_update))

    def rate_factor(self, progress: float, steps: int) -> float:
        warm = min(1, (progress + 1 / steps) / self.warm_up)
        return warm * (1 - (1 - self.final_rate) * progress)


def _paper(epochs: int, final_rate: float, augmentation: Augmentation) -> Recipe:
    """What a paper states, and Ultralytics' defaults for what it does not."""
    return Recipe(
        epochs=epochs,
        images_per_update=PAPERS_IMAGES_PER_UPDATE,
        optimiser="sgd",
        learning_rate=0.01,
        final_rate=final_rate,
        warm_up=3 / epochs,
        weight_decay=0.0005,
        average_decay=0.9999,
        average_ramp_steps=2000,
        augmentation=augmentation,
    )


PAPERS_SIDE = 640
_PLAIN = Augmentation(zoom=0, stretch=0, shift=0, upside_down=0, gain=0.4, gamma=0, joined=0)
_MOSAIC = replace(_PLAIN, joined=1, panes=4, least_pane=0.02, joined_until=1 - 10 / 250)
PAPERS = {
    "fmv-yolo": _paper(250, 0.001, replace(_MOSAIC, zoom=0.5, shift=0.1, colour=1)),
    "emn-net": _paper(100, 0.01, replace(_PLAIN, gamma=0.25)),
}


def choose_recipe(params: TrainParams, images: int, pretrained: bool) -> Recipe:
    """Return the named recipe, with whatever the user set in place of `auto`."""
    recipe = PAPERS.get(
        params.recipe, Recipe(optimiser="muon") if pretrained else Recipe(epochs=150)
    )
    given = {key: getattr(params, key) for key in ("epochs", "batch", "learning_rate")}
    recipe = replace(
        recipe,
        **{key: value for key, value in given.items() if value != "auto"},
        pretrained=pretrained,
        augmentation=replace(recipe.augmentation, copy_paste=params.copy_paste),
    )
    if params.epochs == "auto" and params.recipe not in PAPERS:
        least = math.ceil(LEAST_STEPS / recipe.steps_per_epoch(images))
        recipe = replace(recipe, epochs=max(recipe.epochs, least))
    return recipe


def for_a_cpu(recipe: Recipe, params: TrainParams, images: int, pixels: int) -> Recipe:
    """Halve the batch of a schedule that is short of steps: a CPU is nearly as fast with less."""
    if params.batch != "auto" or params.processes != "auto" or params.recipe in PAPERS:
        return recipe
    shown = min(recipe.epochs * images, (params.minutes or math.inf) * CPU_PIXELS_A_MINUTE / pixels)
    while recipe.batch > LEAST_BATCH and math.ceil(shown / recipe.batch) < LEAST_STEPS:
        recipe = replace(recipe, batch=recipe.batch // 2)
    return recipe
