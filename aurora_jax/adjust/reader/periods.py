"""When a change begins and ends. A phrase must match one of a few shapes from end to end, or it is refused.

The letters of the shapes are explained in `tokens.Token`.
"""

import functools
import re
from typing import Literal

import pandas as pd

from aurora_jax.adjust.reader import clock
from aurora_jax.adjust.reader.days import WEEKDAYS, Moment, calendar, length, named_period
from aurora_jax.adjust.reader.sizes import UnreadableError
from aurora_jax.adjust.reader.tokens import Token, shape_of, tokenize
from aurora_jax.adjust.timeline import DAY, FOREVER, Period

Nature = Literal["brief", "plain", "lasting"]
"""What a change does if only its beginning is named: a closure ends with that day, and a new price stays."""

_WINDOW = "(?:f?C[tu]C|[fatue]?C)"
_DAILY = re.compile(rf"(?P<before>[^C]*?)(?P<hours>{_WINDOW}(?:c{_WINDOW})*)(?P<after>[^C]*)")
_POINT = "(?:Nf?C|CN|N|C)"
_INTERVAL = re.compile(
    rf"(?P<first>K|L(?=f|$))?(?:(?P<start>[fa]?{_POINT})|f?(?P<delay>[ia]Ll?|Ll))?"
    rf"(?:(?P<last>[KL])|(?P<stop>[tue]{_POINT}))?"
)
_OFFSET = re.compile("(?<![ia])L[fae]?N")
_LOOSE = re.compile(r"(?:the )?(?:start|beginning|end) of")


class _ShapeError(Exception):
    """The tokens are known, but not in this order."""


@functools.lru_cache(maxsize=4096)
def find_periods(words: str, moment: Moment, nature: Nature = "plain") -> list[Period]:
    """The periods that some words for time name. One without an end stops at `FOREVER`."""
    tokens = tokenize(words, moment.now.year)
    if not moment.step and any(one.kind in "NCRLK" and not re.search("step|period", one.words) for one in tokens):
        raise UnreadableError("the length of a step is unknown; give dates or freq")
    if "C" in shape_of(tokens):
        moment.need_dates()
    try:
        return _Phrase(moment, nature).read(tokens)
    except _ShapeError:
        raise UnreadableError(f"the time {words!r} is not understood") from None


class _Phrase:
    """Reads one phrase from left to right. In a list, each item comes after the one before."""

    def __init__(self, moment: Moment, nature: Nature):
        self.moment, self.nature = moment, nature
        self._since: pd.Timestamp | None = None

    def read(self, tokens: list[Token]) -> list[Period]:
        repeated = [token.words for token in tokens if token.kind == "R"]
        rest = [token for token in tokens if token.kind != "R"]
        if repeated or "c" in shape_of(rest):
            self.nature = "brief"
        shape = shape_of(rest)
        if (daily := _DAILY.fullmatch(shape)) and (repeated or self._is_daily(daily)):
            self.nature, (low, high) = "brief", daily.span("hours")
            scope = rest[:low] + rest[high:]
            periods = self._list(scope) if scope or repeated else [calendar(self.moment.present, "day")]
            spans = [slice(*one.span()) for one in re.compile(_WINDOW).finditer(shape, low, high)]
            windows = [clock.window([token.words for token in rest[span]], shape[span]) for span in spans]
            return [(day + one, day + two) for day in self._days(periods, repeated) for one, two in windows]
        if repeated and "C" in shape:
            raise _ShapeError
        periods = self._list(rest)
        if repeated in ([], ["every day"], ["each day"], ["daily"]):
            return periods
        return [(day, day + DAY) for day in self._days(periods, repeated)]

    def _is_daily(self, parts: re.Match) -> bool:
        """Whether the hours lie within each day: they do in "on Friday until noon", not in "until noon on Friday"."""
        hours, days = parts["hours"], parts["before"] + parts["after"]
        if parts["before"] and parts["after"]:
            return False
        if re.fullmatch("(?:N(?:cN)*)?", days):
            return bool(parts["before"]) or hours not in ("tC", "uC", "" if self.nature == "brief" else "fC")
        return bool(re.fullmatch("fC[tu]C.*", hours) or (re.fullmatch("C[tu]C.*|[ae]C", hours) and "NtN" in days))

    def _days(self, periods: list[Period], repeated: list[str]) -> list[pd.Timestamp]:
        """The days of some periods, for at most a year each. `repeated` may name days of the week."""
        if len(repeated) > 1:
            raise _ShapeError
        self.moment.need_dates()
        names = "".join(repeated).replace("weekend", "sat sun").replace("weekday", "mon tue wed thu fri")
        named = re.findall("|".join(WEEKDAYS), names) or WEEKDAYS
        days = [day for start, stop in periods for day in pd.date_range(start.normalize(), periods=365) if day < stop]
        found = [day for day in days if WEEKDAYS[day.weekday()] in named]
        if repeated and len(days) == 1:  # As in "on Sundays and Monday"
            raise _ShapeError
        return found

    def _list(self, tokens: list[Token]) -> list[Period]:
        shape = shape_of(tokens)
        if "c" not in shape:
            return [self._interval(tokens)]
        split = shape.index("c")
        head, tail = tokens[:split], tokens[split + 1 :]
        if not ("N" in shape_of(head) and "N" in shape_of(tail)):
            raise _ShapeError
        first = self.read(head)
        if first[-1][1] == FOREVER:
            raise _ShapeError
        self._since = first[-1][1]
        return first + self.read(tail)

    def _interval(self, tokens: list[Token]) -> Period:
        """One stretch of time: its start, and its length or its end."""
        onwards = "o" in shape_of(tokens)
        tokens, loose = self._without_offsets([token for token in tokens if token.kind != "o"])
        parts = _INTERVAL.fullmatch(shape_of(tokens))
        if not parts or (parts["first"] and (parts["last"] or parts["stop"])) or parts[0] == "NeN":
            raise _ShapeError
        start, delay, stop = (tokens[slice(*parts.span(name))] for name in ("start", "delay", "stop"))
        lengths = [one for one in tokens if one.kind in "KL" and one not in delay]
        duration = length(lengths[0].words, self.moment) if lengths else None
        first, last = self._start(start) if start else (self._delayed(delay), FOREVER)
        if stop:
            return first, self._stop(stop, first, bool(start or delay))
        if duration:
            if start and first + duration < last < FOREVER and first + (self.moment.step or DAY) < last:
                raise _ShapeError  # "For two days in April" does not say which.
            return first, first + duration
        if onwards or (self.nature == "lasting" and parts[0] == "N"):
            return first, FOREVER
        if parts[0] == "N" and self.nature == "plain" and (loose or _LOOSE.match(start[0].words)):
            raise UnreadableError('it may hold for a day or from then on; say "from" or "for"')
        return first, last

    def _without_offsets(self, tokens: list[Token]) -> tuple[list[Token], bool]:
        """With "a week from Friday" as the day that it is, and whether there was such a day."""
        found = _OFFSET.search(shape_of(tokens))
        if not found:
            return tokens, False
        span, *link, anchor = tokens[slice(*found.span())]
        if link and link[0].words not in ("from", "after", "before"):
            return tokens, False
        first, last = named_period(anchor.words, self.moment)
        if last - first > DAY or not re.search("day|week|fortnight|month" if link else "week|fortnight", span.words):
            raise _ShapeError
        if anchor.words == "today":
            first = self.moment.now.normalize()
            if self.nature == "plain":
                return [*tokens[: found.start()], span, Token("l", "later"), *tokens[found.end() :]], False
        day = first + length(span.words, self.moment) * (-1 if found[0] == "LeN" else 1)
        self.moment = self.moment._replace(dated=True)
        return [*tokens[: found.start()], Token("N", f"{day:%Y-%m-%d}"), *tokens[found.end() :]], True

    def _delayed(self, tokens: list[Token]) -> pd.Timestamp:
        """The start of "in three days", or without tokens that of the forecast."""
        if not tokens:
            return self.moment.begin
        words = next(token.words for token in tokens if token.kind == "L")
        if tokens[0].kind == "a":
            return self.moment.begin + length(words, self.moment)
        time = self.moment.now + length(words, self.moment)
        return time if re.search("minute|hour|hr|step|period", words) else time.normalize()

    def _start(self, tokens: list[Token]) -> Period:
        """The period named, which after "from" or "after" has no end."""
        said = {token.kind: token.words for token in tokens}
        first, last = named_period(said.get("N", "today"), self.moment, self._since)
        if "C" in said:
            return first + clock.opening(said["C"]), FOREVER
        return (last, FOREVER) if "a" in said else (first, FOREVER if "f" in said else last)

    def _stop(self, tokens: list[Token], start: pd.Timestamp, started: bool) -> pd.Timestamp:
        """A day is included, but "until April" and "before Friday" stop short."""
        said = {token.kind: token.words for token in tokens}
        first = last = start.normalize()
        if "N" in said:
            since = first + DAY * int("C" not in said) if started else self._since
            first, last = named_period(said["N"], self.moment, since)
        if "C" in said:
            stop = first + clock.closing(said["C"], "t" in said)
            stop += DAY * int(stop <= start and "N" not in said)
        else:
            stop = first if "e" in said or ("u" in said and last - first > 2 * DAY) else last
        if started and stop <= start:
            raise UnreadableError("it ends before it begins")
        return stop
