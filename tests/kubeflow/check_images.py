"""`make check-images`: each component's compiled command, in a new container of the built image.

As in a pod, a task sees its input artifacts and its keys of the secret, and nothing else.
"""

import json
import os
import shutil
import subprocess
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
import requests
from builders import free_port, run, server
from kubeflow_project import (
    LOGIN,
    ONE_THREAD,
    STATION_FRAMES,
    executor_arguments,
    git_server,
    make_project,
    make_source,
    make_station,
    pipelines,
    read,
    share,
    shown,
    tasks,
)
from ruamel.yaml import YAML
from servers import s3_server

from components import data, line, model, registry
from flawline.fleet.keys import new_pair
from flawline.registry.store import Store
from flawline.registry.versions import Registry
from pipelines.pods import SECRET_KEYS

PRIVATE_KEY, PUBLIC_KEY = new_pair()
IN_POD = "/minio/runs"


@contextmanager
def container(image, mounts, env):
    """Yield the start of a command line that runs in it."""
    name = subprocess.check_output(["buildah", "from", "--pull-never", image], text=True).strip()
    for folder in mounts:
        run("chmod", "-R", "a+rwX", folder, cwd=folder)
    env = env | ONE_THREAD | {"AWS_EC2_METADATA_DISABLED": "true"}
    volumes = [f"--volume={folder}:{place}" for folder, place in mounts.items()]
    try:
        yield ["buildah", "run", *volumes, *(f"--env={k}={v}" for k, v in env.items()), name, "--"]
    finally:
        run("buildah", "rm", name, cwd=".")


def carry(artifact, source, target):
    """Copy as an object store would: files alone, and no modes."""
    for file in [artifact, *artifact.rglob("*")]:
        if file.is_file():
            (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def in_a_pod(full_command, env_vars):
    runs, (order, function) = Path.cwd() / "outputs/pipelines", executor_arguments(full_command)
    wanted = SECRET_KEYS.get(function.replace("_", "-"), [])
    secret = {key: os.environ[key] for key in wanted if key in os.environ}
    command = [word.replace(str(runs), IN_POD) for word in full_command]
    inputs, outputs = (json.loads(order)[side] for side in ("inputs", "outputs"))
    with TemporaryDirectory() as name:
        disk = Path(name)
        for listed in inputs.get("artifacts", {}).values():
            carry(Path(listed["artifacts"][0]["uri"]), runs, disk)
        with container("flawline:cpu", {disk: IN_POD}, secret) as inside:
            if code := subprocess.run([*inside, *command]).returncode:
                return code
        receipt = Path(outputs["outputFile"])
        carry(disk / receipt.parent.relative_to(runs), disk, runs)
    receipt.write_text(receipt.read_text().replace(IN_POD, str(runs)))
    return 0


def run_in_pods(project, *arguments):
    with (
        chdir(project),
        mock.patch("kfp.local.subprocess_task_handler.run_local_subprocess", in_a_pod),
        mock.patch("kfp.local.subprocess_task_handler.replace_python_executable", lambda c, _: c),
    ):
        before = set(project.glob("outputs/pipelines/*"))
        pipelines("local", "--fetch", *arguments)
    (folder,) = set(project.glob("outputs/pipelines/*")) - before
    return folder


@contextmanager
def deployed_mlflow(folder, s3):
    """The command of deploy/mlflow.yaml in its image, but on loopback."""
    manifests = YAML(typ="safe").load_all(Path(__file__).parents[2] / "deploy/mlflow.yaml")
    deployment = next(manifest for manifest in manifests if manifest["kind"] == "Deployment")
    (spec,) = deployment["spec"]["template"]["spec"]["containers"]
    env = {row["name"]: row["value"] for row in spec["env"] if "value" in row}
    env |= {row["name"]: s3.env[row["name"]] for row in spec["env"] if row["name"] in s3.env}
    env["MLFLOW_ARTIFACTS_DESTINATION"] = "s3://plant/mlflow"
    port = free_port()
    folder.mkdir()
    earlier = set(psutil.Process().children(recursive=True))
    with (
        container(spec["image"], {folder: "/database"}, env) as inside,
        server([*inside, *spec["command"], "--host=127.0.0.1", f"--port={port}"], port, folder),
    ):
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            # buildah starts a session of its own, which would outlive it.
            for process in set(psutil.Process().children(recursive=True)) - earlier:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A study, a station on its release, and then the monitor, with newly labelled images."""
    root = tmp_path_factory.mktemp("plant")
    project, source, station = root / "project", make_source(root / "source"), root / "station"
    with (
        s3_server(root / "s3") as s3,
        deployed_mlflow(root / "mlflow", s3) as mlflow,
        git_server(project) as url,
        mock.patch.dict(os.environ, s3.env | LOGIN, MLFLOW_TRACKING_URI=mlflow),
    ):
        os.environ["FLAWLINE_RELEASE_KEY"] = PRIVATE_KEY.decode()
        settings = ["release.to=s3://plant/fleet", f"kubeflow.repository={url}"]
        settings += ["model.pretrained=true", "kubeflow.variants=[yolov5n, flawnet]"]
        settings += ["train.epochs=1", "gate.min_map50=0"]
        make_project(project, [source], "s3://plant/dvc", settings, s3.env)
        study = run_in_pods(project, "study")
        make_station(station, PUBLIC_KEY)
        with container("flawline:station", {station: "/station"}, s3.env) as inside:
            run(*inside, "flawline", "station", "station.yaml", cwd=root)
        make_source(source, 20, seed=1)
        share(project, s3.env)
        monitor = run_in_pods(project, "monitor")
        models = Registry(Store(root, "flawline"))
        yield SimpleNamespace(
            study=study, station=station, monitor=monitor, mlflow=mlflow, models=models
        )


def test_every_component_ran(plant):
    defined = {
        value.name
        for module in (data, line, model, registry)
        for value in vars(module).values()
        if hasattr(value, "python_func")
    }
    assert tasks(plant.study) | tasks(plant.monitor) >= defined


def test_the_best_variant_on_val_reaches_the_station(plant):
    rivals = [shown(plant.study / name, "bundle") for name in ("export", "export-2")]
    best = max(rivals, key=lambda rival: rival["val_map50"])["bundle"]
    lines = (plant.station / "verdicts.jsonl").read_text().splitlines()
    assert [json.loads(line)["bundle"] for line in lines] == [best] * STATION_FRAMES
    assert shown(plant.monitor / "monitor", "metrics")["lines"] == STATION_FRAMES


def test_new_labels_are_trained_on_from_the_images_own_backbone(plant):
    trained = read(plant.monitor / "train/trained/trained.json")
    assert trained["started_from"].startswith("backbone timm/")
    assert trained["lineage"]["data_hash"] != shown(plant.study / "prepare", "dataset")["hash"]
    assert plant.models.versions()[-1].run_id == trained["lineage"]["run_id"]


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [
        ("health", "10.0.0.7:5000", 200),
        ("api/2.0/mlflow/registered-models/search", "mlflow:5000", 200),
        ("api/2.0/mlflow/registered-models/search", "other.example", 403),
    ],
)
def test_mlflow_answers_to_its_probe_and_its_services_name(plant, path, host, status):
    assert requests.get(f"{plant.mlflow}/{path}", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(("image", "has_torch"), [("cpu", True), ("station", False)])
def test_no_image_runs_as_root_and_the_station_has_no_torch(image, has_torch):
    probe = "import os, importlib.util as u; print(os.getuid(), bool(u.find_spec('torch')))"
    with container(f"flawline:{image}", {}, {}) as inside:
        assert run(*inside, "python", "-c", probe, cwd=".").split() == ["10001", str(has_torch)]
