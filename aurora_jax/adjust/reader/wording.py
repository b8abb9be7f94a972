"""A clause's words for time, gathered and put in a standard wording."""

import re
from collections.abc import Callable
from itertools import pairwise

from aurora_jax.adjust.reader.clock import CLOCK, with_halves
from aurora_jax.adjust.reader.days import (
    DAY_NUMBER,
    DAYS_OF_WEEK,
    LENGTH,
    MONTH,
    MONTHS,
    NAMED,
    ONE_OF_WEEK,
    ORDINAL,
    ORDINALS,
    UNIT,
    WEEKDAY,
    WHOLE_WEEK,
)

TIME = rf"{NAMED}|{CLOCK}|{LENGTH}|{DAYS_OF_WEEK}"

_EXPRESSION = re.compile(rf"\b(?:{TIME})")
_QUALIFIER = re.compile(
    rf"\b(?:(?:every|each)(?: other)?(?: {UNIT})?|alternat\w+|daily|overnight|except|excluding|apart from|other than"
    r"|but not|after next|before|prior to|run-up|early|late|or|(?:once|twice|times)(?= a )"
    rf"|(?:{ORDINAL}|good|black|cyber|easter|holiday|following|most|some)"
    rf"(?<!\ba third)(?<!\ba fifth)(?= {ONE_OF_WEEK}| {DAYS_OF_WEEK}))\b"
)
_GAP = re.compile(r"[ ,]*(?:(?:on|at|in|of|the|and|from|to|until) )*")
_LEAD = re.compile(
    r"\b(?:from|start\w*|begin\w*|commenc\w*|launch\w*|kicks? (?:off|in)|effect\w*|until|after"
    r"|(?:after|following|before|until) (?:the|our) \w+|for(?: about| roughly)?)"
    r"(?: (?:on|from|in|at|the|of|this|coming|next|start|and including))* ?$"
)
_LASTING = re.compile(
    r"\b(?:onwards?|further notice|permanent\w*|for good|indefinitely|reopen\w*|recover\w*|resum\w*"
    r"|(?:back|returns?|go) to (?:the )?(?:normal|usual)|level shift|step change|sets in|(?:stay|remain) there)\b"
)

_WORD = r"\w+(?:[:/.]\w+)*|-"
_AND = r"(?:-| (?:(?:to|through|and|until) )?(?:the )?)"
_WEEKDAYS = rf"{WEEKDAY}(?:(?:-| (?:to |through |and (?:on )?)?){WEEKDAY})*"
_REWORDINGS: dict[str, str | Callable[[re.Match], str]] = {
    r"\bwk": "week",
    "tmrw": "tomorrow",
    "remainder": "rest",
    r"(?:in )?(?:the )?(?:(?:near|foreseeable) future|(?:short|near)[- ](?:term|run))": "soon",
    "between now and": "until",
    r"(?<![\d.:])(\d\d?)([/.])(\d\d?)(?:\2(\d{4})|(?<=/\d)|(?<=/\d\d))\b": lambda m: _numeric_date(m),
    rf"\b(?:an?|one) ({UNIT}) and a half": r"1.5 \1s",
    r"\b(day|week|month|step|hour)s (\d+)(-| \w+ )(\d+)": r"\1 \2\3\1 \4",
    r"tomorrow and the day after$": "from tomorrow for 2 days",
    r"^(?:in )?the (?:(day|week|month) after(?: that)?|following (day|week|month))$": r"thereafter for a \1\2",
    r"\bthe following (?=\w+ \w+s\b)": "the next ",
    r"\b(?:every|each) (morning|afternoon|evening|night)": r"every day \1",
    rf"\b(?:the )?(?:whole |entire )?month of (?={MONTH})": "",
    r"\b(?:all(?= [wmqy])|(of) the) (day|week|month|quarter|year)\b(?! (?:of|after|\w+ing))": r"\1 this \2",
    r"\bh([12])(?: (\d{4}))?\b": lambda m: f"{ORDINALS[int(m[1]) - 1]} half of {m[2] or 'this year'}",
    r"\b(first|second|third|fourth) quarter(?: of (?=\d|next)| (?=\d|next)|( |$)(?!of))": lambda m: (
        f"q{ORDINALS.index(m[1]) + 1} "
    ),
    rf"(?<![\d:.-])\b(?P<days>{DAY_NUMBER}(?:{_AND}{DAY_NUMBER})+) (?:of )?(?P<month>{MONTH})": lambda m: _each_day(m),
    rf"\b(?P<month>{MONTH}) (?P<days>{DAY_NUMBER}(?:{_AND}{DAY_NUMBER}(?! (?:of )?{MONTH}))+)": lambda m: _each_day(m),
    rf"\b(?P<days>{_WEEKDAYS}) (?:of |in )?(?:the )?(?P<week>{WHOLE_WEEK})": lambda m: _each_weekday(m),
    rf"(?<!of )\b(?P<week>{WHOLE_WEEK}) (?P<days>(?:on |from |between )?{_WEEKDAYS})": lambda m: _each_weekday(m),
}


def time_characters(clause: str, marked: set[int]) -> frozenset[int]:
    """The marked characters with the whole of each expression that they touch, and all that qualifies them."""
    spans = [match.span() for match in _EXPRESSION.finditer(clause)]
    kept = marked.union(*(range(start, stop) for start, stop in spans if marked & {start - 2, *range(start, stop)}))
    spans = [span for span in spans if "quarter" not in clause[slice(*span)]]  # That may be the size.
    kept = _with_neighbours(clause, kept, spans + [match.span() for match in _QUALIFIER.finditer(clause)])
    for lead in [_LEAD.search(clause, 0, start) for start in kept if not kept & {start - 1, start - 2}]:
        kept.update(range(*lead.span()) if lead else ())
    spans = [word.span() for word in re.finditer(_WORD, clause)]
    return frozenset().union(*(range(*span) for span in spans if kept.intersection(range(*span))))


def time_words(clause: str, timed: frozenset[int]) -> str:
    """The words at a clause's `time_characters`, in the standard wording."""
    found = [word[0] for word in re.finditer(_WORD, clause) if word.start() in timed]
    words = re.sub(" ?- ?", "-", _LASTING.sub("", " ".join(found)).strip())
    for pattern, replacement in _REWORDINGS.items():
        words = " ".join(re.sub(pattern, replacement, words).split())
    return " ".join(with_halves(words).split() + ["onwards"] * bool(_LASTING.search(clause)))


def _with_neighbours(clause: str, kept: set[int], spans: list[tuple[int, int]]) -> set[int]:
    """Adds each span that only small words part from the kept ones, with those words, until there is none."""
    for start, stop in spans:
        if not kept.issuperset(range(start, stop)):
            left = max((index + 1 for index in kept if index < start), default=None)
            right = min((index for index in kept if index >= stop), default=None)
            if left is not None and _GAP.fullmatch(clause, left, start):
                return _with_neighbours(clause, kept | set(range(left, stop)), spans)
            if right is not None and _GAP.fullmatch(clause, stop, right):
                return _with_neighbours(clause, kept | set(range(start, right)), spans)
    return kept


def _numeric_date(match: re.Match) -> str:
    """Both "15/3" and "3/15" are "15 mar". Where either number could be the month, it stays and is not understood."""
    month, day = (int(match[3]), int(match[1])) if match[2] == "." else sorted([int(match[1]), int(match[3])])
    clear = 0 < month <= 12 and (day > 12 or day == month or match[2] == ".")
    return f"{day} {MONTHS[month - 1]} {match[4] or ''}" if clear else match[0]


def _each_day(match: re.Match) -> str:
    """Days in rising order share their month: "17 and 24 march" is "17 march and 24 march"."""
    if any(int(one) >= int(two) for one, two in pairwise(re.findall(r"\d+", match["days"]))):
        return match[0]
    return re.sub(DAY_NUMBER, rf"\g<0> {match['month']}", match["days"])


def _each_weekday(match: re.Match) -> str:
    return re.sub(WEEKDAY, rf"\g<0> of {match['week']}", match["days"])


def with_years(words: str, year: int) -> str:
    """In "november to february next year", each month gets its own year."""
    words = re.sub(
        rf"\b((?:{MONTH}|q[1-4])(?: {DAY_NUMBER})?) (?:of )?(this|next) year",
        lambda match: f"{match[1]} {year + (match[2] == 'next')}",
        words,
    )
    shared = re.compile(rf"\b({MONTH})((?: {DAY_NUMBER})??)(?={_AND}(?:{DAY_NUMBER} )?({MONTH})(?: \d\d?)? (\d{{4}}))")
    while match := shared.search(words):
        own = int(match[4]) - (MONTHS.index(match[1][:3]) > MONTHS.index(match[3][:3]))
        words = f"{words[: match.end()]} {own}{words[match.end() :]}"
    return words
