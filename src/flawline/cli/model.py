"""Commands that make and measure a model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import (
    Bundle,
    Data,
    Json,
    Out,
    ParamsFile,
    Settings,
    advise,
    command,
    loading,
    read_params,
)

app = typer.Typer()


@app.command()
def models(
    classes: Annotated[int, typer.Option(min=1, max=10_000, help="The number of classes.")] = 3,
    as_json: Json = False,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """List the models, with their size at 640 px.

    Example: flawline models --classes 6
    """
    read_params(params_file, settings)
    with loading(as_json):
        from flawline.models.size import model_table

    table = model_table(classes)
    if as_json:
        print(json.dumps([asdict(row) for row in table]))
        return
    print(f"{'name':10}{'parameters':>12}{'GFLOPs':>8}")
    for row in table:
        print(f"{row.name:10}{row.parameters:12,}{row.gflops:8.2f}")
    advise("set model.name to one of them.")


@app.command()
def train(
    dataset: Annotated[Path, typer.Argument(help="A folder that `prepare` wrote.")],
    out: Out,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Train model.name on a dataset, as an MLflow run. After a stop, the same command resumes.

    Example: flawline train dataset --out trained --set train.minutes=10
    """
    params = read_params(params_file, settings)
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.train import train

    with open_registry(params.registry) as registry:
        trained = train(dataset, out, params.model, params.train, registry.store)
    print(
        f"Trained {trained.model.name} for {trained.epochs:g} of {trained.planned_epochs} epochs"
        f" in {trained.minutes:.1f} minutes."
    )
    advise(command("export", out, "--data", dataset, "--out", "BUNDLE"))


@app.command()
def export(
    trained: Annotated[Path, typer.Argument(help="A folder that `train` wrote.")],
    data: Data,
    out: Out,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Make a bundle, choosing its precision and thresholds on val.

    Example: flawline export trained --data dataset --out bundle
    """
    params = read_params(params_file, settings)
    with loading():
        from flawline.steps.export import export

    made = export(trained, data, out, params.export, params.gate)
    print(f"Bundle {made.bundle} is in {out}: val mAP50 {made.val_map50[made.precision]:.1%}.")
    print(f"It is {made.precision}, as {made.reason}.")
    advise(command("evaluate", out, "--data", data, "--out", "EVIDENCE"))


@app.command()
def evaluate(
    bundle: Bundle, data: Data, out: Out, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Measure a bundle on the test split.

    Example: flawline evaluate bundle --data dataset --out evidence
    """
    read_params(params_file, settings)
    with loading():
        from flawline.steps.evaluate import evaluate

    print(evaluate(bundle, data, out).summary())
    print(f"Report: {out / 'report.html'}")
    advise(command("gate", out, "--out", "DECISION"))
