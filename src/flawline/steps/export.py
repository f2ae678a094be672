"""Turns trained weights into a bundle, choosing precision and thresholds on `val`."""

from pathlib import Path

from flawline.core.dataset import DatasetInfo, Split, read_split
from flawline.core.errors import FlawlineError
from flawline.core.images import Frame, encode_image, read_image
from flawline.core.output import output_folder
from flawline.core.params import ExportParams, GateParams
from flawline.core.progress import waiting
from flawline.core.records import Record
from flawline.core.sampling import spread
from flawline.evaluation.rates import Parts
from flawline.evaluation.thresholds import choose_thresholds
from flawline.runtime.blank import Featureless, least_contrast
from flawline.runtime.bundle import MODEL, SEEN, Bundle, GoldenFrame, Manifest, Precision
from flawline.runtime.engine import Engine, OnnxRuntime, best_scores
from flawline.runtime.engine_choice import latencies_ms
from flawline.runtime.inspector import Inspector
from flawline.runtime.letterbox import Letterbox
from flawline.training.candidates import Candidate
from flawline.training.examples import Examples
from flawline.training.graph import ShippedGraph
from flawline.training.parity import Parity, check_parity
from flawline.training.precision import choose_precision, int8_losses
from flawline.training.quantise import quantise
from flawline.training.trained import Trained

GOLDEN_FRAMES = 3
CALIBRATION_FRAMES = 128


class Exported(Record):
    """`export.json`: how the bundle came to be. It holds timings, so the id does not cover it."""

    bundle: str
    precision: Precision
    reason: str
    val_map50: dict[Precision, float]
    latency_ms: dict[Precision, float]
    parity: Parity


def export(
    trained_folder: Path, dataset: Path, out: Path, params: ExportParams, limits: GateParams
) -> Exported:
    trained = Trained.from_folder(trained_folder)
    train, val = read_split(dataset, "train"), read_split(dataset, "val")
    _refuse_other_data(trained, val, dataset)
    letterbox = trained.input
    sections = {"export": params, "gate": limits}
    with output_folder(out, "export", sections, inputs=[trained_folder, dataset]) as folder:
        graph = ShippedGraph(trained.load_model(trained_folder))
        examples = Examples(dataset, val, letterbox)
        with waiting("Exporting to ONNX, and measuring on val"):
            fp32 = Candidate.measure(graph.to_onnx(letterbox), examples)
        frames = [read_image(dataset / i.file_name) for i in spread(val.images, GOLDEN_FRAMES)]
        parity = check_parity(graph, OnnxRuntime(fp32.onnx), letterbox, frames)

        candidates: dict[Precision, Candidate] = {"fp32": fp32}
        calibration = spread(train.images, CALIBRATION_FRAMES)
        if params.precision != "fp32":
            chosen_images = train.only({image.id for image in calibration})
            with waiting("Quantising to INT8, and measuring on val"):
                int8 = quantise(fp32.onnx, Examples(dataset, chosen_images, letterbox))
                candidates["int8"] = Candidate.measure(int8, examples)
        map50 = {name: candidate.map50 for name, candidate in candidates.items()}
        engines = [candidate.engine for candidate in candidates.values()]
        times = latencies_ms(engines, letterbox.views(examples[0].pixels)[0])
        latency_ms = dict(zip(candidates, times, strict=True))
        precision, reason = params.precision, "export.precision asks for it"
        if precision == "auto":
            losses = int8_losses(fp32, candidates["int8"], examples)
            speed_up = latency_ms["fp32"] / latency_ms["int8"]
            with waiting("Choosing a precision"):
                precision, reason = choose_precision(speed_up, losses, params.max_int8_loss)
        chosen = candidates[precision]

        golden, files = _golden(frames, chosen.engine, letterbox)
        seen = {*trained.seen, *(image.hash for image in (*val.images, *calibration))}
        files |= {MODEL: chosen.onnx, SEEN: "\n".join(sorted(seen)).encode()}
        manifest = Manifest(
            model=trained.model.name,
            classes=trained.classes,
            good_classes=trained.data.good_classes,
            input=letterbox,
            strides=graph.model.strides,
            white_level=trained.data.white_level,
            min_contrast=least_contrast(examples.frames()),
            featureless=Featureless.learn(examples.frames(), not Parts(val).defective.all()),
            precision=precision,
            thresholds=choose_thresholds(val, chosen.best_scores, limits),
            golden=golden,
            lineage=trained.lineage,
        )
        inspector = Inspector(Bundle.seal(folder, manifest, files), engine=chosen.engine.name)
        exported = Exported(
            bundle=inspector.manifest.id,
            precision=precision,
            reason=reason,
            val_map50=map50,
            latency_ms=latency_ms,
            parity=parity,
        )
        exported.write(folder / "export.json")
    return exported


def _refuse_other_data(trained: Trained, val: Split, dataset: Path) -> None:
    def meaning(classes: list[str], info: DatasetInfo) -> str:
        return (
            f"classes {classes}, good classes {info.good_classes}, white {info.white_level or 255}"
        )

    theirs, ours = meaning(val.classes, val.info), meaning(trained.classes, trained.data)
    if theirs != ours:
        raise FlawlineError(f"{dataset} has {theirs}, but the model was trained with {ours}")
    if not Parts(val).defective.any():
        raise FlawlineError(f"{dataset / 'val.json'} has no defects to choose thresholds on")


def _golden(
    frames: list[Frame], engine: Engine, letterbox: Letterbox
) -> tuple[list[GoldenFrame], dict[str, bytes]]:
    golden, files = [], {}
    for number, frame in enumerate(frames, 1):
        name = f"golden/{number}.png"
        files[name] = encode_image(frame, ".png")
        scores = best_scores([engine(view) for view in letterbox.views(letterbox.scale(frame))])
        golden.append(GoldenFrame(file=name, scores=scores.astype(float).round(4).tolist()))
    return golden, files
