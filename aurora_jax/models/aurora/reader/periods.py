"""When a change begins and ends, from the words that the tagger points to."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from aurora_jax.models.aurora.reader.sizes import NUMBER, UnreadableError, number

DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)

_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_HOURS = {"morning": (6, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30), "tonight": (18, 30)}
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh"]
_UNITS = {"min": ("minutes", 1), "hou": ("hours", 1), "hr": ("hours", 1), "day": ("days", 1), "nig": ("days", 1)}
_UNITS |= {"wee": ("days", 7), "for": ("days", 14), "mon": ("months", 1), "qua": ("months", 3), "yea": ("months", 12)}

_UNIT = "minute|hour|hr|day|night|week|fortnight|month|quarter|year|step|period"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)\b"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_PORTION = (
    r"(?:(?:(?:first|second|third|last) (?:half|week|\d+ days)|start|beginning|middle|end) of|early|mid|late)[- ]"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_EXPRESSION = re.compile(
    rf"\b(?:(?P<iso>\d{{4}}-\d\d-\d\d)|(?P<clock>\d\d?(?::\d\d)? ?[ap]\.?m|\d\d?:\d\d|noon|midday|midnight)"
    rf"|(?P<date>(?:{_WEEKDAY},? )?(?:the )?(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} (?:the )?{_DAY}|\d\d?(?:st|nd|rd|th)"
    rf"|(?:{_PORTION})?{_MONTH}|q[1-4])(?:,? \d{{4}})?|(?:19|20)\d\d)"
    rf"|(?P<later>(?:day|week|month) after (?:tomorrow|next))|(?P<relative>tomorrow|today|tmrw)"
    rf"|(?P<part>{'|'.join(_HOURS)})(?!s)|(?:(?P<upcoming>next) )?(?P<weekday>{_WEEKDAY})"
    rf"|(?P<weekend>(?:next )?weekend)"
    rf"|(?P<nth>(?:day|week|month|step|hour) \d+|(?:{'|'.join(_ORDINALS)}) (?:day|week|month|step|hour))"
    rf"|(?<!the )(?P<which>next|this|all|rest of (?:the|this)|(?:end|start) of (?:the|this|next))"
    rf" (?P<whole>week|month|quarter|year)"
    rf"|(?:the )(?P<rest>rest|end) of (?:the|this) (?P<ending>day|week|month|quarter|year)"
    rf"|(?P<count>{NUMBER}|an?|few|couple(?: of)?|several|next|coming|following|the)[- ]"
    rf"(?:whole |full |single |more |straight |consecutive )?"
    rf"(?P<working>working |business )?(?P<unit>{_UNIT})(?P<plural>s)?(?! after (?:tomorrow|next)))\b"
)
_REWORDINGS: dict[str, str | Callable[[re.Match], str]] = {
    rf"\b({_DAY})(?:-| to | and )({_DAY} (?:of )?({_MONTH}))": r"\1 \3 to \2",
    rf"\b(({_MONTH}) {_DAY})(?:-| to )({_DAY})(?! {_MONTH})": r"\1 to \2 \3",
    r"\b(day|week|month|step|hour)s (\d+)(-| \w+ )(\d+)": r"\1 \2\3\1 \4",
    rf"\b(?:an?|one) ({_UNIT}) and a half": r"1.5 \1s",
    r"\bwk": "week",
    r"(?<![\d.:])(\d\d?)([/.])(\d\d?)(?:\2(\d{4})|(?<=/\d)|(?<=/\d\d))\b": lambda m: _numeric_date(m),
    r"(from )?(?:the )?week (?:of|commencing|beginning|starting) (?=.*\d)": lambda m: m[1] or "for a week from ",
    r"tomorrow and the day after$": "from tomorrow for 2 days",
    r"^(?:in )?the (day|week|month) after(?: that)?$": r"thereafter for a \1",
    r"(?:near|foreseeable) future|(?:short|near)[- ](?:term|run)": "soon",
    "remainder": "rest",
}
_FILLER = r"(?: (?:on|from|in|at|the|of|this|coming|next|start|and including))* ?$"
_STARTS = re.compile(
    rf"\b(?:from|start\w*|begin\w*|as of|effective|commenc\w*|come|by|between|launch\w*|effect|kicks?|off){_FILLER}"
)
_ENDS = re.compile(rf"(?:\b(?:until|till?|through|thru|to|ends?|ending|before)|-){_FILLER}")
_LASTING = re.compile(
    r"\b(?:onwards?|further notice|permanent\w*|for good|indefinitely|reopen\w*|recover\w*|resum\w*"
    r"|(?:back|returns?|go) to (?:the )?(?:normal|usual)|level shift|step change|sets in|(?:stay|remain) there)\b"
)
_LEAD = re.compile(
    rf"\b(?:from|start\w*|begin\w*|commenc\w*|launch\w*|kicks? (?:off|in)|effect\w*|until|after){_FILLER}"
)
_MISSED = re.compile(
    r"tomorrow|tmrw|thereafter|next \w+|long(?:er)?[- ](?:term|run)|in the future|(?:in|by|through) 20\d\d"
)
_REPEATED = re.compile(
    rf"\b(?:(?:every|each) (?:{_WEEKDAY}|weekend|weekday)(?: and {_WEEKDAY})?|\w{{3,6}}days|weekends)"
)
_PLAIN = """a an the this that of on in at to for from and or by as all with only just about around up it s now then
next coming following first start starts starting begin begins beginning commencing come effective effect until till
through thru throughout between during over after within last lasts lasting will runs run continue end ends ending go
hold persist time ahead onward onwards thereafter soon shortly immediately right away going forward further notice
permanently good duration period day whole entire later alone inclusive including is be upcoming kick kicks off roughly
approximately least nearly almost exactly full continuing continues running takes week month days forecast horizon here
straight once very sometime"""


class Moment(NamedTuple):
    """When a text was written, and what its words for time can refer to.

    Attributes:
        now: "Tomorrow" is the day after this.
        present: "Today" and "this week" hold this.
        begin: Where a change starts if the text does not say.
        step: The length of a step, or None if it is unknown.
        dated: Whether these are real dates. If not, they only count from the start of the forecast.
    """

    now: pd.Timestamp
    present: pd.Timestamp
    begin: pd.Timestamp
    step: pd.DateOffset | None
    dated: bool


Period = tuple[pd.Timestamp, pd.Timestamp]
FOREVER = pd.Timestamp.max.as_unit("s").floor("D")


def time_words(clause: str, marked: set[int]) -> str:
    """The marked words with the whole of each expression that they touch, and the word before it."""
    spans = [set(range(*match.span())) for match in _EXPRESSION.finditer(clause)]
    kept = marked.union(*(span for span in spans if marked & (span | {min(span) - 2})))
    if not kept:  # A time that the tagger missed must not become "from now on".
        kept = {index for match in _MISSED.finditer(clause) for index in range(*match.span())}
    for lead in [_LEAD.search(clause, 0, start) for start in kept if start - 2 not in kept]:
        kept.update(range(*lead.span()) if lead else ())
    found = [word[0] for word in re.finditer(r"\w+(?:[:/.]\w+)*|-", clause) if kept & set(range(*word.span()))]
    words = re.sub(" ?- ?", "-", _LASTING.sub("", " ".join(found)).strip())
    for pattern, replacement in _REWORDINGS.items():
        words = re.sub(pattern, replacement, words)
    return " ".join(words.split() + ["onwards"] * bool(_LASTING.search(clause)))


def _numeric_date(match: re.Match) -> str:
    """Both "15/3" and "3/15" are "15 mar". Where either number could be the month, it stays and is not understood."""
    month, day = (int(match[3]), int(match[1])) if match[2] == "." else sorted([int(match[1]), int(match[3])])
    return (
        f"{day} {_MONTHS[month - 1]} {match[4] or ''}"
        if 0 < month <= 12 and (day > 12 or day == month or match[2] == ".")
        else match[0]
    )


@functools.lru_cache(maxsize=4096)
def find_periods(words: str, moment: Moment) -> list[Period]:
    """The periods that some words for time name. One without an end stops at `FOREVER`."""
    if repeated := " ".join(_REPEATED.findall(words)):
        return _on_weekdays(repeated, find_periods(_REPEATED.sub("", words), moment), moment)
    if unknown := [word for word in re.findall(r"\w+", _EXPRESSION.sub(" ", words)) if word not in _PLAIN.split()]:
        raise UnreadableError(f"the time {unknown[0]!r} is not understood")
    if re.search(r"\b(?:(?<!after )next|in|for|until|at|by|this|the|that \w+)$", words):
        raise UnreadableError(f"the time {words!r} is not understood")
    start = stop = duration = opening = closing = None
    named: list[Period] = []
    position = 0
    for match in _EXPRESSION.finditer(words):
        before, after, position = words[position : match.start()], words[match.end() :], match.end()
        if not moment.step and not re.search("step|period", match[0]):
            raise UnreadableError("the length of a step is unknown; give dates or freq")
        if not moment.dated and any(match[name] for name in ("iso", "clock", "date", "part", "weekday", "weekend")):
            raise UnreadableError("the series has no dates")
        ends = _ENDS.search(before) or ("between" in words and "and" in before.split())
        if match["clock"] or match["part"]:
            hours = _HOURS.get(match["part"]) or _hour(match["clock"])
            if stop or ends:
                closing = hours[bool(match["part"])]
            else:
                opening, words = hours, words + " onwards" * bool(_STARTS.search(before))
        elif match["unit"]:
            span, delay = _span(match, moment), re.search(r"\b(in|within|after) (?:about |a )?$", before)
            if (delay and match["count"] != "the") or re.match(" (from now|from today|time|later)", after):
                late = delay and delay[1] == "after"
                start = moment.begin + span if late else _floor(moment.now + span, match["unit"])
            else:
                duration = span
        else:
            first, last = _named(match, moment, start or (named[-1][0] if named else None))
            if ends:
                stop = first if re.search("until|till|before", before) and last - first > 2 * DAY else last
                stop = first + DAY if match["rest"] == "end" else stop
            elif match["whole"] == "week" and named and last - first == 7 * DAY:  # "on Friday next week"
                named = [(day := first + DAY * one.weekday(), day + (two - one)) for one, two in named]
            elif "after" in before.split() and not start:
                start = last
            elif _STARTS.search(before) and not start:
                start = first
            else:
                named.append((first, last))

    lasting = start or stop or duration or re.search("onwards|thereafter", words)
    days = [start] if start else [first for first, _ in named] or [moment.present.normalize()]
    if opening and not (stop or duration) and (closing is not None or not lasting):
        low, high = opening[0], opening[1] if closing is None else closing
        return [(day + low * HOUR, day + (high + 24 * (high <= low)) * HOUR) for day in days]
    if opening:
        start = days[0] + opening[0] * HOUR
    if closing is not None:
        return [(start or moment.begin, (stop - DAY if stop else days[-1]) + closing * HOUR)]
    if named and not lasting:
        return named
    start = start or (named[0][0] if named else moment.begin)
    return [(start, stop or (start + duration if duration else FOREVER))]


def _on_weekdays(names: str, periods: list[Period], moment: Moment) -> list[Period]:
    """The named days of the week within some periods, for at most a year."""
    named = re.findall(
        "|".join(_WEEKDAYS), names.replace("weekend", "sat sun").replace("weekday", "mon tue wed thu fri")
    )
    if not (named and moment.dated):
        raise UnreadableError(f"the time {names!r} is not understood" if moment.dated else "the series has no dates")
    days = [day for start, stop in periods for day in pd.date_range(start.normalize(), periods=365) if day < stop]
    return [(day, day + DAY) for day in days if _WEEKDAYS[day.weekday()] in named]


def _hour(clock: str) -> tuple[float, float]:
    hour, minute, *_ = [*map(int, re.findall(r"\d+", clock) or [0 if clock == "midnight" else 12]), 0]
    start = (hour % 12 + 12 * ("p" in clock) if re.search(r"[ap]\.?m", clock) else hour) + minute / 60
    return start, start + 1


def _floor(time: pd.Timestamp, unit: str) -> pd.Timestamp:
    return time if unit in ("minute", "hour", "hr", "step", "period") else time.normalize()


def _length(unit: str, count: float, moment: Moment) -> pd.DateOffset:
    if unit in ("step", "period"):
        return (moment.step or pd.DateOffset(days=1)) * round(count)
    name, size = _UNITS[unit[:3]]
    return pd.DateOffset(**{name: round(size * count)})


def _span(match: re.Match, moment: Moment) -> pd.DateOffset:
    vague = {"few": 3, "couple": 2, "couple of": 2, "several": 4}.get(match["count"])
    count = vague or (
        4 if match["plural"] and match["count"] in ("next", "coming", "following") else number(match["count"])
    )
    return pd.offsets.BDay(round(count)) if match["working"] else _length(match["unit"], count, moment)


def _calendar(time: pd.Timestamp, unit: str, later: int = 0) -> Period:
    """The day, week, month, quarter or year that comes `later` after that of `time`."""
    period = time.to_period(unit[0].upper()) + later
    return period.start_time, (period + 1).start_time


def _named(match: re.Match, moment: Moment, since: pd.Timestamp | None) -> Period:
    """The period that an expression names: the next such one, or the first from `since` on."""
    now, present = moment.now, moment.present
    if match["relative"] == "today":
        return _calendar(present, "day")
    if match["relative"] or match["later"]:
        return _calendar(now, match["later"] or "day", 2 if match["later"] else 1)
    if match["whole"] or match["ending"]:
        which, unit = match["which"] or match["rest"], match["whole"] or match["ending"]
        first, last = _calendar(now, unit, 1) if "next" in which else _calendar(present, unit)
        return last - DAY if which.startswith("end") else first, last
    if match["nth"]:
        one, two = match["nth"].split()
        unit, count = (one, int(two)) if two.isdigit() else (two, _ORDINALS.index(one) + 1)
        return moment.begin + _length(unit, count - 1, moment), moment.begin + _length(unit, count, moment)
    if match["weekday"] or match["weekend"]:
        weekday = _WEEKDAYS.index((match["weekday"] or "sat")[:3])
        today = now < present and not match["upcoming"]
        day = (since or (present if today else now + DAY)).normalize()
        day -= DAY * int(bool(match["weekend"]) and day.weekday() == 6 and not since)
        day += DAY * ((weekday - day.weekday()) % 7)
        return day, day + DAY * (2 if match["weekend"] else 1)
    return _calendar(pd.Timestamp(match["iso"]), "day") if match["iso"] else _date(match["date"], since or present)


def _date(text: str, since: pd.Timestamp) -> Period:
    """Without a year, a date is the next such one, unless it passed within two weeks."""
    if portion := re.match(rf"(?:the )?{_PORTION}", text):
        return _part_of_month(portion[0], *_date(text[portion.end() :], since))
    year, day, month, quarter = (re.search(one, text) for one in (r"\d{4}", rf"\b{_DAY}", _MONTH, r"q(\d)"))
    unit = "day" if day else "month" if month else "quarter" if quarter else "year"
    place = _MONTHS.index(month[0][:3]) + 1 if month else 3 * int(quarter[1]) if quarter else since.month
    first = pd.Timestamp(int(year[0]) if year else since.year, place, int(day[0].rstrip("stndrh")) if day else 1)
    if not year and _calendar(first, unit)[1] + (14 if day and month else 0) * DAY <= since:
        first += pd.DateOffset(months=12 if month or quarter else 1)
    return _calendar(first, unit)


def _part_of_month(words: str, first: pd.Timestamp, last: pd.Timestamp) -> Period:
    days = {"half": 15, "week": 7, "mid": 7, "early": 10, "late": 10}
    length = DAY * next((days.get(word) or int(word) for word in re.findall(rf"\d+|{'|'.join(days)}", words)), 1)
    if re.search("last|late|end|second half", words):
        return last - length, last
    start = first + DAY * (14 if re.search("mid|third", words) else 7 if "second" in words else 0)
    return start, start + length
