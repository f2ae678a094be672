"""The command that runs the papers' tables."""

from typing import Annotated

import typer

from flawline.cli.options import Data, Out, ParamsFile, Settings, advise, loading, read_params

app = typer.Typer()


@app.command()
def study(
    name: Annotated[
        str, typer.Argument(help="fmv-ablation, emn-ablation, attention, losses or baselines.")
    ],
    data: Data,
    out: Out,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="Runs of each variant, from train.seed up.")
    ] = 3,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--variant", metavar="NAME", help="Run only these; the first is the baseline."
        ),
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Run one of the papers' tables on your data. After a stop, the same command goes on.

    Example: flawline study losses --data outputs/dataset --out studies/losses
    """
    params = read_params(params_file, settings)
    from flawline.evaluation.studies import variants

    variants(name, only or ())  # a mistyped name need not wait for torch
    with loading():
        from flawline.registry.versions import open_registry
        from flawline.steps.study import study

    with open_registry(params.registry) as registry:
        results = study(name, data, out, params, registry.store, seeds, only or ())
    print(results.summary())
    print(f"Every figure is in {out / 'results.csv'}.")
    advise(f"open {out / 'report.html'}")
