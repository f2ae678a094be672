"""`python -m pipelines`. Each command parses, calls and prints; KFP is imported once one runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from flawline.cli.options import Out, ParamsFile, Settings, plain_app, read_params
from flawline.core.errors import FlawlineError
from flawline.core.program import plain_faults

if TYPE_CHECKING:
    from flawline.core.params import KubeflowParams

app = plain_app("Compile, run and schedule the Kubeflow pipelines.")
Name = Annotated[Literal["retrain", "study", "monitor"], typer.Argument(help="The pipeline.")]
Force = Annotated[bool, typer.Option("--force", help="Train even if nothing is new.")]


@app.command("compile")
def compile_all(out: Out, params_file: ParamsFile = None, settings: Settings = None) -> None:
    """Write each pipeline as NAME.yaml, for KFP's UI or a GitOps tool.

    Example: python -m pipelines compile --out outputs/compiled --set kubeflow.gpus=2
    """
    cluster = read_params(params_file, settings).kubeflow
    from kfp.compiler import Compiler

    from pipelines.flows import FLOWS

    built = {f"{name}.yaml": _build(name, cluster, params_file, settings) for name in FLOWS}
    out.mkdir(parents=True, exist_ok=True)
    for file, pipeline in built.items():
        Compiler().compile(pipeline, str(out / file))
    print(f"Wrote {', '.join(built)} to {out}. Next: upload one, or `python -m pipelines submit`.")


@app.command()
def local(
    name: Name = "retrain",
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Fetch kubeflow.repository, as a cluster would.")
    ] = False,
    force: Force = False,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Run a pipeline on this machine, with this project's data and registry.

    Example: python -m pipelines local retrain --set train.minutes=5
    """
    cluster = read_params(params_file, settings).kubeflow
    if fetch:
        _require_repository(cluster, params_file)
    from pipelines.local import run_locally

    # Nothing is pre-empted here, so a retry would only repeat the fault.
    here = {"retries": 0, "repository": cluster.repository if fetch else None}
    pipeline = _build(name, cluster.model_copy(update=here), params_file, settings)
    print(f"The reports are in {run_locally(pipeline, force)}. Next: flawline status")


@app.command()
def submit(
    name: Name = "retrain",
    force: Force = False,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Start one run on the cluster, from what is pushed to kubeflow.repository.

    Example: python -m pipelines submit study --set kubeflow.study=losses
    """
    params = read_params(params_file, settings)
    _require_repository(params.kubeflow, params_file)
    from pipelines.cluster import experiment

    pipeline = _build(name, params.kubeflow, params_file, settings)
    with experiment(params) as runs:
        run_id = runs.submit(pipeline, force)
    print(f"Started {name} from {_origin(params.kubeflow)}.")
    print(f"Follow it at {runs.page(f'runs/details/{run_id}')}")


@app.command()
def schedule(
    cron: Annotated[str, typer.Option(help="Five fields, as in a crontab, in the cluster's time.")],
    name: Name = "retrain",
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Run a pipeline again and again, one run at a time. Repeat it to change the schedule.

    Example: python -m pipelines schedule retrain --cron "0 2 * * sun"
    """
    params = read_params(params_file, settings)
    _require_repository(params.kubeflow, params_file)
    from pipelines.cron import for_kubeflow

    times = for_kubeflow(cron)
    from pipelines.cluster import experiment

    pipeline = _build(name, params.kubeflow, params_file, settings)
    with experiment(params) as runs:
        done = runs.schedule(pipeline, times)
    print(f"{done} Each run starts from {_origin(params.kubeflow)}.")
    print(f"See it at {runs.page('recurringruns')}")


def _build(
    name: str, cluster: KubeflowParams, params_file: Path | None, settings: Sequence[str] | None
) -> Any:
    from pipelines.flows import build

    # The cluster's own settings are spent in compiling.
    for_the_run = [s for s in settings or () if not s.strip().startswith("kubeflow.")]
    return build(name, cluster, params_file.as_posix() if params_file else "", for_the_run)


def _require_repository(cluster: KubeflowParams, params_file: Path | None) -> None:
    if not cluster.repository:
        raise FlawlineError("kubeflow.repository is not set; give the git URL that runs fetch from")
    if params_file and (params_file.is_absolute() or ".." in params_file.parts):
        raise FlawlineError(
            f"--params {params_file}: a run reads its params from the repository, so commit the"
            " file and give its path from the project's folder"
        )


def _origin(cluster: KubeflowParams) -> str:
    return f"the data and params that are pushed to {cluster.repository} at {cluster.revision}"


def main() -> None:
    with plain_faults():
        app(prog_name="python -m pipelines")


if __name__ == "__main__":
    main()
