"""A project in git and DVC whose defects take seconds to learn, and a git server with a login."""

import base64
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import numpy as np
import pytest
from builders import run

from flawline.core.images import write_image
from flawline.core.params_file import resolve_params
from flawline.steps.init import init
from pipelines.__main__ import main

LOGIN = {"GIT_USERNAME": "robot", "GIT_PASSWORD": "git-pass $word"}
QUICK = [
    "model.pretrained=false",
    "train.epochs=12",
    "train.batch=8",
    "train.minutes=null",
    "train.imgsz=64",
    "export.precision=fp32",
    "gate.min_map50=0.05",
    "gate.waive=[escape_rate, false_reject_rate, robustness]",
]
# Two threads that wait for each other on a busy machine are many times slower than one.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
STATION_FRAMES = 30
UNTRAINED = ["--set=train.epochs=1", "--set=train.learning_rate=1e-9"]


def pipelines(*arguments, code=0):
    """Run `python -m pipelines` in this process."""
    with mock.patch("sys.argv", ["pipelines", *map(str, arguments)]):
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == code


def make_source(folder, images=100, seed=0):
    """Grainy plates in YOLO form; three in four have a bright patch."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("patch\n")
    for number in range(images):
        pixels = random.integers(20, 110, (8, 8), np.uint8).repeat(8, 0).repeat(8, 1)
        x, y, side = *random.integers(0, 36, 2), random.integers(20, 28)
        label = ""
        if number % 4:
            pixels[y : y + side, x : x + side] = 240
            label = f"0 {(x + side / 2) / 64} {(y + side / 2) / 64} {side / 64} {side / 64}\n"
        write_image(folder / f"{seed}-{number}.png", pixels)
        (folder / f"{seed}-{number}.txt").write_text(label)
    return folder


def make_station(folder, public_key):
    """Return the config of a station that judges a folder with the fleet's release."""
    make_source(folder / "frames", STATION_FRAMES, seed=9)
    (folder / "release.key.pub").write_bytes(public_key)
    config = {
        "name": "line-1",
        "release": "s3://plant/fleet",
        "public_keys": ["release.key.pub"],
        "state": "state",
        "source": {"type": "folder", "path": "frames"},
        "outputs": [{"type": "log", "path": "verdicts.jsonl"}],
    }
    (folder / "station.yaml").write_text(json.dumps(config))
    return folder / "station.yaml"


def executor_arguments(command):
    """Return a compiled command's input, as JSON, and the name of its function."""
    return [command[command.index(f"--{o}") + 1] for o in ("executor_input", "function_to_execute")]


def read(path):
    return json.loads(path.read_bytes())


def shown(task, artifact):
    """What KFP's UI is told about an output."""
    return read(task / "executor_output.json")["artifacts"][artifact]["artifacts"][0]["metadata"]


def tasks(folder):
    return {task.name for task in folder.iterdir()}


def commit(project):
    run("git", "add", "--all", cwd=project)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    run("git", *author, "commit", "--message", "Share", cwd=project)
    return run("git", "rev-parse", "HEAD", cwd=project).strip()


def make_project(project, sources, remote, settings=(), env=None):
    """Start a project, and share its data as docs/kubeflow.md says."""
    listed = ", ".join(map(str, sources))
    init(project, None, resolve_params(None, [*QUICK, f"data.source=[{listed}]", *settings]))
    with (project / ".dvc/config").open("a") as config:
        config.write(f"    remote = plant\n['remote \"plant\"']\n    url = {remote}\n")
    share(project, env)
    return project


def share(project, env=None):
    run("dvc", "repro", "snapshot", cwd=project, env=env)
    run("dvc", "push", cwd=project, env=env)
    return commit(project)


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def git_server(project):
    """Git's own HTTP backend, behind LOGIN. Yields the repository's URL."""
    expected = "Basic " + base64.b64encode(":".join(LOGIN.values()).encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Authorization") != expected:
                self.send_response(401)
                self.send_header("WWW-Authenticate", "Basic")
                self.end_headers()
                return
            path, _, query = self.path.partition("?")
            request = {
                "GIT_PROJECT_ROOT": str(project / ".git"),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
            }
            answer = subprocess.check_output(
                ["git", "http-backend"], input=body, env=os.environ | request
            )
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *arguments):
            pass

    return serving(Handler)
