"""Types the manual's commands, page by page, into one tiny project."""

import json
import os
import re
import shlex
import shutil
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest import mock

import cv2
import pytest
from builders import free_port, run, server
from kubeflow_project import QUICK, commit, make_source
from manual.pages import PAGES, ROOT, blocks, commands
from servers import s3_server

from flawline.cli import main
from flawline.core.images import read_image
from flawline.core.yaml_file import read_yaml

ELSEWHERE = {
    r"make (test|lint)|source \.venv": ".ci/run",
    r"make demo": "tests/flow/test_dvc.py",
    r"make docs": "tests/manual/test_pages.py",
    r"make (wheels|check-install)": "tests/install/check_install.py",
    r".*pip (download|install)|python\S* -m venv": "tests/install/check_install.py",
    r"make images|for tag in": "tests/kubeflow/check_images.py",
    r".*kubectl": "tests/kubeflow/check_manifests.py",
    r"python -m pipelines (submit|schedule)": "tests/kubeflow/test_cluster.py",
    r"dvc (remote|push)|git add": "tests/flow/test_dvc.py",
    r"dvc repro snapshot": "tests/kubeflow_project.py",
    r"(cd \S+ && )?dvc repro$|cd steel$": "tests/flow/test_dvc.py",
}
"""Lines that need an install, a cluster or minutes, and what does the same."""
NOT_FOR_TESTS = r"python \S*benchmarks/|useradd|install -D|AWS_\w+="
"""Timings, and what changes the machine."""
# Studies take a quarter of a minute for each variant, so they run only when asked for.
THOROUGH = bool(os.environ.get("FLAWLINE_TESTS_THOROUGH"))
STAND_INS = {
    "SOURCE...": "photos",
    "/path/to/images": "photos",
    "/path/to/labelled/images": "photos",
    "/path/to/new/frames": "images",
    "neu-det": "photos",
    "NEU-DET": "outputs/dataset",
    "~/steel": "steel",
    " dataset ": " outputs/dataset ",
    **{name: f"outputs/{name.lower()}" for name in ("DATASET", "BUNDLE", "EVIDENCE", "DECISION")},
    "TRAINED": "trained",
}
WAIVED = "gate.waive=[map50, escape_rate, false_reject_rate, robustness]"
SETTINGS = [*QUICK, "train.epochs=1", WAIVED]


def flawline(*arguments):
    with mock.patch("sys.argv", ["flawline", *arguments]), pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 0, arguments


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A champion, and each file that the manual supposes its reader to have."""
    root = tmp_path_factory.mktemp("manual")
    make_source(root / "photos", images=40)
    with chdir(root), s3_server(root / "s3") as s3, mock.patch.dict(os.environ, s3.env):
        flawline("init", ".", "--data", "photos", *(f"--set={setting}" for setting in SETTINGS))
        commit(root)
        for stage in list(read_yaml(Path("dvc.yaml"))["stages"].values())[1:]:
            flawline(*shlex.split(stage["cmd"])[1:])
        for name in ("frame.png", "frame-1.png", "frame-2.png", "part.jpg", "images/1.png"):
            Path(name).parent.mkdir(exist_ok=True)
            shutil.copy("photos/0-1.png", name)
        video = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 5, (64, 64), False)
        video.write(read_image(Path("frame.png")))
        video.release()
        station = {"name": "line-1", "bundle": "outputs/bundle", "upload": "s3://plant/flawline"}
        station["source"] = {"type": "folder", "path": "photos"}
        logs = ("verdicts.jsonl", "today.jsonl", "first-week/1.jsonl")
        station["outputs"] = [{"type": "log", "path": log} for log in logs]
        Path("line-1.yaml").write_text(json.dumps(station))
        flawline("station", "line-1.yaml")
        yield root


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_work(project, page):
    shutil.rmtree(project / "steel", ignore_errors=True)
    port = free_port()
    with ExitStack() as servers:
        for line in commands(page):
            if files := [file for pattern, file in ELSEWHERE.items() if re.match(pattern, line)]:
                assert (ROOT / files[0]).exists()
            elif re.match(NOT_FOR_TESTS, line):
                if script := re.search(r"benchmarks/\w+\.py", line):
                    source = (ROOT / script[0]).read_text("utf-8")
                    assert all(f'"{option}"' in source for option in re.findall(r"--\S+", line))
            elif THOROUGH or not line.startswith("flawline study"):
                for name, stand_in in (STAND_INS | {"8000": str(port)}).items():
                    line = line.replace(name, stand_in)
                type_in(line, project, port, servers)


def test_each_benchmark_finds_what_it_imports():
    names = ", ".join(script.stem for script in (ROOT / "benchmarks").glob("*.py"))
    run(sys.executable, "-B", "-c", f"import {names}", cwd=ROOT / "benchmarks")


def type_in(line, project, port, servers):
    words = shlex.split(line)
    if words[:2] == ["flawline", "serve"]:
        servers.enter_context(server(words, port, project))
    elif words[0] == "flawline":
        flawline(*words[1:], *(["--seeds=1"] if words[1] == "study" else []))
    else:
        assert "bundle" in run("bash", "-o", "pipefail", "-c", line, cwd=project)


def test_the_python_examples_work(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project}/mlflow.db")
    frame = read_image(project / "frame.png")
    pages = [page for page in PAGES if page.name != "contributing.md"]
    for block in (block for page in pages for block in blocks(page, "python")):
        exec(block, scope := {"frame": frame, "named_frames": [("first", frame)]})
        assert scope.get("verdict") or len(scope["verdicts"]) == 2
