"""The three figures by which a model is known."""

from pydantic import BaseModel

from flawline.evaluation.rates import Rate


class Headline(BaseModel):
    map50: float | None
    escape_rate: Rate | None
    false_reject_rate: Rate | None

    def summary(self) -> str:
        return "\n".join(
            [
                f"  test mAP50     {'not measured' if self.map50 is None else f'{self.map50:.1%}'}",
                f"  escapes        {_describe(self.escape_rate, 'defective')}",
                f"  false rejects  {_describe(self.false_reject_rate, 'good')}",
            ]
        )


def _describe(rate: Rate | None, kind: str) -> str:
    if rate is None:
        return f"not measured: no {kind} parts"
    return f"{rate.errors} of {rate.n} {kind} parts; under {rate.upper:.1%} with 95% confidence"
