from builders import run

STOPPED_IN_A_FINALISER = """
import signal, time
from flawline.core.program import stop_on_sigterm

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

stop_on_sigterm()
try:
    Garbage()
    for _ in range(1000):
        time.sleep(0.01)
except KeyboardInterrupt:
    print("stopped")
"""


def test_a_stop_that_lands_in_a_finaliser_is_not_lost(tmp_path):
    assert run("python", "-c", STOPPED_IN_A_FINALISER, cwd=tmp_path) == "stopped\n"


def test_a_program_that_trained_ends_in_silence(tmp_path):
    script = """
import torch
from flawline.core.program import collect_garbage_seldom
collect_garbage_seldom()
torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
"""
    assert run("python", "-c", script, cwd=tmp_path) == ""
