"""The pipelines. Each reads its params from the revision that it fetches."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kfp import dsl
from kfp.dsl import PipelineTask

from components import data, model, registry
from flawline.core.params import KubeflowParams
from flawline.evaluation.studies import variants
from pipelines.pods import Pods


@dataclass(frozen=True)
class Flows:
    """Each public method is what one pipeline does after `fetch`."""

    pods: Pods
    fetched: PipelineTask

    def retrain(self) -> None:
        """Trains a model if anything is new, and releases it if the gate passes it."""
        with dsl.If(self.fetched.outputs["Output"] == True, name="something is new"):  # noqa: E712
            dataset = self._prepare()
            self._judge(self._bundle(dataset), dataset, is_retraining=True)

    def study(self) -> None:
        """Trains a study's variants side by side, and takes the best on val to the gate."""
        dataset = self._prepare()
        # Not ParallelFor: few backends collect its artifacts, and the local runner mixes them up.
        best, *rivals = [
            self._bundle(dataset, variant.name, variant.settings)
            for variant in variants(self.pods.params.study, self.pods.params.variants)
        ]
        for rival in rivals:
            best = self.pods.run(model.better, first=best, second=rival).outputs["bundle"]
        self._judge(best, dataset, is_retraining=False)

    def _run(self, component: Any, **inputs: Any) -> PipelineTask:
        return self.pods.run(component, plan=self.fetched.outputs["plan"], **inputs)

    def _prepare(self) -> Any:
        return self._run(data.prepare, source=self.fetched.outputs["source"]).outputs["dataset"]

    def _bundle(self, dataset: Any, name: str = "", settings: dict[str, Any] | None = None) -> Any:
        training = self.pods.run_on_gpus(
            model.train,
            plan=self.fetched.outputs["plan"],
            checkout=self.fetched.outputs["checkout"],
            dataset=dataset,
            variant=[f"{key}={json.dumps(value)}" for key, value in (settings or {}).items()],
        )
        export = self._run(model.export, trained=training.outputs["trained"], dataset=dataset)
        if name:
            training.set_display_name(f"train {name}")
            export.set_display_name(f"export {name}")
        return export.outputs["bundle"]

    def _judge(self, bundle: Any, dataset: Any, is_retraining: bool) -> None:
        evidence = self.pods.run(model.evaluate, bundle=bundle, dataset=dataset).outputs["evidence"]
        decision = self._run(registry.gate, evidence=evidence, dataset=dataset).outputs["decision"]
        version = self._run(registry.register, bundle=bundle, evidence=evidence, decision=decision)
        promoted = self._run(registry.promote, version=version.output, is_retraining=is_retraining)
        # Or a run that changed nothing would finish a canary that someone is still watching.
        with dsl.If(promoted.output == True, name="it is the champion"):  # noqa: E712
            self._run(registry.release)


FLOWS: dict[str, Callable[[Flows], None]] = {"retrain": Flows.retrain, "study": Flows.study}


def build(
    name: str, params: KubeflowParams, params_file: str = "", settings: Sequence[str] = ()
) -> Any:
    """Return a pipeline. What is given here becomes the defaults of its parameters."""
    flow, pods = FLOWS[name], Pods(params)
    repository, changes = params.repository or "", list(settings)

    @dsl.pipeline(name=name, description=flow.__doc__)  # type: ignore[untyped-decorator]
    def pipeline(
        repository: str = repository,
        revision: str = params.revision,
        params_file: str = params_file,
        settings: list[str] = changes,
        force: bool = False,
    ) -> None:
        fetched = pods.run(
            data.fetch,
            repository=repository,
            revision=revision,
            params_file=params_file,
            settings=settings,
            force=True if flow is Flows.study else force,
        )
        flow(Flows(pods, fetched))

    return pipeline
