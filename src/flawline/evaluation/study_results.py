"""A study's runs, summed up over seeds, and which differences are more than the seeds' noise."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from scipy.special import stdtrit

from flawline.core.records import Record
from flawline.evaluation.evidence import Metrics
from flawline.evaluation.studies import Variant

Figures = dict[str, float | None]


class Measured(Record):
    """One variant with one seed."""

    format: Literal[1] = 1
    seed: int
    epochs: float
    input: str
    val_map50: float
    val_curve: list[tuple[float, float]]
    """Each point's epoch and mAP50."""
    test: Metrics
    parameters: int
    gflops: float
    fps: float

    def headline(self) -> Figures:
        test = self.test
        return {
            "val_map50": self.val_map50,
            "precision": test.precision,
            "recall": test.recall,
            "map50": test.map50,
            "map50_95": test.map50_95,
            "escape_rate": test.escape_rate.value if test.escape_rate else None,
            "false_reject_rate": test.false_reject_rate.value if test.false_reject_rate else None,
            "parameters": self.parameters,
            "gflops": self.gflops,
            "fps": self.fps,
        }

    @cached_property
    def figures(self) -> Figures:
        return (
            self.headline()
            | {f"ap50_{name}": row.ap50 for name, row in self.test.per_class.items()}
            | {f"{size}_ap50": value for size, value in self.test.per_size.items()}
            | {f"{name}_map50": row.map50 for name, row in self.test.robustness.items()}
        )


@dataclass(frozen=True)
class Difference:
    """How far one mean is above another."""

    gain: float
    noise: float | None
    """Half of the gain's 95% interval by Welch's t; None if there is one seed."""

    @classmethod
    def between(cls, ours: Sequence[float], theirs: Sequence[float]) -> Self:
        gain = statistics.fmean(ours) - statistics.fmean(theirs)
        if min(len(ours), len(theirs)) < 2:
            return cls(gain, None)
        parts = [(statistics.variance(own) / len(own), len(own) - 1) for own in (ours, theirs)]
        variance = sum(part for part, _ in parts)
        if not variance:
            return cls(gain, 0)
        freedom = 1 / sum((part / variance) ** 2 / own_freedom for part, own_freedom in parts)
        return cls(gain, float(stdtrit(freedom, 0.975)) * variance**0.5)

    @property
    def finding(self) -> Literal["better", "worse", "within noise", "unknown"]:
        if self.noise is None:
            return "unknown"
        if abs(self.gain) <= self.noise:
            return "within noise"
        return "better" if self.gain > 0 else "worse"


@dataclass(frozen=True)
class Row:
    variant: Variant
    runs: list[Measured]

    def values(self, figure: str) -> list[float]:
        return [value for run in self.runs if (value := run.figures[figure]) is not None]

    def mean(self, figure: str) -> float | None:
        return statistics.mean(values) if (values := self.values(figure)) else None

    def spread(self, figure: str) -> float | None:
        """Return the standard deviation over the seeds."""
        return statistics.stdev(values) if len(values := self.values(figure)) > 1 else None

    def against(self, other: Self, figure: str = "val_map50") -> Difference | None:
        ours, theirs = self.values(figure), other.values(figure)
        return Difference.between(ours, theirs) if ours and theirs and other is not self else None


@dataclass(frozen=True)
class Results:
    name: str
    rows: list[Row]
    """The baseline comes first."""

    @property
    def baseline(self) -> Row:
        return self.rows[0]

    @property
    def ranked(self) -> list[Row]:
        """Best first, on `val`, so that the test figures stay an honest estimate."""
        return sorted(self.rows, key=lambda row: -statistics.fmean(row.values("val_map50")))

    def summary(self) -> str:
        lines = [f"{'variant':18}{'val mAP50':>10}{'test mAP50':>12}  against the baseline, on val"]
        for row in self.ranked:
            val, test = (row.mean(figure) for figure in ("val_map50", "map50"))
            gap = row.against(self.baseline)
            remark = f"{100 * gap.gain:+.1f} points, {gap.finding}" if gap else "the baseline"
            shown = "–" if test is None else f"{test:.1%}"
            lines.append(f"{row.variant.name:18}{val:10.1%}{shown:>12}  {remark}")
        return "\n".join(lines).replace("unknown", "noise unknown with one seed")
