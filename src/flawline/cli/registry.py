"""Commands that decide and record which model is champion."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import Json, Out, ParamsFile, Settings, open_registry, read_params

app = typer.Typer()

Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why; kept in the history.")]


@app.command()
def gate(
    evidence: Path,
    out: Out,
    champion: Annotated[
        Path | None,
        typer.Option(metavar="EVIDENCE", help="Compare with this, not the registry's champion."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="The dataset, if it has moved since `evaluate`."),
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Decide whether a bundle may become champion. A "no" also exits 0.

    Example: flawline gate outputs/evidence --out outputs/decision
    """
    params = read_params(params_file, settings)
    from flawline.steps.gate import gate

    with open_registry(params) as registry:
        decision = gate(evidence, out, params.gate, champion or registry, data)
    print(f"{decision.outcome}: {decision.reason}.")
    print(f"Report: {out / 'report.html'}")
    print(f"Next: flawline register BUNDLE --evidence {evidence} --decision {out}")


@app.command()
def register(
    bundle: Path,
    evidence: Annotated[Path, typer.Option(metavar="DIR", help="What `evaluate` wrote.")],
    decision: Annotated[Path, typer.Option(metavar="DIR", help="What `gate` wrote.")],
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Store a bundle in MLflow as a model version, whatever the gate decided.

    Example: flawline register bundle --evidence evidence --decision decision
    """
    params = read_params(params_file, settings)
    from flawline.steps.register import register

    with open_registry(params) as registry:
        version = register(bundle, evidence, decision, registry)
    print(f"Bundle {version.bundle} is version {version.version} of {registry.name}.")
    print("Next: flawline promote")


@app.command()
def promote(
    version: Annotated[int | None, typer.Argument(help="By default, the last registered.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Override the gate; needs VERSION and --reason.")
    ] = False,
    reason: Reason = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Make a version the champion, if the gate passed it. Naming one approves it.

    Example: flawline promote 3
    """
    params = read_params(params_file, settings)
    from flawline.steps.promote import promote

    with open_registry(params) as registry:
        print(promote(registry, version, force=force, reason=reason, approval=params.gate.approval))
    print("Next: `flawline status` shows the champion, and `flawline release` rolls it out.")


@app.command()
def rollback(
    reason: Reason = None, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Return to the champion before this one; with release.to set, on the stations too.

    Example: flawline rollback --reason "scraps good parts of the new coating"
    """
    params = read_params(params_file, settings)
    from flawline.steps.promote import rollback_and_release

    with open_registry(params) as registry:
        print(rollback_and_release(registry, params.release, reason))
    then = "watch `flawline fleet`" if params.release.to else "`flawline release` tells stations"
    print(f"Next: {then}. Another `flawline rollback` goes further back.")


@app.command()
def status(
    as_json: Json = False, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Show the champion, the versions, and each move of the champion.

    Example: flawline status --json
    """
    params = read_params(params_file, settings)
    from flawline.steps.status import status

    with open_registry(params) as registry:
        found = status(registry)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    print(found.summary())
    then = "`flawline trace VERSION` shows what made one" if found.versions else "run `dvc repro`"
    print(f"Next: {then}.")


@app.command()
def trace(
    subject: Annotated[
        str,
        typer.Argument(help="A version, champion, a bundle's id, a verdict line, or - for stdin."),
    ],
    as_json: Json = False,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Show the run, params, data, commit and decision behind a version or a verdict.

    Example: tail -n 1 verdicts.jsonl | flawline trace -
    """
    params = read_params(params_file, settings)
    from flawline.steps.trace import MOST_CHARACTERS, trace

    if subject == "-":
        subject = sys.stdin.buffer.read(MOST_CHARACTERS).decode(errors="replace")
    with open_registry(params) as registry:
        found = trace(registry, subject)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    print(found.summary())
    print(f"Next: `mlflow ui` has version {found.version}'s model card, curves and reports.")
