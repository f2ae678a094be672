"""The command that checks a project before it is run."""

from pathlib import Path

import typer

from flawline.cli.options import ParamsFile, Settings, advise, loading, read_params
from flawline.core.errors import FlawlineError

app = typer.Typer()


@app.command()
def doctor(params_file: ParamsFile = None, settings: Settings = None) -> None:
    """Check the params, data, weights, device, registry and release bucket.

    Example: flawline doctor --set train.device=cuda
    """
    params = read_params(params_file, settings)
    with loading():
        from flawline.steps.doctor import doctor

    faults = []
    for finding in doctor(params, Path.cwd()):
        print(finding)
        faults += [] if finding.sound else [finding.subject]
    if faults:
        raise FlawlineError(f"mend the faults above: {', '.join(faults)}")
    advise("dvc repro")
