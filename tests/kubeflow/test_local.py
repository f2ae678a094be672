"""The pipelines under KFP's local runner, with a real git, S3 and MLflow server each."""

import json
import os
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from builders import run
from kfp.dsl.executor import Executor
from kubeflow_project import (
    LOGIN,
    ONE_THREAD,
    STATION_FRAMES,
    UNTRAINED,
    executor_arguments,
    git_server,
    make_project,
    make_source,
    make_station,
    pipelines,
    read,
    shown,
    tasks,
)
from servers import mlflow_server, s3_server

from flawline.fleet.keys import new_pair
from flawline.registry.store import Store
from flawline.registry.versions import Registry

PRIVATE_KEY, PUBLIC_KEY = new_pair()


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A project after its first run, which fetched it as a cluster would."""
    root = tmp_path_factory.mktemp("plant")
    project, elsewhere = root / "project", root / "elsewhere"
    with (
        s3_server(root / "s3") as s3,
        mlflow_server(root / "mlflow", s3) as mlflow,
        git_server(project) as url,
        mock.patch.dict(os.environ, s3.env | mlflow.env | LOGIN | ONE_THREAD),
    ):
        os.environ["FLAWLINE_RELEASE_KEY"] = PRIVATE_KEY.decode()
        settings = ["release.to=s3://plant/fleet", f"kubeflow.repository={url}"]
        env = dict(os.environ)
        make_project(project, [make_source(root / "source")], "s3://plant/dvc", settings, env)
        # This clone has no data, so all of it has to come through DVC.
        run("git", "clone", project, elsewhere, cwd=root)
        (root / "source").rename(root / "hidden")
        log = run("python", "-m", "pipelines", "local", "--fetch", cwd=elsewhere, env=env)
        (root / "hidden").rename(root / "source")
        (first,) = (elsewhere / "outputs/pipelines").iterdir()
        registry = Registry(Store(root, "flawline"))
        yield SimpleNamespace(project=project, s3=s3, log=log, first=first, registry=registry)


def in_this_process(full_command, env_vars):
    """Run a task's compiled source without paying for torch's import each time."""
    source, (executor_input, name) = full_command[3], executor_arguments(full_command)
    exec(source, scope := {})
    try:
        Executor(json.loads(executor_input), scope[name], artifact_previews=False).execute()
    except SystemExit as stop:
        return stop.code
    return 0


def run_again(project, *arguments, code=0):
    """Return the folder of the new run."""
    runner = "kfp.local.subprocess_task_handler.run_local_subprocess"
    with chdir(project), mock.patch(runner, in_this_process):
        before = set(Path.cwd().glob("outputs/pipelines/*"))
        pipelines("local", *arguments, code=code)
        (folder,) = set(Path.cwd().glob("outputs/pipelines/*")) - before
    return folder


def released(s3):
    listed = s3.client.list_objects_v2(Bucket=s3.bucket, Prefix="fleet/")
    return {item["Key"]: item["ETag"] for item in listed["Contents"]}


def test_retrain_goes_from_a_repository_to_a_released_champion(plant):
    champion = plant.registry.champion()
    manifest = plant.registry.fetch_bundle(champion).manifest
    assert champion.version == 1
    assert manifest.lineage.commit == run("git", "rev-parse", "HEAD", cwd=plant.project).strip()
    assert any(manifest.id in key for key in released(plant.s3))


def test_the_ui_is_given_the_figures_and_the_reports(plant):
    measured = read(plant.first / "evaluate/evidence/metrics.json")
    figures = shown(plant.first / "evaluate", "metrics")
    assert figures["map50"] == measured["map50"]
    assert figures["escape_rate_upper"] == measured["escape_rate"]["upper"]
    for task in ("prepare", "evaluate", "gate"):
        assert "<h1" in (plant.first / task / "report").read_text("utf-8")


def test_no_log_output_or_mlflow_run_holds_a_secret(plant):
    stored = plant.registry.store.client.get_run(plant.registry.champion().run_id).data
    files = [path.read_bytes() for path in plant.first.rglob("*") if path.is_file()]
    everything = b"".join([plant.log.encode(), str(stored).encode(), *files])
    key = os.environ["FLAWLINE_RELEASE_KEY"].splitlines()[1]
    for secret in (key, os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["GIT_PASSWORD"]):
        assert secret.encode() not in everything


def test_monitor_reads_the_fleet_and_trains_nothing_old(plant, flawline, tmp_path):
    flawline("station", make_station(tmp_path, PUBLIC_KEY))
    # From the original folder this time, which holds the same data.
    folder = run_again(plant.project, "monitor")
    assert tasks(folder) == {"fetch", "fetch-params", "monitor", "queue"}
    assert shown(folder / "monitor", "metrics")["lines"] == STATION_FRAMES
    queued = shown(folder / "queue", "frames")["frames"]
    assert len(list(folder.glob("queue/frames/images/*.png"))) == queued > 0


def test_a_worse_model_is_registered_and_leaves_the_champion_alone(plant):
    before = released(plant.s3)
    second = run_again(plant.project, "--fetch", *UNTRAINED, "--set=gate.min_map50=0")
    decision = read(second / "gate/decision/decision.json")
    champion = plant.registry.champion()
    assert (decision["outcome"], decision["champion"]) == ("reject", champion.bundle)
    assert shown(second / "evaluate", "metrics")["map50"] < champion.entry.metrics.map50 - 0.2
    assert champion.version == 1
    assert plant.registry.versions()[-1].bundle == decision["bundle"]
    assert "release" not in tasks(second)
    assert released(plant.s3) == before


def test_dvc_repro_gives_the_same_dataset_and_decision(plant):
    # With a registry of its own, so that this model is a first one too.
    own = {"MLFLOW_TRACKING_URI": ""} | plant.s3.env | ONE_THREAD
    run("dvc", "repro", "evaluate", cwd=plant.project, env=own)
    run(
        "flawline", "gate", "outputs/evidence", "--out=outputs/decision", cwd=plant.project, env=own
    )
    outputs = plant.project / "outputs"
    ours, theirs = (
        read(plant.first / "export/bundle/manifest.json"),
        read(outputs / "bundle/manifest.json"),
    )
    assert ours["lineage"]["data_hash"] == theirs["lineage"]["data_hash"]
    assert ours["thresholds"] == theirs["thresholds"]
    ours, theirs = (
        read(plant.first / "gate/decision/decision.json"),
        read(outputs / "decision/decision.json"),
    )
    assert ours["outcome"] == theirs["outcome"] == "promote"
    assert ours["checks"][0] == theirs["checks"][0]


def test_a_failed_task_ends_the_run_with_its_message(tmp_path, capsys):
    run_again(tmp_path, code=2)
    assert "error: data/sample: no such folder" in capsys.readouterr().err
