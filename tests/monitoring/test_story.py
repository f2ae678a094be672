import json
from pathlib import Path

from builders import run

STORY = Path(__file__).parents[2] / "benchmarks" / "drift_story.py"


def test_a_changed_line_alarms_and_recovers(tmp_path):
    run("python", STORY, "story", "--small", cwd=tmp_path, env={"OMP_NUM_THREADS": "1"})
    before, during, after = json.loads((tmp_path / "story/story.json").read_text()).values()
    assert (before["drift"], during["causes"], after["drift"]) == (False, ["product"], False)
    assert before["bundle"] == during["bundle"] != after["bundle"]
    assert max(before["error_rate"], after["error_rate"]) < during["error_rate"] / 2
