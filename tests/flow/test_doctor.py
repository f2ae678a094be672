from pathlib import Path

from builders import frame

from flawline.core.images import write_image

RANDOM_START = "--set=model.pretrained=false"


def findings(out):
    return {line.split()[1]: line.split()[0] for line in out.splitlines()[:5]}


def test_a_sound_project_passes_and_no_file_is_made(flawline):
    Path("data/sample").mkdir(parents=True)
    write_image(Path("data/sample/a.png"), frame())
    assert set(findings(flawline("doctor", RANDOM_START).out).values()) == {"ok"}
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_every_fault_is_listed_at_once(flawline):
    Path("mlflow.db").write_bytes(b"not a database" * 100)
    settings = ["model.pretrained=none.safetensors", "train.device=cuda:63", "release.to=out"]
    result = flawline("doctor", *(f"--set={setting}" for setting in settings), code=2)
    subjects = ["data", "weights", "device", "registry", "release"]
    assert findings(result.out) == dict.fromkeys(subjects, "FAULT")
