import os
import shutil
import tarfile

import pytest
from builders import contents, run
from kubeflow_project import LOGIN, commit, git_server, make_project, make_source

from flawline.core.dataset import dataset_hash
from flawline.core.errors import FlawlineError
from flawline.core.params import DataParams
from flawline.registry.store import Store
from flawline.steps.fetch import Order, fetch
from flawline.steps.last_run import remember
from flawline.steps.prepare import prepare


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Two sources that only the `snapshot` stage has versioned, and a registry."""
    root = tmp_path_factory.mktemp("shared")
    sources = [make_source(root / name, 20, seed) for seed, name in enumerate(["day 1", "nuit-é"])]
    make_project(root / "project", sources, root / "remote")
    Store(root, "flawline").client.create_registered_model("flawline")
    return root


@pytest.fixture
def project(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shared / 'mlflow.db'}")
    monkeypatch.chdir(tmp_path)
    run("git", "clone", shared / "project", "project", cwd=tmp_path)
    return tmp_path / "project"


def fetched(project, **order):
    out = project.parent / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    order = Order(**{"repository": str(project)} | order)
    return fetch(order, out / "plan", out / "source", out / "checkout")


def test_several_sources_give_the_dataset_that_the_originals_give(shared, project, tmp_path):
    plan = fetched(project)
    originals = [shared / "day 1", shared / "nuit-é"]
    copies = [tmp_path / "out/source" / name for name in plan.sources]
    assert list(map(contents, copies)) == list(map(contents, originals))
    prepare(originals, tmp_path / "theirs", DataParams())
    prepare(copies, tmp_path / "ours", DataParams())
    assert dataset_hash(tmp_path / "ours") == dataset_hash(tmp_path / "theirs")


def test_a_source_that_was_repointed_is_not_taken_from_the_old_snapshot(project):
    params = project / "params.yaml"
    params.write_text(params.read_text("utf-8").replace("day 1", "day 2"), "utf-8")
    commit(project)
    with pytest.raises(FlawlineError, match=r"no version of .*day 2"):
        fetched(project)


def test_only_new_data_params_weights_or_code_are_trained_on(project, tmp_path, monkeypatch):
    make_source(project / "photos", 4)
    (project / "start.safetensors").write_text("1")
    commit(project)
    run("git", "tag", "first", cwd=project)
    given = ["data.source=photos", "model.pretrained=./start.safetensors"]
    first = fetched(project, settings=given)
    assert first.train
    with tarfile.open(tmp_path / "out/checkout") as archive:
        assert "./start.safetensors" in archive.getnames()
    remember(Store(tmp_path, "flawline"), first.fingerprint)

    (project / "README.md").write_text("Nothing that a model learns from.")
    commit(project)
    assert not fetched(project, settings=[*given, "release.canary=5", "kubeflow.gpus=2"]).train
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["plan"]
    assert fetched(project, settings=given, force=True).train
    assert fetched(project, settings=[*given, "train.seed=1"]).train
    for changed in ("photos/0-1.txt", "start.safetensors"):
        before = fetched(project, settings=given).fingerprint
        (project / changed).write_text("")
        commit(project)
        assert fetched(project, settings=given).fingerprint != before
    for revision in ("first", first.commit):
        assert fetched(project, settings=given, revision=revision).commit == first.commit
        assert not fetched(project, settings=given, revision=revision).train
    monkeypatch.setattr("flawline.__file__", os.fspath(project / "pipelines/__init__.py"))
    assert fetched(project, settings=given, revision="first").train


def test_a_folder_that_dvc_add_tracks_is_pulled(project, tmp_path):
    make_source(project / "photos/line-1", 4, seed=7)
    run("dvc", "add", "photos", cwd=project)
    run("dvc", "push", "photos", cwd=project)
    commit(project)
    fetched(project, settings=["data.source=photos/line-1"])
    assert contents(tmp_path / "out/source/1/line-1") == contents(project / "photos/line-1")


def test_the_login_comes_from_the_environment_and_is_kept_nowhere(project, tmp_path, monkeypatch):
    with git_server(project) as url:
        monkeypatch.setenv("GIT_PASSWORD", "mistyped")
        with pytest.raises(FlawlineError, match="Authentication failed") as refusal:
            fetched(project, repository=url)
        assert "mistyped" not in str(refusal.value)
        for key, value in LOGIN.items():
            monkeypatch.setenv(key, value)
        assert fetched(project, repository=url).train
        with pytest.raises(FlawlineError, match="holds a login") as refusal:
            fetched(project, repository=url.replace("//", "//robot:hunter2@"))
        assert "hunter2" not in str(refusal.value)
        fetched(project, repository=url)
    written = b"".join(contents(tmp_path / "out").values())
    assert LOGIN["GIT_PASSWORD"].encode() not in written


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({"revision": "no-such-branch"}, "no-such-branch cannot be fetched"),
        ({"repository": "nowhere"}, "nowhere at HEAD cannot be fetched"),
        ({"params_file": "line-2.yaml"}, "has no line-2.yaml; commit and push it"),
        ({"settings": ["data.source=elsewhere"]}, "no version of elsewhere"),
        ({"settings": ["model.pretrained=weights/a.pt"]}, "has no weights/a.pt"),
        ({"settings": ["release.to=fleet"]}, "release.to is a folder"),
        ({"settings": ["train.epoch=3"]}, "did you mean train.epochs"),
    ],
)
def test_what_is_missing_is_named(project, order, message):
    with pytest.raises(FlawlineError, match=message):
        fetched(project, **order)


def test_data_that_was_not_all_pushed_is_refused(shared, project, tmp_path):
    remote = shutil.copytree(shared / "remote", tmp_path / "remote")
    images = (file for file in remote.rglob("*") if file.is_file() and b"PNG" in file.read_bytes())
    next(images).unlink()
    config = project / ".dvc/config"
    config.write_text(config.read_text().replace(str(shared / "remote"), str(remote)))
    commit(project)
    with pytest.raises(FlawlineError, match="dvc push"):
        fetched(project)


def test_a_repository_needs_a_registry_that_outlasts_the_task(project, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with pytest.raises(FlawlineError, match="MLFLOW_TRACKING_URI"):
        fetched(project)
