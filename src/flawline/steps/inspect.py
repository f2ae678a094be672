"""One verdict for each image or video frame, drawn if asked."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path

from flawline.core.errors import ImageError
from flawline.core.images import Frame, read_image, to_8_bits, write_image
from flawline.core.output import output_folder
from flawline.runtime.drawing import draw_verdict
from flawline.runtime.inspector import Inspector
from flawline.runtime.sources import frames_of, list_media
from flawline.runtime.verdict import Verdict


def inspect(
    bundle: Path, sources: Sequence[Path], draw: Path | None = None
) -> Generator[Verdict, None, None]:
    inspector = Inspector.load(bundle)
    frames = (named for path in list_media(sources) for named in frames_of(path))
    with ExitStack() as stack:
        if draw:
            draw = stack.enter_context(output_folder(draw, "inspect", inputs=[bundle, *sources]))
        for number, (name, frame) in enumerate(frames, 1):
            verdict = inspector.inspect(frame, name)
            if draw:
                # Numbered, since files in different folders may share a name.
                _draw(inspector, frame, verdict, draw / f"{number:06d}-{Path(name).stem}.jpg")
            yield verdict


def _draw(inspector: Inspector, frame: Frame | Path, verdict: Verdict, out: Path) -> None:
    manifest = inspector.manifest
    try:
        pixels = read_image(frame) if isinstance(frame, Path) else frame
        pixels = to_8_bits(pixels, manifest.white_level)
    except ImageError:
        return  # its verdict has said why
    write_image(out, draw_verdict(pixels, verdict, manifest.good_classes))
