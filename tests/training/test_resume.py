"""Training that is killed, shared between processes, or started from the champion."""

import subprocess
import time
from pathlib import Path

import pytest
import torch
from builders import ON_PATH, make_dataset
from mlflow.exceptions import MlflowException
from safetensors.torch import load_file

from flawline.core.dataset import read_split
from flawline.core.params import ModelParams, TrainParams
from flawline.models.catalog import build_model
from flawline.registry.checkpoints import LATEST_TAG, Checkpoints
from flawline.registry.runs import Run
from flawline.registry.store import Store
from flawline.runtime.letterbox import Letterbox
from flawline.training.hardware import Hardware
from flawline.training.job import Checkpoint, Job
from flawline.training.recipes import Recipe, choose_recipe
from flawline.training.team import team
from flawline.training.trained import Trained
from flawline.training.trainer import Trainer

PLAIN = ("model.pretrained=false", "train.batch=16")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("dataset"), parts=16)


def train_command(dataset, out, *settings):
    options = [f"--set={setting}" for setting in (*PLAIN, *settings)]
    return ["train", str(dataset), "--out", out, *options]


def test_a_killed_training_resumes_in_its_run_and_ends_with_the_same_weights(flawline, dataset):
    flawline(*train_command(dataset, "whole", "train.epochs=15"))
    command = train_command(dataset, "cut", "train.epochs=15", "train.checkpoint_minutes=0.003")
    client = Store(Path(), "flawline").client
    experiment = [client.get_experiment_by_name("flawline").experiment_id]
    with subprocess.Popen(["flawline", *command], env=ON_PATH) as process:
        while not (cut := client.search_runs(experiment, f"tags.`{LATEST_TAG}` LIKE 'check%'")):
            assert process.poll() is None
            time.sleep(0.1)
        process.kill()
    assert not Path("cut").exists()

    assert "Resuming at step" in flawline(*command).err
    run = client.get_run(Trained.from_folder(Path("cut")).lineage.run_id)
    assert (run.info.run_id, run.info.status) == (cut[0].info.run_id, "FINISHED")
    whole, resumed = (load_file(Path(name, "weights.safetensors")) for name in ("whole", "cut"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    assert not any(file.file_size for file in client.list_artifacts(run.info.run_id))


def test_a_student_that_is_stopped_resumes_with_its_teachers(flawline, dataset, monkeypatch):
    settings = "train.epochs=4", "train.batch=8", "train.distil=true"
    flawline(*train_command(dataset, "whole", *settings))
    command = train_command(dataset, "cut", *settings, "train.checkpoint_minutes=1e-9")
    save = Checkpoints.save

    def stop_the_student(self, content):
        if len(Checkpoint.from_bytes(content).earlier) == 2:
            save(self, content)
            raise RuntimeError("pre-empted")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="pre-empted"):
        patch.setattr(Checkpoints, "save", stop_the_student)
        flawline(*command)
    assert "Resuming at step 17" in flawline(*command).err
    whole, resumed = (load_file(Path(name, "weights.safetensors")) for name in ("whole", "cut"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    trained = Trained.from_folder(Path("cut"))
    assert (trained.epochs, trained.planned_epochs) == (10, 10)


def test_a_spent_budget_leaves_the_first_model_as_it_is(flawline, dataset):
    settings = "train.epochs=10000", "train.minutes=0.02", "train.distil=true"
    assert "Not distilling" in flawline(*train_command(dataset, "out", *settings)).err
    assert Trained.from_folder(Path("out")).planned_epochs == 10000


def test_training_outlasts_a_registry_that_is_down_for_a_while(flawline, dataset, monkeypatch):
    def refuse(*_):
        raise MlflowException("connection refused")

    monkeypatch.setattr(Run, "log_metrics", refuse)
    assert "goes on" in flawline(*train_command(dataset, "out", "train.epochs=1")).err
    assert Trained.from_folder(Path("out")).epochs == 1


def test_two_processes_learn_from_both_halves_of_each_batch(dataset):
    letterbox, hardware = Letterbox(width=64, height=64, channels=1), Hardware.claim("cpu")
    split, recipe = read_split(dataset, "train"), Recipe(epochs=2, batch=8, pretrained=False)
    model = build_model(ModelParams(name="fmv-yolo", box_loss="wiou"), classes=2, channels=1)
    job = Job(dataset, split, letterbox, model, recipe, 0, "cpu", processes=2)
    bias, own, shared = model.head.cv3[0][-1].bias, [], []
    with team(job, hardware):
        trainer = Trainer(job, hardware, deadline=None)
        bias.register_hook(lambda gradient: own.append(gradient / gradient.norm()))
        for _ in trainer.steps():
            shared.append(bias.grad / bias.grad.norm())
    assert len(shared) == 4
    assert torch.stack(shared).isfinite().all()
    assert not torch.allclose(torch.stack(own), torch.stack(shared), atol=1e-3)


def test_two_processes_go_through_every_round_of_a_distillation(flawline, dataset):
    settings = "train.epochs=2", "train.distil=true", "train.processes=2"
    assert "student of both" in flawline(*train_command(dataset, "out", *settings)).err
    assert Trained.from_folder(Path("out")).epochs == 5
    assert all(each.isfinite().all() for each in load_file("out/weights.safetensors").values())


def test_the_champion_is_fine_tuned_with_its_classes_matched_by_name(flawline, dataset, tmp_path):
    first = train_command(dataset, "first", "train.epochs=2", "train.init=champion")
    assert "no champion" in flawline(*first).err
    flawline("export", "first", "--data", dataset, "--out", "bundle", "--set=export.precision=fp32")
    flawline("evaluate", "bundle", "--data", dataset, "--out", "evidence")
    flawline("gate", "evidence", "--out", "decision")
    flawline("register", "bundle", "--evidence", "evidence", "--decision", "decision")
    flawline("promote", "1", "--force", "--reason", "a test")

    grown = make_dataset(tmp_path / "grown", parts=4, classes=["dent", "good", "spot"])
    settings = "train.epochs=1", "train.init=champion", "train.learning_rate=1e-9"
    flawline(*train_command(grown, "second", *settings))
    old, new = (Trained.from_folder(Path(n)).load_model(Path(n)) for n in ("first", "second"))
    before, after = old.head.cv3[0][-1].weight, new.head.cv3[0][-1].weight
    torch.testing.assert_close(after[[2, 1]], before)
    assert not torch.allclose(after[0], before[0], atol=1e-3)
    # What the champion learnt from stays out of its successor's test.
    assert set(Trained.from_folder(Path("second")).seen) >= set(
        Trained.from_folder(Path("first")).seen
    )
    other = train_command(grown, "third", *settings, "model.name=yolo11n")
    assert "it is flawnet, not yolo11n" in flawline(*other, code=2).err


def test_a_papers_recipe_is_its_protocol_unless_the_user_says_otherwise():
    fmv = choose_recipe(TrainParams(recipe="fmv-yolo"), 1440, pretrained=False)
    assert (fmv.epochs, fmv.batch, fmv.optimiser, fmv.learning_rate) == (250, 16, "sgd", 0.01)
    assert fmv.rate_factor(1, 1000) == pytest.approx(0.001)
    assert (fmv.batches_per_update, fmv.augmentation.panes) == (4, 4)
    emn = choose_recipe(TrainParams(recipe="emn-net", batch=64), 1440, False)
    assert (emn.epochs, emn.batches_per_update, emn.augmentation.joined) == (100, 1, 0)
