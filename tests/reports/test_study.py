import csv
import re
from pathlib import Path

import numpy as np
import pytest
from browser import page_in_chromium
from builders import contents, make_dataset
from scipy.stats import ttest_ind

from flawline.core.params import BoxLossName, ModelParams, Params
from flawline.core.params_file import KEYS
from flawline.evaluation.degradations import DEGRADATIONS
from flawline.evaluation.studies import STUDIES, variants
from flawline.evaluation.study_results import Difference, Measured, Results, Row
from flawline.registry.store import Store
from flawline.reports.study import write_study_report

QUICK = ["--set=train.epochs=1", "--set=train.imgsz=64", "--set=train.init=champion"]


def read_table(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def measured(seed, val, test):
    metrics = {
        "map50": test,
        "map50_95": test / 2,
        "per_class": {"<b>pit": {"ap50": test, "ap50_95": test / 2, "boxes": 9}},
        "per_size": {"small": test, "medium": None, "large": None},
        "escape_rate": None,
        "false_reject_rate": None,
        "images": 9,
        "latency_ms": {},
        "bundle": "",
        "robustness": {name: {"map50": test, "changed_verdicts": 0} for name in DEGRADATIONS},
    }
    size = {"parameters": 2_584_102, "gflops": 6.32, "fps": 100, "input": "64×64 px"}
    return Measured(seed=seed, epochs=8, val_map50=val, val_curve=[(8, val)], test=metrics, **size)


@pytest.mark.parametrize("name", STUDIES)
def test_variants_differ_start_alike_and_cover_their_papers_rows(name):
    mine = ModelParams(name="emn-net", ela=False, box_loss="giou", blend_alpha=0, nwd_constant=5)
    models = [variant.model(mine) for variant in variants(name)]
    assert len({model.model_dump_json() for model in models}) == len(models)
    assert {(model.pretrained, model.nwd_constant) for model in models} == {(False, 5)}
    assert models == [variant.model(ModelParams(nwd_constant=5)) for variant in variants(name)]
    for variant in variants(name):
        assert re.fullmatch("[a-z0-9-]+", variant.name)
        assert set(variant.settings) <= set(KEYS)
    for table in STUDIES[name].tables:
        assert {row for row, _ in table.rows} - {""} <= {v.name for v in variants(name)}
        assert {len(cells) for _, cells in table.rows} == {len(table.columns)}


def test_the_studies_between_them_use_every_box_loss():
    used = {variant.settings["model.box_loss"] for name in STUDIES for variant in variants(name)}
    assert used >= set(BoxLossName.__args__)


@pytest.mark.parametrize("seed", range(10))
def test_the_noise_is_welchs(seed):
    random = np.random.default_rng(seed)
    ours, theirs = (random.normal(random.random(), 0.1, random.integers(2, 6)) for _ in range(2))
    gap, welch = Difference.between(ours, theirs), ttest_ind(ours, theirs, equal_var=False)
    assert (gap.gain - gap.noise, gap.gain + gap.noise) == pytest.approx(
        welch.confidence_interval()
    )
    assert (gap.finding == "within noise") == (welch.pvalue > 0.05)


def test_one_seed_shows_nothing_and_equal_runs_are_no_difference():
    assert Difference.between([0.9], [0.1]).finding == "unknown"
    assert Difference.between([0, 0], [0, 0]).finding == "within noise"


def test_the_report_ranks_on_val_and_names_what_exceeds_the_noise(tmp_path):
    val = {"yolo11n": 0.70, "eca": 0.705, "mca": 0.60, "fca": 0.80}
    rows = [
        Row(
            variant,
            [measured(s, val[variant.name] + s / 100, 1 - val[variant.name]) for s in (0, 1, 2)],
        )
        for variant in variants("attention", list(val))
    ]
    write_study_report(tmp_path, Results("attention", rows), Params(), "data")
    table = read_table(tmp_path / "results.csv")
    assert [(row["variant"], row["against_baseline"]) for row in table] == [
        ("fca", "better"),
        ("eca", "within noise"),
        ("yolo11n", "baseline"),
        ("mca", "worse"),
    ]
    assert [table[0][key] for key in ("val_map50", "sd_val_map50", "map50")] == [
        "0.81",
        "0.01",
        "0.2",
    ]
    assert len(read_table(tmp_path / "runs.csv")) == 12
    with page_in_chromium(tmp_path / "report.html") as page:
        assert page.locator("#findings b").all_inner_texts() == ["+FCA", "+MCA"]
        assert page.locator("td.paper").first.inner_text() == "71.2 (+1.7)"
        assert "+ABMLP †" in page.inner_text("table.paper")
        assert "<b>pit" in page.inner_text("body")
        assert (page.errors, page.requests) == ([], [])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("loss --data data --out out", "choose one of fmv-ablation"),
        ("losses --data data --out out --variant iou", "choose from ciou"),
        ("losses --data nowhere --out out", "nowhere: no such folder"),
        ("losses --data data --out data/out", "overlaps"),
        ("losses --data data --out mine", "is not an output of `flawline study`"),
    ],
)
def test_bad_input_changes_nothing(flawline, arguments, named):
    make_dataset(Path("data"), parts=2)
    Path("mine/runs").mkdir(parents=True)
    Path("mine/results.csv").write_text("mine")
    before = contents(Path())
    assert named in flawline("study", *arguments.split(), code=2).err
    assert contents(Path()) == before


def test_a_study_resumes_nests_its_runs_and_never_reuses_stale_ones(flawline, monkeypatch):
    from flawline.steps import study

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(study, "BENCH_SECONDS", 0)
    command = ["study", "attention", "--data", make_dataset(Path("data"), parts=4), "--out", "out"]
    pair = [*command, *QUICK, "--seeds=1", "--variant=yolo11n", "--variant=se"]
    flawline(*pair[:-1])
    with monkeypatch.context() as patch:
        patch.setattr(study, "export", stop)
        flawline(*pair, code=130)
    assert "yolo11n, seed 0, done before" in flawline(*pair).err

    table = {row["variant"]: row for row in read_table("out/results.csv")}
    assert int(table["yolo11n"]["parameters"]) == 2_584_102 - 8 * 195
    assert int(table["se"]["parameters"]) == 2_343_974 - 8 * 195
    assert table["se"]["against_baseline"] == "unknown"
    assert all(table["se"][key] for key in ("precision", "recall", "map50", "ap50_spot", "fps"))
    store = Store(Path(), "flawline")
    experiment = store.client.get_experiment_by_name("flawline").experiment_id
    parent, *children = store.client.search_runs([experiment], order_by=["start_time"])
    assert (parent.info.run_name, parent.info.status) == ("study attention", "FINISHED")
    assert [run.info.run_name for run in children] == ["yolo11n, seed 0", "se, seed 0"]
    for run in children:
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.params["train.init"] == "fresh"
        assert "study/map50" in run.data.metrics

    # Under a budget that no schedule fits, the baseline is timed and then trained like any other.
    monkeypatch.setattr(study, "export", stop)
    flawline(*pair, "--set=train.epochs=1000", "--set=train.minutes=0.0001", code=130)
    *_, timed, last = store.client.search_runs([experiment], order_by=["start_time"])
    assert timed.info.run_name == "yolo11n, timing"
    assert int(last.data.params["train.epochs"]) < 1000
    assert last.data.params["train.minutes"] == "None"
    assert len(read_table("out/results.csv")) == 2
