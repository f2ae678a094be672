"""Commands that decide and record which model is champion."""

from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import Json, Out, ParamsFile, Settings, open_registry, read_params

app = typer.Typer()


@app.command()
def gate(
    evidence: Path,
    out: Out,
    champion: Annotated[
        Path | None,
        typer.Option(metavar="EVIDENCE", help="Compare with this, not the registry's champion."),
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Decide whether a bundle may become champion. A "no" also exits 0."""
    params = read_params(params_file, settings)
    from flawline.steps.gate import gate

    with open_registry(params) as registry:
        decision = gate(evidence, out, params.gate, champion or registry)
    print(f"{decision.outcome}: {decision.reason}.")
    print(f"Report: {out / 'report.html'}")


@app.command()
def register(
    bundle: Path,
    evidence: Annotated[Path, typer.Option(metavar="DIR", help="What `evaluate` wrote.")],
    decision: Annotated[Path, typer.Option(metavar="DIR", help="What `gate` wrote.")],
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Store a bundle in MLflow as a model version."""
    params = read_params(params_file, settings)
    from flawline.steps.register import register

    with open_registry(params) as registry:
        version = register(bundle, evidence, decision, registry)
    print(f"Bundle {version.bundle} is version {version.version} of {registry.name}.")


@app.command()
def promote(
    version: Annotated[int | None, typer.Argument(help="By default, the last registered.")] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Make a version the champion, if the gate passed it."""
    with open_registry(read_params(params_file, settings)) as registry:
        from flawline.steps.promote import promote

        print(promote(registry, version))


@app.command()
def rollback(params_file: ParamsFile = None, settings: Settings = None) -> None:
    """Return to the champion before this one."""
    with open_registry(read_params(params_file, settings)) as registry:
        from flawline.steps.promote import rollback

        print(rollback(registry))


@app.command()
def status(
    as_json: Json = False, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Show the champion, the versions and the promotions."""
    with open_registry(read_params(params_file, settings)) as registry:
        from flawline.steps.status import status

        found = status(registry)
    print(found.model_dump_json(indent=2) if as_json else found.summary())
