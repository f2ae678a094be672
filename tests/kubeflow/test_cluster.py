"""The real KFP client, against a server that reads each request with KFP's own API models."""

import json
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api
import pytest
from builders import free_port
from google.protobuf.json_format import ParseDict
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec, PlatformSpec
from kubeflow_project import pipelines, serving

MODELS = {
    "experiments": "V2beta1Experiment",
    "runs": "V2beta1Run",
    "recurringruns": "V2beta1RecurringRun",
}
IDS = {"experiments": "experiment_id", "runs": "run_id", "recurringruns": "recurring_run_id"}
TOKEN = "the-token"
REPOSITORY = "https://git.example/tablets.git"


def check(kind, body):
    """Raise unless KFP's models can hold all of the request."""
    codec = kfp_server_api.ApiClient()
    model = codec.deserialize(SimpleNamespace(data=json.dumps(body)), MODELS[kind])
    kept = codec.sanitize_for_serialization(model)
    assert kept.keys() == body.keys()
    if kind != "experiments":
        spec = ParseDict(model.pipeline_spec["pipeline_spec"], PipelineSpec())
        assert set(model.runtime_config.parameters) <= set(spec.root.input_definitions.parameters)
        platform = model.pipeline_spec["platform_spec"]
        ParseDict(platform, PlatformSpec())
        for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
            ParseDict(pod, KubernetesExecutorConfig())


class Api(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        kind, _, item = url.path.removeprefix("/apis/v2beta1/").partition("/")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if kind == "healthz":
            return 200, {"multi_user": True}
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "who is asking?"}
        rows = self.store[kind]
        if item:
            (row,) = (row for row in rows if row[IDS[kind]] == item.removesuffix(":disable"))
            row["mode"] = "DISABLE"
            if self.command == "DELETE":
                rows.remove(row)
            return 200, {}
        if self.command == "GET":
            query = dict(parse_qsl(url.query))
            wanted = {key: query[key] for key in ("experiment_id", "namespace") if key in query}
            for rule in json.loads(query.get("filter", "{}")).get("predicates", []):
                wanted[rule["key"]] = rule["stringValue"]
            found = [row for row in rows if wanted.items() <= row.items()]
            return 200, {kind.replace("gr", "gR"): found}
        if self.store["refusal"]:
            return 400, {"message": self.store["refusal"]}
        check(kind, body := json.loads(sent))
        self.store["made"] += 1
        rows.append(body | {IDS[kind]: f"id-{self.store['made']}"})
        return 200, rows[-1]

    def do_GET(self):
        status, body = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KF_PIPELINES_TOKEN", TOKEN)
    monkeypatch.setattr("kfp.Client._LOCAL_KFP_CONTEXT", str(tmp_path / "context.json"))
    monkeypatch.setattr("kfp.Client._NAMESPACE_PATH", str(tmp_path / "namespace"))
    store = {kind: [] for kind in MODELS} | {"made": 0, "refusal": None}
    with serving(type("Handler", (Api,), {"store": store})) as url:
        section = {
            "host": url,
            "namespace": "quality",
            "repository": REPOSITORY,
            "revision": "main",
        }
        (tmp_path / "params.yaml").write_text(json.dumps({"kubeflow": section}))
        yield store


def defaults(run):
    inputs = run["pipeline_spec"]["pipeline_spec"]["root"]["inputDefinitions"]["parameters"]
    return {name: parameter["defaultValue"] for name, parameter in inputs.items()}


def test_submit_starts_a_run_in_the_models_experiment(cluster, capsys):
    pipelines("submit", "--force", "--set", "train.epochs=3", "--set", "kubeflow.gpus=2")
    pipelines("submit", "study")
    (experiment,), (retrain, study) = cluster["experiments"], cluster["runs"]
    assert (experiment["display_name"], experiment["namespace"]) == ("flawline", "quality")
    assert retrain["experiment_id"] == study["experiment_id"] == experiment["experiment_id"]
    assert defaults(retrain) | retrain["runtime_config"]["parameters"] == {
        "repository": REPOSITORY,
        "revision": "main",
        "params_file": "",
        "settings": ["train.epochs=3"],
        "force": True,
    }
    printed = capsys.readouterr()
    assert f"/#/runs/details/{study['run_id']}" in printed.out
    assert TOKEN not in json.dumps(cluster) + printed.out + printed.err
    assert "enableCache" not in json.dumps(retrain)


def test_scheduling_again_updates_that_pipelines_schedule(cluster):
    pipelines("schedule", "monitor", "--cron", "@hourly")
    pipelines("schedule", "--cron", "0 2 * * 7")
    pipelines("schedule", "--cron", "30 3 * * mon", "--set", "train.seed=4")
    monitor, retrain = cluster["recurringruns"]
    assert monitor["trigger"]["cron_schedule"]["cron"] == "0 0 * * * *"
    assert retrain["trigger"]["cron_schedule"]["cron"] == "0 30 3 * * mon"
    assert defaults(retrain)["settings"] == ["train.seed=4"]
    for schedule in (monitor, retrain):
        assert (schedule["mode"], schedule["max_concurrency"]) == ("ENABLE", 1)
        assert schedule["no_catchup"]


def test_an_update_spares_a_run_that_is_under_way(cluster):
    pipelines("schedule", "--cron", "0 2 * * 0")
    (old,) = cluster["recurringruns"]
    run = {key: old[key] for key in ("experiment_id", "recurring_run_id")} | {"state": "RUNNING"}
    cluster["runs"].append(run)
    pipelines("schedule", "--cron", "0 3 * * 0")
    assert [schedule["mode"] for schedule in cluster["recurringruns"]] == ["DISABLE", "ENABLE"]
    run["state"] = "SUCCEEDED"
    pipelines("schedule", "--cron", "0 4 * * 0")
    assert [schedule["mode"] for schedule in cluster["recurringruns"]] == ["ENABLE"]


def test_a_refused_update_leaves_the_old_schedule(cluster, capsys):
    pipelines("schedule", "--cron", "0 2 * * 0")
    cluster["refusal"] = "over quota"
    pipelines("schedule", "--cron", "0 3 * * 0", code=2)
    assert "over quota" in capsys.readouterr().err
    assert [schedule["mode"] for schedule in cluster["recurringruns"]] == ["ENABLE"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("submit --set kubeflow.host=null", "kubeflow.host is not set"),
        ("submit --set kubeflow.repository=null", "kubeflow.repository is not set"),
        ("submit --set kubeflow.host=http://127.0.0.1:{port}", "gives no answer"),
        ("submit --params {folder}/params.yaml", "commit the file"),
        ("schedule --cron weekly", "five fields"),
    ],
)
def test_bad_input_starts_nothing(cluster, tmp_path, capsys, arguments, message):
    pipelines(*arguments.format(port=free_port(), folder=tmp_path).split(), code=2)
    assert message in capsys.readouterr().err
    assert cluster["made"] == 0


def test_a_missing_token_is_named(cluster, monkeypatch, capsys):
    monkeypatch.delenv("KF_PIPELINES_TOKEN")
    pipelines("submit", code=2)
    assert "KF_PIPELINES_TOKEN" in capsys.readouterr().err
