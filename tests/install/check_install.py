"""`make check-install`: a stranger's installs, each in a new venv outside the checkout.

It needs root, to become another user and to cut the network; strace; and a Python that any user
may run.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from builders import frame, make_bundle

from flawline.core.images import write_image
from flawline.models.flawnet import TRUNK
from flawline.models.pretrained import _fetch

ROOT = Path(__file__).parents[2]
PYTHON = Path(sys.executable).resolve()
# By epochs, so that a busy machine reaches the same champion.
SCHEDULE = ["--set=train.minutes=null", "--set=train.epochs=3"]
WATCH = ["strace", "-f", "--seccomp-bpf", "-qq", "-s300", "-etrace=connect,sendto,sendmmsg"]


class Stranger:
    def __init__(self, home, user=None):
        self.home, self.user = home, user
        home.mkdir()
        shutil.chown(home, user or os.getuid())
        self.env = os.environ | {"HOME": str(home), "PATH": f"{home}/venv/bin:/usr/bin:/usr/sbin"}
        self.run(PYTHON, "-m", "venv", "venv")

    def run(self, *command, cwd=".", under=()):
        become = ["setpriv", f"--reuid={self.user}", "--regid=nogroup", "--clear-groups"]
        words = [*under, *(become if self.user else []), *command]
        done = subprocess.run(
            list(map(str, words)), cwd=self.home / cwd, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def reach_a_champion(self, *settings, under=()):
        """Return each attempt to reach the network, by the process that made it."""
        log = self.home / "calls.txt"
        script = 'flawline init "ligne n°1" "$@" && cd "ligne n°1" && dvc repro'
        self.run("sh", "-c", script, "sh", *SCHEDULE, *settings, under=[*under, *WATCH, "-o", log])
        status = json.loads(self.run("flawline", "status", "--json", cwd="ligne n°1"))
        assert status["champion"] == 1
        return log.read_text(errors="replace")


@pytest.fixture
def outside():
    # Not `tmp_path`, which another user cannot enter.
    with TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        yield Path(scratch)


def wheel_of(project, out):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", out, project]
    subprocess.run(build, check=True)
    return next(out.glob("flawline*.whl"))


def test_the_wheel_as_a_plain_user_in_an_awkward_path_with_no_network(outside):
    wheel, pins = wheel_of(ROOT, outside), shutil.copy(ROOT / "constraints.txt", outside)
    backbone = shutil.copy(_fetch(f"timm/{TRUNK}"), outside)
    stranger = Stranger(outside / "mes modèles d'été", user="nobody")
    stranger.run("pip", "install", "--no-cache-dir", "--constraint", pins, wheel)
    calls = stranger.reach_a_champion(f"--set=model.pretrained={backbone}", under=["unshare", "-n"])
    assert "AF_INET" not in calls


def test_a_git_url_with_the_newest_libraries_fetches_only_the_backbone(outside):
    stranger = Stranger(outside / "home")
    stranger.run("pip", "install", "--no-cache-dir", f"git+{ROOT.as_uri()}")
    calls = stranger.reach_a_champion()
    assert list(stranger.home.glob(f".cache/huggingface/hub/models--timm--{TRUNK}"))
    assert len(set(re.findall(r"^(\d+) +connect\(.*AF_INET", calls, re.M))) == 1
    # A question to the name server spells the name with each dot as a length.
    asked = re.findall(r"\\0\\1(?:\\0{1,3}){5}\\[01]{1,3}(\\.*?)\\0\\0\\(?:1|34)\\0\\1", calls)
    assert all("huggingface" in name or "hf" in name for name in asked), set(asked)


def test_the_edge_wheel_from_a_folder_of_wheels(outside):
    wheel, wheels = wheel_of(ROOT / "edge", outside), outside / "wheels"
    pip = [sys.executable, "-m", "pip", "download", "-c", ROOT / "constraints.txt", "-d", wheels]
    subprocess.run([*pip, f"{wheel}[openvino]"], check=True)
    stranger = Stranger(outside / "line PC")
    install = ["pip", "install", "--no-index", "--find-links", wheels, "flawline-edge[openvino]"]
    stranger.run(*install, under=["unshare", "-n"])
    write_image(outside / "part.png", frame(spot=60))
    judged = stranger.run(
        "flawline", "inspect", make_bundle(outside / "bundle"), outside / "part.png"
    )
    assert "defect: spot" in judged
