import json
from pathlib import Path

import pytest
from builders import run

from flawline.core.errors import FlawlineError
from flawline.core.params import ModelParams
from flawline.models.catalog import build_model
from flawline.models.pretrained import load_pretrained

STORY = Path(__file__).parents[2] / "benchmarks" / "drift_story.py"


@pytest.fixture
def backbone():
    """From random weights, which of two tiny models is the better is a matter of luck."""
    try:
        load_pretrained(build_model(ModelParams(), 1), ModelParams())
    except FlawlineError as error:
        pytest.skip(f"needs the pretrained backbone: {error}")


def test_a_changed_line_alarms_and_recovers(tmp_path, backbone):
    run("python", STORY, "story", "--small", cwd=tmp_path, env={"OMP_NUM_THREADS": "1"})
    before, during, after = json.loads((tmp_path / "story/story.json").read_text()).values()
    assert (before["drift"], during["causes"], after["drift"]) == (False, ["product"], False)
    assert before["bundle"] == during["bundle"] != after["bundle"]
    assert max(before["error_rate"], after["error_rate"]) < during["error_rate"] / 2
