import random

import pytest
from builders import run
from google.protobuf.json_format import MessageToDict
from kfp.dsl import Model
from kubeflow_project import make_source, pipelines

from components.model import better
from flawline.core.errors import FlawlineError
from flawline.core.params import Params
from flawline.core.params_file import resolve_params
from flawline.evaluation.studies import STUDIES
from flawline.steps.init import init
from pipelines.cron import FIELDS, for_kubeflow
from pipelines.flows import build


class Compiled:
    def __init__(self, name, *settings):
        pipeline = build(name, resolve_params(None, settings).kubeflow)
        self.spec, platform = map(MessageToDict, (pipeline.pipeline_spec, pipeline.platform_spec))
        self.pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        executors = self.spec["deploymentSpec"]["executors"]
        self.containers = {name: executor["container"] for name, executor in executors.items()}
        parts = [self.spec["root"], *self.spec["components"].values()]
        every = {n: t for part in parts if "dag" in part for n, t in part["dag"]["tasks"].items()}
        self.tasks = {name: task for name, task in every.items() if "condition" not in name}

    def secret_keys(self, task):
        uses = self.pods.get(f"exec-{task}", {}).get("secretAsEnv", [])
        return {key["envVar"]: use["optional"] for use in uses for key in use["keyToEnv"]}


def test_a_new_project_compiles_its_own_pipelines(tmp_path):
    project = tmp_path / "project"
    init(project, make_source(tmp_path / "source", 1), Params())
    data = project / "components/data.py"
    data.write_text(data.read_text().replace("Reads, audits", "Our own way: reads, audits"))
    run("python", "-m", "pipelines", "compile", "--out", "outputs/compiled", cwd=project)
    assert run("git", "status", "--short", cwd=project) == " M components/data.py\n"
    for name in ("retrain", "study", "monitor"):
        file = project / f"outputs/compiled/{name}.yaml"
        assert "Our own way" in file.read_text()
        assert "pip install" not in file.read_text()
        assert "enableCache" not in file.read_text()


def test_training_alone_asks_for_what_the_params_say():
    retrain = Compiled(
        "retrain",
        "kubeflow.gpus=2",
        "kubeflow.gpu_image=plant/cuda:1",
        "kubeflow.image=plant/cpu:1",
        "kubeflow.node_selector={pool: a100, spot: 'true'}",
        "kubeflow.tolerations=[{key: spot, value: 1, effect: NoSchedule}]",
        "kubeflow.shared_memory=8Gi",
        "kubeflow.retries=5",
    )
    container, pod = retrain.containers.pop("exec-train"), retrain.pods.pop("exec-train")
    assert container["image"] == "plant/cuda:1"
    gpus = container["resources"]["accelerator"]
    assert (gpus["resourceType"], gpus["resourceCount"]) == ("nvidia.com/gpu", "2")
    assert pod["nodeSelector"]["labels"] == {"pool": "a100", "spot": "true"}
    assert pod["tolerations"] == [
        {"key": "spot", "operator": "Equal", "value": "1", "effect": "NoSchedule"}
    ]
    (memory,) = pod["emptyDirMounts"]
    assert (memory["mountPath"], memory["sizeLimit"]) == ("/dev/shm", "8Gi")
    retry = retrain.tasks["train"]["retryPolicy"]
    assert (retry["maxRetryCount"], retry["backoffMaxDuration"]) == (5, "604800s")
    assert "ALWAYS" in retry["policy"]
    assert {other["image"] for other in retrain.containers.values()} == {"plant/cpu:1"}
    assert not any("resources" in other for other in retrain.containers.values())
    assert {key for other in retrain.pods.values() for key in other} == {"secretAsEnv"}


def test_without_gpus_training_takes_the_cpu_image():
    container = Compiled("retrain", "kubeflow.gpus=0").containers["exec-train"]
    assert container["image"] == "flawline:cpu"
    assert "accelerator" not in container["resources"]


def test_a_pod_is_given_only_the_keys_that_it_needs(monkeypatch):
    for name in ("AWS_SECRET_ACCESS_KEY", "GIT_PASSWORD", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, "hunter2")
    monitor = Compiled("monitor")

    def holders(key):
        return {task for task in monitor.tasks if key in monitor.secret_keys(task)}

    assert holders("FLAWLINE_RELEASE_KEY") == {"release"}
    assert holders("GIT_PASSWORD") == {"fetch", "fetch-params"}
    for task in ("fetch", "train", "gate", "register", "promote", "release"):
        assert monitor.secret_keys(task)["MLFLOW_TRACKING_URI"] is False
    assert "hunter2" not in str(vars(monitor))


def test_a_studys_variants_wait_only_for_the_dataset():
    tasks = Compiled("study", "kubeflow.study=attention").tasks
    trainings = [task for key, task in tasks.items() if key.startswith("train")]
    assert len(trainings) == len(STUDIES["attention"].variants)
    assert all(task["dependentTasks"] == ["fetch", "prepare"] for task in trainings)


def test_a_variant_replaces_the_runs_own_model():
    tasks = Compiled("study", "kubeflow.study=losses", "kubeflow.variants=[blend-75]").tasks
    changes = tasks["train"]["inputs"]["parameters"]["variant"]["runtimeValue"]["constant"]
    model = resolve_params(None, ["model.name=emn-net", "model.ela=true", *changes]).model
    assert (model.name, model.box_loss, model.ela) == ("yolo11n", "blend", None)


@pytest.mark.parametrize(
    ("scores", "winner"), [((0.5, 0.6), "b"), ((0.6, 0.5), "a"), ((0, 0), "a")]
)
def test_the_bundle_that_is_ahead_on_val_goes_on(tmp_path, scores, winner):
    rivals = []
    for name, score in zip("ab", scores, strict=True):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.onnx").write_text(name)
        about = {"bundle": name, "precision": "fp32", "val_map50": score}
        rivals.append(Model(uri=str(tmp_path / name), metadata=about))
    better.python_func(*rivals, out := Model(uri=str(tmp_path / "out")))
    assert (tmp_path / "out/model.onnx").read_text() == out.metadata["bundle"] == winner
    assert out.metadata["val_map50"] == max(scores)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("kubeflow.repository=https://robot:hunter2@git.example/a.git", "holds a login"),
        ("kubeflow.repository=https://hunter2@git.example/a.git", "holds a login"),
        ("kubeflow.host=https://robot:hunter2@kubeflow.example", "holds a login"),
        ("kubeflow.host=robot:hunter2@kubeflow.example", "starts with http"),
        ("kubeflow.shared_memory=4 GB", "kubeflow.shared_memory"),
        ("kubeflow.tolerations=[{key: a, efect: NoSchedule}]", "kubeflow.tolerations"),
        ("kubeflow.study=loses", "no such study"),
        ("kubeflow.gpu=1", "did you mean kubeflow.gpus?"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, monkeypatch, capsys, setting, message):
    monkeypatch.chdir(tmp_path)
    pipelines("compile", "--out", "out", "--set", setting, code=2)
    said = capsys.readouterr().err
    assert message in said
    assert "hunter2" not in said
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 2 * * 0", "0 0 2 * * 0"),
        ("  30\t2 * * 7 ", "0 30 2 * * 0"),
        ("*/15 6-22 1,15 JAN-jun Mon-Fri", "0 */15 6-22 1,15 jan-jun mon-fri"),
        ("0 0 * * 5-7", "0 0 0 * * 0,5,6"),
        ("0 0 * * fri-sun", "0 0 0 * * 0,5,6"),
        ("0 0 29 2 *", "0 0 0 29 2 *"),
        ("@weekly", "0 0 0 * * 0"),
    ],
)
def test_a_crontab_line_keeps_its_meaning(line, expected):
    assert for_kubeflow(line) == expected


def test_any_weekdays_stay_the_same_days_without_a_7():
    dice = random.Random(0)
    for _ in range(200):
        first = dice.randint(0, 7)
        last, step = dice.randint(first, 7), dice.randint(1, 4)
        written = for_kubeflow(f"0 0 * * {first}-{last}/{step}").split()[5]
        assert "7" not in written
        assert FIELDS[4].values(written) == {day % 7 for day in range(first, last + 1, step)}


@pytest.mark.parametrize(
    "line",
    ["", "0 0 2 * * 0", "60 * * * *", "0 0 30 2 *", "0 0 L * *", "*/0 * * * *", "5-1 * * * *"],
)
def test_a_line_that_would_never_fire_is_refused(line):
    with pytest.raises(FlawlineError, match="--cron"):
        for_kubeflow(line)
