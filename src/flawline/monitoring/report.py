"""The drift report: what to do, trends, frames from before and after, and Evidently's detail."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift

from flawline.core.images import to_8_bits
from flawline.monitoring.changes import LEVEL_TEST
from flawline.monitoring.comparison import ALPHA, Comparison, reject_rate
from flawline.monitoring.history import sample
from flawline.monitoring.kept import Shelf
from flawline.monitoring.lines import Frames, moment
from flawline.monitoring.picture import SIGNALS, measured, part_side, signal_values
from flawline.monitoring.result import ADVICE, TITLES, Drift, StationDrift
from flawline.reports.charts import COLOURS, Axis, Chart, Line
from flawline.reports.page import write_report

MOST_IN_DETAIL = 10
MOST_PICTURES = 4
MOST_POINTS, LEAST_IN_A_POINT = 60, 25
MOST_ROWS_FOR_EVIDENTLY = 5000

TREND_COLOURS = COLOURS[0], COLOURS[3], COLOURS[-1]

Trend = Callable[[Frames], float]
TRENDS: dict[str, dict[str, Trend]] = {
    "Rejects, %": {"all reasons": lambda frames: 100 * reject_rate(frames)},
    "Light, in grey levels": {
        "bright areas": lambda frames: frames["bright"].mean(),
        "whole frame": lambda frames: frames["exposure"].mean(),
        "dark areas": lambda frames: frames["dark"].mean(),
    },
    "Colour of bright areas, % of green": {
        "blue": lambda frames: 100 * frames["bright"][:, 0].sum() / _green(frames),
        "red": lambda frames: 100 * frames["bright"][:, 2].sum() / _green(frames),
    },
    "Sharpness, %": {
        "across": lambda frames: 100 * frames["sharpness"][:, 0].mean(),
        "down": lambda frames: 100 * frames["sharpness"][:, 1].mean(),
    },
    "Noise, in grey levels": {"between neighbours": lambda frames: frames["noise"].mean()},
    "Centre of bright areas, %": {
        "across": lambda frames: 100 * frames["centre"][:, 0].mean(),
        "down": lambda frames: 100 * frames["centre"][:, 1].mean(),
    },
}


def write_drift_report(
    folder: Path, drift: Drift, comparisons: dict[str, Comparison], shelf: Shelf
) -> None:
    stations = sorted(drift.stations, key=lambda station: not station.drift)
    compared = [station for station in stations if station.baseline and station.window]
    details = [
        _detail(folder / f"evidently-{number}.html", station, comparisons[station.station], shelf)
        for number, station in enumerate(compared[:MOST_IN_DETAIL], 1)
    ]
    write_report(
        folder, "drift", drift=drift, stations=stations, details=details, titles=TITLES, todo=ADVICE
    )


def _detail(page: Path, station: StationDrift, frames: Comparison, shelf: Shelf) -> dict[str, Any]:
    assert station.window
    window = frames.window[-station.window.frames :]
    is_drawn = station.drift is not None and _write_evidently(page, frames.baseline, window)
    return {
        "station": station,
        "charts": _charts(frames, len(window)),
        "evidently": page.name if is_drawn else None,
        "galleries": {
            "Before: from the baseline": _gallery(shelf, station.station, frames.baseline),
            "After: from the window": _gallery(shelf, station.station, window),
        },
    }


def _write_evidently(page: Path, baseline: Frames, window: Frames) -> bool:
    stretches = [sample(measured(frames), MOST_ROWS_FOR_EVIDENTLY) for frames in (baseline, window)]
    if not all(map(len, stretches)):
        return False
    part, names = part_side(stretches[0]), list(SIGNALS)
    before, now = (
        Dataset.from_pandas(
            pd.DataFrame(signal_values(frames, part), columns=names),
            data_definition=DataDefinition(numerical_columns=names),
        )
        for frames in stretches
    )
    threshold = round(ALPHA / len(names), 4)
    tests = [ValueDrift(column=n, method=LEVEL_TEST.name, threshold=threshold) for n in names]
    # It correlates the columns, and a grey camera's colours never vary.
    with np.errstate(invalid="ignore", divide="ignore"):
        Report(list(tests)).run(current_data=now, reference_data=before).save_html(str(page))
    return True


def _charts(frames: Comparison, in_window: int) -> list[Chart]:
    """Draw the baseline, what lies between, and the window, side by side."""
    between = frames.history[:-in_window]
    stretches = frames.baseline, between[between["time"] > frames.baseline["time"][-1]]
    points = [
        piece
        for stretch in (*stretches, frames.window[-in_window:])
        if len(stretch)
        for piece in np.array_split(
            stretch, np.clip(len(stretch) // LEAST_IN_A_POINT, 1, MOST_POINTS // 3)
        )
    ]
    starts_window = int(np.searchsorted(np.cumsum([len(p) for p in points[::-1]]), in_window)) + 1
    first, last = (f"{moment(points[end]['time'][end]):%d %b %H:%M}" for end in (0, -1))
    x = Axis(f"from {first} to {last} UTC", {0: "", len(points) - 1: ""})
    pictured = [measured(piece) for piece in points]
    charts = []
    for number, (title, trends) in enumerate(TRENDS.items()):
        pieces = pictured if number else points
        lines = [
            Line(name, colour, [(i, float(trend(p))) for i, p in enumerate(pieces) if len(p)])
            for (name, trend), colour in zip(trends.items(), TREND_COLOURS, strict=False)
        ]
        if values := [value for line in lines for _, value in line.points]:
            y = _axis_from_zero(title, max(*values, 1))
            charts.append(Chart(x, y, lines, (len(points) - starts_window - 0.5, "window →")))
    return charts


def _axis_from_zero(title: str, top: float) -> Axis:
    step = next(s for s in (0.25, 0.5, 1, 2, 5, 10, 25, 50, 100, top) if 5 * s >= top)
    return Axis(title, {i * step: f"{i * step:.3g}" for i in range(math.ceil(top / step) + 1)})


def _green(frames: Frames) -> float:
    return max(frames["bright"][:, 1].sum(), 1)


def _gallery(shelf: Shelf, station: str, frames: Frames) -> list[dict[str, Any]]:
    """Show rejects and passes alike, where there are both."""
    pictures = shelf.pictures(station, frames, 8 * MOST_PICTURES)
    rejects = [picture for picture in pictures if picture.line.verdict == "reject"]
    passes = [picture for picture in pictures if picture.line.verdict == "pass"]
    count = max(MOST_PICTURES // 2, MOST_PICTURES - len(passes))
    return [
        {
            "frame": to_8_bits(loaded[1], max(int(loaded[1].max()), 1)),
            "caption": f"{picture.line.time:%d %b %H:%M:%S}: {picture.line.reason}",
            "found": [(f"{d.label} {d.score:.2f}", *d.box) for d in picture.line.detections],
        }
        for picture in (rejects[:count] + passes)[:MOST_PICTURES]
        if (loaded := picture.load())
    ]
