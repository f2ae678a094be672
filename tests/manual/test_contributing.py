"""The contributor's page's three examples do what it says."""

import socket
from types import SimpleNamespace

import torch
from builders import frame
from manual.pages import ROOT, blocks

from flawline.core.images import write_image
from flawline.core.params import ModelParams
from flawline.data.findings import Findings
from flawline.data.source import Source
from flawline.station.status import Faults


def example(name):
    for block in blocks(ROOT / "docs/contributing.md", "python"):
        exec(block, scope := {})
        if name in scope:
            return scope[name]
    raise LookupError(name)


def test_the_model_scores_each_anchor():
    predictions, _ = example("Tiny")(ModelParams(), 2, 1).eval()(torch.zeros(1, 1, 64, 64))
    assert predictions.shape == (1, 4 + 2, 64 + 16 + 4)


def test_the_reader_labels_its_image(tmp_path):
    write_image(tmp_path / "a.png", frame())
    (tmp_path / "a.boxes").write_text("dent 1 2 30 40\n")
    example("read")(source := Source(tmp_path, Findings()))
    assert source.sheets["a.png"][0].boxes == [("dent", 1, 2, 30, 40)]


def test_the_output_sends_what_it_is_offered():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(10)
        output = example("Udp")(listener.getsockname()[1], Faults())
        output.start()
        output.offer(SimpleNamespace(text=b"a verdict"))
        output.close()
        assert listener.recv(100) == b"a verdict"
