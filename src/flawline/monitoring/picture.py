"""Changes in the picture, and whether the camera or the product made them.

The part is taken to be the smaller of a frame's bright and dark sides. Light and lens change both
sides; a new product changes the part alone.
"""

from dataclasses import dataclass

import numpy as np

from flawline.monitoring.changes import Change, Strictness, level_change
from flawline.monitoring.lines import CELLS, Frames, Outcome
from flawline.monitoring.lots import Values, wander
from flawline.monitoring.result import Finding
from flawline.runtime.signals import LAYOUT_WH

BLACK = 5
"""Added to grey levels, so that ratios of near-black ones stay calm."""
LARGEST_PART = 0.4
FOLLOWED = 0.5
"""The background follows the part if it changes at least this much as far the same way."""
CELL_TOLERANCE, CELL_CLIP = 0.1, 0.3


@dataclass(frozen=True)
class Signal:
    tolerance: float
    """The least change that matters: the logarithm of a ratio, or a share of the frame."""
    lower: str
    higher: str
    is_ratio: bool = True
    follows_product: bool = True

    def describe(self, change: Change) -> str:
        size = np.expm1(change.size) if self.is_ratio else change.size
        text = (self.higher if size > 0 else self.lower).format(f"{abs(size):.0%}")
        return text if change.everywhere else f"in some frames, {text}"


def _more_or_less(tolerance: float, text: str, follows_product: bool = True) -> Signal:
    lower, higher = text.format("{} less"), text.format("{} more")
    return Signal(tolerance, lower, higher, follows_product=follows_product)


def _moved(lower: str, higher: str) -> Signal:
    text = "the view is shifted {} by {{}} of the frame"
    return Signal(0.02, text.format(lower), text.format(higher), is_ratio=False)


SIGNALS = {
    "bright level": _more_or_less(0.1, "bright areas show {} light"),
    "bright red": _more_or_less(0.06, "the colour of bright areas has {} red"),
    "bright blue": _more_or_less(0.06, "the colour of bright areas has {} blue"),
    "sharpness across": _more_or_less(0.25, "edges are {} sharp across (focus or motion)"),
    "sharpness down": _more_or_less(0.25, "edges are {} sharp downwards (focus or motion)"),
    "noise": _more_or_less(0.25, "there is {} noise and fine grain", follows_product=False),
    "position across": _moved("left", "right"),
    "position down": _moved("up", "down"),
    "part area": _more_or_less(0.2, "parts fill {} of the frame"),
    "dark level": _more_or_less(0.3, "dark areas show {} light"),
    "dark red": _more_or_less(0.2, "the colour of dark areas has {} red"),
    "dark blue": _more_or_less(0.2, "the colour of dark areas has {} blue"),
    "exposure": _more_or_less(0.25, "the whole frame shows {} light"),
    "contrast": _more_or_less(0.25, "there is {} contrast"),
}
_NAMES = list(SIGNALS)


def measured(frames: Frames) -> Frames:
    """Return the frames that have every signal, and show something."""
    signals = frames["exposure"] + frames["contrast"] + frames["area"] + frames["noise"]
    for name in ("bright", "dark", "centre", "sharpness"):
        signals += frames[name][:, 0]
    return frames[np.isfinite(signals) & (frames["outcome"] != Outcome.UNJUDGED)]


def part_side(baseline: Frames) -> str | None:
    """Return which side is the part, or None for a surface that fills the frame."""
    area = np.median(baseline["area"])
    return "bright" if area < LARGEST_PART else "dark" if area > 1 - LARGEST_PART else None


def signal_values(frames: Frames, part: str | None) -> Values:
    """Return a column for each of `SIGNALS`."""
    area, centre = frames["area"][:, None], frames["centre"]
    if part == "dark":
        area, centre = 1 - area, (0.5 - area * centre) / np.maximum(1 - area, 0.01)
    columns = {
        "sharpness across": np.log(frames["sharpness"][:, 0] + 0.05),
        "sharpness down": np.log(frames["sharpness"][:, 1] + 0.05),
        "noise": np.log(frames["noise"] + 0.5),
        "position across": centre[:, 0],
        "position down": centre[:, 1],
        "part area": np.log(area[:, 0] + 0.01),
        "exposure": np.log(frames["exposure"] + BLACK),
        "contrast": np.log((frames["contrast"] + 1) / (frames["exposure"] + BLACK)),
    }
    for side in ("bright", "dark"):
        blue, green, red = np.log(frames[side] + BLACK).T
        columns[f"{side} level"] = (blue + green + red) / 3
        columns[f"{side} red"], columns[f"{side} blue"] = red - green, blue - green
    return np.column_stack([columns[name] for name in SIGNALS]).astype(np.float64)


def picture_findings(baseline: Frames, window: Frames, strictness: Strictness) -> list[Finding]:
    """Compare two stretches of `measured` frames."""
    part = part_side(baseline)
    before, now = signal_values(baseline, part), signal_values(window, part)
    wandering = wander(before, now)
    each = strictness.share(1 / (len(SIGNALS) + 1))
    changes = {
        name: change
        for i, (name, signal) in enumerate(SIGNALS.items())
        if (change := level_change(before[:, i], now[:, i], signal.tolerance, wandering[i], each))
    }
    shifts = now.mean(axis=0) - before.mean(axis=0)
    looks = _of_part_alone(part, list(changes), shifts, wandering) if part else []
    findings = []
    for name, change in sorted(changes.items(), key=lambda item: not item[1].everywhere):
        text = SIGNALS[name].describe(change)
        if name in looks:
            text = text.replace(f"{part} areas", "the parts")
            findings.append(Finding(cause="product", signal=name, text=text))
        else:
            secondary = bool(looks) and SIGNALS[name].follows_product
            findings.append(Finding(cause="camera", signal=name, text=text, secondary=secondary))
    if uneven := _uneven_light(baseline, window, each):
        findings.append(
            Finding(cause="camera", signal="layout", text=uneven, secondary=bool(looks))
        )
    return findings


def _of_part_alone(part: str, changed: list[str], shifts: Values, wandering: Values) -> list[str]:
    """Return the changes in the part's look, unless the background has followed them."""
    background = "dark" if part == "bright" else "bright"
    for aspects in (("red", "blue"), ("level",)):
        own, other = ([_NAMES.index(f"{s} {a}") for a in aspects] for s in (part, background))
        if names := [_NAMES[index] for index in own if _NAMES[index] in changed]:
            # A background that wanders may hide that it followed, and light is the likelier cause.
            along = shifts[other] @ shifts[own] + np.abs(shifts[own]) @ wandering[other]
            if abs(along) < FOLLOWED * shifts[own] @ shifts[own]:
                return names
    return []


def _uneven_light(baseline: Frames, window: Frames, strictness: Strictness) -> str | None:
    """Look for a place that has grown darker or brighter than the rest: a smudge, or a vignette."""
    before, now = _cells(baseline), _cells(window)
    wandering, each = wander(before, now), strictness.share(1 / CELLS)
    shifts = now.mean(axis=0) - before.mean(axis=0)
    for cell in np.argsort(-np.abs(shifts)).tolist():
        if abs(shifts[cell]) < CELL_TOLERANCE * strictness.tolerance:
            break
        change = level_change(before[:, cell], now[:, cell], CELL_TOLERANCE, wandering[cell], each)
        if change and change.everywhere:
            (row, column), (width, height) = divmod(cell, LAYOUT_WH[0]), LAYOUT_WH
            down = ("top", "middle", "bottom")[int(3 * (row + 0.5) / height)]
            across = ("left", "centre", "right")[int(3 * (column + 0.5) / width)]
            way = "brighter" if change.size > 0 else "darker"
            return f"the {down} {across} has grown {way} than the rest of the frame"
    return None


def _cells(frames: Frames) -> Values:
    levels = np.ascontiguousarray(frames["layout"]).view(np.uint8).reshape(-1, CELLS)
    logs = np.log(levels + float(BLACK))
    # Clipped, so that a part counts the same whatever its colour.
    return (logs - np.median(logs, axis=1, keepdims=True)).clip(-CELL_CLIP, CELL_CLIP)
