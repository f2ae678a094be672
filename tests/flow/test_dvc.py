"""The real `dvc repro` on a tiny project. The gate is waived: this is about the wiring."""

import json
import re
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest
from builders import ON_PATH, contents, run
from servers import s3_server

SETTINGS = [
    "model.pretrained=false",
    "train.epochs=1",
    "train.imgsz=64",
    "export.precision=fp32",
    "gate.waive=[map50, escape_rate, false_reject_rate]",
]
STAGES = ["prepare", "train", "export", "evaluate"]


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    root = tmp_path_factory.mktemp("flow")
    source, project = root / "line 1 (été)", root / "my project"
    run("flawline", "sample", source, "--images", 30, cwd=root)
    before = contents(source)
    run("flawline", "init", project, "--data", source, *(f"--set={s}" for s in SETTINGS), cwd=root)
    run("dvc", "repro", cwd=project)
    return SimpleNamespace(source=source, project=project, before=before)


def status(project):
    return json.loads(run("flawline", "status", "--json", cwd=project))


def stale(project):
    return [s for s in STAGES if s in json.loads(run("dvc", "status", "--json", cwd=project))]


def test_it_ends_with_a_champion_that_traces_back(flow):
    manifest = json.loads((flow.project / "outputs/bundle/manifest.json").read_bytes())
    found = status(flow.project)
    assert found["champion"] == 1
    assert found["versions"][0]["bundle"] == manifest["id"]
    assert found["versions"][0]["run_id"] == manifest["lineage"]["run_id"]
    assert (
        manifest["lineage"]["commit"] == run("git", "rev-parse", "HEAD", cwd=flow.project).strip()
    )
    assert contents(flow.source) == flow.before


def test_a_second_run_trains_nothing_and_adds_no_version(flow):
    for path in flow.source.rglob("*.txt"):
        path.touch()
    printed = run("dvc", "repro", cwd=flow.project)
    assert not set(re.findall(r"Running stage '(\w+)'", printed)) & set(STAGES)
    assert len(status(flow.project)["versions"]) == 1


def test_metrics_and_plots_show(flow):
    assert "escape_rate.upper" in run("dvc", "metrics", "show", cwd=flow.project)
    run("dvc", "plots", "show", cwd=flow.project)
    page = (flow.project / "dvc_plots/index.html").read_text("utf-8")
    assert all(word in page for word in ("val_map50", "box_loss", "precision"))


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("params.yaml", "seed: 0", "seed: 1", ["train"]),
        ("params.yaml", "max_escape_rate: 0.1", "max_escape_rate: 0.2", ["export"]),
        ("params.yaml", "min_map50: 0.5", "min_map50: 0.6", []),
        ("flawline.version", "flawline ", "flawline 1", STAGES),
    ],
)
def test_a_change_reaches_just_its_stages(flow, file, old, new, expected):
    path = flow.project / file
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    try:
        assert stale(flow.project) == expected
    finally:
        path.write_text(text, "utf-8")


def test_a_changed_label_is_versioned_and_prepared_again(flow):
    label = next(flow.source.rglob("labels/train/*.txt"))
    label.write_text("")
    try:
        run("dvc", "repro", "snapshot", cwd=flow.project)
        assert (
            flow.project / "outputs/source/1" / label.relative_to(flow.source)
        ).read_text() == ""
        assert stale(flow.project) == ["prepare"]
    finally:
        label.write_bytes(flow.before[label.relative_to(flow.source)])
        run("dvc", "repro", "snapshot", cwd=flow.project)


def test_stopping_leaves_no_half_written_output(flow):
    command = [
        "flawline",
        "train",
        "outputs/dataset",
        "--out",
        "stopped/out",
        "--set",
        "train.epochs=9999",
    ]
    with subprocess.Popen(
        command, cwd=flow.project, env=ON_PATH, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any(line.startswith("Training") for line in process.stderr)
        time.sleep(1)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert list((flow.project / "stopped").iterdir()) == []


def test_a_clone_pulls_the_source_and_the_bundle_from_s3(flow, tmp_path):
    with s3_server(tmp_path / "s3") as s3:
        remote = f"s3://{s3.bucket}/dvc"
        run("dvc", "remote", "add", "--default", "plant", remote, cwd=flow.project)
        run("dvc", "remote", "modify", "plant", "endpointurl", s3.url, cwd=flow.project)
        run("git", "add", "dvc.lock", ".dvc/config", cwd=flow.project)
        author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
        run("git", *author, "commit", "-m", "Share", cwd=flow.project)
        run("dvc", "push", cwd=flow.project, env=s3.env)
        run("git", "clone", flow.project, "clone", cwd=tmp_path)
        run("dvc", "pull", cwd=tmp_path / "clone", env=s3.env)
    assert contents(tmp_path / "clone/outputs/source/1") == flow.before
    assert contents(tmp_path / "clone/outputs/bundle") == contents(flow.project / "outputs/bundle")
