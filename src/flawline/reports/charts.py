"""Line charts, which the template `chart.html` draws as SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

COLOURS = (
    *("#1f5fa8", "#d9700a", "#11803f", "#b3261e", "#7a4fb5"),
    *("#0e9aa7", "#c2479b", "#7a5a3a", "#9a9a00", "#5a6676"),
)


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    """Each tick's label. The least and the greatest are the axis's ends."""
    warp: Callable[[float], float] = float

    def place(self, value: float) -> float:
        """Return where a value lies, from 0 to 1."""
        least, most = min(self.ticks), max(self.ticks)
        start, here, end = map(self.warp, (least, min(max(value, least), most), most))
        return (here - start) / (end - start)


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    points: Sequence[tuple[float, float]]
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: list[Line]
    mark: tuple[float, str] | None = None
    """An upright line at this x, with its label."""


def share_axis(
    title: str,
    ticks: Sequence[float] = (0, 0.2, 0.4, 0.6, 0.8, 1),
    warp: Callable[[float], float] = float,
) -> Axis:
    return Axis(title, {tick: f"{100 * tick:g}%" for tick in ticks}, warp)
