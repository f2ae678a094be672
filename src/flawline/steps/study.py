"""Runs one of the papers' experiments: each variant and seed is trained, exported and evaluated.

A study takes hours, so unlike other steps' its folder outlives a stop. Each run in it is whole or
absent, and lies under a hash of the data and params, so that no stale run is ever reused.
"""

import csv
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from flawline import __version__
from flawline.core.dataset import SPLITS, dataset_hash, read_split
from flawline.core.errors import FlawlineError
from flawline.core.output import RECEIPT, output_folder, refuse_overlap
from flawline.core.params import Params
from flawline.core.progress import note
from flawline.core.records import Record, short_hash
from flawline.evaluation.studies import OPEN_KEYS, Variant, variants
from flawline.evaluation.study_results import Measured, Results, Row
from flawline.models.size import model_size
from flawline.registry.runs import NestedStore, Run, study_run
from flawline.registry.store import Store, unless_missing
from flawline.reports.study import write_study_report
from flawline.steps.bench import bench
from flawline.steps.evaluate import evaluate
from flawline.steps.export import export
from flawline.steps.train import train
from flawline.training.trained import CURVES, Trained

RUNS, PLAN, MEASURED = "runs", "plan.json", "measured.json"
BENCH_SECONDS = 1


class Plan(Record):
    """What a resumed study must keep."""

    format: Literal[1] = 1
    run_id: str | None = None
    epochs: int | None = None
    """As many as the baseline fitted into `train.minutes`."""


def study(
    name: str,
    dataset: Path,
    out: Path,
    params: Params,
    store: Store,
    seeds: int,
    only: Sequence[str] = (),
) -> Results:
    """`only` names the variants to run, the baseline first; by default they all run."""
    chosen = variants(name, only)
    for split in SPLITS:
        read_split(dataset, split)
    # A champion would fit only some variants, and only some would have the time to distil.
    params = _changed(params, "train", init="fresh", distil=False)
    if params.export.precision == "auto":  # it could quantise one variant and not the next
        params = _changed(params, "export", precision="fp32")
    data_hash = dataset_hash(dataset)
    with _workplace(out, dataset, f"{name}-{_fingerprint(params, data_hash)}") as home:
        plan = Plan.read(home / PLAN, "study") if (home / PLAN).exists() else Plan()
        with study_run(store, name, data_hash, plan.run_id) as plan.run_id:
            _save(plan, home / PLAN)
            if params.train.minutes:
                pilot = _Runner(dataset, home, params, store, plan.run_id)
                plan.epochs = plan.epochs or pilot.affordable_epochs(chosen[0])
                _save(plan, home / PLAN)
                params = _changed(params, "train", epochs=plan.epochs, minutes=None)
            results = Results(
                name, _Runner(dataset, home, params, store, plan.run_id).rows(chosen, seeds)
            )
            sections = {"train": params.train, "export": params.export}
            with output_folder(home / "results", "study", sections) as folder:
                write_study_report(folder, results, params, data_hash)
            store.client.log_artifacts(plan.run_id, str(home / "results"))
        for file in (home / "results").iterdir():
            file.replace(out / file.name)
        (home / "results").rmdir()
    return results


@dataclass(frozen=True)
class _Runner:
    dataset: Path
    home: Path
    params: Params
    store: Store
    parent_run: str

    def rows(self, chosen: list[Variant], seeds: int) -> list[Row]:
        rows = [Row(variant, []) for variant in chosen]
        numbers = [(self.params.train.seed + offset) % 2**32 for offset in range(seeds)]
        # Seed by seed, so that a study that is stopped early can report with fewer seeds.
        for count, (seed, row) in enumerate(product(numbers, rows), 1):
            path = self._folder(row.variant, seed) / MEASURED
            label = f"{row.variant.name}, seed {seed}"
            note(f"Run {count} of {seeds * len(rows)}: {label}" + path.exists() * ", done before")
            try:
                if not path.exists():
                    _save(self._measure(row.variant, seed), path)
            except FlawlineError as error:
                raise FlawlineError(f"{label}: {error}") from error
            row.runs.append(Measured.read(path, "study"))
        return rows

    def affordable_epochs(self, baseline: Variant) -> int:
        """Turn a time budget into epochs, since equal time would give slower variants fewer."""
        seed = self.params.train.seed
        trained = self._train(baseline, seed)
        if trained.epochs >= trained.planned_epochs:
            return trained.planned_epochs
        # Its schedule was squeezed as it ran, so it is not like the runs that follow.
        shutil.rmtree(self._folder(baseline, seed))
        with unless_missing():
            self.store.client.update_run(trained.lineage.run_id, name=f"{baseline.name}, timing")
        epochs = max(1, int(trained.epochs))
        note(f"train.minutes allows {baseline.name} {epochs} epochs, so every variant gets those.")
        return epochs

    def _folder(self, variant: Variant, seed: int) -> Path:
        return self.home / variant.name / f"seed-{seed}"

    def _train(self, variant: Variant, seed: int) -> Trained:
        out = self._folder(variant, seed) / "trained"
        if out.exists():
            return Trained.from_folder(out)
        store = NestedStore(self.store, self.parent_run, f"{variant.name}, seed {seed}")
        schedule = self.params.train.model_copy(update={"seed": seed})
        return train(self.dataset, out, variant.model(self.params.model), schedule, store)

    def _measure(self, variant: Variant, seed: int) -> Measured:
        folder, trained = self._folder(variant, seed), self._train(variant, seed)
        bundle, params = folder / "bundle", self.params
        exported = export(folder / "trained", self.dataset, bundle, params.export, params.gate)
        size = model_size(trained.model, len(trained.classes))
        measured = Measured(
            seed=seed,
            epochs=trained.epochs,
            input=str(trained.input),
            val_map50=exported.val_map50[exported.precision],
            val_curve=_val_curve(folder / "trained" / CURVES),
            test=evaluate(bundle, self.dataset, folder / "evidence"),
            parameters=size.parameters,
            gflops=size.gflops,
            fps=bench(bundle, BENCH_SECONDS).frames_per_second,
        )
        figures = {f"study/{k}": v for k, v in measured.headline().items() if v is not None}
        with unless_missing():
            Run(self.store, trained.lineage).log_metrics(figures, step=0)
        return measured


@contextmanager
def _workplace(out: Path, dataset: Path, name: str) -> Iterator[Path]:
    """Yield the folder for this study's runs, which no other process may use meanwhile."""
    refuse_overlap(out, [dataset])
    if not ((out / RECEIPT).exists() and (out / RUNS).is_dir()):
        with output_folder(out, "study") as folder:
            (folder / RUNS).mkdir()
    (out / RUNS / name).mkdir(exist_ok=True)
    lock = FileLock(out / RUNS / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout as error:
        raise FlawlineError(f"{out}: another study is running in it") from error
    with held:
        yield out / RUNS / name


def _fingerprint(params: Params, data_hash: str) -> str:
    bearing = {
        "model": OPEN_KEYS,
        "train": True,
        "export": True,
        "gate": {"max_escape_rate", "max_false_reject_rate"},
    }
    settings = params.model_dump(mode="json", include=bearing)  # type: ignore[arg-type]
    return short_hash(json.dumps([settings, data_hash, __version__]).encode())[:8]


def _changed(params: Params, section: str, **keys: object) -> Params:
    return params.model_copy(update={section: getattr(params, section).model_copy(update=keys)})


def _val_curve(path: Path) -> list[tuple[float, float]]:
    with path.open(encoding="utf-8", newline="") as file:
        return [(float(row["epoch"]), float(row["val_map50"])) for row in csv.DictReader(file)]


def _save(record: Record, path: Path) -> None:
    """Write a file that a stop cannot leave half done."""
    record.write(path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)
