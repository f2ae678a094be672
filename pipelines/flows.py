"""The pipelines. Each reads its params from the revision that it fetches."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kfp import dsl

from components import data, line, model, registry
from flawline.core.params import KubeflowParams
from flawline.evaluation.studies import Variant, variants
from pipelines.pods import Pods


@dataclass(frozen=True)
class Run:
    """A pipeline's parameters, as its tasks will get them."""

    pods: Pods
    order: Mapping[str, Any]
    force: Any


def retrain(run: Run) -> None:
    """Trains a model if anything is new, and releases it if the gate passes it."""
    fetched = run.pods.add(data.fetch, **run.order, force=run.force).outputs
    with dsl.If(fetched["Output"] == True, name="something is new"):  # noqa: E712
        dataset = _prepare(run.pods, fetched)
        bundle = _bundle(run.pods, fetched, dataset)
        _judge(run.pods, fetched["plan"], bundle, dataset, is_retraining=True)


def study(run: Run) -> None:
    """Trains a study's variants side by side, and takes the best on val to the gate."""
    fetched = run.pods.add(data.fetch, **run.order, force=True).outputs
    dataset = _prepare(run.pods, fetched)
    # Not ParallelFor: the local runner gives all of its turns the same output folder.
    best, *rivals = [
        _bundle(run.pods, fetched, dataset, variant)
        for variant in variants(run.pods.params.study, run.pods.params.variants)
    ]
    for rival in rivals:
        best = run.pods.add(model.better, first=best, second=rival).outputs["bundle"]
    _judge(run.pods, fetched["plan"], best, dataset, is_retraining=False)


def monitor(run: Run) -> None:
    """Checks the stations for drift, fills the label queue, and retrains if anything is new."""
    # On a branch of their own, so that no alarm waits for the data or the training.
    plan = run.pods.add(data.fetch_params, **run.order).outputs["plan"]
    run.pods.add(line.monitor, plan=plan)
    run.pods.add(line.queue, plan=plan)
    retrain(run)


def _prepare(pods: Pods, fetched: Mapping[str, Any]) -> Any:
    return pods.add(data.prepare, plan=fetched["plan"], source=fetched["source"]).outputs["dataset"]


def _bundle(
    pods: Pods, fetched: Mapping[str, Any], dataset: Any, variant: Variant | None = None
) -> Any:
    shared = {"plan": fetched["plan"], "dataset": dataset}
    changes = [f"{key}={json.dumps(v)}" for key, v in variant.settings.items()] if variant else []
    train = pods.add_on_gpus(model.train, **shared, checkout=fetched["checkout"], variant=changes)
    export = pods.add(model.export, **shared, trained=train.outputs["trained"])
    if variant:
        train.set_display_name(f"train {variant.name}")
        export.set_display_name(f"export {variant.name}")
    return export.outputs["bundle"]


def _judge(pods: Pods, plan: Any, bundle: Any, dataset: Any, is_retraining: bool) -> None:
    evidence = pods.add(model.evaluate, bundle=bundle, dataset=dataset).outputs["evidence"]
    shared = {"plan": plan, "evidence": evidence}
    decision = pods.add(registry.gate, **shared, dataset=dataset).outputs["decision"]
    version = pods.add(registry.register, **shared, bundle=bundle, decision=decision).output
    promoted = pods.add(registry.promote, plan=plan, version=version, is_retraining=is_retraining)
    # Or a run that changed nothing would finish a canary that someone is still watching.
    with dsl.If(promoted.output == True, name="it is the champion"):  # noqa: E712
        pods.add(registry.release, plan=plan)


FLOWS: dict[str, Callable[[Run], None]] = {"retrain": retrain, "study": study, "monitor": monitor}


def build(
    name: str, params: KubeflowParams, params_file: str = "", settings: Sequence[str] = ()
) -> Any:
    """Return a pipeline. What is given here becomes the defaults of its parameters."""
    changes = list(settings)

    def pipeline(
        repository: str = params.repository or "",
        revision: str = params.revision,
        params_file: str = params_file,
        settings: list[str] = changes,
        force: bool = False,
    ) -> None:
        order = {
            "repository": repository,
            "revision": revision,
            "params_file": params_file,
            "settings": settings,
        }
        FLOWS[name](Run(Pods(params), order, force))

    return dsl.pipeline(pipeline, name=name, description=FLOWS[name].__doc__)
