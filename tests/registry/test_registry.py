import json
import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from builders import frame, free_port, make_bundle, make_dataset, server

from flawline import Inspector
from flawline.registry.store import Store


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"), "flawline")
    store.client.search_registered_models()
    return store.project / "mlflow.db"


@pytest.fixture
def line(flawline, dataset, empty_database):
    shutil.copy(empty_database, ".")

    class Line:
        def submit(self, name, *settings, data=dataset, **bundle):
            if not Path(name).exists():
                make_bundle(Path(name), **bundle)
            flawline("evaluate", name, "--data", data, "--out", f"{name}.e")
            flawline("gate", f"{name}.e", "--out", f"{name}.d", *settings)
            flawline("register", name, "--evidence", f"{name}.e", "--decision", f"{name}.d")

        def crown(self, name, **bundle):
            self.submit(name, **bundle)
            flawline("promote")

        @property
        def status(self):
            return json.loads(flawline("status", "--json").out)

    return Line()


def test_an_empty_registry_has_no_champion_and_stays_empty(flawline):
    assert json.loads(flawline("status", "--json").out) == {
        "champion": None,
        "versions": [],
        "history": [],
    }
    assert list(Path().iterdir()) == []
    assert "Nothing to promote" in flawline("promote").out
    assert "no champion" in flawline("rollback", code=2).err


def test_repeating_the_steps_changes_nothing(line):
    for _ in range(2):
        line.crown("first")
    status = line.status
    assert (status["champion"], len(status["versions"]), len(status["history"])) == (1, 1, 1)


def test_a_rejected_version_is_kept_but_never_promoted(line, flawline):
    line.crown("good")
    line.submit("blind", gain=0)
    assert "not ahead" in flawline("promote").out
    assert "not ahead" in flawline("promote", 2, code=2).err
    assert "no version 7" in flawline("promote", 7, code=2).err
    assert line.status["champion"] == 1
    assert [version["outcome"] for version in line.status["versions"]] == ["promote", "reject"]


def test_a_decision_is_void_once_another_version_is_champion(line, flawline):
    line.submit("a")
    line.submit("b", gain=1.1)
    flawline("promote", 1)
    assert "void" in flawline("promote", 2, code=2).err


def test_a_rollback_is_not_undone_by_the_next_run(line, flawline):
    line.crown("blind", gain=0)
    line.crown("better")
    assert line.status["champion"] == 2
    flawline("rollback")
    line.crown("better")
    assert line.status["champion"] == 1
    assert "no champion came before" in flawline("rollback", code=2).err
    flawline("promote", 2)
    moves = [(move["action"], move["version"]) for move in line.status["history"]]
    assert moves == [("promote", 1), ("promote", 2), ("rollback", 1), ("promote", 2)]


def test_papers_about_another_bundle_are_refused(line, flawline):
    line.submit("a")
    make_bundle(Path("b"), gain=0)
    refusal = flawline("register", "b", "--evidence", "a.e", "--decision", "a.d", code=2)
    assert "a.e is about bundle" in refusal.err


def test_a_version_whose_files_are_damaged_is_not_promoted(line, flawline):
    line.submit("a")
    next(Path("mlartifacts").rglob("model.onnx")).write_bytes(b"")
    assert "version 1 cannot be loaded" in flawline("promote", code=2).err
    assert line.status["champion"] is None


def champion_verdicts(uri, frames, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    verdicts = mlflow.pyfunc.load_model("models:/flawline@champion").predict(frames)
    return [(v["verdict"], v["detections"], v["bundle"]) for v in verdicts]


def test_pyfunc_gives_the_inspectors_verdicts(line, dataset, monkeypatch):
    line.crown("a")
    uri, inspector = Store(Path(), "flawline").uri, Inspector.load("a")
    frames = [frame(mark=80), frame(spot=60)]
    paths = [str(dataset / f"images/test-{number}.png") for number in (1, 2)]
    for given, each in [
        (frames, frames),
        (np.stack(frames), frames),
        (np.dstack([frames[1]] * 3), frames[1:]),
        (pd.DataFrame({"path": paths}), paths),
    ]:
        verdicts = [inspector.inspect(one).to_dict() for one in each]
        expected = [(v["verdict"], v["detections"], v["bundle"]) for v in verdicts]
        assert champion_verdicts(uri, given, monkeypatch) == expected


def test_class_names_reach_mlflow_as_text(line, monkeypatch):
    classes = ["=cmd() <b> a@b 划痕", "good"]
    line.crown("odd", data=make_dataset(Path("data"), classes=classes), classes=classes)
    ((_, found, _),) = champion_verdicts(Store(Path(), "").uri, frame(spot=60), monkeypatch)
    assert found[0]["label"] == classes[0]


def test_a_real_server_holds_the_champion_and_its_absence_is_an_error(
    line, flawline, tmp_path, monkeypatch
):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    command = (
        "mlflow server --backend-store-uri sqlite:///mlflow.db --artifacts-destination served"
        f" --host 127.0.0.1 --workers 1 --port {port}"
    )
    with server(command.split(), port, tmp_path, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        line.crown("blind", gain=0)
        line.crown("better")
        assert line.status["champion"] == 2
        assert champion_verdicts(uri, frame(spot=60), monkeypatch)[0][1][0]["label"] == "spot"
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    assert str(port) in flawline("gate", "better.e", "--out", "unanswered", code=2).err
