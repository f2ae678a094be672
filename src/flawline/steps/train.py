"""Trains a model on a prepared dataset, as one MLflow run, which a second call resumes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from flawline import __version__
from flawline.core.dataset import Split, SplitName, dataset_hash, read_split
from flawline.core.errors import FlawlineError
from flawline.core.output import output_folder
from flawline.core.params import ModelParams, TrainParams
from flawline.core.progress import note
from flawline.core.records import short_hash, write_csv
from flawline.core.sampling import spread
from flawline.data.input_size import choose_input
from flawline.models.catalog import build_model
from flawline.models.detector import Detector
from flawline.models.pretrained import load_pretrained
from flawline.registry.checkpoints import Checkpoints
from flawline.registry.runs import Run, training_run
from flawline.registry.store import Store, mlflow_faults
from flawline.training.champion import load_champion
from flawline.training.examples import Examples
from flawline.training.hardware import Hardware
from flawline.training.job import Checkpoint, Job, Point, Position
from flawline.training.recipes import PAPERS, PAPERS_SIDE, choose_recipe, for_a_cpu
from flawline.training.rounds import goes_on, planned_epochs, round_of
from flawline.training.supervision import Supervisor
from flawline.training.team import team
from flawline.training.trained import CURVES, Trained
from flawline.training.trainer import Trainer

# As much of `val` as the curves need. `export` uses all of it.
WATCHED_IMAGES, WATCHED_TILED_IMAGES = 100, 4


@dataclass(frozen=True)
class _Start:
    description: str | None
    seen: frozenset[str] = frozenset()


def train(
    dataset: Path, out: Path, model_params: ModelParams, params: TrainParams, store: Store
) -> Trained:
    train_split, val = _with_boxes(dataset, "train"), _with_boxes(dataset, "val")
    hardware = Hardware.claim(params.device)
    if params.recipe in PAPERS and params.imgsz == "auto" and params.tiles is not True:
        params = params.model_copy(update={"imgsz": PAPERS_SIDE})
    letterbox = choose_input(train_split, params)
    torch.manual_seed(params.seed)
    model = build_model(model_params, len(train_split.classes), letterbox.channels)
    start = _load_start(model, train_split.classes, params, store)
    recipe = choose_recipe(params, len(train_split.images), bool(start.description))
    if not hardware.is_gpu:
        pixels = letterbox.width * letterbox.height
        recipe = for_a_cpu(recipe, params, len(train_split.images), pixels)
    processes = hardware.count_processes(params, recipe.batch)
    job = Job(
        dataset, train_split, letterbox, model, recipe, params.seed, str(hardware.device), processes
    )
    sections = {"model": model_params, "train": _resolved(params, job)}
    logged = {f"{name}.{key}": value for name, part in sections.items() for key, value in part}
    logged |= {"started_from": start.description, "dtype": hardware.dtype}
    data_hash = dataset_hash(dataset)
    job_hash = short_hash(repr((__version__, data_hash, logged)).encode())

    with (
        output_folder(out, "train", sections, inputs=[dataset]) as folder,
        training_run(store, model_params.name, data_hash, job_hash) as run,
    ):
        run.log_params(logged)
        note(
            f"Training {model_params.name} from {start.description or 'random weights'} on"
            f" {hardware.device}, at {letterbox}, for {recipe.epochs} epochs"
            + (f" or {params.minutes:g} minutes" if params.minutes else "")
        )
        average, end = _fit(job, val, hardware, params, run)
        trained = Trained(
            model=model_params,
            started_from=start.description,
            classes=train_split.classes,
            data=train_split.info,
            input=letterbox,
            epochs=round(end.all_steps / job.steps_per_epoch, 1),
            planned_epochs=planned_epochs(job, distilled=end.earlier_steps > 0),
            minutes=round(end.seconds / 60, 2),
            lineage=run.lineage,
            seen=sorted(start.seen | {image.hash for image in (*train_split.images, *val.images)}),
        )
        trained.save(folder, average.state_dict())
        write_csv(folder / CURVES, list(end.curves[0]), end.curves)
        run.log_folder(folder, "trained")
        Checkpoints(run).discard()
    return trained


def _fit(
    job: Job, val: Split, hardware: Hardware, params: TrainParams, run: Run
) -> tuple[Detector, Position]:
    checkpoints = Checkpoints(run)
    start = Checkpoint()
    if stored := checkpoints.load():
        start = Checkpoint.from_bytes(stored)
        note(f"Resuming at step {start.position.all_steps:,}")
    # From here, so that a slow download takes nothing from the budget.
    started = time.monotonic() - start.position.seconds
    deadline = started + 60 * params.minutes if params.minutes else None
    most = WATCHED_TILED_IMAGES if job.letterbox.tiling else WATCHED_IMAGES
    some = val.only({image.id for image in spread(val.images, most)})
    watched = Examples(job.dataset, some, job.letterbox)

    def record(point: Point) -> None:
        with _through_an_outage():
            run.log_metrics(point, int(point["step"]))
        note(f"epoch {point['epoch']:.1f}: val mAP50 {point['val_map50']:.1%}")

    def save(checkpoint: Checkpoint) -> None:
        with _through_an_outage():
            checkpoints.save(checkpoint.to_bytes())

    while True:
        with team(this_round := round_of(job, start), hardware):
            trainer = Trainer(this_round, hardware, deadline)
            supervisor = Supervisor(
                trainer,
                watched,
                started,
                60 * params.checkpoint_minutes,
                on_point=record,
                on_checkpoint=save,
            )
            end, average = supervisor.train(), trainer.learner.average
        if not goes_on(len(start.earlier) + 1, end.seconds, params):
            return average, end
        weights = {name: tensor.cpu() for name, tensor in average.state_dict().items()}
        start = Checkpoint(end.next_round(), earlier=[*start.earlier, weights])


@contextmanager
def _through_an_outage() -> Iterator[None]:
    try:
        with mlflow_faults():
            yield
    except FlawlineError as error:
        note(f"Training goes on, but this was not stored. {error}")


def _load_start(model: Detector, classes: list[str], params: TrainParams, store: Store) -> _Start:
    if params.init == "champion":
        if champion := load_champion(model, classes, store):
            return _Start(champion[0], frozenset(champion[1]))
        note("There is no champion to start from yet.")
    # Both papers train from scratch; only a file that the user names overrules that.
    if params.recipe in PAPERS and model.params.pretrained is True:
        return _Start(None)
    return _Start(load_pretrained(model, model.params))


def _resolved(params: TrainParams, job: Job) -> TrainParams:
    chosen = {key: getattr(job.recipe, key) for key in ("epochs", "batch", "learning_rate")}
    chosen |= {"device": job.device, "processes": job.processes}
    chosen |= {"imgsz": max(job.letterbox.width, job.letterbox.height)}
    return params.model_copy(update=chosen | {"tiles": bool(job.letterbox.tiling)})


def _with_boxes(dataset: Path, name: SplitName) -> Split:
    split = read_split(dataset, name)
    if not split.annotations:
        raise FlawlineError(f"{dataset / f'{name}.json'} has no boxes; label more defects")
    return split
