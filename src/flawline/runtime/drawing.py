"""Draws a verdict on its frame."""

import cv2

from flawline.core.images import Frame
from flawline.runtime.verdict import Verdict

GREEN, RED, WHITE = (60, 140, 30), (40, 40, 210), (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_verdict(frame: Frame, verdict: Verdict, good_classes: list[str]) -> Frame:
    """Return a BGR copy of an 8-bit frame with its boxes, framed in the verdict's colour."""
    canvas = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) if frame.ndim == 2 else frame.copy()
    height, width = canvas.shape[:2]
    line_px = max(1, max(height, width) // 500)
    tone = GREEN if verdict.verdict == "pass" else RED
    cv2.rectangle(canvas, (0, 0), (width - 1, height - 1), tone, 4 * line_px)
    for found in reversed(verdict.detections):  # the best ends on top
        colour = GREEN if found.label in good_classes else RED
        x1, y1, x2, y2 = map(round, found.box)
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour, line_px)
        _tag(canvas, f"{found.label} {found.score:.2f}", (x1, y1), colour, line_px)
    # In words too, for those who cannot tell red from green.
    _tag(canvas, f"{verdict.verdict.upper()}  {verdict.reason}", (0, height), tone, line_px)
    return canvas


def _tag(
    canvas: Frame, text: str, lower_left: tuple[int, int], colour: tuple[int, ...], line_px: int
) -> None:
    """Write white on a coloured ground, moved as need be to lie within the frame."""
    scale, margin = 0.45 * line_px, 4 * line_px
    (width, height), _ = cv2.getTextSize(text, FONT, scale, line_px)
    x = max(0, min(lower_left[0], canvas.shape[1] - width - margin))
    y = max(lower_left[1], height + margin)
    cv2.rectangle(canvas, (x, y - height - margin), (x + width + margin, y), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x + margin // 2, y - margin), FONT, scale, WHITE, line_px)
