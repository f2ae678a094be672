import pytest
from builders import contents

from flawline.core.errors import FlawlineError
from flawline.core.output import output_folder
from flawline.core.records import write_csv


def write(out, text, step="train", **options):
    with output_folder(out, step, **options) as folder:
        (folder / text).write_text(text)


def test_an_output_replaces_the_one_before_whole(tmp_path):
    write(tmp_path / "out", "old")
    write(tmp_path / "out", "new")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "out", "step.json"]


def test_an_interrupted_step_leaves_the_one_before(tmp_path):
    write(tmp_path / "out", "old")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "out", "train") as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_nothing_but_the_same_steps_output_is_replaced(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "only-copy.jpg").touch()
    write(tmp_path / "dataset", "labels", step="prepare")
    before = contents(tmp_path)
    for out in ("photos", "dataset", "photos/only-copy.jpg"):
        with pytest.raises(FlawlineError, match="not an output of `flawline train`"):
            write(tmp_path / out, "weights")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("out", ["a", "a/source", "a/source/out", "link/out"])
def test_an_output_may_not_overlap_an_input(tmp_path, out):
    (tmp_path / "a/source").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "a/source")
    with pytest.raises(FlawlineError, match="overlaps"):
        write(tmp_path / out, "x", inputs=[tmp_path / "a/source"])


def test_csv_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["a", "b"], [{"a": "=cmd()", "b": -1}, {"a": "划痕", "b": "a@b"}])
    assert (tmp_path / "t.csv").read_text("utf-8").split() == ["a,b", "'=cmd(),-1", "划痕,a@b"]
