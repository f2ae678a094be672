"""Commands that decide and record which model is champion."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import (
    Bundle,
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

Evidence = Annotated[Path, typer.Option(metavar="DIR", help="A folder that `evaluate` wrote.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why; kept in the history.")]


@app.command()
def gate(
    evidence: Annotated[Path, typer.Argument(help="A folder that `evaluate` wrote.")],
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
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.gate import gate

    with open_registry(params.registry) as registry:
        decision = gate(evidence, out, params.gate, champion or registry, data)
    print(decision.summary())
    print(f"Report: {out / 'report.html'}")
    advise(command("register", "BUNDLE", "--evidence", evidence, "--decision", out))


@app.command()
def register(
    bundle: Bundle,
    evidence: Evidence,
    decision: Annotated[Path, typer.Option(metavar="DIR", help="A folder that `gate` wrote.")],
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Store a bundle in MLflow as a model version, whatever the gate decided.

    Example: flawline register bundle --evidence evidence --decision decision
    """
    params = read_params(params_file, settings)
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.register import register

    with open_registry(params.registry) as registry:
        version = register(bundle, evidence, decision, registry)
    print(version.summary(registry.name))
    advise("flawline promote")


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
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.promote import promote

    with open_registry(params.registry) as registry:
        print(promote(registry, version, force=force, reason=reason, approval=params.gate.approval))
    advise("`flawline status` shows the champion, and `flawline release` rolls it out.")


@app.command()
def ship(
    bundle: Bundle,
    evidence: Evidence,
    out: Out,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Gate, register, promote and, with release.to set, release. A "no" also exits 0.

    Example: flawline ship outputs/bundle --evidence outputs/evidence --out outputs/decision
    """
    params = read_params(params_file, settings)
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.ship import ship

    with open_registry(params.registry) as registry:
        for news in ship(bundle, evidence, out, params, registry):
            print(news, flush=True)
    print(f"Next: {out / 'report.html'} gives the reasons, and `flawline status` the champion.")


@app.command()
def rollback(
    reason: Reason = None, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Return to the champion before this one; with release.to set, on the stations too.

    Example: flawline rollback --reason "scraps good parts of the new coating"
    """
    params = read_params(params_file, settings)
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.promote import rollback_and_release

    with open_registry(params.registry) as registry:
        print(rollback_and_release(registry, params.release, reason))
    then = "watch `flawline fleet`" if params.release.to else "`flawline release` tells stations"
    advise(f"{then}. Another `flawline rollback` goes further back.")


@app.command()
def status(
    as_json: Json = False, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Show the champion, the versions, and each move of the champion.

    Example: flawline status --json
    """
    params = read_params(params_file, settings)
    with loading(as_json):
        from flawline.registry.versions import open_registry
        from flawline.steps.status import status

    with open_registry(params.registry) as registry:
        found = status(registry)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    print(found.summary())
    then = "`flawline trace VERSION` shows what made one" if found.versions else "run `dvc repro`"
    advise(f"{then}.")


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
    with loading(as_json):
        from flawline.registry.versions import open_registry
        from flawline.steps.trace import MOST_CHARACTERS, trace

    if subject == "-":
        subject = sys.stdin.buffer.read(MOST_CHARACTERS).decode(errors="replace")
    with open_registry(params.registry) as registry:
        found = trace(registry, subject)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    print(found.summary())
    advise(f"`mlflow ui` has version {found.version}'s model card, curves and reports.")
