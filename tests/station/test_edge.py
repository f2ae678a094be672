"""The edge commands need nothing but what the edge wheel declares."""

import json
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from builders import run
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from station.rigs import BAD_PNG, logged, write_config

PROJECT = Path(__file__).parents[2] / "edge/pyproject.toml"
EDGE = """
import json, pkgutil, sys
sys.modules.update(dict.fromkeys(json.loads(sys.argv[1])))
import flawline.station, flawline.fleet.bucket, flawline.steps.fleet, flawline.steps.serve
from flawline.cli.edge import main
for module in pkgutil.walk_packages(flawline.station.__path__, "flawline.station."):
    __import__(module.name)
for command in sys.argv[2:]:
    sys.argv = ["flawline", *command.split()]
    try:
        main()
    except SystemExit as stop:
        print(command.split()[0], "exits", stop.code)
"""


def needed_by(requirements):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            name = requirement.name.removesuffix("-headless")
            yield canonicalize_name(name)
            yield from needed_by(metadata.requires(name) or [])


def test_the_edge_commands_run_on_the_edge_dependencies_and_the_rest_say_why_not(tmp_path, bundle):
    present = {
        "flawline",
        *needed_by(tomllib.loads(PROJECT.read_text())["project"]["dependencies"]),
    }
    absent = [
        module
        for module, owners in metadata.packages_distributions().items()
        if not present & set(map(canonicalize_name, owners))
        and module not in sys.stdlib_module_names
    ]
    assert {"torch", "ultralytics", "mlflow", "dvc", "kfp", "scipy"} <= set(absent)
    write_config(tmp_path, bundle=bundle, engine="auto")
    (tmp_path / "frames/a.png").write_bytes(BAD_PNG)
    commands = [f"inspect {bundle} frames", f"bench {bundle} --seconds 0", "station station.yaml"]
    output = run(
        sys.executable, "-c", EDGE, json.dumps(absent), *commands, "train x", "--help", cwd=tmp_path
    )
    for result in ("inspect exits 0", "bench exits 0", "station exits 0", "train exits 2"):
        assert result in output
    assert "`train` needs a machine with the whole of flawline" in output
    assert "  serve " in output and "  prepare " not in output
    assert logged(tmp_path)[0]["reason"] == "defect: spot"
