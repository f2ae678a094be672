"""Trains a model on a prepared dataset, as one MLflow run."""

import math
import time
from pathlib import Path

import torch

from flawline.core.dataset import Split, SplitName, dataset_hash, read_split
from flawline.core.errors import FlawlineError
from flawline.core.output import output_folder
from flawline.core.params import ModelParams, TrainParams
from flawline.core.progress import note
from flawline.core.records import write_csv
from flawline.data.input_size import choose_input
from flawline.models.catalog import build_model
from flawline.models.pretrained import load_pretrained
from flawline.registry.runs import training_run
from flawline.registry.store import Store
from flawline.training.examples import Examples
from flawline.training.hardware import Hardware
from flawline.training.plan import choose_batch, choose_epochs, watched_part
from flawline.training.schedule import Schedule
from flawline.training.trained import CURVES, Trained
from flawline.training.trainer import Point, Recipe, Trainer


def train(
    dataset: Path, out: Path, model_params: ModelParams, params: TrainParams, store: Store
) -> Trained:
    train_split, val_split = _with_boxes(dataset, "train"), _with_boxes(dataset, "val")
    hardware = Hardware.claim(params.device)
    letterbox = choose_input(train_split, params)
    torch.manual_seed(params.seed)
    model = build_model(model_params, len(train_split.classes), letterbox.channels)
    started_from = load_pretrained(model, model_params)
    # From here, so that a slow download takes nothing from the budget.
    started = time.monotonic()

    batch = choose_batch(params, hardware.is_gpu)
    steps_per_epoch = math.ceil(len(train_split.images) / batch)
    epochs = choose_epochs(params, steps_per_epoch, pretrained=bool(started_from))
    side = max(letterbox.width, letterbox.height)
    resolved = params.model_copy(
        update={
            "epochs": epochs,
            "batch": batch,
            "imgsz": side,
            "tiles": bool(letterbox.tiling),
            "device": str(hardware.device),
        }
    )
    deadline = started + 60 * params.minutes if params.minutes else None
    schedule = Schedule(epochs * steps_per_epoch, deadline)
    sections = {"model": model_params, "train": resolved}

    with (
        output_folder(out, "train", sections, inputs=[dataset]) as folder,
        training_run(store, model_params.name, dataset_hash(dataset)) as run,
    ):
        run.log_params(
            {f"{name}.{key}": value for name, part in sections.items() for key, value in part}
            | {"started_from": started_from, "dtype": hardware.dtype}
        )
        note(
            f"Training {model_params.name} from {started_from or 'random weights'} on"
            f" {hardware.device}, at {letterbox}, for {epochs} epochs"
            + (f" or {params.minutes:g} minutes" if params.minutes else "")
        )
        curves: list[Point] = []

        def record(point: Point) -> None:
            curves.append(point)
            run.log_metrics(point, schedule.step)
            note(f"epoch {point['epoch']:.1f}: val mAP50 {point['val_map50']:.1%}")

        recipe = Recipe(
            batch, params.learning_rate, params.seed, bool(started_from), params.copy_paste
        )
        examples = Examples(dataset, train_split, letterbox)
        watched = Examples(dataset, watched_part(val_split, letterbox), letterbox)
        weights = Trainer(model, recipe, hardware).fit(examples, watched, schedule, record)
        trained = Trained(
            model=model_params,
            started_from=started_from,
            classes=train_split.classes,
            data=train_split.info,
            input=letterbox,
            epochs=round(schedule.step / steps_per_epoch, 1),
            planned_epochs=epochs,
            minutes=round((time.monotonic() - started) / 60, 2),
            lineage=run.lineage,
            seen=sorted({image.hash for image in (*train_split.images, *val_split.images)}),
        )
        trained.save(folder, weights)
        write_csv(folder / CURVES, list(curves[0]), curves)
        run.log_folder(folder, "trained")
    return trained


def _with_boxes(dataset: Path, name: SplitName) -> Split:
    split = read_split(dataset, name)
    if not split.annotations:
        raise FlawlineError(f"{dataset / f'{name}.json'} has no boxes; label more defects")
    return split
