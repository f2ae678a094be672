"""Commands that roll a champion out, and look after the stations."""

from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import Json, ParamsFile, Settings, advise, command, loading, read_params
from flawline.core.errors import FlawlineError

app = typer.Typer()

To = Annotated[
    str | None,
    typer.Option(metavar="URL", help="s3://BUCKET/PREFIX or a folder; by default release.to."),
]


@app.command()
def keygen(
    key: Annotated[Path, typer.Argument(help="The file to write.")],
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Make a private key in KEY to sign releases with, and its public key in KEY.pub.

    Example: flawline keygen release.key
    """
    read_params(params_file, settings)
    from flawline.steps.keygen import keygen

    public = keygen(key)
    print(f"Keep {key} secret, and back it up. Give {public} to each station.")
    advise(command("release", "--to", "URL", "--key", key))


@app.command()
def release(
    to: To = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The private key; by default release.key.")
    ] = None,
    canary: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Only this share of the stations; 100 is all."),
    ] = None,
    if_any: Annotated[
        bool, typer.Option("--if-any", help="Exit 0 if there is no champion or no release.to.")
    ] = False,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Sign the champion, and put it where the stations look for it.

    Example: flawline release --to s3://plant/flawline --key release.key --canary 10
    """
    params = read_params(params_file, settings)
    if canary is not None and not 0 < canary <= 100:
        raise FlawlineError(f"--canary {canary:g}: expected a percentage over 0, up to 100")
    options = {"to": to, "key": key, "canary": canary}
    wanted = params.release.model_copy(update={k: v for k, v in options.items() if v})
    if if_any and wanted.to is None:  # before MLflow's slow import
        print("Nothing is released: release.to is not set.")
        return
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.release import release

    with open_registry(params.registry) as registry:
        released = release(registry, wanted)
    if not released.channel and not if_any:
        raise FlawlineError(released.message)
    print(released)
    if released.channel:
        then = ", then release with --canary 100 or roll back" if released.channel.canary else ""
        advise(f"watch `{command('fleet', '--to', wanted.to)}`{then}.")


@app.command()
def fleet(
    to: To = None, as_json: Json = False, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Show each station's version, rate, reject rate and last contact.

    Example: flawline fleet --to s3://plant/flawline
    """
    params = read_params(params_file, settings)
    if not (place := to or params.release.to):
        raise FlawlineError("release.to is not set; set it, or give --to")
    from flawline.steps.fleet import fleet

    found = fleet(place)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    print(found.summary())
    advise(f"`{command('monitor', place, '--out', 'DRIFT')}` looks for drift.")
