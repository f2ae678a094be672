import io
import json
import shutil
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from builders import frame, make_bundle, make_dataset
from papers import write_evidence

from flawline import Inspector
from flawline.core.dataset import read_split
from flawline.fleet.channel import CHANNEL, SignedChannel
from flawline.registry.runs import training_run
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
                write_evidence(make_bundle(Path(name), **bundle), data, f"{name}.e")
            flawline("gate", f"{name}.e", "--out", f"{name}.d", *settings)
            flawline("register", name, "--evidence", f"{name}.e", "--decision", f"{name}.d")
            return json.loads(Path(f"{name}.d/decision.json").read_bytes())

        def crown(self, name, **bundle):
            self.submit(name, **bundle)
            flawline("promote")

        @property
        def status(self):
            return json.loads(flawline("status", "--json").out)

        @property
        def moves(self):
            return [(m["action"], m["previous"], m["version"]) for m in self.status["history"]]

        @property
        def client(self):
            return Store(Path(), "flawline").client

    return Line()


def test_an_empty_registry_has_no_champion_and_stays_empty(flawline):
    status = json.loads(flawline("status", "--json").out)
    assert (status["champion"], status["versions"], status["history"]) == (None, [], [])
    assert "Nothing to promote" in flawline("promote").out
    assert list(Path().iterdir()) == []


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
    aliases = line.client.get_registered_model("flawline").aliases
    assert aliases == {"champion": 1, "challenger": 2}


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
    assert line.moves[1:] == [("promote", 1, 2), ("rollback", 2, 1), ("promote", 1, 2)]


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
    line.crown("a")
    assert line.status["champion"] == 1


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
    card = line.client.get_model_version("flawline", "1").description
    assert "Finds =cmd() &lt;b> a@b 划痕, at" in card
    assert "0 of 40 defective parts" in card


def test_manual_approval_waits_for_a_person(line, flawline):
    line.submit("a", "--set", "gate.approval=manual")
    assert "`flawline promote 1` approves it" in flawline("promote").out
    assert (line.status["champion"], line.status["challenger"]) == (None, 1)
    flawline("promote", 1, "--reason", "seen by the shift lead")
    status = line.status
    assert (status["champion"], status["challenger"], status["gated"]) == (1, None, True)
    assert status["history"][0]["reason"] == "seen by the shift lead"


@pytest.fixture
def three_champions(line, flawline):
    line.crown("blind", gain=0)
    line.crown("better")
    line.submit("twin", gain=1.1)
    flawline("promote", 3, "--force", "--reason", "a trial\non line 2")


def test_force_is_recorded_and_rollback_goes_back_one_by_one(line, flawline, three_champions):
    status = line.status
    move = status["history"][-1]
    assert (status["gated"], status["standing"]) == (False, "forced")
    assert move["reason"] == "a trial on line 2"
    assert "not ahead" in move["overrode"]
    assert move["by"] and move["time"]
    for expected in (2, 1):
        flawline("rollback")
        assert (line.status["champion"], line.status["gated"]) == (expected, True)


def test_rollback_passes_over_a_deleted_version(line, flawline, three_champions):
    line.client.delete_model_version("flawline", "2")
    flawline("rollback")
    assert line.moves[-1] == ("rollback", 3, 1)


def test_a_rollback_that_missed_the_stations_is_not_made_twice(line, flawline, three_champions):
    def released():
        return SignedChannel.parse(Path("fleet", CHANNEL).read_bytes()).unverified().stable.version

    to = ("--set", "release.to=fleet")
    flawline("keygen", "release.key")
    flawline("release", *to)
    Path("release.key").rename("mislaid.key")
    for _ in range(2):
        assert "STATIONS HAVE NOT BEEN TOLD" in flawline("rollback", *to, code=2).err
        assert (line.status["champion"], released()) == (2, 3)
    Path("mislaid.key").rename("release.key")
    for expected in (2, 1):
        flawline("rollback", *to)
        assert line.status["champion"] == released() == expected


def test_an_alias_moved_by_hand_is_not_gated_and_cannot_be_laundered(line, flawline):
    line.crown("good")
    line.submit("blind", gain=0)
    line.client.set_registered_model_alias("flawline", "champion", "2")
    assert "Champion: version 2, not gated" in flawline("status").out
    assert line.moves[-1] == ("by hand", 1, 2)
    assert line.submit("blind")["outcome"] == "reject"
    flawline("promote")
    assert line.status["standing"] == "by hand"
    flawline("rollback")
    assert line.moves[1:] == [("by hand", 1, 2), ("rollback", 2, 1)]
    assert line.status["gated"]


def test_the_gate_can_make_good_a_move_by_hand(line, flawline):
    line.crown("blind", gain=0)
    line.submit("better")
    line.client.set_registered_model_alias("flawline", "champion", "2")
    assert not line.status["gated"]
    line.crown("better")
    assert line.status["gated"]
    line.client.delete_registered_model_alias("flawline", "champion")
    assert line.moves[-1] == ("by hand", 2, None)
    for expected in (2, 1):
        flawline("rollback")
        assert (line.status["champion"], line.status["gated"]) == (expected, True)


def test_the_decision_counts_the_models_judged_on_its_test_split(line):
    uses = [line.submit(name, gain=gain) for name, gain in (("a", 1), ("b", 1.1), ("a", 1))]
    uses.append(line.submit("c", gain=1.2, data=make_dataset(Path("data"), parts=70)))
    assert [decision["test_split_uses"] for decision in uses] == [1, 2, 2, 1]


def test_near_duplicates_of_what_the_champion_saw_are_left_out(line):
    data = make_dataset(Path("data"))
    test, val = read_split(data, "test"), read_split(data, "val")
    line.crown("old", gain=0, seen=["gone", test.images[1].hash, val.images[3].hash])
    test.images[0].part, test.images[1].part = "gone", test.images[2].part
    test.write(data / "test.json")
    assert line.submit("new", data=data)["contest"]["left_out"] == 4


def test_a_champion_is_compared_under_its_classes_new_names(line):
    line.crown("old", gain=0)
    renamed = {"data": make_dataset(Path("data"), classes=["stain", "good"])}
    assert line.submit("new", classes=["stain", "good"], **renamed)["outcome"] == "inconclusive"
    decision = line.submit("new", "--set", "gate.renamed_classes={spot: stain}")
    assert (decision["outcome"], list(decision["contest"]["ap50"])) == (
        "promote",
        ["stain", "good"],
    )


def trained_here(project):
    with training_run(Store(project, "flawline"), "toy", "some data", "job") as run:
        run.log_params({"train.epochs": 3})
        Path("weights").mkdir()
        Path("weights/file").write_text("weights")
        run.log_folder(Path("weights"), "trained")
    return run.lineage


def test_a_verdict_a_bundle_and_a_version_trace_to_the_same_run(line, flawline, monkeypatch):
    lineage = trained_here(Path()).model_copy(update={"commit": "abc123"})
    line.crown("a", lineage=lineage)
    verdict = Inspector.load("a").inspect(frame(spot=60))
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(verdict.to_json().encode("utf-8-sig")))
    )
    subjects = (1, "champion", verdict.bundle.upper(), verdict.to_json() + "\r\n", "-")
    (printed,) = {flawline("trace", subject).out for subject in subjects}
    for fact in (lineage.run_id, "train.epochs = 3", "some data", "abc123", "promote: it meets"):
        assert fact in printed
    assert json.loads(flawline("trace", 1, "--json").out)["params"] == {"train.epochs": "3"}


def test_a_moved_project_keeps_its_champion_and_its_runs(line, flawline, tmp_path, monkeypatch):
    (first := tmp_path / "line 1").mkdir()
    monkeypatch.chdir(first)
    shutil.copy(tmp_path / "mlflow.db", first)
    run_id = (lineage := trained_here(first)).run_id
    line.crown("blind", gain=0, lineage=lineage)
    monkeypatch.chdir(first.rename(tmp_path / "l'été (2)"))
    line.crown("better")
    assert line.moves[-1] == ("promote", 1, 2)
    flawline("rollback")
    assert (
        Path(line.client.download_artifacts(run_id, "trained/file", ".")).read_text() == "weights"
    )
    assert champion_verdicts(Store(Path(), "").uri, frame(mark=80), monkeypatch)[0][0] == "pass"
    assert not first.exists()


def test_a_history_from_before_standings_and_papers_still_opens(line, flawline):
    line.crown("blind", gain=0)
    line.submit("better")
    move = {"action": "promote", "previous": 1, "version": 2, "reason": "", "by": "root"}
    move["time"] = "2027-01-02T15:40:32Z"
    line.client.set_registered_model_tag("flawline", "flawline.move.000002", json.dumps(move))
    line.client.set_registered_model_alias("flawline", "champion", "2")
    assert line.status["gated"]
    assert "Version 1 is the champion again" in flawline("rollback").out


def test_a_damaged_database_is_an_error_and_not_an_empty_registry(flawline):
    Path("mlflow.db").write_text("not a database" * 100)
    assert "cannot be used" in flawline("status", code=2).err
