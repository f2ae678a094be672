"""Draws a verdict on its frame."""

import cv2

from flawline.core.images import Frame
from flawline.runtime.verdict import Verdict

GREEN, RED = (60, 170, 40), (40, 40, 220)


def draw_verdict(frame: Frame, verdict: Verdict, good_classes: list[str]) -> Frame:
    """Return a BGR copy of an 8-bit frame with its boxes, framed in the verdict's colour."""
    canvas = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) if frame.ndim == 2 else frame.copy()
    height, width = canvas.shape[:2]
    line_px = max(1, max(height, width) // 500)
    for found in verdict.detections:
        colour = GREEN if found.label in good_classes else RED
        x1, y1, x2, y2 = map(round, found.box)
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour, line_px)
        corner = (x1 + 2, max(y1 - 4 * line_px, 14 * line_px))
        text = f"{found.label} {found.score:.2f}"
        cv2.putText(canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * line_px, colour, line_px)
    border = GREEN if verdict.verdict == "pass" else RED
    return cv2.rectangle(canvas, (0, 0), (width - 1, height - 1), border, 4 * line_px)
