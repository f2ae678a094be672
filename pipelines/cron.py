"""From a crontab's five fields to KFP's six. Its client checks neither."""

import calendar
import re
from dataclasses import dataclass

from flawline.core.errors import FlawlineError

SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
TERM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[1-9]\d?))?", re.ASCII)
LEAP_YEAR = 2000


@dataclass(frozen=True)
class Field:
    title: str
    low: int
    high: int
    names: str = ""

    def values(self, text: str) -> set[int]:
        return {value for term in text.split(",") for value in self._span(term)}

    def _span(self, term: str) -> range:
        if not (parts := TERM.fullmatch(term)):
            raise ValueError(f"the {self.title} cannot be {term!r}")
        first, last, step = parts.group("first", "last", "step")
        start = self._number(first) if first else self.low
        stop = self._number(last) if last else self.high if step or not first else start
        if last == "sun" and start:
            stop = 7
        if start > stop:
            raise ValueError(f"the {self.title} {term} runs backwards")
        return range(start, stop + 1, int(step or 1))

    def _number(self, word: str) -> int:
        if word in self.names.split():
            return self.low + self.names.split().index(word)
        if word.isdigit() and self.low <= int(word) <= self.high:
            return int(word)
        raise ValueError(f"the {self.title} is from {self.low} to {self.high}, not {word}")


FIELDS = (
    Field("minute", 0, 59),
    Field("hour", 0, 23),
    Field("day of the month", 1, 31),
    Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    Field("day of the week", 0, 7, "sun mon tue wed thu fri sat"),
)


def for_kubeflow(line: str) -> str:
    """Return the same times with seconds first, and with Sunday as 0, since KFP refuses 7."""
    plain = line.strip().lower()
    fields = SHORTHANDS.get(plain, plain).split()
    try:
        if len(fields) != len(FIELDS):
            raise ValueError('expected five fields, such as "0 2 * * 0" for Sundays at 02:00')
        *_, days, months, weekdays = (f.values(t) for f, t in zip(FIELDS, fields, strict=True))
        any_weekday = fields[4].startswith("*")
        if any_weekday and min(days) > max(calendar.monthrange(LEAP_YEAR, m)[1] for m in months):
            raise ValueError("there is no such day")
    except ValueError as error:
        raise FlawlineError(f"--cron {line!r}: {error}") from error
    if not any_weekday and re.search("7|-sun", fields[4]):
        fields[4] = ",".join(map(str, sorted({day % 7 for day in weekdays})))
    return " ".join(["0", *fields])
